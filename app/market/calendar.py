"""The market's calendar: each date's hours, and which years that is known for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta

import numpy as np
from numpy.typing import NDArray

from app.market.session import Times, dates_in, day_bounds, minute_of_day

# The stretches of a date in which the market trades, in minutes after midnight. Empty if closed.
Spans = tuple[tuple[int, int], ...]

_EVENING = 17 * 60
_LAST_MINUTE = 24 * 60 - 1


@dataclass(frozen=True)
class Hours:
    """One date's trading hours. A split or halted session has more than one part."""

    parts: tuple[tuple[datetime, datetime], ...]

    @classmethod
    def of(cls, day: date, spans: Spans) -> "Hours":
        def at(minute: int) -> datetime:
            return datetime.combine(day, time.min) + timedelta(minutes=minute)

        return cls(tuple((at(start), at(end)) for start, end in spans))

    @property
    def open(self) -> datetime:
        return self.parts[0][0]

    @property
    def close(self) -> datetime:
        return self.parts[-1][1]

    def is_trading_at(self, moment: datetime) -> bool:
        """Whether the market trades both just before and just after that moment."""
        return any(start < moment < end for start, end in self.parts)

    def minutes(self) -> Times:
        """The start of every minute in which the market trades."""
        stretches = [np.arange(start, end) for start, end in np.array(self.parts, "datetime64[m]")]
        return np.concatenate(stretches).astype("datetime64[s]")

    def __str__(self) -> str:
        return " and ".join(f"{start:%H:%M} to {end:%H:%M}" for start, end in self.parts)


@dataclass(frozen=True)
class Calendar:
    """A market's hours. A weekday that is not listed has the usual ones."""

    usual: Mapping[date, Spans]  # each holds from its date until the next one's
    listed: Mapping[date, Spans] = field(default_factory=dict)  # holidays and special sessions
    years: frozenset[int] = frozenset()  # those whose holidays are all listed
    halted: frozenset[date] = frozenset()  # dates whose hours nobody knew in advance
    inferred: Mapping[date, Spans] = field(default_factory=dict)  # see `fitted_to`
    usual_for_contracts: Mapping[date, Spans] = field(default_factory=dict)  # where they differ

    def for_contracts(self) -> "Calendar":
        """Give the calendar of futures and options, which may close later than the index.

        They outlast a special or halted session by as much as they outlast an ordinary one.
        """
        first = min(self.usual_for_contracts, default=date.max)
        shared = {since: spans for since, spans in self.usual.items() if since < first}
        contracts = replace(self, usual={**shared, **self.usual_for_contracts})
        listed = dict(self.listed)
        for day, spans in self.listed.items():
            if spans and day >= first:
                later = contracts.usual_on(day)[-1][1] - self.usual_on(day)[-1][1]
                *earlier, (start, end) = spans
                listed[day] = (*earlier, (start, min(end + max(later, 0), _LAST_MINUTE)))
        return replace(contracts, listed=listed)

    def hours(self, day: date) -> Hours | None:
        """The hours of a date, or None if the market is closed."""
        spans = self._scheduled(day)
        return Hours.of(day, spans) if spans else None

    def is_open(self, day: date) -> bool:
        return bool(self._scheduled(day))

    def covers(self, day: date) -> bool:
        """Whether the calendar knows this date. If not, it takes any weekday to be open."""
        return self.knows_holidays_of(day.year) or day in self.listed

    def knows_holidays_of(self, year: int) -> bool:
        return year in self.years

    def open_days(self, first: date, last: date) -> list[date]:
        """The dates with a session, both ends included."""
        days = (first + timedelta(days=count) for count in range((last - first).days + 1))
        return list(filter(self.is_open, days))

    def hours_of_bars(self, day: date) -> Hours:
        """The hours in which a date's bars are traded. Bars on a closed date are traded too."""
        return Hours.of(day, self._of_bars(day))

    def hours_known_at(self, now: datetime) -> Hours:
        """Give the day's hours as a trader knew them. A halt shows once trading has resumed."""
        day, hours = now.date(), self.hours_of_bars(now.date())
        if day in self.halted and now < hours.parts[-1][0]:
            return Hours.of(day, self.usual_on(day))
        return hours

    def bounds(self, times: Times) -> tuple[Times, Times]:
        """The open and the close of `hours_of_bars`, on the date of each of `times`."""
        days, position = np.unique(times.astype("datetime64[D]"), return_inverse=True)
        minutes = [(spans[0][0], spans[-1][1]) for spans in map(self._of_bars, days.tolist())]
        offsets = np.array(minutes, "timedelta64[m]").reshape(-1, 2)
        opens, closes = (days[:, None] + offsets).astype("datetime64[s]")[position].T
        return opens, closes

    def in_session(self, starts: Times) -> NDArray[np.bool_]:
        """Mark the minute bars, labelled by their start, that lie within `hours_of_bars`."""
        days = dates_in(np.sort(starts, kind="stable"))
        minutes = [[edge for span in self._of_bars(day) for edge in span] for day in days.tolist()]
        offsets = np.array([edge for edges in minutes for edge in edges], "timedelta64[m]")
        edges = np.repeat(days, list(map(len, minutes))) + offsets
        # Opens and closes alternate, so a bar is inside if it comes after an odd number of them.
        return np.asarray(edges.astype(starts.dtype).searchsorted(starts, "right") % 2 == 1)

    def in_auction(self, starts: Times) -> NDArray[np.bool_]:
        """Mark the minutes after the index's close in which contracts still trade."""
        index_closes = self.bounds(starts)[1]
        contracts_close = self.for_contracts().bounds(starts)[1]
        return (starts >= index_closes) & (starts < contracts_close)

    def keeps(self, starts: Times) -> NDArray[np.bool_]:
        """Mark which of a whole file's sorted bars are traded, with any evening session's.

        NSE holds mock sessions at weekends, whose prices are not real. So in a year that the
        calendar covers, a weekend's bars are kept only if it had a session.
        """
        fitted = self.fitted_to(starts)
        weekends = (day for day in dates_in(starts).tolist() if day.weekday() >= 5)
        closed = (day for day in weekends if self.covers(day) and not self.is_open(day))
        mock = np.array([day for day in closed if day not in fitted.inferred], "datetime64[D]")
        return fitted.in_session(starts) & ~np.isin(starts.astype("datetime64[D]"), mock)

    def fitted_to(self, starts: Times) -> "Calendar":
        """Add hours for the evening sessions that these sorted bars reveal.

        Diwali's evening session lasts an hour, and its time is announced anew each year. Only a
        date's first bar is looked at, so later bars cannot change the hours.
        """
        firsts = starts[day_bounds(starts)[0]]
        inferred = {
            day: ((minute, min(minute + 60, _LAST_MINUTE)),)
            for day, minute in _dates_and_minutes(firsts[minute_of_day(firsts) >= _EVENING])
            if not (self.covers(day) and self.is_open(day))
        }
        return replace(self, inferred=inferred)

    def usual_on(self, day: date) -> Spans:
        """The hours of an ordinary weekday around that date."""
        return self.usual[max(since for since in self.usual if since <= day)]

    def _scheduled(self, day: date) -> Spans:
        if day in self.listed:
            return self.listed[day]
        return self.usual_on(day) if day.weekday() < 5 else ()

    def _of_bars(self, day: date) -> Spans:
        return self.inferred.get(day) or self.listed.get(day) or self.usual_on(day)


def _dates_and_minutes(times: Times) -> list[tuple[date, int]]:
    dates = times.astype("datetime64[D]").tolist()
    return list(zip(dates, minute_of_day(times).tolist(), strict=True))
