"""Minute bars as plain arrays, which the loop can slice without pandas."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from app.errors import InputError
from app.market.session import TIMEZONE, Floats, Times, count_before

PRICES = ("open", "high", "low", "close")
INDICATORS = ("RSI", "MACD_Line", "Signal_Line")


@dataclass(frozen=True, slots=True, eq=False)
class Bars:
    time: Times  # each bar's start, ascending
    open: Floats
    high: Floats
    low: Floats
    close: Floats

    @classmethod
    def of(cls, bars: "Bars | pd.DataFrame", dt_col: str = "datetime") -> "Bars":
        if isinstance(bars, Bars):
            return bars
        if missing := [name for name in (dt_col, *PRICES) if name not in bars]:
            raise InputError(f"The frame has no column {missing[0]}. It has {list(bars.columns)}.")
        time = india_times(bars[dt_col]).to_numpy("datetime64[s]")
        order = np.argsort(time, kind="stable") if (time[1:] < time[:-1]).any() else slice(None)
        return cls(time[order], *(bars[name].to_numpy(float)[order] for name in PRICES))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice) -> "Bars":
        return Bars(
            self.time[rows], self.open[rows], self.high[rows], self.low[rows], self.close[rows]
        )

    def count_before(self, time: datetime) -> int:
        return count_before(self.time, time)

    def merged(self, starts: Times) -> "Bars":
        """Join these bars into longer ones, each from one of the ascending `starts` to the next.

        The last runs to the end of these bars. A stretch with no bars gives none.
        """
        edges = np.append(self.time.searchsorted(starts.astype(self.time.dtype)), len(self))
        filled = edges[:-1] < edges[1:]
        first, after = edges[:-1][filled], edges[1:][filled]
        return Bars(
            starts[filled].astype("datetime64[s]"),
            self.open[first],
            np.maximum.reduceat(self.high, first),
            np.minimum.reduceat(self.low, first),
            self.close[after - 1],
        )

    def copy(self) -> "Bars":
        """Copy the bars. A mere slice would leave later bars within reach, through `.base`."""
        return Bars(self.time.copy(), *(getattr(self, name).copy() for name in PRICES))

    def to_frame(self) -> pd.DataFrame:
        columns = {"datetime": self.time, **{name: getattr(self, name) for name in PRICES}}
        return pd.DataFrame(columns, copy=False)


def india_time(moment: datetime) -> datetime:
    """Convert to India time with no zone. A time that has no zone is left as it is."""
    if getattr(moment, "tzinfo", None) is None:  # callers also pass dates and NumPy times
        return moment
    return moment.astimezone(ZoneInfo(TIMEZONE)).replace(tzinfo=None)


def india_times(column: "pd.Series[Any]") -> "pd.Series[pd.Timestamp]":
    """Apply `india_time` to a whole column."""
    times = column if pd.api.types.is_datetime64_any_dtype(column) else pd.to_datetime(column)
    return times.dt.tz_convert(TIMEZONE).dt.tz_localize(None) if times.dt.tz else times
