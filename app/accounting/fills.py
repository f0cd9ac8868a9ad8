"""At what price a market order fills, in a contract's bars or in the index's own."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.dataio.contracts.store import Rows
from app.market import session
from app.models.orders import MAX_WAIT, MINUTE

# The bars in which something traded, as columns.
Tape = Rows | Mapping[str, NDArray[Any]]


class TradedPrice(NamedTuple):
    time: datetime
    price: float
    row: int  # of the bar
    late: bool = False  # it is more than MAX_WAIT from when it was wanted


def index_tape(bars: pd.DataFrame) -> Tape:
    """The index stands in for a future with the same bars, in which any size can be traded.

    Nothing trades at the value with which it opens after a break.
    """
    starts, constant = (
        bars["datetime"].to_numpy("datetime64[s]"),
        {"volume": np.nan, "lot": 0, "minutes": 1},
    )
    return {
        "datetime": starts,
        "stale_open": np.diff(starts, prepend=starts[:1]) > np.timedelta64(MAX_WAIT),
        **{name: bars[name].to_numpy() for name in ("open", "close")},
        **{name: np.broadcast_to(value, len(bars)) for name, value in constant.items()},
    }


def fill(tape: Tape, sent: datetime, units: int, close: datetime) -> TradedPrice | None:
    """Fill an order that went out at `sent`, on a day that ends at `close`.

    It takes the open of the first bar by which `units` have traded, or else returns None.
    """
    row, rows = count_before(tape, sent), len(tape["datetime"])
    # Earlier in the day this would use hindsight: that no bar is going to follow.
    decided = min(sent - MINUTE, close)
    if close - decided <= MAX_WAIT and (row == rows or start(tape, row).date() > close.date()):
        first = count_before(tape, decided - MAX_WAIT)
        if first < row and not tape["volume"][first:row].sum() < units:
            time = max(close, start(tape, row - 1) + MINUTE)
            return TradedPrice(time, float(tape["close"][row - 1]), row - 1)
    traded = 0.0
    for filling in range(row, rows):
        traded += tape["volume"][filling]
        if not traded < units:  # also true of NaN, where the file gives no volume
            time, column = start(tape, filling), "close" if tape["stale_open"][filling] else "open"
            return TradedPrice(time, float(tape[column][filling]), filling, time - sent >= MAX_WAIT)
    return None


def quote(tape: Tape, sent: datetime) -> float | None:
    """The day's latest price when an order goes out. An unfinished bar shows only its open."""
    row = count_before(tape, sent) - 1
    if row < 0 or (began := start(tape, row)).date() != sent.date():
        return None
    length = int(tape["minutes"][row]) * MINUTE
    return float(tape["close" if length and began + length <= sent else "open"][row])


def last_trade(tape: Tape, bought: TradedPrice, time: datetime) -> TradedPrice:
    """The last trade before `time` in a contract that is held. It is late if it is stale."""
    row = count_before(tape, time) - 1
    if row < bought.row:
        return bought
    began = start(tape, row)
    return TradedPrice(began, float(tape["close"][row]), row, late=time - began > MAX_WAIT)


def start(tape: Tape, row: int) -> datetime:
    time: datetime = tape["datetime"].item(row)
    return time


def count_before(tape: Tape, time: datetime) -> int:
    return session.count_before(tape["datetime"], time)
