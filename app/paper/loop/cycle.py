"""The loop of a forward run: look at the feeds, take the ticks that are due, and sleep."""

from dataclasses import dataclass
from datetime import datetime

from app.fetch.feeds import MINUTE
from app.market.clock import stamp
from app.paper.feed.bars import BarIntake
from app.paper.feed.chain import ChainIntake
from app.paper.feed.contracts import ContractIntake
from app.paper.feed.texts import NIGHTLY, FileIntake, RssIntake
from app.paper.journal.recorder import Recorder
from app.paper.loop import wording
from app.paper.loop.clock import Clock
from app.paper.loop.publisher import Publisher
from app.paper.loop.timetable import SETTLE, Timetable
from app.paper.loop.trader import Trader


@dataclass
class Loop:
    clock: Clock
    recorder: Recorder
    timetable: Timetable
    bars: BarIntake
    rss: RssIntake | None
    files: FileIntake | None
    broker: ContractIntake | None
    chain: ChainIntake | None
    trader: Trader
    publisher: Publisher
    end: datetime  # no tick comes after this

    def run(self) -> None:
        """Until `end`."""
        while True:
            reached, now = self.do_what_is_due(), self.recorder.now()
            wake = self.timetable.next_look(now, reached)
            # The bars for the last tick may be late, but are not waited for overnight.
            if reached >= self.end or wake - self.timetable.ask_within - SETTLE > self.end:
                return
            if wake.date() > now.date() and self.recorder.state.start.mode == "forward":
                self._say_good_night(now)
            self._sleep_until(wake)

    def do_what_is_due(self) -> datetime:
        """Returns the time that the bars have reached."""
        state = self.recorder.state
        before, reached_before = self._shown(), state.reached()
        if self.files:
            self.files.look()
        if self.chain:
            self.chain.look()
        reached = self.bars.look()
        self._check_freshness(reached)
        self._check_the_year()
        # Ticks that wait are taken before anything slower is done.
        while tick := state.next_tick(min(reached, self.end)):
            self.trader.take(tick)
        self.trader.watch()
        self._read_news()
        if self.broker:
            self.broker.look()
        hours = self.timetable.feed.hours(reached.date())
        just_closed = hours and reached_before < hours.close <= state.reached()
        if just_closed or (self._shown() != before and not self.publisher.awaits_a_fill):
            self.publisher.refresh()
        return reached

    def _shown(self) -> object:
        """The report is rewritten when this value changes."""
        state = self.recorder.state
        progress = len(state.ticks), self.trader.since_tick, self.publisher.awaits_a_fill
        return progress, dict(state.troubles), len(state.moved_expiries)

    def _check_freshness(self, reached: datetime) -> None:
        expected = self.timetable.expected(self.recorder.now())
        if expected is None:
            return
        hours = self.timetable.feed.hours(expected.date())
        stale = hours and expected - max(reached, hours.open) >= self.timetable.ask_within
        since = "at all" if reached == datetime.min else f"since {stamp(reached - MINUTE)}"
        which = (
            "the contract files have had none"
            if self.recorder.state.waits_for_contracts
            else "none has come"
        )
        text = f"{which} {since}. Ticks are missed until they come."
        self.recorder.trouble("Bars", text if stale else None)

    def _check_the_year(self) -> None:
        year = self.recorder.now().year
        text = (
            f"it lacks the holidays of {year}, so they will look like outages. "
            "Add them to calendar.toml in the data directory, and restart the run."
        )
        known = self.timetable.feed.calendar.knows_holidays_of(year)
        self.recorder.trouble("The calendar", None if known else text)

    def _read_news(self) -> None:
        if self.rss:
            self.rss.look(self.timetable.next_tick(self.recorder.now()))

    def _sleep_until(self, wake: datetime) -> None:
        # A feed holds only its latest items, so news is read through the night.
        while self.rss and self.recorder.now() + NIGHTLY < wake:
            self.clock.sleep_until(self.recorder.now() + NIGHTLY)
            self._read_news()
        self.clock.sleep_until(wake)

    def _say_good_night(self, now: datetime) -> None:
        state, next_tick = self.recorder.state, self.timetable.next_tick(now)
        if state.lateness:
            self.recorder.say(wording.lateness_line(self.timetable.feed.name, state.lateness))
        when = stamp(next_tick) if next_tick else "not in the calendar"
        self.recorder.say(f"The market is closed. The next tick is {when}, India time.")
