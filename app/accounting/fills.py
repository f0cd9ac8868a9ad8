"""At what price an order in a real contract fills. Every bar here had trades.

An order goes out once the bar that caused it has closed, so it never fills on that bar's open.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from app.market.bars import Bars

MAX_WAIT = timedelta(minutes=5)
MINUTE = timedelta(minutes=1)


@dataclass(frozen=True)
class TradedPrice:
    time: datetime
    price: float
    row: int  # of the bar
    late: bool = False  # it waited longer than MAX_WAIT


def fill(bars: Bars, time: datetime, close: datetime) -> TradedPrice | None:
    """The fill of an order caused at `time`, on a day that ends at `close`. None with no bar."""
    row = _count_up_to(bars, time)
    following: datetime | None = bars.time[row].item() if row < len(bars) else None
    day_is_over = following is None or following.date() != time.date()
    # Earlier in the day this would use hindsight: that no bar is going to follow.
    if day_is_over and close - time <= MAX_WAIT and row:
        began: datetime = bars.time[row - 1].item()
        if time - began <= MAX_WAIT:
            return TradedPrice(
                max(close, time, began + MINUTE), float(bars.close[row - 1]), row - 1
            )
    if following is None:
        return None
    return TradedPrice(following, float(bars.open[row]), row, late=following - time > MAX_WAIT)


def quote(bars: Bars, time: datetime) -> float | None:
    """The day's latest price that is known to an order caused at `time`.

    It is an open, because a bar that is longer than a minute may not have closed yet.
    """
    row = _count_up_to(bars, time) - 1
    if row < 0 or bars.time[row].item().date() != time.date():
        return None
    return float(bars.open[row])


def value_at(bars: Bars, bought: TradedPrice, time: datetime) -> float:
    """The last traded price before `time` of a contract that is held."""
    row = bars.count_before(time) - 1
    return float(bars.close[row]) if row >= bought.row else bought.price


def _count_up_to(bars: Bars, time: datetime) -> int:
    return int(bars.time.searchsorted(np.datetime64(time, "s"), side="right"))
