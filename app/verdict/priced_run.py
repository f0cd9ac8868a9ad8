"""A run priced in rupees beside its baselines: what the metrics and the report are drawn from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from app.accounting import (
    Account,
    ContractSource,
    Marks,
    Statement,
    dates,
    direction,
    open_account,
    signals_of,
)
from app.market.session import Floats
from app.results import RECORD_DIR, Run
from app.settings.verdict import VerdictSettings
from app.verdict.bill import daily_bill
from app.verdict.luck import CoinFlips
from app.verdict.opposite import mirrored, replayed
from app.verdict.rows import bar_rows
from app.verdict.track_record import TrackRecord


@dataclass(frozen=True)
class SignalSets:
    """Every set of signals that a verdict prices. They are the same for each instrument."""

    own: pd.DataFrame
    replayed: pd.DataFrame
    mirrored: pd.DataFrame
    rules: pd.DataFrame

    @classmethod
    def of(cls, run: Run) -> "SignalSets":
        own = signals_of(run.stats_log, run.trade_log)
        rules = own
        if run.info.decider != "rules":
            rules = signals_of(run.rule_stats_log, run.trade_log, own_plans=False)
        return cls(own, replayed(own, run), mirrored(own), rules)


@dataclass(frozen=True)
class PricedRun:
    run: Run
    settings: VerdictSettings
    signals: SignalSets
    account: Account
    marks: Marks
    statement: Statement
    rule_statement: Statement

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """The trades taken, each with what its other side would have made."""
        ledger, signals = self.statement.ledger, self.signals

        def net_of(other_side: pd.DataFrame) -> "pd.Series[float]":
            priced = self.account.price(other_side.loc[ledger.index], limits=False)
            return priced.ledger["net_inr"].reindex(ledger.index)

        # The other side of a call is a put, which has prices of its own.
        in_options = self.settings.trade == "option"
        negated = ledger["net_inr"] - 2 * ledger["gross_inr"]
        return ledger.assign(
            opposite_inr=net_of(signals.replayed),
            opposite_exit_time=signals.replayed["exit_time"].loc[ledger.index],
            mirrored_inr=net_of(signals.mirrored) if in_options else negated,
        )

    @cached_property
    def hold_statement(self) -> Statement:
        """Buy and hold. The index is bought anew for each side of a cutoff, but a contract is not:
        that would need bars that the record does not keep."""
        if self.settings.trade == "index":
            return replace(self.account, marks=self.marks).buy_and_hold()
        return self.account.buy_and_hold()

    @cached_property
    def daily_pnl(self) -> Floats:
        return self.statement.daily_pnl(self.marks)

    @cached_property
    def hold_daily_pnl(self) -> Floats:
        return self._on_own_days(self.hold_statement.daily_pnl(self.account.marks))

    @cached_property
    def rule_daily_pnl(self) -> Floats:
        return self.rule_statement.daily_pnl(self.marks)

    @cached_property
    def track_record(self) -> TrackRecord:
        bill = self._on_own_days(daily_bill(self.run, self.settings, self.account.marks.days))
        open_ended = self.run.info.mode != "backtest"
        return TrackRecord(
            self.ledger, self.marks.days, self.daily_pnl, bill, self._risked(), open_ended
        )

    @property
    def flips(self) -> CoinFlips | None:
        return self.track_record.flips

    @property
    def net_at_latest_rates(self) -> float:
        """The result of the same signals, had they paid today's charges on today's lot."""
        statement = self.account.at_latest_rates().price(self.signals.own)
        return float(statement.ledger["net_inr"].sum())

    def split(self, cutoff: np.datetime64) -> tuple["PricedRun", "PricedRun"]:
        """The trades entered up to `cutoff`, and those after it, each with its own days.

        A trade held over the cutoff stays whole, so the earlier part lasts until it has closed.
        """
        both = (self.statement, self.rule_statement)
        early = [one.where(dates(one.ledger["entry_time"]) <= cutoff) for one in both]
        late = [one.where(dates(one.ledger["entry_time"]) > cutoff) for one in both]
        end = np.concatenate([[cutoff], *(dates(one.ledger["exit_time"]) for one in early)]).max()
        marks, days = self.marks, self.marks.days
        return (
            replace(self, marks=marks[days <= end], statement=early[0], rule_statement=early[1]),
            replace(self, marks=marks[days > cutoff], statement=late[0], rule_statement=late[1]),
        )

    def _on_own_days(self, by_day_of_the_run: Floats) -> Floats:
        return by_day_of_the_run[np.isin(self.account.marks.days, self.marks.days)]

    def _risked(self) -> Floats:
        """For each day, the most that a trade entered on it stood to lose.

        That is the distance to its widest stop. A stop that is farther than the index has yet
        moved in a day counts as that move.
        """
        ledger, stats, days = self.ledger, self.run.stats_log, self.marks.days
        to_stop = direction(stats) * (stats["entry_price"] - stats["stoploss"])
        widest = ledger["entry_time"].map(to_stop.groupby(stats["entry_time"]).max())
        day = np.searchsorted(days, dates(ledger["entry_time"]))
        points = np.minimum(widest.to_numpy(float), _widest_moves(self.run.bars, self.marks)[day])
        risked = np.zeros(len(days))
        np.maximum.at(risked, day, points * ledger["units"].to_numpy(float))
        return risked


def price_run(
    run: Run,
    settings: VerdictSettings,
    contracts: ContractSource | None = None,
    signals: SignalSets | None = None,
) -> PricedRun:
    """Price a run in the instrument of `settings`.

    Args:
        run: the run to price.
        settings: the instrument, size and costs.
        contracts: where to read contract bars. None uses those in the run's record.
        signals: the run's, if they have been worked out already.
    """
    signals, marks = signals or SignalSets.of(run), Marks.of(run.trade_log)
    frames = [signals.own, signals.replayed, signals.mirrored, signals.rules]
    account = open_account(
        settings, run.info.index, marks, frames, record=run.out_dir / RECORD_DIR, source=contracts
    )
    statement = account.price(signals.own)
    rules = statement if signals.rules is signals.own else account.price(signals.rules)
    return PricedRun(run, settings, signals, account, marks, statement, rules)


def _widest_moves(bars: pd.DataFrame, marks: Marks) -> Floats:
    """For each day, the index's widest range on any day so far, counting the night before it."""
    first, end = (bar_rows(bars, pd.Series(days)) for days in (marks.days, marks.days + 1))
    high, low = bars["high"].to_numpy(), bars["low"].to_numpy()
    before = np.append(marks.first[:1], marks.last[:-1])
    ranges = [
        high[start:stop].max(initial=close) - low[start:stop].min(initial=close)
        for start, stop, close in zip(first, end, before, strict=True)
    ]
    return np.maximum.accumulate(np.array(ranges, dtype=float))
