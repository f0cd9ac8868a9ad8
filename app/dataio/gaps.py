"""Gaps in the data: missing days, short days, frozen prices and unlisted expiries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from app.dataio.readers import Table
from app.dataio.readers.expiries import MAX_TO_EXPIRY, known_from
from app.market.bars import Bars
from app.market.calendar import Calendar, Hours
from app.market.session import Times, dates_in, day_bounds
from app.wording import count

FROZEN_MINUTES = 5  # a traded index moves every few seconds
_MINUTE = np.timedelta64(1, "m")
_MOST_LISTED = 8


@dataclass(frozen=True)
class DaysWithoutBars:
    """The dates between a file's first bar and its last that have none, weekends aside."""

    holidays: tuple[date, ...]
    missing: tuple[date, ...]  # the market was open
    unknown: tuple[date, ...]  # weekdays of a year that the calendar does not cover

    @classmethod
    def of(cls, starts: Times, calendar: Calendar, synthetic: bool) -> "DaysWithoutBars":
        dates = dates_in(starts)
        absent: list[date] = np.setdiff1d(np.arange(dates[0], dates[-1]), dates).tolist()
        if synthetic:  # synthetic data never has NSE's special weekend sessions
            absent = [day for day in absent if day.weekday() < 5]
        expected = list(filter(calendar.is_open, absent))
        return cls(
            holidays=tuple(
                day for day in absent if day.weekday() < 5 and not calendar.is_open(day)
            ),
            missing=tuple(day for day in expected if calendar.covers(day)),
            unknown=tuple(day for day in expected if not calendar.covers(day)),
        )


def incomplete_days(starts: Times, calendar: Calendar) -> dict[date, Times]:
    """The bars of each day that has fewer than its hours call for."""
    days = (starts[first:after] for first, after in zip(*day_bounds(starts), strict=True))
    by_date = {bars[0].astype("datetime64[D]").item(): bars for bars in days}
    return {
        day: bars
        for day, bars in by_date.items()
        if len(bars) < _minutes_in(calendar.hours_of_bars(day))
    }


def _days_that_end_early(starts: Times, calendar: Calendar) -> list[date]:
    """List the days whose bars stop over 15 minutes before the close. The last day is exempt."""
    lasts = starts[day_bounds(starts)[1][:-1] - 1]
    early = calendar.bounds(lasts)[1] - lasts > 15 * _MINUTE
    return list(lasts[early].astype("datetime64[D]").tolist())


def frozen_stretches(bars: Bars) -> list[str]:
    """Each run of bars in which the price does not move at all, from its first to its last."""
    flat = bars.high == bars.low
    repeats = flat[1:] & flat[:-1] & (bars.high[1:] == bars.high[:-1])
    repeats[day_bounds(bars.time)[1][:-1] - 1] = False  # a run ends with its day
    firsts, lasts = np.flatnonzero(np.diff(repeats, prepend=False, append=False)).reshape(-1, 2).T
    long = lasts - firsts + 1 >= FROZEN_MINUTES
    runs = zip(bars.time[firsts[long]].tolist(), bars.time[lasts[long]].tolist(), strict=True)
    return [f"{first:%Y-%m-%d %H:%M} to {last:%H:%M}" for first, last in runs]


def share_apart(bars: Bars) -> float:
    """The share of bars whose range does not overlap that of the bar before."""
    apart = (bars.low[1:] > bars.high[:-1]) | (bars.high[1:] < bars.low[:-1])
    return float(apart.sum() / len(bars))


def listed(items: Sequence[object], most: int | None = _MOST_LISTED) -> str:
    """List the last `most` items and count the earlier ones. None lists them all."""
    left_out = max(len(items) - most, 0) if most else 0
    words = ", ".join(map(str, items[left_out:]))
    return f"{words} and {left_out:,} earlier" if left_out else words


def _minutes_in(hours: Hours) -> int:
    return sum((end - start) // timedelta(minutes=1) for start, end in hours.parts)


def notes_on_days(minutes: Bars, calendar: Calendar, synthetic: bool) -> Iterator[str]:
    """Say where the calendar falls short, and which days are missing or have stale prices."""
    dates = dates_in(minutes.time).tolist()
    if years := sorted({day.year for day in dates} - calendar.years):
        yield (
            f"The calendar does not cover {listed(years)}, so it cannot tell a holiday from a "
            "missing day there. Put a calendar.toml in the data directory, with the line "
            f"`complete_years = {years}`, then `[days]`, and then each holiday of NSE's circular "
            f'like `{years[0]}-01-26 = "closed"`.'
        )
    closed = [day for day in dates if not calendar.is_open(day) or day in calendar.inferred]
    if closed and not synthetic:
        yield (
            f"Bars on {count(len(closed), 'day')} on which the calendar has no such session are "
            f"traded as given: {listed(closed)}."
        )
    if missing := DaysWithoutBars.of(minutes.time, calendar, synthetic).missing:
        yield (
            f"Warning: {count(len(missing), 'missing day')}, when NSE traded but there are no "
            f"minute bars and so no decisions: {listed(missing)}."
        )
    if early := _days_that_end_early(minutes.time, calendar):
        yield (
            f"Warning: the bars stop well before the close on {listed(early)}, so the closing "
            "decision has a stale price. Add the bars, or put the real hours in calendar.toml."
        )
    if frozen := frozen_stretches(minutes):
        yield (
            f"Warning: the price is frozen at {listed(frozen, 3)}. Nobody could trade there. "
            "Remove those bars, or give the real hours in calendar.toml."
        )


def notes_on_expiries(expiries: Table, minutes: Bars, calendar: Calendar) -> Iterator[str]:
    """Say which days a list of expiries does not cover, and which of its dates cannot be right."""
    name, dates = expiries.source.name, dates_in(minutes.time).tolist()
    since_by_expiry = known_from(expiries)
    stretches = [(since.date(), day) for day, since in since_by_expiry.items()]
    if lacking := [day for day in dates if not any(a <= day <= b for a, b in stretches)]:
        yield (
            f"{name}: no date lies within {MAX_TO_EXPIRY.days} days after "
            f"{count(len(lacking), 'day')} with bars, the first {lacking[0]}, so their days to "
            "expiry are not known."
        )
    during = (day for day in since_by_expiry if dates[0] <= day <= dates[-1])
    if closed := [day for day in during if not calendar.is_open(day)]:
        yield f"{name}: the market was closed on {listed(closed)}. Give the real expiry dates."
