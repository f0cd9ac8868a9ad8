"""The meaning of bars' times: their interval, their zone, and which end they label."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.dataio.readers.finding import FETCHED_FILE
from app.dataio.readers.reading import Reading
from app.dataio.readers.table import Part
from app.dataio.readers.times import convert, midnight, to_india
from app.errors import InputError
from app.market.calendar import Calendar
from app.market.session import CLOSE, OPEN, TIMEZONE, InSession, Times
from app.wording import count

MINUTE = np.timedelta64(1, "m")
DAY = 24 * 60  # minutes

Ints = NDArray[np.int64]

OPENS = (OPEN, 9 * 60 + 55)  # until 2010, trading began at 09:55
EVENING = 17 * 60  # Muhurat trading
LATE_EVENING = 19 * 60
# How far a day's first and last labels may stray from the open and the close, in minutes.
SLACK = {"minute": 15, "hourly": 60}
WORDS = {"minute": "1-minute", "hourly": "hourly"}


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

    def between(self, start: int | Ints, end: int | Ints) -> Ints:
        """Count the bars that each day has from `start` to `end`, both included."""
        after = np.searchsorted(self.minutes, self.midnights + end, "right")
        return after - np.searchsorted(self.minutes, self.midnights + start)

    def have(self, minute: int | Ints) -> NDArray[np.bool_]:
        """Mark the days that have a bar at `minute`, which may be given for each day."""
        return self.between(minute, minute) > 0

    def begin(self, late: int) -> NDArray[np.bool_]:
        """Mark the days that have a bar `late` minutes after their open."""
        opened_early = self.between(OPEN, OPENS[1] - 1) > 0
        return self.have(np.where(opened_early, *OPENS) + late)

    def rows(self, chosen: NDArray[Any]) -> NDArray[Any]:
        """Repeat each day's value for each of its bars."""
        return np.repeat(chosen, self.sizes)


@dataclass(frozen=True)
class Closes:
    """The usual closes of a calendar. Each pairs the date from which it holds with its minute."""

    index: tuple[tuple[date, int], ...]
    contracts: tuple[tuple[date, int], ...]

    @classmethod
    def of(cls, calendar: Calendar) -> "Closes":
        tables = (sorted(each.usual.items()) for each in (calendar, calendar.for_contracts()))
        return cls(*(tuple((day, spans[-1][1]) for day, spans in table) for table in tables))

    def on(self, days: Days) -> Ints:
        """Give three rows of minutes: the traditional close, the index's, and the contracts'."""
        rows = [np.full(len(days.sizes), CLOSE)]
        for table in (self.index, self.contracts):
            since = np.array([day for day, _ in table], "datetime64[D]")
            minutes = np.array([minute for _, minute in table])
            rows.append(minutes[since.searchsorted(days.dates, "right") - 1])
        return np.array(rows)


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


def require_interval(part: Part, interval: str) -> None:
    times = times_of(part.frame)
    step = usual_step(times)
    if step is None:
        days = Days.of(times)
        clocks = set(days.first) | set(days.last)
        if len(clocks) > 1 or (len(days.sizes) < 3 and clocks != {0}):
            return  # too few bars to tell
        found = "one bar a day, or dates with no time of day"
    elif round(step, 1) == {"minute": 1, "hourly": 60}[interval]:
        return
    else:
        found = f"{step:.0f}-minute bars" if step >= 1 else f"{step * 60:.2g}-second bars"
    raise InputError(
        f"{part.sheet.name} holds {found}, not {WORDS[interval]} bars. "
        f"Export it again at the {WORDS[interval]} interval."
    )


def place_in_india(reading: Reading, part: Part, interval: str, in_session: InSession) -> None:
    """Move the times into the session, by the first zone that fits."""

    def fits(times: Times) -> bool:  # a special session may keep any hours
        return _fits(times, interval) or bool(in_session(np.sort(times)).all())

    written, told = times_of(part.frame), reading.options.timezone
    if told and not part.zoned and fits(times := to_india(written, told)):
        moved = f"the times are {told}, so they were converted to India time"
    elif fits(times := written):
        moved = None
    elif part.zoned and _fits_closely(times := convert(written, TIMEZONE, "UTC"), interval):
        moved = "the times claim to be UTC but fit only India time, and were read as that"
    elif not part.zoned and _fits_closely(times := to_india(written, "UTC"), interval):
        moved = "the times are UTC, so they were converted to India time"
    else:
        days = Days.of(written)
        cure = "Name their zone, as in --timezone Asia/Dubai (a 12-hour clock needs AM and PM)"
        raise InputError(
            f"{part.sheet.name}: a day's bars run from {hhmm(np.median(days.first))} to "
            f"{hhmm(np.median(days.last))}, but NSE trades from {hhmm(OPEN)} to {hhmm(CLOSE)} "
            f"India time. {'Correct their offsets' if part.zoned else cure}."
        )
    if moved and (times != written).any():
        part.frame = part.frame.assign(datetime=times).sort_values("datetime", kind="stable")
        reading.note(moved, part.sheet)
    elif not part.zoned:
        reading.how.append("India time")
    part.frame = _reject_days_in_another_zone(reading, part.frame, interval)


def keeps_nse_hours(times: Times) -> bool:
    """Whether a usual day of these times begins at NSE's open and ends at its close."""
    days, slack = Days.of(np.sort(times)), SLACK["hourly"]
    begins = OPEN - SLACK["minute"] <= np.median(days.first) <= OPEN + slack
    return bool(begins and abs(np.median(days.last) - CLOSE) <= slack)


def _fits(times: Times, interval: str) -> bool:
    """Whether most days' bars could be those of a trading day."""
    return bool(_misses_the_session(Days.of(np.sort(times)), SLACK[interval]).mean() < 0.5)


def _fits_closely(times: Times, interval: str) -> bool:
    """Whether nearly every bar is in the session, which a guessed zone must achieve."""
    slack = SLACK[interval]
    inside = Days.of(np.sort(times)).between(OPEN - slack, CLOSE + slack)
    return _fits(times, interval) and bool(inside.sum() >= 0.9 * len(times))


def _reject_days_in_another_zone(
    reading: Reading, frame: pd.DataFrame, interval: str
) -> pd.DataFrame:
    """Reject the days that keep another zone's hours, as they put afternoons into mornings."""
    days, slack = Days.of(times_of(frame)), SLACK[interval]
    inside = days.between(OPEN - slack, CLOSE + slack)
    many_outside = days.sizes - inside >= (60 if interval == "minute" else 3)
    return reading.reject(
        frame,
        days.rows(_misses_the_session(days, slack) & (inside > 0) & many_outside),
        lambda row: (
            f"the bars of {time_at(frame, row):%Y-%m-%d} keep other hours than the "
            "other days', as if in another time zone"
        ),
        "Put such days in a file of their own, in one folder with the rest",
    )


def _misses_the_session(days: Days, slack: int) -> NDArray[np.bool_]:
    """Mark the days that spill over one end of the session and fall short of the other."""
    early = (days.first < OPEN - slack) & (days.last < CLOSE - slack)
    late = (days.last > CLOSE + slack) & (days.first > OPEN + slack) & (days.first < EVENING)
    return early | late | (days.first > 20 * 60)


def to_whole_minutes(reading: Reading, part: Part) -> None:
    times = times_of(part.frame)
    # A time that has been a float may fall a hair short of its minute.
    whole = (times + np.timedelta64(500, "us")).astype("datetime64[m]")
    seconds = (times - whole) // np.timedelta64(1, "s")
    if (seconds == 59).mean() > 0.5:
        reading.note(
            "bars are labelled by their last second (09:15:59), so each was moved to its start",
            part.sheet,
        )
    elif (seconds > 0).any():
        reading.note("some times have seconds, which were cut off", part.sheet)
    if (whole != times).any():
        part.frame = part.frame.assign(datetime=whole.astype("datetime64[ns]"))


def label_by_start(
    reading: Reading, parts: Sequence[Part], closes: Closes, of_contracts: bool = False
) -> None:
    """Label each bar by its start. A file that does not show its labelling follows its folder."""
    shown = [_labels_shown(reading, part, closes, of_contracts) for part in parts]
    agreed = set(shown) - {None}
    for part, labels in zip(parts, shown, strict=True):
        labels = labels or (next(iter(agreed)) if len(agreed) == 1 else None)
        days = Days.of(times := times_of(part.frame))
        ends_on_time = (days.last == closes.on(days) - 1).any(axis=0)
        if labels is None and (np.isin(days.first - 1, OPENS) & ~ends_on_time).all():
            raise InputError(
                f"{part.sheet.name}: the bars begin at {hhmm(days.first[0])} and no day is "
                "whole, so a time could be a bar's start or its end. "
                "Add --minute-labels start or --minute-labels end."
            )
        if labels == "end":
            # Moved back, a stray day that runs 09:15 to 15:29 would show each close a minute early.
            stays = days.rows(np.isin(days.first, OPENS) & ends_on_time)
            part.frame = part.frame.assign(datetime=np.where(stays, times, times - MINUTE))
            reading.note(
                "bars are labelled by their end (09:16 to 15:30), so each was moved back a minute",
                part.sheet,
            )
        else:
            reading.how.append("labelled by start")


def labelled_by_end(days: Days, closes: Closes, of_contracts: bool) -> NDArray[np.bool_]:
    """Mark the days that begin a minute late and have a bar at the close, when none can start.

    Where contracts trade past 15:30, a bar may well start then. The index has a bar in every
    minute, so only for the index does a day that stops there still show its labels.
    """
    at_the_close = days.have(closes.on(days)[-1]) | ((days.last == CLOSE) & (not of_contracts))
    return np.asarray(~days.begin(0) & days.begin(1) & at_the_close)


def _labels_shown(reading: Reading, part: Part, closes: Closes, of_contracts: bool) -> str | None:
    if part.sheet.labelled_by_start:
        return "start"
    days, told = Days.of(times_of(part.frame)), reading.options.minute_labels
    by_start = days.dates[days.begin(0)]
    by_end = days.dates[labelled_by_end(days, closes, of_contracts)]
    if Path(part.sheet.name).name == FETCHED_FILE and not len(by_end):
        return "start"  # it must not follow the user's files beside it
    if told:
        ends = [days.have(close - 1) & ~days.have(close) for close in closes.on(days)]
        return "start" if (days.begin(0) & np.any(ends, axis=0)).mean() > 0.5 else told
    fewer = min(by_start, by_end, key=len)
    if len(fewer) >= 3 and len(fewer) * 10 > len(by_start) + len(by_end):
        raise InputError(
            f"{part.sheet.name} has {count(len(by_start), 'day')} labelled by the start of each "
            f"bar and {len(by_end):,} by its end. The labels change on "
            f"{_day_of_change(by_start, by_end)}. Put the days before it in one file and the rest "
            "in another, in one folder, or choose with --minute-labels start or end."
        )
    if len(fewer) >= 3:
        reading.note(
            f"{len(fewer):,} days, from {fewer[0]}, seem to be labelled unlike the rest, "
            "so they may be a minute off",
            part.sheet,
        )
    return "end" if len(by_end) > len(by_start) else "start" if len(by_start) else None


def _day_of_change(one_kind: Times, other_kind: Times) -> np.datetime64:
    """The date that best splits two kinds of day, so that a stray day does not mislead."""
    dates = np.union1d(one_kind, other_kind)
    share_before = [np.searchsorted(kind, dates) / len(kind) for kind in (one_kind, other_kind)]
    day: np.datetime64 = dates[np.argmax(abs(share_before[0] - share_before[1]))]
    return day


def to_dates(reading: Reading, part: Part) -> None:
    """Put each daily row at midnight of its India date."""
    times = times_of(part.frame)
    first, as_utc = Days.of(times).first, to_india(times, "UTC")
    if not part.zoned and (as_utc == midnight(as_utc)).all():
        times = as_utc  # read as written, each day's close would be known a day early
        reading.note(
            "18:30 is India's midnight in UTC, so each date was moved on a day", part.sheet
        )
    elif (first > LATE_EVENING).all():
        raise InputError(
            f"{part.sheet.name}: the daily rows are stamped {hhmm(first[0])} India time, "
            "which could be the next day's midnight further east. Write the dates with no time."
        )
    part.frame = part.frame.assign(datetime=midnight(times))


def reject_coarse_days(reading: Reading, frame: pd.DataFrame) -> pd.DataFrame:
    """Reject days of longer bars among minute bars: each would show its close minutes early."""
    days = Days.of(times_of(frame))
    coarse = np.zeros(len(days.sizes), bool)
    sparse = (days.sizes >= 6) & (days.last - days.first >= 2 * (days.sizes - 1))
    for day in np.flatnonzero(sparse):
        steps = np.diff(days.minutes[days.starts[day] :][: days.sizes[day]])
        coarse[day] = steps.min() > 1 and (steps == steps.min()).mean() > 0.75
    return reading.reject(
        frame,
        days.rows(coarse),
        lambda row: f"the bars of {time_at(frame, row):%Y-%m-%d} are not 1-minute bars",
        "Export that day again at the 1-minute interval",
    )
