"""The rules under which a run's plans are traded."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time

from app.models.instruments import Contract
from app.models.orders import OpenLeg, Tally

Holding = tuple[Contract, int, float]  # a contract, its units (negative if sold) and its price


@dataclass(frozen=True, slots=True)
class Limits:
    """The money that a run of baskets may use and lose."""

    capital: float
    daily_loss: float | None
    margin: Callable[[Sequence[Holding], float, date], float]  # at an index price, on a day
    most_margin: float = math.inf  # no unit needs more than its price and this share of the index

    def equity(self, tally: Tally, held: Sequence[OpenLeg]) -> float:
        """The capital and the P&L so far, before costs."""
        return self.capital + tally.total + sum(one.pnl for one in held)


@dataclass(frozen=True, slots=True)
class Rules:
    independent_days: bool = False
    delay: int = 0  # minutes from a tick until its plan takes effect
    fill_gaps: bool = False
    square_off: time | None = None
    limits: Limits | None = None

    def square_off_on(self, day: datetime) -> datetime:
        """The moment from which nothing may be held on that day."""
        return datetime.combine(day, self.square_off) if self.square_off else datetime.max
