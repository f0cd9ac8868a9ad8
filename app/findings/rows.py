"""Look-ups of the tick, the bar or the square-off that belongs to a time."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.market.session import Times
from app.results import RunInfo

Rows = NDArray[np.intp]


def last_ticks(times: "pd.Series[pd.Timestamp]", trade_log: pd.DataFrame) -> Rows:
    """Find the row of the last tick at or before each time."""
    return np.searchsorted(trade_log["timestamp"].to_numpy(), times.to_numpy(), side="right") - 1


def bar_rows(bars: pd.DataFrame, times: "pd.Series[pd.Timestamp]") -> Rows:
    """Count the bars that start before each time."""
    starts = bars["datetime"].to_numpy()
    return np.searchsorted(starts, times.to_numpy().astype(starts.dtype))


def square_off_times(times: "pd.Series[pd.Timestamp]", info: RunInfo) -> Times:
    """Give the square-off time of each time's day. Without --square-off, it never comes."""
    if info.square_off is None:
        return np.full(len(times), np.datetime64("9999-01-01", "us"))
    return (times.dt.normalize() + pd.Timedelta(f"{info.square_off}:00")).to_numpy("datetime64[us]")
