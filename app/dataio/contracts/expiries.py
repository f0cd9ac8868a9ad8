"""The day on which each contract expired, which is not always the one that its rows state."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from app.dataio.contracts.naming import LAST_WEEK
from app.market.chain import Move

MAX_MOVE = timedelta(days=5)  # two weekly expiries are further apart, even after a holiday
# The periods in which an index had an option expiry in every week.
WEEKLIES = {
    "BANKNIFTY": (date(2016, 5, 26), date(2024, 11, 13)),
    "NIFTY": (date(2019, 2, 14), date.max),
}


class Stated(NamedTuple):
    """An expiry of the futures or of the options, as rows give it."""

    instrument: str
    day: date
    month_only: bool


class SettledExpiries:
    """The day on which each stated expiry came. `lives` gives each one's first and last bar."""

    def __init__(self, lives: Mapping[Stated, tuple[datetime, datetime]], holidays: Sequence[date]):
        self.lives, self._open_days = lives, np.busdaycalendar(holidays=holidays)
        self._files_end = max((last.date() for _, last in lives.values()), default=date.min)
        self.days: dict[Stated, date] = {}
        self.moves: list[Move] = []
        self.open_months: set[date] = set()  # the last days of months that are still unsettled
        self.notes: dict[Stated, str] = {}
        # The latest first, so that an expiry that was moved twice ends on its last date.
        for expiry in sorted(lives, key=lambda expiry: lives[expiry][::-1], reverse=True):
            settle = self._day_in_month if expiry.month_only else self._real_day
            self.days[expiry] = settle(expiry)

    def _day_in_month(self, expiry: Stated) -> date:
        month = (one for one in self.lives if one.month_only and one.day == expiry.day)
        last = max(self.lives[one][1] for one in month).date()
        if expiry.day.replace(day=LAST_WEEK) <= last < self._files_end:
            return last  # the contract expired, as its bars stop while others go on
        self.open_months.add(expiry.day)
        self.notes[expiry] = (
            f"the tickers of {expiry.day:%B %Y} give no day of expiry, and their bars do not "
            "show it, so the month's last day stands in"
        )
        return expiry.day

    def _real_day(self, expiry: Stated) -> date:
        last = self.lives[expiry][1].date()
        for other in sorted(self.days, key=self.lives.__getitem__):
            alike = other.instrument == expiry.instrument and not other.month_only
            near, began = abs(other.day - expiry.day) <= MAX_MOVE, self.lives[other][0].date()
            if alike and near and last < began < expiry.day:
                self.moves.append(Move(expiry.instrument, expiry.day, self.days[other], began))
                self.notes[expiry] = (
                    f"the {expiry.instrument}s of {expiry.day} stop on {last}, and those of "
                    f"{other.day} begin after that, so they are read as one moved expiry"
                )
                return self.days[other]
        open_day: Any = np.busday_offset(expiry.day, 0, "backward", busdaycal=self._open_days)
        day: date = max(last, open_day.item())
        if day < expiry.day:
            self.notes[expiry] = f"the market is closed on {expiry.day}, so that expiry is {day}"
        return min(day, expiry.day)


def weeks_missing(index: str, expiries: Iterable[date], first: date, last: date) -> Iterator[str]:
    """A note on each gap in the weekly `expiries` of option files from `first` to `last`."""
    since, until = WEEKLIES.get(index, (date.max, date.max))
    for before, expiry in pairwise([date.min, *expiries]):
        # A holiday may follow an expiry. From the day after that, the next is at most a week off.
        start = max(before + timedelta(days=2), first, since)
        if start <= min(last, until) and min(expiry, until) - start > timedelta(days=7):
            yield (
                f"a weekly expiry is missing between {max(before, first)} and {expiry}, so the "
                f"trades of those days go to the options of {expiry}"
            )
