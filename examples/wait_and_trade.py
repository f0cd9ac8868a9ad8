"""Note each at-the-money option's price at 09:20, and sell it once that has fallen by 5%.

banknifty run --data-dir market --decider examples.wait_and_trade:WaitAndTrade
"""

from datetime import time

from app.market import View
from app.market.quotes import Quote
from app.models import BasketPlan, Leg

START, EXIT = time(9, 20), time(15, 15)


class WaitAndTrade:
    every, trade = "1m", "basket"

    def __init__(self, fall_pct: float = 5, stop_pct: float = 25) -> None:
        self.fall_pct, self.stop_pct = fall_pct, stop_pct
        self.watched: list[Quote] = []

    def decide(self, view: View) -> BasketPlan:
        if view.time.time() == START:
            self.watched = view.chain(0)
        if not START < view.time.time() < EXIT:
            return BasketPlan.keep()
        fallen = [noted for noted in self.watched if self.has_fallen(view, noted)]
        if not fallen:
            return BasketPlan.keep()
        legs = [held.leg for held in view.basket.legs] if view.basket else []
        for noted in fallen:
            self.watched.remove(noted)
            legs.append(
                Leg(side="sell", type=noted.type, strike=noted.strike, stop_pct=self.stop_pct)
            )
        return BasketPlan(legs=legs, exit_at=EXIT, reason="The premium has fallen.")

    def has_fallen(self, view: View, noted: Quote) -> bool:
        return view.bars(1, "1m", noted)[-1].close <= noted.price * (1 - self.fall_pct / 100)
