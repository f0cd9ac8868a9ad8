"""Text inputs, each item filed under the moment at which it became known."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time

import pandas as pd

from app.market.bars import india_times


@dataclass(frozen=True)
class Texts:
    known_at: list[datetime]  # ascending
    items: list[str]

    @classmethod
    def of(cls, moments: "pd.Series[pd.Timestamp]", items: Iterable[str]) -> "Texts":
        times = [time.to_pydatetime(warn=False) for time in moments]
        pairs = sorted(zip(times, items, strict=True), key=lambda pair: pair[0])
        return cls([time for time, _ in pairs], [item for _, item in pairs])

    def between(self, start: datetime, end: datetime) -> list[tuple[datetime, str]]:
        """The items that became known in [start, end), each with that moment."""
        rows = slice(bisect_left(self.known_at, start), bisect_left(self.known_at, end))
        return list(zip(self.known_at[rows], self.items[rows], strict=True))

    def for_the_day_of(self, now: datetime) -> list[str]:
        """List the items dated today. An item that has a time is held back until then."""
        first = bisect_left(self.known_at, datetime.combine(now.date(), time.min))
        return self.items[first : bisect_right(self.known_at, now)]


def known_at(published: "pd.Series[pd.Timestamp]") -> "pd.Series[pd.Timestamp]":
    """Give the time when each item was known. A date with no time counts as that day's end."""
    return published.mask(published == published.dt.normalize(), published + pd.Timedelta(days=1))


def news_texts(df_news: pd.DataFrame) -> Texts:
    published = df_news["datetime_ist"]
    # Midnight as written is a date, in whatever zone. Converted, it would pass for 05:30.
    written = pd.to_datetime(published).dt.tz_localize(None)
    times = india_times(published).mask(written == written.dt.normalize(), written)
    return Texts.of(known_at(times), df_news["Article_summary"])
