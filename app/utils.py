"""Helpers for an hour of bars."""

from datetime import datetime, timedelta

import pandas as pd

from app.market.bars import PRICES, Bars, india_time


def hour_passed(since: datetime, now: datetime) -> bool:
    """Whether an hour or more lies between the two times."""
    return now - since >= timedelta(hours=1)


def hourly_ohlc_dict(df: Bars | pd.DataFrame, start: datetime, end: datetime) -> dict[str, float]:
    """The open, high, low and close of the bars that start in [start, end); empty with none.

    Args:
        df: Minute bars, with the columns datetime, open, high, low and close.
        start: The first moment. Here as in `df`, a time with no zone is India time.
        end: The moment after the last.
    """
    bars = Bars.of(df)
    first, after = (bars.count_before(india_time(pd.Timestamp(time))) for time in (start, end))
    bars = bars[first:after]
    whole = bars.merged(bars.time[:1])
    return {name: float(getattr(whole, name)[0]) for name in PRICES} if len(whole) else {}
