"""Each function here fills the field of its name in the templates beside it.

banknifty run --prompts examples/prompts_with_atr --model NAME --square-off 15:10
"""

import math
from itertools import pairwise

from app.market import View


def atr(view: View) -> float:
    """The mean true range of the last 14 hourly rows, in points."""
    ranges = [
        max(row.high, before.close) - min(row.low, before.close)
        for before, row in pairwise(view.hourly(15))
    ]
    return round(sum(ranges) / 14) if len(ranges) == 14 else math.nan


def stop_distance(view: View) -> str:
    held = view.position
    return f"{abs(view.last_price - held.stoploss):.0f} points" if held else "no stop is set"
