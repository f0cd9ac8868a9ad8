"""Times in arrays. All are naive India time, and a time of day is in minutes after midnight."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

TIMEZONE = "Asia/Kolkata"
# An ordinary day's hours. The calendar has each date's own.
OPEN = 9 * 60 + 15
CLOSE = 15 * 60 + 30

Times = NDArray[np.datetime64]
Floats = NDArray[np.float64]
InSession = Callable[[Times], NDArray[np.bool_]]  # marks the minutes when the market was open

_EPOCH, _SECOND = datetime(1970, 1, 1), timedelta(seconds=1)


def count_before(times: Times, time: datetime) -> int:
    """Count the sorted `times` that come before `time`, to the second."""
    # Every tick and order asks this, and NumPy reads a number much faster than a datetime.
    return int(times.searchsorted(np.datetime64((time - _EPOCH) // _SECOND, "s")))


def minute_of_day(times: Times) -> NDArray[Any]:
    return times.astype("datetime64[m]").astype(np.int64) % (24 * 60)


def in_session(starts: Times) -> NDArray[np.bool_]:
    """Mark the minute bars, labelled by their start, that lie inside an ordinary day's hours."""
    minute = minute_of_day(starts)
    return (minute >= OPEN) & (minute < CLOSE)


def at_minute(days: Times, minute: int | NDArray[Any]) -> Times:
    """The given minute on the date of each of `days`."""
    offset = np.asarray(minute).astype("timedelta64[m]")
    return np.asarray(days.astype("datetime64[D]") + offset, "datetime64[s]")


def day_bounds(times: Times) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Find each day's first row in sorted times, and the row after its last."""
    if not len(times):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    first, last = times[[0, -1]].astype("datetime64[D]")
    edges = np.unique(times.searchsorted(np.arange(first, last + 2).astype(times.dtype)))
    return edges[:-1], edges[1:]


def dates_in(times: Times) -> Times:
    """The dates on which these sorted times fall, each once."""
    return times[day_bounds(times)[0]].astype("datetime64[D]")
