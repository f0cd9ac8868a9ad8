r"""An agent: the run's model screens each tick, and a stronger one must agree before a trade.

banknifty run --decider examples.second_opinion:SecondOpinion --param strong=BIG \
    --model SMALL --price-in 0.1 --price-out 0.4 --model-price BIG=2,8 --max-cost 1
"""

from typing import Literal

from pydantic import BaseModel

from app.market import View
from app.models import TradePlan
from examples.debate import describe


class Opinion(BaseModel):
    reason: str
    side: Literal["long", "short", "flat"]


class SecondOpinion:
    def __init__(self, strong: str) -> None:
        self.strong = strong

    def decide(self, view: View) -> TradePlan:
        if view.phase == "closing":
            return TradePlan.no_trade("This agent holds nothing overnight.")
        question = f"{describe(view)}\nGive a reason in a sentence. Choose long, short or flat."
        first = view.ask(question, Opinion)
        if first.side == "flat":
            return TradePlan.no_trade(first.reason)
        second = view.ask(question, Opinion, model=self.strong)
        if second.side != first.side:
            return TradePlan.no_trade(f"{self.strong} disagrees: {second.reason}")
        price, risk = view.last_price, 100 if first.side == "long" else -100
        return TradePlan.at_market(first.side, price + 2 * risk, price - risk, second.reason)
