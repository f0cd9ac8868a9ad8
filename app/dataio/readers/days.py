"""Sorted times, seen day by day."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.market.session import Times

MINUTE = np.timedelta64(1, "m")
DAY = 24 * 60  # minutes

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Days:
    """Sorted times, as whole minutes since 1970, and where each day begins and ends in them."""

    minutes: Ints
    starts: Ints
    sizes: Ints

    @classmethod
    def of(cls, times: Times) -> "Days":
        minutes = times.astype("datetime64[m]").astype(np.int64)
        days = minutes // DAY
        starts = np.flatnonzero(np.append(len(days) > 0, days[1:] != days[:-1]))
        return cls(minutes, starts, np.diff(starts, append=len(minutes)))

    @property
    def dates(self) -> Times:
        return (self.minutes[self.starts] // DAY).astype("datetime64[D]")

    @property
    def midnights(self) -> Ints:
        return self.minutes[self.starts] // DAY * DAY

    @property
    def first(self) -> Ints:
        """Each day's first bar, in minutes after midnight."""
        return self.minutes[self.starts] % DAY

    @property
    def last(self) -> Ints:
        return self.minutes[self.starts + self.sizes - 1] % DAY

    def between(self, start: int, end: int) -> Ints:
        """Count the bars that each day has from `start` to `end`, both included."""
        after = np.searchsorted(self.minutes, self.midnights + end, "right")
        return after - np.searchsorted(self.minutes, self.midnights + start)

    def rows(self, chosen: NDArray[Any]) -> NDArray[Any]:
        """Repeat each day's value for each of its bars."""
        return np.repeat(chosen, self.sizes)


def times_of(frame: pd.DataFrame) -> Times:
    return frame["datetime"].to_numpy()


def time_at(frame: pd.DataFrame, row: int) -> pd.Timestamp:
    moment: pd.Timestamp = frame["datetime"].loc[row]
    return moment


def hhmm(minute: float) -> str:
    return f"{int(minute) // 60:02}:{int(minute) % 60:02}"


def usual_step(times: Times) -> float | None:
    """The usual minutes from one bar to the next within a day, if there are enough to tell."""
    gaps = np.diff(times) / MINUTE
    steps = gaps[(gaps > 0) & (gaps < DAY / 2)]
    if len(steps) < 3:
        return None
    # An option that seldom trades has long gaps, but many of one minute too.
    return 1 if (abs(steps - 1) < 0.1).mean() > 0.25 else float(np.median(steps))
