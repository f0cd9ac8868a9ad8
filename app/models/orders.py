"""A basket as it is traded: its orders, their fills, and the legs that are open."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

from app.models.baskets import BuyOrSell, Leg
from app.models.instruments import Contract

MINUTE = timedelta(minutes=1)
MAX_WAIT = 5 * MINUTE  # a contract with no trade for so long cannot be relied on

# Why an order went out. "unfilled" closes a basket one of whose legs found no trade.
Reason = Literal[
    "plan",
    "stoploss",
    "target",
    "max_loss",
    "take_profit",
    "exit_at",
    "unfilled",
    "expiry",
    "square_off",
    "day_end",
]
Cause = Literal["no price", "equity", "daily loss", "declined"]


def trade_id(began: datetime) -> str:
    """Name a trade by the minute in which it began, as in 20221101-0920."""
    return f"{began:%Y%m%d-%H%M}"


@dataclass(frozen=True, slots=True)
class OpenLeg:
    contract: Contract
    leg: Leg  # with its strike and expiry, so a later plan can state it again
    lot: int  # units in one lot
    entry_time: datetime
    entry_price: float  # the average, if lots were added
    best_price: float  # of the bars that have finished since the entry
    last_price: float
    last_traded: datetime

    @property
    def units(self) -> int:
        """Negative if sold."""
        return self.leg.sign * self.leg.lots * self.lot

    @property
    def pnl(self) -> float:
        """Rupees at the last price, before costs."""
        return self.units * (self.last_price - self.entry_price)

    @property
    def stop(self) -> float | None:
        """The tighter of the fixed stop and the trailing one."""
        leg = self.leg
        stops = [
            self._moved(start, -pct)
            for start, pct in ((self.entry_price, leg.stop_pct), (self.best_price, leg.trail_pct))
            if pct
        ]
        return (max if leg.side == "buy" else min)(stops, default=None)

    @property
    def target(self) -> float | None:
        return self._moved(self.entry_price, self.leg.target_pct) if self.leg.target_pct else None

    def doubt_at(self, time: datetime) -> str:
        """What must be said of `last_price` if it is used at that time."""
        stale = time - self.last_traded > MAX_WAIT
        return f"It had last traded at {self.last_traded:%Y-%m-%d %H:%M}." if stale else ""

    def _moved(self, price: float, gain_pct: float) -> float:
        # Rounded, so that a float's last bit does not decide whether a bar touched the level.
        return round(price + self.leg.sign * self.entry_price * gain_pct / 100, 6)


@dataclass(frozen=True, slots=True)
class Order:
    id: str  # the trade's, and a number
    trade: str
    time: datetime  # it fills on the first traded bar from then on
    contract: Contract
    side: BuyOrSell
    lots: int
    reason: Reason
    quote: float | None  # the last traded price when it went out
    opens: Leg | None = None  # None if it closes lots that are held
    plan_time: datetime | None = None  # the tick whose plan sent it, if a plan did


@dataclass(frozen=True, slots=True)
class Fill:
    order: Order
    time: datetime  # its bar's start, or the tick at which a leg was closed at its last price
    price: float
    units: int
    stop: float | None  # the leg's levels at the time
    target: float | None
    worst_price: float | None = None  # of a stop's bar
    note: str = ""  # what is doubtful about the price


@dataclass(frozen=True, slots=True)
class Cancelled:
    order: Order
    time: datetime


@dataclass(frozen=True, slots=True)
class Declined:
    time: datetime
    why: str
    cause: Cause
    plan_time: datetime | None = None  # the tick of the plan that was declined


Event = Order | Fill | Cancelled | Declined


@dataclass(frozen=True, slots=True)
class Basket:
    """One trade, from flat to flat."""

    id: str  # from when its first order went out
    legs: tuple[OpenLeg, ...] = ()
    orders: tuple[Order, ...] = ()  # waiting for a traded bar
    orders_sent: int = 0
    closed_pnl: float = 0.0  # rupees before costs
    max_loss: float | None = None
    take_profit: float | None = None
    exit_at: datetime | None = None

    @property
    def pnl(self) -> float:
        """Rupees before costs, closed legs included."""
        return round(self.closed_pnl + sum(held.pnl for held in self.legs), 6)


@dataclass(frozen=True, slots=True)
class Tally:
    """What all closed legs have made, in rupees before costs."""

    total: float = 0.0
    day: date | None = None  # on which the latest was closed
    on_day: float = 0.0

    def on(self, day: date) -> float:
        return self.on_day if day == self.day else 0.0

    def plus(self, day: date, pnl: float) -> "Tally":
        return Tally(self.total + pnl, day, self.on(day) + pnl)


NOTHING_CLOSED = Tally()
