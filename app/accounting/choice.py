"""Which contract a signal is traded in, and when it rolls. No price of a contract is needed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import pandas as pd

from app.accounting.costs import Rates
from app.accounting.marks import Marks
from app.accounting.signals import STILL_OPEN
from app.dataio.contracts import ContractDay, days_of
from app.models import Side
from app.models.instruments import Contract
from app.models.orders import MINUTE
from app.settings.verdict import VerdictSettings


@dataclass(frozen=True)
class PlannedHold:
    """One contract of a signal, with the times at which it is to be opened and closed."""

    contract: Contract | None  # None where no expiry is known
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Choice:
    index: str
    settings: VerdictSettings
    rates: Rates

    def contract(
        self, side: Side, day: date, index_price: float, expiries: Iterable[date]
    ) -> Contract | None:
        """The contract for an entry on `day`, or None if none of `expiries` is late enough."""
        return self._contract(side, day, index_price, expiries, self.settings.min_days_to_expiry)

    def holdings(
        self, signals: pd.DataFrame, marks: Marks, expiries: Mapping[date, datetime]
    ) -> list[list[PlannedHold]]:
        """For each signal, its first contract and then one more for each roll.

        `expiries` gives the time at which each was first seen. It is known to an order that goes
        out at that time or later, and an order goes out a minute after its signal.
        """
        columns = ["side", "entry_time", "entry_price", "exit_time", "exit_reason"]
        planned = []
        for side, entered, price, exited, reason in signals[columns].itertuples(False, None):
            start, end = entered.to_pydatetime(), exited.to_pydatetime()
            holdings: list[PlannedHold] = []
            days_left = self.settings.min_days_to_expiry
            while True:
                known = (expiry for expiry, seen in expiries.items() if seen <= start + MINUTE)
                contract = self._contract(side, start.date(), price, known, days_left)
                if contract is None:
                    break
                roll = max(marks.close_of(contract.expiry), start)
                if end < roll or (end == roll and reason != STILL_OPEN):
                    break
                holdings.append(PlannedHold(contract, start, roll))
                start, price = roll, marks.last_price_by(contract.expiry)
                days_left = max(days_left, 1)
            planned.append([*holdings, PlannedHold(contract, start, end)])
        return planned

    def _contract(
        self, side: Side, day: date, index_price: float, expiries: Iterable[date], days_left: int
    ) -> Contract | None:
        earliest = day + timedelta(days=days_left)
        expiry = min((expiry for expiry in expiries if expiry >= earliest), default=None)
        if expiry is None:
            return None
        if self.settings.trade == "future":
            return Contract(self.index, expiry, "FUT")
        # The strikes are NSE's, not the file's: a missing one is reported, and never replaced.
        step = self.rates.strike_step(self.index, day)
        nearest = math.ceil(index_price / step - 0.5)  # the lower on a tie
        offset = self.settings.strike_offset
        if side == "long":
            return Contract(self.index, expiry, "CE", (nearest + offset) * step)
        return Contract(self.index, expiry, "PE", (nearest - offset) * step)


def days_held(planned: Iterable[list[PlannedHold]]) -> set[ContractDay]:
    return {
        day
        for holdings in planned
        for holding in holdings
        if holding.contract
        for day in days_of(holding.contract, holding.start.date(), holding.end.date())
    }
