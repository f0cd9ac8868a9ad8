"""What a run is measured against: the built-in rules, or for baskets, its own habit."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, time

import pandas as pd
import pyarrow as pa

from app.backtest.setup import RunSetup
from app.checkpoint import basket_log, logs
from app.deciders import RuleDecider
from app.engine import Decider
from app.market import View
from app.market.chain import Chain
from app.market.clock import Tick
from app.models import BasketPlan, Book, Leg
from app.results import Run, RunInfo, save_baseline

_RULES_FASTEST = 5  # minutes between ticks; beside a faster run, the rules decide hourly


class Baseline:
    """Plays a decider that asks no model over a run's ticks, and keeps its fifth log."""

    def __init__(self, decider: Decider, source: str) -> None:
        self._decider, self._source = decider, source
        self._rows: list[logs.Row] = []
        self._done = 0
        self.book = Book()

    @classmethod
    def of_the_rules(cls) -> "Baseline":
        return cls(RuleDecider(), RunInfo("rules").source)

    def log_over(self, setup: RunSetup, ticks: list[Tick]) -> pa.Table:
        """Play the ticks that are new, as a forward run's grow, and return the whole log."""
        if isinstance(self._decider, RuleDecider) and setup.config.every < _RULES_FASTEST:
            first = ticks[0].time
            ticks = _only(ticks, lambda at: at.minute == 15 or at == first)
        engine, new = setup.engine(self._decider), ticks[self._done :]
        self.book = engine.run(
            new, lambda step: self._rows.extend(logs.fifth_rows(step)), self.book
        )
        self._done, rows = len(ticks), self._rows
        if ticks[-1].phase != "closing":
            rows = rows + basket_log.mark_rows(ticks[-1].time, self.book.basket)
        return logs.table_of(logs.fifth_log(setup.config.baskets), rows, self._source)


@dataclass(frozen=True)
class Habit:
    """Enters one basket every day at one time, without thinking."""

    plan: BasketPlan
    at: time

    def decide(self, view: View) -> BasketPlan:
        return self.plan if view.time.time() == self.at else BasketPlan.keep()


def with_habit(setup: RunSetup, run: Run) -> Run:
    """Add the baseline of a run of baskets, and keep it in the run's record."""
    habit = _habit_log(setup, run)
    save_baseline(run.out_dir, habit)
    return replace(run, baseline_log=None if habit is None else habit.to_pandas())


def _habit_log(setup: RunSetup, run: Run) -> pa.Table | None:
    """Play the basket and time of most of the run's entries on every day, if there is such a pair.

    `Run.baseline_log` says what None and an empty log mean.
    """
    assert setup.market.chain
    log, ticks = run.basket_log, setup.ticks[: len(run.trade_log)]
    prices = run.trade_log.set_index("timestamp")["last_price"]
    plans = {
        at.to_pydatetime(): _by_offsets(text, setup.market.chain, at, prices[at])
        for at, text in log.loc[log["event"] == "plan", ["timestamp", "note"]].to_numpy()
    }
    entries = log[log["event"] == "order"].drop_duplicates("trade_id")["plan_time"]
    alike: dict[object, list[Habit]] = defaultdict(list)
    for at in map(pd.Timestamp.to_pydatetime, entries):
        alike[_shape(plans[at]), at.time()].append(Habit(plans[at], at.time()))
    usual = max(alike.values(), key=len, default=[])
    if len(usual) <= len(entries) / 2:
        return basket_log.SCHEMA.empty_table()
    habit = Counter(usual).most_common(1)[0][0]
    if plans == {tick.time: habit.plan for tick in ticks if tick.time.time() == habit.at}:
        return None
    needed = _only(ticks, lambda at: at.time() == habit.at or at == ticks[-1].time)
    return Baseline(habit, "the same basket every day, no model decided").log_over(setup, needed)


def _only(ticks: list[Tick], wanted: Callable[[datetime], bool]) -> list[Tick]:
    """Keep each day's first and last tick, and the wanted ones. No bar between is skipped."""
    kept: list[Tick] = []
    for tick in ticks:
        if tick.phase != "intrahour" or wanted(tick.time):
            follows = kept and tick.phase != "morning"
            kept.append(tick._replace(since=kept[-1].time) if follows else tick)
    return kept


def _shape(plan: BasketPlan) -> tuple[tuple[str, str], ...]:
    """The sides and types of a plan's legs, which leave out its width and its stops."""
    return tuple(sorted((leg.side, leg.type) for leg in plan.legs or ()))


def _by_offsets(text: str, chain: Chain, at: datetime, price: float) -> BasketPlan:
    """Rewrite a logged plan without its day's strikes and prices, so that it suits any day."""

    def floating(leg: Leg) -> Leg:
        offset = leg.offset or 0
        if leg.strike:
            above = leg.strike - chain.strike("CE", 0, price, at.date())
            offset = round(above / chain.strike_step(at.date())) * (1 if leg.type == "CE" else -1)
        of_that_day = dict.fromkeys(("strike", "expiry", "stop", "target"))
        return leg.model_copy(update={"offset": offset, **of_that_day})

    plan = BasketPlan.model_validate_json(text)
    return plan.model_copy(update={"legs": tuple(map(floating, plan.legs or ())), "reason": ""})
