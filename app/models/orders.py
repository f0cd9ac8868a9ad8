"""A basket as it is traded: its orders, their fills, and the legs that are open."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Literal

from app.models.baskets import BuyOrSell, Leg
from app.models.instruments import Contract

MINUTE = timedelta(minutes=1)
MAX_WAIT = 5 * MINUTE  # a contract with no trade for so long cannot be relied on
LAST_HALF_HOUR = 30 * MINUTE  # an index's official close is its mean over this time

# Why an order went out. "unfilled" closes a basket one of whose legs found no trade. At its expiry
# a leg has a "settlement" in cash, or where the index has no bars, an "expiry" at its last price.
Reason = Literal[
    "plan",
    "stoploss",
    "target",
    "max_loss",
    "take_profit",
    "exit_at",
    "unfilled",
    "margin",
    "settlement",
    "expiry",
    "square_off",
    "day_end",
]
Cause = Literal["no price", "equity", "daily loss", "declined"]


@lru_cache  # each row of a trade asks, and formatting a time is slow
def trade_id(began: datetime) -> str:
    """Name a trade by the minute in which it began, as in 20221101-0920."""
    return f"{began:%Y%m%d-%H%M}"


def payoff(contract: Contract, index_price: float) -> float:
    """Give the worth of one unit of a contract at its expiry, with the index at that price."""
    above = round(index_price - contract.strike, 2)
    return max(0.0, -above if contract.kind == "PE" else above)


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
    first_price: float | None = None  # the entry price before any lots were added

    @property
    def units(self) -> int:
        """The units that are held, negative if sold."""
        return self.leg.sign * self.leg.lots * self.lot

    @property
    def pnl(self) -> float:
        """Rupees at the last price, before costs."""
        return self.units * (self.last_price - self.entry_price)

    @property
    def stop(self) -> float | None:
        """The tighter of the fixed stop and the trailing one."""
        leg, stop = self.leg, self.leg.stop
        if leg.stop_pct is not None and leg.trail is not True:
            stop = self._level(self.entry_price, -leg.stop_pct, of=self.entry_price)
        if not leg.trail_pct:
            return stop
        # Its distance is a share of the first price, so that adding lots does not move it.
        trailing = self._level(
            self.best_price, -leg.trail_pct, self.first_price or self.entry_price
        )
        return trailing if stop is None else (max if leg.side == "buy" else min)(stop, trailing)

    @property
    def target(self) -> float | None:
        pct = self.leg.target_pct
        return self._level(self.entry_price, pct, of=self.entry_price) if pct else self.leg.target

    def doubt_at(self, time: datetime) -> str:
        """Give a warning if `last_price` is too old to rely on at that time."""
        stale = time - self.last_traded > MAX_WAIT
        return f"It had last traded at {self.last_traded:%Y-%m-%d %H:%M}." if stale else ""

    def _level(self, start: float, gain_pct: float, of: float) -> float:
        # Rounded, so that a float's last bit does not decide whether a bar touched the level.
        return round(start + self.leg.sign * of * gain_pct / 100, 6)


@dataclass(frozen=True, slots=True)
class Order:
    """A market order. It fills on the first bar by which its size has traded since `time`."""

    id: str  # the trade's, and a number
    trade: str
    time: datetime
    contract: Contract
    side: BuyOrSell
    lots: int
    reason: Reason
    quote: float | None  # the last traded price when it went out
    opens: Leg | None = None  # None if it closes lots that are held
    plan_time: datetime | None = None  # the tick whose plan sent it, if a plan did
    traded: float = 0.0  # the units that the contract has traded while it waited


@dataclass(frozen=True, slots=True)
class Fill:
    order: Order
    time: datetime  # its bar's start, or the moment at which a leg was settled or closed at once
    price: float
    units: int
    stop: float | None  # the leg's levels at the time
    target: float | None
    worst_price: float | None = None  # of a stop's bar
    note: str = ""  # what is doubtful about the price
    leg: Leg | None = None  # as it was held. Only a checkpoint of format 3 lacks it

    @property
    def contract(self) -> Contract:
        return self.order.contract

    @property
    def side(self) -> BuyOrSell:
        return self.order.side

    @property
    def reason(self) -> Reason:
        return self.order.reason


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
    orders: tuple[Order, ...] = ()  # those that wait for their fill
    orders_sent: int = 0
    closed_pnl: float = 0.0  # rupees before costs
    max_loss: float | None = None
    take_profit: float | None = None
    exit_at: datetime | None = None
    past_limit_since: datetime | None = None  # the minute since which a limit has been passed

    @property
    def pnl(self) -> float:
        """Rupees before costs, closed legs included."""
        return round(self.closed_pnl + sum(held.pnl for held in self.legs), 6)

    def with_legs(self, legs: tuple[OpenLeg, ...]) -> "Basket":
        """Copy the basket with other legs. Every minute does so, and `replace` is slower."""
        limits = self.max_loss, self.take_profit, self.exit_at, self.past_limit_since
        return Basket(self.id, legs, self.orders, self.orders_sent, self.closed_pnl, *limits)

    def lots_staying(self, held: OpenLeg) -> int:
        """The lots of a leg that no waiting order is to close. Its stop and target cover these."""
        closing = (one for one in self.orders if not one.opens and one.contract == held.contract)
        return held.leg.lots - sum(order.lots for order in closing)


@dataclass(frozen=True, slots=True)
class Tally:
    """The P&L of all closed legs, in rupees before costs."""

    total: float = 0.0
    day: date | None = None  # the latest on which a leg was closed, or into which one was carried
    on_day: float = 0.0  # less what the legs that were carried into that day had already made

    def on(self, day: date) -> float:
        return self.on_day if day == self.day else 0.0

    def carrying(self, day: date, legs: tuple[OpenLeg, ...]) -> "Tally":
        return Tally(self.total, day, -sum(held.pnl for held in legs))

    def plus(self, day: date, pnl: float) -> "Tally":
        return Tally(self.total + pnl, day, self.on(day) + pnl)


NOTHING_CLOSED = Tally()
