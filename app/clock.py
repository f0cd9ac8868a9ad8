"""Minute bars -> ticks: the moments at which a decider is asked."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from app import session
from app.errors import InputError
from app.models import Phase
from app.session import Times


class Tick(NamedTuple):
    time: datetime
    phase: Phase
    since: datetime  # the tick before


def ticks_of(starts: Times) -> list[Tick]:
    """Every tick of these bars, which are sorted, in session and labelled by their start."""
    if not len(starts):
        return []
    starts = starts.astype("datetime64[s]", copy=False)
    first, after = day_bounds(starts)
    marks = session.at_minute(starts[first][:, None], np.array(session.HOUR_MARKS))
    closings = closing_times(starts[after - 1])

    # The file's first morning has no tick before it; its night began on the weekday before.
    eve = np.busday_offset(starts[:1].astype("datetime64[D]"), -1, roll="forward")
    times: list[datetime] = session.at_minute(eve, session.CLOSE).tolist()
    phases: list[Phase] = []
    for day, (seen, end) in enumerate(zip(first.tolist(), after.tolist(), strict=True)):
        times.append(starts[seen].item())
        phases.append("morning")
        counts = starts.searchsorted(marks[day]).tolist()
        for mark, before in zip(marks[day].tolist(), counts, strict=True):
            if seen < before < end:
                times.append(mark)
                phases.append("intrahour")
                seen = before
        times.append(closings[day].item())
        phases.append("closing")
    if session.minute_of_day(starts[-1:])[0] < session.HOUR_MARKS[-1]:
        phases.pop()  # more bars of the last day may yet be appended
    return list(map(Tick, times[1:], phases, times))


def day_bounds(starts: Times) -> tuple[np.ndarray, np.ndarray]:
    """For each day: the index of its first row, and the one after its last."""
    days = starts.astype("datetime64[D]")
    breaks = np.flatnonzero(days[1:] != days[:-1]) + 1
    return np.append(0, breaks), np.append(breaks, len(starts))


def closing_times(last_starts: Times) -> Times:
    """When each day closed, from the start of its last bar."""
    minute = session.minute_of_day(last_starts)
    full = minute >= session.HOUR_MARKS[-1]
    return session.at_minute(last_starts, np.where(full, session.CLOSE, minute + 1))


def by_day(ticks: Sequence[Tick]) -> list[list[Tick]]:
    return [list(day) for _, day in groupby(ticks, lambda tick: tick.time.date())]


def stamp(moment: datetime) -> str:
    return moment.isoformat(" ", "minutes")


@dataclass(frozen=True)
class Period:
    """Both ends are inclusive."""

    start: datetime = datetime.min
    end: datetime = datetime.max

    @classmethod
    def parse(cls, start: str | date | None, end: str | date | None) -> "Period":
        period = cls(
            datetime.min if start is None else _moment(str(start), "--start", time.min),
            datetime.max if end is None else _moment(str(end), "--end", time.max),
        )
        if period.start > period.end:
            raise InputError(f"--start {start} is after --end {end}. Swap them.")
        return period

    def select(self, ticks: list[Tick]) -> list[Tick]:
        times = [tick.time for tick in ticks]
        chosen = ticks[bisect_left(times, self.start) : bisect_right(times, self.end)]
        if not chosen:
            raise InputError(
                "There are no bars or ticks between --start and --end. The minute bars run from "
                f"{stamp(times[0])} to {stamp(times[-1])}: choose a period within that."
            )
        return chosen


def _moment(text: str, flag: str, if_bare: time) -> datetime:
    """Only year-first dates are taken, as 01-02-2024 could mean two days."""
    shape = re.fullmatch(r"\d{4}-\d\d?-\d\d?([ T]\d\d?:\d\d[\d:.+Z-]*)?", text.strip())
    try:
        moment = pd.Timestamp(text.strip()) if shape else None
    except ValueError:
        moment = None
    if shape is None or moment is None:
        raise InputError(f'{flag} "{text}" is not a date. Write 2024-01-31 or "2024-01-31 10:15".')
    if moment.tzinfo:
        moment = moment.tz_convert(session.TIMEZONE).tz_localize(None)
    return moment.to_pydatetime() if shape[1] else datetime.combine(moment.date(), if_bare)
