"""A short straddle that sells a stopped side once more, and moves the other stop to its cost.

banknifty run --data-dir market --decider examples.reentry:Reentry
"""

from datetime import time

from app.market import View
from app.models import BasketPlan, Leg
from app.models.instruments import Kind

ENTRY, EXIT = time(9, 20), time(15, 15)


class Reentry:
    every, trade = "1m", "basket"

    def __init__(self, stop_pct: float = 25) -> None:
        self.stop_pct = stop_pct
        self.spare: set[Kind] = set()  # the sides that may still be sold again today

    def decide(self, view: View) -> BasketPlan:
        if view.time.time() == ENTRY:
            self.spare = {"CE", "PE"}
            return BasketPlan(legs=[self.sell("CE"), self.sell("PE")], exit_at=EXIT)
        stopped = {fill.contract.kind for fill in view.fills if fill.reason == "stoploss"}
        if not stopped or view.time.time() >= EXIT:
            return BasketPlan.keep()
        held = view.basket.legs if view.basket else ()
        legs = [one.leg.model_copy(update={"stop_pct": 0}) for one in held]
        legs += [self.sell(kind) for kind in sorted(self.spare) if kind in stopped]
        self.spare.difference_update(stopped)
        return BasketPlan(legs=legs, exit_at=EXIT, reason="A leg was stopped.")

    def sell(self, kind: Kind) -> Leg:
        return Leg(side="sell", type=kind, stop_pct=self.stop_pct)
