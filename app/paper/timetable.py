"""The times at which a forward run wakes, and by which each tick must be answered."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from app.backtest.setup import CLOSING_LEAD
from app.fetch.source import DAY, FEED_DELAY
from app.market.clock import Tick, ticks_of
from app.models.orders import MINUTE
from app.paper.feed.bars import Feed

SETTLE = timedelta(seconds=2)  # after a minute's end, for the source to finish its bar
BEFORE_OPEN = timedelta(minutes=45)  # time enough to replace an expired token
AFTER_CLOSE = timedelta(minutes=FEED_DELAY + 1)
LOOK_AHEAD = 370  # days


@dataclass(frozen=True)
class Timetable:
    feed: Feed
    every: int
    ask_within: timedelta

    def ticks(self, day: date) -> list[Tick]:
        """The ticks that a day has if none of its bars is missing."""
        hours = self.feed.hours(day)
        if hours is None:
            return []
        return ticks_of(hours.minutes(), self.feed.calendar, self.every, CLOSING_LEAD)

    def next_tick(self, after: datetime) -> datetime | None:
        days = (after.date() + ahead * DAY for ahead in range(LOOK_AHEAD))
        return next((t.time for day in days for t in self.ticks(day) if t.time > after), None)

    def ask_by(self, tick: Tick) -> datetime:
        return min(tick.time + self.ask_within, self.deadline(tick))

    def deadline(self, tick: Tick) -> datetime:
        """The time by which to answer: the next tick, or else the start of the day's last bar."""
        day = tick.time.date()
        hours = self.feed.hours(day) or self.feed.calendar.hours_of_bars(day)
        later = (other.time for other in self.ticks(day) if other.time > tick.time)
        return next(later, hours.close - MINUTE)

    def expected(self, now: datetime) -> datetime | None:
        """The end of the last minute that has been traded today."""
        hours, minute = self.feed.hours(now.date()), now.replace(second=0, microsecond=0)
        ends = [min(end, minute) for start, end in hours.parts if start < minute] if hours else []
        return max(ends, default=None)

    def next_look(self, now: datetime, reached: datetime) -> datetime:
        """The time at which to read the feed again, given the time that its bars have reached."""
        next_minute = (now - SETTLE).replace(second=0, microsecond=0) + MINUTE + SETTLE
        hours = self.feed.hours(now.date())
        if hours and now < hours.open:
            soon = max(now + 5 * MINUTE, hours.open - BEFORE_OPEN)
            last_minute = hours.open - MINUTE  # for the news that the morning tick will see
            return min(soon, (last_minute if now < last_minute else hours.open) + SETTLE)
        if hours and reached < hours.close and now < hours.close + AFTER_CLOSE:
            expected = self.expected(now)
            if expected and reached >= expected:
                return next_minute
            oldest = max(reached, now - self.ask_within)
            waiting = any(oldest < tick.time <= now for tick in self.ticks(now.date()))
            return min(next_minute, now + self.feed.retry_after) if waiting else next_minute
        days = (now.date() + ahead * DAY for ahead in range(1, LOOK_AHEAD))
        opens = (later.open - BEFORE_OPEN for day in days if (later := self.feed.hours(day)))
        return max(next_minute, next(opens, now + DAY))
