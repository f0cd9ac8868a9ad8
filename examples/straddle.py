"""A short straddle: sell the call and the put at 09:20, with a stop on each, and leave at 15:15.

banknifty run --data-dir market --decider examples.straddle:Straddle
"""

from datetime import time

from app.market import View
from app.models import BasketPlan, Leg


class Straddle:
    every, trade = "5m", "basket"

    def __init__(self, stop_pct: float | None = 25) -> None:
        self.stop_pct = stop_pct

    def decide(self, view: View) -> BasketPlan:
        if view.time.time() != time(9, 20):
            return BasketPlan.keep()
        legs = [
            Leg(side="sell", type="CE", stop_pct=self.stop_pct),
            Leg(side="sell", type="PE", stop_pct=self.stop_pct),
        ]
        return BasketPlan(legs=legs, exit_at=time(15, 15), reason="Sell the morning's premium.")
