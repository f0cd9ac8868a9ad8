"""Baskets for tests that run the command."""

from datetime import time, timedelta

from app.models import BasketPlan, Leg

EXAMPLES = [
    "reentry:Reentry",
    "wait_and_trade:WaitAndTrade",
    "profit_lock:ProfitLock",
    "strangle:Strangle",
    "iron_fly:IronFly",
    "vwap_breakout:VwapBreakout",
]


class Condor:
    def decide(self, view):
        if view.time.time() != time(9, 20):
            return BasketPlan.keep()
        legs = [
            Leg(side=side, type=kind, offset=offset)
            for side, offset in (("sell", 2), ("buy", 5))
            for kind in ("CE", "PE")
        ]
        return BasketPlan(legs=legs, max_loss=1000, exit_at=time(15, 15))


class Overnight:
    """Sells a strangle at each day's fourth tick, and holds it until the next day's second."""

    def decide(self, view):
        if len(view.today) == 1:
            return BasketPlan.close()
        if len(view.today) != 3:
            return BasketPlan.keep()
        offset = max(view.chain(1), key=lambda quote: quote.volume).offset
        legs = [Leg(side="sell", type=kind, offset=offset, trail=80) for kind in ("CE", "PE")]
        return BasketPlan(legs=legs)


class MorningShort:
    """Sells the index at the open, and buys it back at 09:20."""

    def decide(self, view):
        if view.phase != "morning" or not (side := self.side(view)):
            return BasketPlan.keep()
        exit_at = (view.time + timedelta(minutes=5)).time()
        return BasketPlan(legs=[Leg(side=side, type="INDEX")], exit_at=exit_at)

    def side(self, view):
        return "sell"


class FadeTheGap(MorningShort):
    """Trades against the night's move for the day's first five minutes."""

    def side(self, view):
        days = view.daily(1)
        return days and ("sell" if view.last_price > days[0].close else "buy")
