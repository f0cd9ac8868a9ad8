"""Ticks, the moments at which a decider is asked, from the minute bars and the calendar."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

import numpy as np

from app.market import session
from app.market.calendar import Calendar
from app.market.session import Times, day_bounds
from app.models import Phase


class Tick(NamedTuple):
    time: datetime
    phase: Phase
    since: datetime  # the tick before


def ticks_of(
    starts: Times,
    calendar: Calendar,
    every: int = 60,
    closing_lead: int = 0,
    now: datetime | None = None,
) -> list[Tick]:
    """List the ticks that have come due. Later bars add ticks, and never change these.

    Args:
        starts: The start of each minute bar, sorted and in session.
        calendar: Gives each date's open and close.
        every: Minutes from one tick to the next, counted from the open.
        closing_lead: How many minutes before the close the closing tick comes.
        now: The time on the clock. By default, the end of the last bar.
    """
    if not len(starts):
        return []
    starts = starts.astype("datetime64[s]", copy=False)
    calendar = calendar.fitted_to(starts)
    now = now or starts[-1].item() + timedelta(minutes=1)

    # The first morning has no tick before it. Its night began on the weekday before.
    eve = np.busday_offset(starts[:1].astype("datetime64[D]"), -1, roll="forward")
    since: datetime = session.at_minute(eve, session.CLOSE)[0].item()
    ticks = []
    for first, after in zip(*day_bounds(starts), strict=True):
        for time, phase in _ticks_of_day(starts[first:after], calendar, every, closing_lead):
            if time <= now:
                ticks.append(Tick(time, phase, since))
                since = time
    return ticks


def _ticks_of_day(
    starts: Times, calendar: Calendar, every: int, closing_lead: int
) -> Iterator[tuple[datetime, Phase]]:
    morning: datetime = starts[0].item()
    hours = calendar.hours_of_bars(morning.date())
    was_halted = morning.date() in calendar.halted
    closing = hours.close - timedelta(minutes=closing_lead)
    if closing <= morning:
        closing = hours.close
    yield morning, "morning"
    marks = np.arange(np.datetime64(hours.open, "s"), np.datetime64(closing, "s"), 60 * every)
    bars_seen = 0
    for mark, bars_before in zip(marks.tolist(), starts.searchsorted(marks).tolist(), strict=True):
        if was_halted and not hours.is_trading_at(mark):
            continue  # an exit here would fill at a price that nobody could get
        if bars_before > bars_seen:  # with no new bar there is nothing new to decide on
            yield mark, "intrahour"
            bars_seen = bars_before
    yield closing, "closing"


def by_day(ticks: Sequence[Tick]) -> list[list[Tick]]:
    return [list(day) for _, day in groupby(ticks, lambda tick: tick.time.date())]


def stamp(moment: datetime) -> str:
    return moment.isoformat(" ", "minutes")
