"""The coded strategy of `benchmarks.baskets minutes`."""

from datetime import time

from app.market import View
from app.models import BasketPlan, Leg


class OnceADay:
    """Buys the index at 09:20 with a stop, and sells it at 15:15."""

    every, trade = "1m", "basket"

    def decide(self, view: View) -> BasketPlan:
        if view.time.time() != time(9, 20):
            return BasketPlan.keep()
        return BasketPlan(legs=[Leg(side="buy", type="INDEX", stop_pct=1)], exit_at=time(15, 15))
