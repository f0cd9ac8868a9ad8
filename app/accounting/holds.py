"""Which contract a signal is held in, and when it rolls or must leave. No price is needed."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pandas as pd

from app.accounting import fills
from app.accounting.costs import Rates
from app.accounting.marks import Marks
from app.accounting.signals import STILL_OPEN, Thinking
from app.config import TradingSettings
from app.dataio.contracts.store import BarStore, ContractDay, days_of
from app.market.session import day_bounds
from app.models import Side
from app.models.instruments import Contract, strike_near
from app.models.orders import MINUTE

ROLL, MISSING_DAY = "expiry", "missing_day"


class Intent(NamedTuple):
    """What the router needs to know of a signal. Each field is a column of `signals_of`."""

    trade_id: str
    side: Side
    entry_time: datetime
    entry_price: float
    exit_time: datetime
    exit_reason: str
    first_stop: float | None
    first_target: float | None
    stoploss: float | None
    target: float | None
    plan_time: datetime | None
    exit_plan_time: datetime | None


class Hold(NamedTuple):
    """One contract of a signal, with the times at which it is due to be opened and closed."""

    contract: Contract | None  # None where no expiry is known
    start: datetime
    end: datetime
    reason: str  # why it ends: ROLL, MISSING_DAY or the signal's own exit reason


def intents_of(signals: pd.DataFrame) -> list[Intent]:
    """A baseline may lack the levels and the plans' times, which are then None."""

    def column(name: str) -> list[Any]:
        if name not in signals:
            return [None] * len(signals)
        return list(signals[name].to_numpy("datetime64[us]" if "time" in name else None).tolist())

    return list(map(Intent, *map(column, Intent._fields)))


@dataclass(frozen=True)
class Schedule:
    settings: TradingSettings
    index: str
    rates: Rates
    marks: Marks
    index_tape: fills.Tape
    store: BarStore | None  # None for the index
    missing_days: Sequence[date] = ()  # in order

    def holds(self, signal: Intent, thinking: Thinking) -> list[Hold]:
        """The signal's first contract, and then one more for each roll."""
        start, price = signal.entry_time, signal.entry_price
        end, reason = self._end(signal)
        holds, days_left = [], self.settings.min_days_to_expiry
        while True:
            sent = thinking.order_time(start)
            contract = self._contract(signal.side, price, start.date(), days_left, sent)
            if contract is None or contract.expiry > end.date():
                break
            roll = max(self.marks.close_of(contract.expiry), start)
            if end < roll or (end == roll and reason != STILL_OPEN):
                break
            holds.append(Hold(contract, start, roll, ROLL))
            start, price = roll, self.marks.last_price_by(contract.expiry)
            days_left = max(days_left, 1)
        return [*holds, Hold(contract, start, end, reason)]

    def days_held(self, signals: pd.DataFrame, thinking: Thinking) -> set[ContractDay]:
        """List each contract that the signals trade, with each calendar day that it is held."""
        holds = (hold for signal in intents_of(signals) for hold in self.holds(signal, thinking))
        return {
            day
            for hold in holds
            if hold.contract
            for day in days_of(hold.contract, hold.start.date(), hold.end.date())
        }

    @cached_property
    def bars_end(self) -> dict[date, datetime]:
        """When each day's last bar of the index finished."""
        starts = self.index_tape["datetime"]
        return {last.date(): last + MINUTE for last in starts[day_bounds(starts)[1] - 1].tolist()}

    @cached_property
    def index_lots(self) -> dict[date, int]:
        lots = self.rates.lot_size(self.index, self.marks.days).astype(int)
        return dict(zip(self.marks.days.tolist(), lots.tolist(), strict=True))

    @cached_property
    def _the_index(self) -> Contract:
        return Contract(self.index, date.max, "INDEX")

    def _end(self, signal: Intent) -> tuple[datetime, str]:
        """A stop could be hit unseen on a day with no bars, so a position leaves before one."""
        row = bisect_right(self.missing_days, signal.entry_time.date())
        missing = self.missing_days[row] if row < len(self.missing_days) else date.max
        if missing < signal.exit_time.date():
            return max(end for day, end in self.bars_end.items() if day < missing), MISSING_DAY
        return signal.exit_time, signal.exit_reason

    def _contract(
        self, side: Side, index_price: float, day: date, days_left: int, sent: datetime
    ) -> Contract | None:
        if self.store is None:
            return self._the_index
        earliest = day + timedelta(days=days_left)
        known = (expiry for expiry, seen in self.store.expiries.items() if seen <= sent)
        if (expiry := min((one for one in known if one >= earliest), default=None)) is None:
            return None
        if self.settings.trade == "future":
            return Contract(self.index, expiry, "FUT")
        # The strikes are the exchange's: one that the files lack is reported, and never replaced.
        step = self.rates.strike_step(self.index, day, self.store.strikes)
        kind: Literal["CE", "PE"] = "CE" if side == "long" else "PE"
        strike = strike_near(index_price, step, kind, self.settings.strike_offset)
        return Contract(self.index, expiry, kind, strike)
