"""Bars from the feed into the journal: each as first seen, and only once its minute is over."""

from datetime import datetime, timedelta

from app.errors import BankNiftyError
from app.fetch.feeds import Arrivals, Bar, Feed, Open
from app.fetch.source import Unavailable
from app.market.clock import stamp
from app.paper.journal.entries import IgnoredBars, NewBars, Opening
from app.paper.journal.recorder import Recorder
from app.wording import count

CATCH_UP = timedelta(days=30)  # how far before its start a run asks for bars that it lacks


class BarIntake:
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
        last_state = max(last.time if last else datetime.min, state.start.at - CATCH_UP)
        try:
            arrivals = self._feed.read(index, last_state, recorder.now())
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
            self._recorder.record(Opening(at=self._recorder.now(), open=opening))

    def _take(self, index: str, bars: list[Bar]) -> None:
        recorder, state = self._recorder, self._state
        history_end = state.history_ends.get(index, datetime.min)
        settled = state.settled if index == state.index else datetime.min
        seen = state.bars_by_time(index, bars[0].time)
        new: dict[datetime, Bar] = {}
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


def _some(index: str, bars: list[Bar]) -> str:
    return f"{count(len(bars), f'{index} bar')}, from {stamp(bars[0].time)},"
