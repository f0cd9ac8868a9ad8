"""An iron fly that is held to expiry, and centred again when its delta has grown too large.

banknifty run --data-dir market --decider examples.iron_fly:IronFly
"""

from datetime import time

from app.market import View
from app.models import Basket, BasketPlan, Leg


class IronFly:
    every, trade = "15m", "basket"

    def __init__(self, wing_delta: float = 0.15, max_delta: float = 0.3) -> None:
        self.wing_delta, self.max_delta = wing_delta, max_delta

    def decide(self, view: View) -> BasketPlan:
        if not time(9, 30) <= view.time.time() <= time(15) or view.days_to_expiry == 0:
            return BasketPlan.keep()
        if view.basket and abs(self.delta(view, view.basket)) <= self.max_delta:
            return BasketPlan.keep()
        legs = [
            Leg(side="sell", type="CE"),
            Leg(side="sell", type="PE"),
            Leg(side="buy", type="CE", delta=self.wing_delta),
            Leg(side="buy", type="PE", delta=self.wing_delta),
        ]
        return BasketPlan(legs=legs, reason="Centre the fly on the money.")

    def delta(self, view: View, basket: Basket) -> float:
        """The delta of one lot of the fly. An option whose delta is not known counts as 0."""
        deltas = {(quote.type, quote.strike): quote.delta or 0.0 for quote in view.chain(30)}
        signs = {(held.contract.kind, held.contract.strike): held.leg.sign for held in basket.legs}
        return sum(delta * signs.get(option, 0) for option, delta in deltas.items())
