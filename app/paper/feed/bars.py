"""Minute bars as they finish, from a service or a rehearsal, and their way into the journal."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from app.errors import BankNiftyError
from app.fetch.source import FEED_DELAY, Listing, Source, Unavailable, is_sound
from app.market.bars import Bars
from app.market.calendar import Calendar, Hours
from app.market.clock import stamp
from app.models.orders import MINUTE
from app.paper.journal.entries import FirstPrice, IgnoredBars, IndexBar, NewBars, Open
from app.paper.journal.state import one_by_one
from app.paper.recorder import Recorder
from app.wording import count

CATCH_UP = timedelta(days=30)  # how far before its start a run asks for bars that it lacks


class Arrivals(NamedTuple):
    finished: list[IndexBar]  # oldest first; a bar may come again, changed or not
    unfinished: Open | None = None
    complete_until: datetime | None = None  # set by a feed that knows that no bar is late
    problem: str | None = None  # why something was left out


class Feed(ABC):
    name: str
    retry_after: timedelta  # between looks, while a tick waits for its bars
    ask_within = 5  # minutes: the default of --ask-within

    def __init__(self, calendar: Calendar) -> None:
        self.calendar = calendar

    @abstractmethod
    def read(self, index: str, last_known: datetime, now: datetime) -> Arrivals:
        """The bars in session that follow `last_known`, and perhaps some earlier ones.

        Raises Unavailable or a BankNiftyError if they cannot be had now.
        """

    def hours(self, day: date) -> Hours | None:
        """The hours in which to expect bars."""
        return self.calendar.hours(day)

    def _in_session(self, bars: list[IndexBar]) -> list[IndexBar]:
        if not bars:
            return []
        inside = self.calendar.in_session(np.array([bar.time for bar in bars], "datetime64[s]"))
        return [bar for bar, keep in zip(bars, inside, strict=True) if keep]


class ServiceFeed(Feed):
    def __init__(self, source: Source) -> None:
        super().__init__(source.calendar)
        self.source, self.name = source, source.name
        self.retry_after = timedelta(seconds=5)
        if source.whole_after > self.ask_within:
            self.retry_after, self.ask_within = timedelta(seconds=20), 20

    def read(self, index: str, last_known: datetime, now: datetime) -> Arrivals:
        rows = self._since(index, last_known.date(), now.date())
        if rows.empty:
            return Arrivals([], problem=self._silence(last_known.date(), now))
        finished_before = self._last_whole(rows, now)
        bars = self._in_session(one_by_one(Bars.of(rows[is_sound(rows)])))
        begun = [Open(b.time, b.open) for b in bars if finished_before < b.time <= now]
        problem = None
        if any(bar.time > now + MINUTE for bar in bars):
            problem = "it has bars from later than this machine's clock. Set the clock"
        finished = [bar for bar in bars if bar.time <= finished_before]
        return Arrivals(finished, begun[0] if begun else None, problem=problem)

    def contract_bars(self, listing: Listing, day: date, now: datetime) -> pd.DataFrame:
        """One day's finished bars of a contract, with their volume."""
        rows = self.source.minutes(listing, day, day)
        if rows.empty:
            return rows
        starts = rows["datetime"]
        finished = (starts.dt.date == day) & (starts <= self._last_whole(rows, now))
        kept: pd.DataFrame = rows[finished & is_sound(rows)]
        return kept.drop_duplicates("datetime")

    def _last_whole(self, rows: pd.DataFrame, now: datetime) -> datetime:
        """The start of the last minute that can no longer change.

        A service may lag behind our clock, so a recent bar is final only once a later one exists.
        """
        before_newest: datetime = rows["datetime"].max() - MINUTE
        return min(now - MINUTE, max(before_newest, now - self.source.whole_after * MINUTE))

    def _silence(self, first: date, now: datetime) -> str | None:
        """Describe a suspect lack of bars. An expired login may give no bars and no error."""
        for day in reversed(self.calendar.open_days(first, now.date())):
            if self.calendar.hours_of_bars(day).open + FEED_DELAY * MINUTE <= now:
                return f"it sends no bars, though {day} has some. {self.source.when_silent}"
        return None

    def _since(self, index: str, first: date, today: date) -> pd.DataFrame:
        first = max(first, self.source.first_minute_day(today) or first)
        pages = (self.source.minutes(index, *days) for days in self.source.windows(first, today))
        filled = [page for page in pages if not page.empty]
        return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()


class StoredFeed(Feed):
    """A rehearsal's feed, which reveals each stored bar when its minute is over."""

    name = "The stored data"
    retry_after = MINUTE

    def __init__(self, bars: Mapping[str, Bars], calendar: Calendar, end: datetime) -> None:
        super().__init__(calendar)
        self._bars, self._end = bars, end
        days = (np.unique(each.time.astype("datetime64[D]")) for each in bars.values())
        self._days = {day for each in days for day in each.tolist()}

    def read(self, index: str, last_known: datetime, now: datetime) -> Arrivals:
        if index not in self._bars:
            return Arrivals([])
        stored, minute = self._bars[index], now.replace(second=0, microsecond=0)
        row = stored.count_before(minute)
        new = stored[stored.count_before(last_known + MINUTE) : row]
        unfinished = None
        if row < len(stored) and stored.time[row].item() == minute:
            unfinished = Open(minute, float(stored.open[row]))
        return Arrivals(one_by_one(new), unfinished, min(minute, self._end))

    def hours(self, day: date) -> Hours | None:
        """Expect bars on any day that has some, even a holiday, as a backtest trades them too."""
        return self.calendar.hours_of_bars(day) if day in self._days else super().hours(day)


class BarIntake:
    """The intake that journals each bar as it was first seen, once its minute is over."""

    def __init__(self, feed: Feed, recorder: Recorder) -> None:
        self._feed, self._recorder, self._state = feed, recorder, recorder.state

    def look(self) -> datetime:
        """Take in what has arrived. Returns the time up to which the traded index is whole."""
        state = self._state
        traded = self._look_at(state.index)
        if traded.unfinished:
            self._take_opening(traded.unfinished)
        if state.index != "NIFTY":
            self._look_at("NIFTY")  # second, so that it is at least as fresh as the traded index
        reached = max(state.reached(), traded.complete_until or datetime.min)
        return min(reached, self._recorder.now())

    def _look_at(self, index: str) -> Arrivals:
        recorder, state = self._recorder, self._state
        topic = f"{self._feed.name} ({index})"
        last = state.last_bar.get(index)
        last_known = max(last.time if last else datetime.min, state.start.at - CATCH_UP)
        try:
            arrivals = self._feed.read(index, last_known, recorder.now())
        except Unavailable as failure:
            recorder.trouble(topic, f"failed ({failure}). It is tried again until it answers.")
            return Arrivals([])
        except BankNiftyError as error:
            recorder.trouble(topic, str(error))
            return Arrivals([])
        recorder.trouble(topic, arrivals.problem)
        if arrivals.finished:
            self._take(index, arrivals.finished)
        return arrivals

    def _take_opening(self, opening: Open) -> None:
        state = self._state
        earlier = state.opening or state.last_bar.get(state.index)
        if earlier is None or earlier.time.date() < opening.time.date():
            self._recorder.record(FirstPrice(at=self._recorder.now(), open=opening))

    def _take(self, index: str, bars: list[IndexBar]) -> None:
        recorder, state = self._recorder, self._state
        history_end = state.history_ends.get(index, datetime.min)
        settled = state.settled if index == state.index else datetime.min
        seen = state.bars_by_time(index, bars[0].time)
        new: dict[datetime, IndexBar] = {}
        revised, late = [], []
        for bar in bars:
            if bar.time <= history_end or (index, bar) in state.ignored:
                continue
            first_seen = new.get(bar.time) or seen.get(bar.time)
            if first_seen and first_seen != bar:
                revised.append(bar)
            elif not first_seen and bar.time < settled:
                late.append(bar)
            elif not first_seen:
                new[bar.time] = bar

        now = recorder.now()
        if new:
            source = self._feed.name
            recorder.record(NewBars(at=now, source=source, index=index, bars=sorted(new.values())))
        if revised:
            recorder.record(IgnoredBars(at=now, kind="revised", index=index, bars=revised))
            recorder.say(f"{_some(index, revised)} changed at the source. The first seen stands.")
        if late:
            recorder.record(IgnoredBars(at=now, kind="late", index=index, bars=late))
            recorder.say(f"{_some(index, late)} came after later ones were acted on: not used.")


def _some(index: str, bars: list[IndexBar]) -> str:
    return f"{count(len(bars), f'{index} bar')}, from {stamp(bars[0].time)},"
