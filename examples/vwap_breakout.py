"""Trade the future when it leaves its first half hour's range, on the same side of its VWAP.

With no futures in the data, the index stands in. It has no volume, so every candle counts alike.

banknifty run --data-dir market --decider examples.vwap_breakout:VwapBreakout
"""

from datetime import date, time
from typing import Literal

from app.errors import InputError
from app.market import View
from app.models import BasketPlan, Leg


class VwapBreakout:
    every, trade = "5m", "basket"

    def __init__(self) -> None:
        self.traded_on: date | None = None

    def decide(self, view: View) -> BasketPlan:
        today = view.time.date()
        if self.traded_on == today or not time(9, 50) <= view.time.time() <= time(14):
            return BasketPlan.keep()
        kind: Literal["FUT", "INDEX"] = "FUT"
        try:
            bars = view.bars(75, "5m", "FUT")
        except InputError:
            kind, bars = "INDEX", [bar._replace(volume=1) for bar in view.bars(75, "5m")]
        if len(bars := [bar for bar in bars if bar.time.date() == today]) <= 6:
            return BasketPlan.keep()
        high, low = max(bar.high for bar in bars[:6]), min(bar.low for bar in bars[:6])
        turnover = sum((bar.high + bar.low + bar.close) / 3 * bar.volume for bar in bars)
        vwap, price = turnover / sum(bar.volume for bar in bars), bars[-1].close
        if price > max(vwap, high):
            leg = Leg(side="buy", type=kind, stop=low)
        elif price < min(vwap, low):
            leg = Leg(side="sell", type=kind, stop=high)
        else:
            return BasketPlan.keep()
        self.traded_on = today
        return BasketPlan(legs=[leg], exit_at=time(15, 15), reason=f"The VWAP is {vwap:.0f}.")
