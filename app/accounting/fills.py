"""At what price an order in a real contract fills. Every bar here had trades.

An order goes out once the bar that caused it has closed, so it never fills on that bar's open.
"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from app.dataio.contracts import Rows
from app.models.orders import MAX_WAIT, MINUTE


@dataclass(frozen=True)
class TradedPrice:
    time: datetime
    price: float
    row: int  # of the bar
    late: bool = False  # it waited longer than MAX_WAIT


def fill(bars: Rows, time: datetime, close: datetime) -> TradedPrice | None:
    """The fill of an order caused at `time`, on a day that ends at `close`. None with no bar."""
    row = _count_up_to(bars, time)
    following = _start(bars, row) if row < len(bars) else None
    day_is_over = following is None or following.date() != time.date()
    # Earlier in the day this would use hindsight: that no bar is going to follow.
    if day_is_over and close - time <= MAX_WAIT and row:
        began = _start(bars, row - 1)
        if time - began <= MAX_WAIT:
            price = float(bars["close"][row - 1])
            return TradedPrice(max(close, time, began + MINUTE), price, row - 1)
    if following is None:
        return None
    price = float(bars["close" if bars["stale_open"][row] else "open"][row])
    return TradedPrice(following, price, row, late=following - time > MAX_WAIT)


def quote(bars: Rows, time: datetime) -> float | None:
    """The day's latest price when an order caused at `time` goes out, which is a minute later.

    Of a longer bar that has not closed by then, only the open is known.
    """
    row = _count_up_to(bars, time) - 1
    if row < 0 or _start(bars, row).date() != time.date():
        return None
    length = int(bars["minutes"][row]) * MINUTE
    has_closed = length and _start(bars, row) + length <= time + MINUTE
    return float(bars["close" if has_closed else "open"][row])


def last_trade(bars: Rows, bought: TradedPrice, time: datetime) -> TradedPrice:
    """The last trade before `time` in a contract that is held. It is late if it is stale."""
    row = int(bars["datetime"].searchsorted(np.datetime64(time, "s"))) - 1
    if row < bought.row:
        return bought
    began = _start(bars, row)
    return TradedPrice(began, float(bars["close"][row]), row, late=time - began > MAX_WAIT)


def _start(bars: Rows, row: int) -> datetime:
    start: datetime = bars["datetime"][row].item()
    return start


def _count_up_to(bars: Rows, time: datetime) -> int:
    return int(bars["datetime"].searchsorted(np.datetime64(time, "s"), side="right"))
