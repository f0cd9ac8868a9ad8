"""What a priced run gives, whichever kind of plan it traded."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.accounting import Account, Marks, Statement, dates, open_account
from app.accounting.baskets import BasketAccount
from app.findings.bill import daily_bill
from app.findings.luck import CoinFlips
from app.findings.rows import Rows
from app.findings.track_record import TrackRecord
from app.market.session import Floats, Times
from app.results import Run
from app.settings.verdict import VerdictSettings


@dataclass(frozen=True)
class PricedRun(ABC):
    """The whole of a run, or after `between`, the trades entered on some of its days."""

    run: Run
    settings: VerdictSettings
    account: Account | BasketAccount
    whole: Statement  # of the whole run
    baselines: dict[str, Statement]  # likewise, by name: "rules" or "habit"
    first_day: np.datetime64 | None = None  # of the entries that count; None sets no limit
    last_day: np.datetime64 | None = None

    @cached_property
    def statement(self) -> Statement:
        return self._own_part(self.whole)

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """The trades taken. A position that is still open is the last row."""
        return self.statement.ledger

    @cached_property
    def marks(self) -> Marks:
        """A trade held over `last_day` stays whole, so the days go on until it has closed."""
        marks = self.account.marks
        if self.last_day is None:
            return marks[self._counts(marks.days)]
        parts = [self.statement, *map(self._own_part, self.baselines.values())]
        end = np.concatenate([[self.last_day], *(dates(one.ledger["exit_time"]) for one in parts)])
        held_over = (marks.days > self.last_day) & (marks.days <= end.max())
        return marks[self._counts(marks.days) | held_over]

    @cached_property
    def ticks(self) -> pd.DataFrame:
        """The rows of trade_log from `first_day` to `last_day`."""
        log = self.run.trade_log
        return log[self._counts(dates(log["timestamp"]))]

    @cached_property
    def daily_pnl(self) -> Floats:
        return self.statement.daily_pnl(self.marks)

    @cached_property
    def baseline_daily_pnl(self) -> dict[str, Floats]:
        """Of buy and hold, and then of each of `baselines`."""
        daily = {n: self._own_part(one).daily_pnl(self.marks) for n, one in self.baselines.items()}
        held = self.hold_statement.daily_pnl(self.account.marks)
        return {"buy_and_hold": self._on_own_days(held), **daily}

    @cached_property
    def hold_statement(self) -> Statement:
        """Buy and hold. The index is bought anew for a part of a run, but a contract is not:
        that would need bars that the record does not keep."""
        if isinstance(self.account, Account) and self.settings.trade != "index":
            return self.account.buy_and_hold()
        return self._index_account().buy_and_hold()

    @cached_property
    def track_record(self) -> TrackRecord:
        days = self.marks.days
        bill = self._on_own_days(daily_bill(self.run, self.settings, self.account.marks.days))
        entered, risked = (
            np.searchsorted(days, dates(self.ledger["entry_time"])),
            np.zeros(len(days)),
        )
        np.maximum.at(risked, entered, self._risked(entered))
        open_ended = self.run.info.mode != "backtest"
        return TrackRecord(self.ledger, days, self.daily_pnl, bill, risked, open_ended)

    @property
    def flips(self) -> CoinFlips | None:
        return self.track_record.flips

    @cached_property
    def at_latest_rates(self) -> Statement:
        """The same trades, had they paid today's charges on today's lot."""
        return self._own_part(self._priced_at_latest_rates())

    def between(self, first: np.datetime64 | None, last: np.datetime64 | None) -> "PricedRun":
        """Those of its trades that were entered from `first` to `last`. None sets no limit."""
        firsts = [day for day in (first, self.first_day) if day is not None]
        lasts = [day for day in (last, self.last_day) if day is not None]
        return replace(self, first_day=max(firsts, default=None), last_day=min(lasts, default=None))

    @abstractmethod
    def _risked(self, entered: Rows) -> Floats:
        """The most that each trade stood to lose. `entered` has its day's number."""

    @abstractmethod
    def _priced_at_latest_rates(self) -> Statement: ...

    def _index_account(self) -> Account:
        return open_account(replace(self.settings, trade="index"), self.run.info.index, self.marks)

    def _counts(self, days: Times) -> NDArray[np.bool_]:
        counts = np.ones(len(days), bool)
        if self.first_day is not None:
            counts &= days >= self.first_day
        if self.last_day is not None:
            counts &= days <= self.last_day
        return counts

    def _own_part(self, whole: Statement) -> Statement:
        if self.first_day is None and self.last_day is None:
            return whole
        part = whole.where(self._counts(dates(whole.ledger["entry_time"])))
        return replace(
            part, declined=part.declined[self._counts(dates(part.declined["entry_time"]))]
        )

    def _on_own_days(self, by_day_of_the_run: Floats) -> Floats:
        return by_day_of_the_run[np.isin(self.account.marks.days, self.marks.days)]
