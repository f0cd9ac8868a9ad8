"""Results on days that played no part in a choice: a walk forward, and a hold-out."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from app.accounting import STILL_OPEN, dates
from app.accounting.statement import Tariff
from app.findings.figures import Metrics
from app.findings.headline import Headline, headline
from app.findings.metrics import narrowed
from app.findings.priced_run import PricedRun, price_run
from app.findings.ranking import Entry, RankedRun, Ranking
from app.findings.track_record import TrackRecord
from app.market.session import Floats, Times
from app.results import load_run
from app.wording import rupees

# The first day to choose on, the first day to trade, and the day after the last.
Window = tuple[date, date, date]


@dataclass(frozen=True)
class WalkStep:
    chosen: RankedRun
    trained_inr: float  # what it made on the days that it was chosen on
    record: TrackRecord  # of the days that it then traded
    place: int  # among all the variants on those days; 1 is the best

    @property
    def net(self) -> float:
        return float(self.record.after_bill.sum())


@dataclass(frozen=True)
class WalkForward:
    steps: list[WalkStep]
    record: TrackRecord  # the steps, joined
    metrics: Metrics
    best_in_hindsight: str  # the variant that made most on the walk's own days
    hindsight: Floats  # its daily P&L on those days
    switching_inr: float  # the costs of taking over and giving up open positions

    @cached_property
    def headline(self) -> Headline:
        return headline(self.metrics)


@dataclass(frozen=True)
class Confirmation:
    """A variant's run on the held-out days."""

    name: str
    metrics: Metrics
    link: str  # to its report, from the page; empty if it has none
    of_the_best: bool

    @cached_property
    def headline(self) -> Headline:
        return headline(self.metrics)


@dataclass(frozen=True)
class OutOfSample:
    """The tests that a sweep's [validate] asked for, and their results."""

    train: str | None = None
    test: str | None = None
    walk: WalkForward | None = None
    hold_out: date | None = None
    confirmations: list[Confirmation] = field(default_factory=list)
    confirmed: int = 0  # the tests ever made on held-out days, even if their runs are gone

    @property
    def of_the_best(self) -> Confirmation | None:
        return next((one for one in self.confirmations if one.of_the_best), None)


def walk_forward(ranking: Ranking, windows: list[Window], walks: int = 1) -> WalkForward | None:
    """Trade, in each window, the variant that made most before it. None if no window has days.

    Args:
        walks: how many walks were tried, counting this one. The walk allows for them, and for
            each variant that was tried but is not among those that it chooses from.
    """
    rows = sorted(ranking.rows, key=lambda row: row.name)  # so that hindsight breaks no tie
    days, daily = ranking.days, np.column_stack([row.record.after_bill for row in rows])
    choices = []
    for window in windows:
        first, start, end = days.searchsorted(np.array(window, days.dtype))
        if first < start < end:
            trained = daily[first:start].sum(axis=0).round(2)
            tested = daily[start:end].sum(axis=0).round(2)
            best = int(trained.argmax())
            place = int((tested > tested[best]).sum() + 1)
            choices.append(_Choice(best, days[start:end], float(trained[best]), place))
    if not choices:
        return None

    steps, spells, switching = [], [], 0.0
    positions = [_Positions(row.entry) for row in rows]
    for at, same in groupby(choices, lambda choice: choice.variant):
        in_a_row = list(same)
        spell, paid = _follow(positions[at], np.concatenate([one.days for one in in_a_row]))
        steps += [
            WalkStep(rows[at], one.trained, spell.on(one.days), one.place) for one in in_a_row
        ]
        spells.append(spell)
        switching += paid

    record = _joined(spells)
    like = _with_every_doubt([step.chosen for step in steps])
    tried = walks + ranking.best.metrics.tried - len(rows)
    alone = replace(like, standing=None, settings=replace(like.settings, tried=tried))
    walked = daily[np.isin(days, record.days)]
    best = int(walked.sum(axis=0).argmax())
    metrics = narrowed(alone, record)
    return WalkForward(steps, record, metrics, rows[best].name, walked[:, best], rupees(switching))


class _Choice(NamedTuple):
    variant: int
    days: Times
    trained: float
    place: int


class _Overnight(NamedTuple):
    """A trade that a variant holds at a day's close."""

    trade_id: str
    time: datetime  # of its last price
    worth: float  # what it has made so far, after costs
    opening_inr: float  # the costs of orders that would open it at that price
    closing_inr: float


@dataclass
class _Positions:
    """A variant's overnight positions. Its run is priced again only if it ever had one."""

    entry: Entry

    @cached_property
    def _priced(self) -> PricedRun | None:
        trades = self.entry.record.trades
        same_day = dates(trades["entry_time"]) == dates(trades["exit_time"])
        # A stale exit can fill on a later day than its signal's.
        if (same_day & (trades["exit_reason"] != STILL_OPEN) & ~trades["stale"]).all():
            return None
        return price_run(load_run(self.entry.out_dir), self.entry.metrics.settings)

    def after(self, day: np.datetime64) -> _Overnight | None:
        if self._priced is None:
            return None
        statement, tariff = self._priced.whole, self._priced.account.tariff
        past = statement.ledger[statement.ledger["event"].isin(["fill", "mark"])]
        past = past[dates(past["time"]) <= day]
        if past.empty:
            return None
        trade_id = past["trade_id"].iloc[-1]
        own = past[past["trade_id"] == trade_id]
        filled = np.sign(own["units"]) * (own["event"] == "fill")
        legs = (
            own.assign(units=own["units"].abs() * filled, lots=own["lots"] * filled)
            .groupby("contract", sort=False, as_index=False)
            .agg({"units": "sum", "lots": "sum", "price": "last", "time": "last"})
        )
        if (legs := legs[legs["units"] != 0]).empty:
            return None
        opening, closing = _costs(legs, tariff), _costs(legs.assign(units=-legs["units"]), tariff)
        number = statement.trades.set_index("trade_id").loc[trade_id, "trade"]
        changes = statement.changes[statement.changes["trade"] == number]
        worth = changes["amount"][dates(changes["day"]) <= day].sum()
        return _Overnight(trade_id, legs["time"].max(), float(worth), opening, closing)


def _costs(orders: pd.DataFrame, tariff: Tariff) -> float:
    items = tariff.costs(dict(orders.assign(lots=orders["lots"].abs(), reason="switch")))
    return float(sum(amounts.sum() for amounts in items.values()))


def _follow(positions: _Positions, days: Times) -> tuple[TrackRecord, float]:
    """Follow one variant on `days`, and return the record with the costs of switching in it.

    The variant's position is opened at the last price before those days, and closed at the last
    price within them. Each part of a trade that is cut in this way counts as a trade.
    """
    whole = positions.entry.record
    part = whole.on(days)
    taken_over = positions.after(days[0] - np.timedelta64(1, "D"))
    given_up = positions.after(days[-1]) if days[-1] < whole.days[-1] else None
    if not (taken_over or given_up):
        return part, 0.0

    kept = [*part.trades["trade_id"], *([taken_over.trade_id] if taken_over else [])]
    rows = whole.trades[whole.trades["trade_id"].isin(kept)].to_dict("records")
    trades = {trade["trade_id"]: trade for trade in rows}
    risked, paid = part.risked.copy(), np.zeros(len(days))
    if given_up:
        paid[-1] += given_up.closing_inr
        net = given_up.worth - given_up.closing_inr
        trades[given_up.trade_id].update(net_inr=net, exit_time=given_up.time, exit_reason="switch")
    if taken_over:
        paid[0] += taken_over.opening_inr
        trade = trades[taken_over.trade_id]
        entered = whole.days.searchsorted(np.datetime64(trade["entry_time"].date()))
        risked[0] = max(risked[0], whole.risked[entered])
        trade["net_inr"] -= taken_over.worth + taken_over.opening_inr
        trade["entry_time"] = pd.Timestamp(days[0])
    for held in filter(None, (taken_over, given_up)):
        trade = trades[held.trade_id]
        if "opposite_inr" in trade:  # the other side of a cut trade is its mirror image
            mirrored = -trade["net_inr"] - 2 * (held.opening_inr + held.closing_inr)
            trade["opposite_inr"] = trade["mirrored_inr"] = mirrored
            trade["opposite_exit_time"] = trade["exit_time"]
    cut = pd.DataFrame(rows).astype(whole.trades.dtypes)
    daily_pnl = (part.daily_pnl - paid).round(2)
    return replace(part, trades=cut, daily_pnl=daily_pnl, risked=risked), float(paid.sum())


def _with_every_doubt(chosen: list[RankedRun]) -> Metrics:
    """Pick the most doubtful chosen run's figures, as a doubt about any run holds for the walk."""

    def doubt(row: RankedRun) -> tuple[bool, bool, str, bool]:
        metrics = row.metrics
        remembers_until = metrics.cutoff.date if metrics.cutoff else str(date.max)
        has_faults = row.headline.finding in ("invalid", "missing_prices")
        return has_faults, metrics.may_remember, remembers_until, bool(metrics.model_bill)

    timings = (row.metrics.timing for row in chosen)
    worst = max(timings, key=lambda one: (one.old_fills, one.too_slow, one.thinking_minutes))
    return replace(max(chosen, key=doubt).metrics, timing=worst)


def _joined(records: list[TrackRecord]) -> TrackRecord:
    trades = [one.trades for one in records if len(one.trades)] or [records[0].trades]
    by_day: dict[str, Any] = {
        name: np.concatenate([getattr(one, name) for one in records])
        for name in ("days", "daily_pnl", "daily_bill", "risked")
    }
    return replace(records[0], trades=pd.concat(trades, ignore_index=True), **by_day)
