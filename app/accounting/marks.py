"""The days of a run, and the index prices at which whatever is held is valued."""

from dataclasses import dataclass, fields
from datetime import date, datetime, time, timedelta
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.market import session
from app.market.session import Floats, Times


@dataclass(frozen=True)
class Marks:
    """Each day of a run, with its first and last known price and their times."""

    days: Times
    first: Floats
    last: Floats
    first_time: Times
    last_time: Times
    finished: NDArray[np.bool_]  # the day's last tick was its close

    @classmethod
    def of(cls, trade_log: pd.DataFrame) -> "Marks":
        days, first, ticks = np.unique(
            dates(trade_log["timestamp"]), return_index=True, return_counts=True
        )
        last = first + ticks - 1
        prices = trade_log["last_price"].to_numpy(float)
        times = trade_log["timestamp"].to_numpy("datetime64[us]")
        finished = (trade_log["phase"] == "closing").to_numpy(bool)[last]
        return cls(days, prices[first], prices[last], times[first], times[last], finished)

    def __getitem__(self, kept: NDArray[np.bool_]) -> "Marks":
        return Marks(*(getattr(self, field.name)[kept] for field in fields(self)))

    def close_of(self, day: date) -> datetime:
        """When `day` closed. One that the run did not see to its end is given the usual close."""
        seen = self._closes.get(day)
        return seen or datetime.combine(day, time()) + timedelta(minutes=session.CLOSE)

    @cached_property
    def _closes(self) -> dict[date, datetime]:
        return {close.date(): close for close in self.last_time[self.finished].tolist()}

    def last_price_by(self, day: date) -> float:
        return float(self.last[np.searchsorted(self.days, np.datetime64(day), side="right") - 1])


def dates(times: "pd.Series[pd.Timestamp]") -> Times:
    return times.to_numpy().astype("datetime64[D]")
