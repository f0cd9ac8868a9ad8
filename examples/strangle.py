"""A short strangle whose strikes are chosen by their premium, with a stop at twice that premium.

banknifty run --data-dir market --decider examples.strangle:Strangle --param premium=50
"""

from datetime import time

from app.market import View
from app.models import BasketPlan, Leg


class Strangle:
    every, trade = "5m", "basket"

    def __init__(self, premium: float = 50) -> None:
        self.premium = premium

    def decide(self, view: View) -> BasketPlan:
        if view.time.time() != time(9, 20):
            return BasketPlan.keep()
        legs = [
            Leg(side="sell", type="CE", premium=self.premium, stop_pct=100),
            Leg(side="sell", type="PE", premium=self.premium, stop_pct=100),
        ]
        return BasketPlan(legs=legs, exit_at=time(15, 15), reason="Sell both sides.")
