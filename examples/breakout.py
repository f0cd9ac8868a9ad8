"""A breakout of the first half hour, with a trailing stop and a partial exit, on index bars alone.

banknifty run --decider examples.breakout:Breakout
"""

from datetime import date, time

from app.market import View
from app.models import BasketPlan, Leg

RANGE_ENDS, LAST_ENTRY, EXIT = time(9, 45), time(14), time(15, 15)


class Breakout:
    """Trade two lots once a day, take one off at a gain, and let the other run."""

    every, trade = "5m", "basket"

    def __init__(self, stop_pct: float = 0.3, gain_pct: float = 0.3) -> None:
        self.stop_pct, self.gain_pct = stop_pct, gain_pct
        self.day: date | None = None  # for which the range is known, until it has been traded
        self.high = self.low = 0.0

    def decide(self, view: View) -> BasketPlan:
        if view.time.time() == RANGE_ENDS:
            bars = view.minutes(30)
            self.day, self.high, self.low = view.time.date(), bars.high.max(), bars.low.min()
        if view.basket and view.basket.legs:
            held = view.basket.legs[0]
            gain = 100 * held.leg.sign * (view.last_price / held.entry_price - 1)
            if held.leg.lots == 2 and gain >= self.gain_pct:
                return self._hold(held.leg.side == "buy", 1, f"Up {gain:.2f}%: take half off.")
        may_enter = self.day == view.time.date() and view.time.time() <= LAST_ENTRY
        if may_enter and not self.low <= view.last_price <= self.high:
            self.day = None
            return self._hold(view.last_price > self.high, 2, "It left the opening range.")
        return BasketPlan.keep()

    def _hold(self, long: bool, lots: int, reason: str) -> BasketPlan:
        leg = Leg(side="buy" if long else "sell", type="INDEX", lots=lots, trail=self.stop_pct)
        return BasketPlan(legs=[leg], exit_at=EXIT, reason=reason)
