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
    closing_tick: Times  # NaT for a day that the run has not seen to its end

    @classmethod
    def of(cls, trade_log: pd.DataFrame) -> "Marks":
        days, first, ticks = np.unique(
            dates(trade_log["timestamp"]), return_index=True, return_counts=True
        )
        last = first + ticks - 1
        prices = trade_log["last_price"].to_numpy(float)
        times = trade_log["timestamp"].to_numpy("datetime64[us]")
        # A live run repeats its last row at a later price, so the first closing row is the tick.
        closing = np.where(trade_log["phase"] == "closing", times, np.datetime64("NaT"))
        closing_tick = np.fmin.reduceat(closing, first) if len(first) else closing
        return cls(days, prices[first], prices[last], times[first], times[last], closing_tick)

    def __getitem__(self, kept: NDArray[np.bool_]) -> "Marks":
        return Marks(*(getattr(self, field.name)[kept] for field in fields(self)))

    def close_of(self, day: date) -> datetime:
        """When `day` closed. One that the run did not see to its end is given the usual close."""
        seen = self._closes.get(day)
        return seen or datetime.combine(day, time()) + timedelta(minutes=session.CLOSE)

    @cached_property
    def _closes(self) -> dict[date, datetime]:
        return {close.date(): close for close in self.closing_tick.tolist() if close}

    def last_price_by(self, day: date) -> float:
        return float(self.last[np.searchsorted(self.days, np.datetime64(day), side="right") - 1])


def dates(times: "pd.Series[pd.Timestamp]") -> Times:
    return times.to_numpy().astype("datetime64[D]")
