"""A short straddle with a limit on its loss, which locks in its profit in steps of ₹500.

banknifty run --data-dir market --decider examples.profit_lock:ProfitLock
"""

from datetime import time

from app.market import View
from app.models import BasketPlan, Leg


class ProfitLock:
    every, trade = "1m", "basket"

    def __init__(self, max_loss: float = 2500, lock_from: float = 1000, step: float = 500) -> None:
        self.max_loss, self.lock_from, self.step = max_loss, lock_from, step
        self.peak = 0.0

    def decide(self, view: View) -> BasketPlan:
        if view.time.time() == time(9, 20):
            self.peak = 0.0
            legs = [Leg(side="sell", type="CE"), Leg(side="sell", type="PE")]
            return BasketPlan(legs=legs, max_loss=self.max_loss, exit_at=time(15, 15))
        if view.basket:
            self.peak = max(self.peak, view.basket.pnl)
            locked = self.peak // self.step * self.step - self.step
            if self.peak >= self.lock_from and view.basket.pnl <= locked:
                return BasketPlan.close(f"The profit is back at ₹{locked:,.0f}.")
        return BasketPlan.keep()
