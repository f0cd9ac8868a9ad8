"""Settings and files -> all that a run needs, checked before anything is asked or written."""

import hashlib
import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property, partial
from typing import Any, TypeVar, cast

from app.accounting.baskets import chain_for
from app.accounting.costs import round_trip_points
from app.accounting.margin import limits_for
from app.backtest.period import Period
from app.checkpoint import CheckpointManager
from app.checkpoint.document import read_settings
from app.checkpoint.fingerprint import DataFingerprint, Fingerprint
from app.config import HOURLY, STEER_BASKETS, AppConfig, Traded
from app.dataio import Data, load_data
from app.deciders import BasketDecider, CustomDecider, ModelDecider, RuleDecider, Strategy
from app.deciders.custom import stated_settings
from app.engine import Decider, Engine
from app.llm import Asker
from app.market import Market, View
from app.market.bars import Bars
from app.market.clock import Tick, ticks_of
from app.models import Book, Rules
from app.prompts import Prompts
from app.prompts.fields import Context
from app.prompts.forecast import SkillPrompts
from app.prompts.quoting import cut_warnings
from app.results import Mode, RunInfo
from app.storage import formats

Result = TypeVar("Result")


class Shared:
    """Work that is done only once for runs on the same files, such as a sweep's cells."""

    def __init__(self) -> None:
        self._done: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work: Callable[[], Result]) -> Result:
        if key not in self._done:
            self._done[key] = work()
        result: Result = self._done[key]
        return result


# The slippage in the cost that prompts show. It is fixed, so that --slippage changes no decision.
_SLIPPAGE_SHOWN = 2.0
CLOSING_LEAD = 5  # minutes. With thinking time, the last question must come before the close.


@dataclass(frozen=True)
class RunSetup:
    config: AppConfig
    data: Data
    market: Market
    ticks: list[Tick]
    prompts: Prompts
    code_decider: RuleDecider | Strategy | None  # None where a model decides
    mode: Mode = "backtest"
    recording: bool = False  # the replies are the demo's
    shared: Shared = field(default_factory=Shared)

    @classmethod
    def load(cls, config: AppConfig, shared: Shared | None = None) -> "RunSetup":
        config = with_stated_settings(config)
        period, shared = Period.parse(config.start, config.end), shared or Shared()
        if config.delay is None and config.baskets:  # the default must not stop a resume
            config = replace(config, delay=read_settings(config.paths.checkpoint).get("delay"))
        data = shared.once(("data", config.index), lambda: read_data(config))
        market = shared.once(("market", config.index), data.market)
        clock = config.index, config.every, bool(config.plan_delay)
        ticks = shared.once(("ticks", clock), lambda: ticks_for(config, data))
        if config.baskets:
            chain = chain_for(config.contracts, config.index, config.verdict, data.calendar)
            market = replace(market, chain=replace(chain, days_kept=2 * config.workers + 2))
        return replace(cls.of(config, data, period.select(ticks), market), shared=shared)

    @classmethod
    def of(
        cls, config: AppConfig, data: Data, ticks: list[Tick], market: Market | None = None
    ) -> "RunSetup":
        config = with_stated_settings(config)
        round_trip = partial(_round_trip, config.index)
        context = Context(config.text_budget, config.every, round_trip, config.square_off)
        prompts = Prompts.load(config.prompts, context, config.baskets)
        return cls(config, data, market or data.market(), ticks, prompts, _code_decider(config))

    def once(self, what: str, work: Callable[[], Result]) -> Result:
        """Share work that depends on the market, the ticks and the rules, but not the decider."""
        ticks = self.ticks[0], self.ticks[-1], len(self.ticks)
        return self.shared.once((what, self.market, ticks, self.rules), work)

    def priced_once(self, ticks_done: int) -> Callable[[str, Callable[[], Result]], Result]:
        """Give a `once` for work that also depends on the pricing and on how far the run got."""
        return lambda what, work: self.once(f"{what}, {ticks_done}, {self.config.verdict}", work)

    @property
    def bars(self) -> Bars:
        """The bars from the first tick to the end of the last tick's day, when its orders fill."""
        end = self.ticks[-1].time.replace(hour=23, minute=59)
        return self.market.minutes_between(self.ticks[0].time, end)

    @property
    def prompt_notes(self) -> list[str]:
        """What the user should know of the prompts before paying for them."""
        if self.code_decider or self.config.blind:
            return []
        views = [View(self.market, tick, Book()) for tick in self.ticks]
        return list(cut_warnings(views, self.prompts.fields_used, self.config.text_budget))

    @property
    def info(self) -> RunInfo:
        config = self.config
        return RunInfo(
            decider=config.decider_name,
            model=config.llm.model if config.may_ask else None,
            synthetic=self.data.synthetic,
            blind=config.blind,
            independent_days=config.independent_days,
            planned_ticks=len(self.ticks),
            price_in=config.llm.price_in,
            price_out=config.llm.price_out,
            notes=(*self.data.notes, *(self.market.chain.notes if self.market.chain else ())),
            index=config.index,
            every=config.every,
            delay=config.plan_delay,
            price_cached=config.llm.price_cached,
            warnings=self.data.warnings,
            missing_days=tuple(map(str, self.data.missing_days)),
            mode=self.mode,
            recording=self.recording,
            params=dict(config.params),
            fill_gaps=config.fill_gaps,
            square_off=self._square_off,
            baskets=config.baskets,
            model_prices=dict(config.llm.model_prices),
            expiries=tuple(map(str, self.data.listed_expiries)),
        )

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that must stay the same for a resumed run to be one experiment."""
        config = self.config
        names = ("independent_days", "index", "every")
        settings = {"decider": config.decider_name, **{n: getattr(config, n) for n in names}}
        settings |= {"delay": config.plan_delay}
        settings |= {"params": dict(config.params), "fill_gaps": config.fill_gaps}
        settings |= {"square_off": self._square_off, "baskets": config.baskets}
        if config.baskets:  # these decide which orders go out
            settings |= {name: getattr(config.verdict, name) for name in STEER_BASKETS}
        if isinstance(self.code_decider, RuleDecider):
            return {**settings, "the code of rules": RuleDecider.digest}
        if self.code_decider:  # it is checked by playing it again: see `catch_up`
            return settings
        shown = {**self.prompts.digests, "text_budget": config.text_budget, "blind": config.blind}
        return {**settings, **config.llm.shape, **shown}

    @property
    def inputs_digest(self) -> str:
        """The data, the period and the decider in a few letters, to tie an audit to its run."""
        first, last = self.ticks[0], self.ticks[-1]
        data = self.once(
            f"the fingerprint, with expiries: {self._shows_expiry}",
            lambda: DataFingerprint(self.market, self._shows_expiry).up_to(last.time, last.phase),
        )
        # An audit asks no model, so the model's own settings are left out.
        settings = {n: v for n, v in self.settings.items() if n not in self.config.llm.shape}
        text = json.dumps([str(first.time), data, formats.as_audited(settings)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def checkpoint(self, data: Fingerprint | None = None) -> CheckpointManager:
        config = self.config
        return CheckpointManager(
            config.paths.checkpoint,
            data or self._fingerprint(),
            self.ticks,
            self.settings,
            self.info.source,
            config.commit_interval,
        )

    def decider(self, model: Asker | None) -> Decider:
        """A decider that has seen no tick yet, and whose questions go to `model`."""
        config, code = self.config, self.code_decider
        if isinstance(code, Strategy):
            prompts = SkillPrompts.load(config.prompts, self.prompts.context)
            return CustomDecider(code, model, prompts, config.independent_days, config.workers > 1)
        return code or self.model_decider(model)

    def model_decider(self, model: Asker | None) -> ModelDecider:
        assert model, "the settings name a model wherever one decides"
        config = self.config
        if config.baskets:
            return BasketDecider(model, self.prompts, config.blind, lots=config.verdict.lots)
        return ModelDecider(model, self.prompts, config.blind, config.llm.reasks)

    def engine(self, decider: Decider) -> Engine:
        return Engine(self.market, decider, self.rules)

    @cached_property
    def rules(self) -> Rules:
        config = self.config
        return Rules(
            config.independent_days,
            config.plan_delay,
            config.fill_gaps,
            config.square_off,
            limits_for(config.index, config.verdict) if config.baskets else None,
        )

    @property
    def _square_off(self) -> str | None:
        return f"{self.config.square_off:%H:%M}" if self.config.square_off else None

    @property
    def _shows_expiry(self) -> bool:
        return not (self.code_decider or self.config.blind)

    def _fingerprint(self) -> DataFingerprint:
        first = self.ticks[0].time
        chain_from = self.market.day_before(first) or first.date()  # quotes look back a day
        return DataFingerprint(self.market, self._shows_expiry, chain_from)


def with_stated_settings(config: AppConfig) -> AppConfig:
    """Fill in `every` and `trade` from the decider's class, where they are at their defaults."""
    stated, verdict = stated_settings(config.decider), config.verdict
    if verdict.trade == "index" and "trade" in stated:
        verdict = replace(verdict, trade=cast(Traded, stated["trade"]))
    every: Any = config.every or stated.get("every", HOURLY)
    return replace(config, every=every, verdict=verdict) if config.is_custom else config


def ticks_for(config: AppConfig, data: Data, now: datetime | None = None) -> list[Tick]:
    """The ticks of all the data, or those that are due at `now`."""
    starts, lead = data.df_bn_1m["datetime"].to_numpy(), CLOSING_LEAD if config.plan_delay else 0
    return ticks_of(starts, data.calendar, config.every, lead, now)


def read_data(config: AppConfig) -> Data:
    paths = config.paths
    return load_data(
        paths.data_dir,
        paths.files,
        config.read,
        config.hourly_labels,
        index=config.index,
        calendar=config.calendar,
        series=paths.series,
    )


def _code_decider(config: AppConfig) -> RuleDecider | Strategy | None:
    if config.is_custom:
        return Strategy.load(config.decider, config.decider_name, config.params)
    return RuleDecider() if config.decider_name == "rules" else None


def _round_trip(index: str, day: date, price: float) -> float | None:
    # Stored replies were given to prompts that show the cost for these two indices alone.
    charges = round_trip_points(index, day, price) if index in ("BANKNIFTY", "NIFTY") else None
    return None if charges is None else charges + _SLIPPAGE_SHOWN
