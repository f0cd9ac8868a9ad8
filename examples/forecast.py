r"""Trade the forecast that `banknifty skill` tests, whenever the model is sure enough.

banknifty run --decider examples.forecast:AboveThreshold --param threshold=0.7 \
    --model NAME --cache result/skill/replies.sqlite
"""

from app.market import View
from app.models import TradePlan


class AboveThreshold:
    """Hold the likelier side until the next decision, if its probability reaches `threshold`."""

    def __init__(self, threshold: float = 0.6, stop: float = 0.01) -> None:
        if not 0.5 <= threshold <= 1:
            raise ValueError("threshold must be from 0.5 to 1")
        self.threshold, self.stop = threshold, stop

    def decide(self, view: View) -> TradePlan:
        up = view.forecast()
        if up is None:
            return TradePlan.no_trade("The day is ending.")
        reason = f"The model gives a rise a chance of {up:.0%}."
        if up == 0.5 or max(up, 1 - up) < self.threshold:
            return TradePlan.no_trade(reason)
        price = view.last_price
        reach = price * self.stop * (1 if up > 0.5 else -1)
        target, stoploss = round(price + reach, 2), round(price - reach, 2)
        return TradePlan.at_market("long" if up > 0.5 else "short", target, stoploss, reason)
