"""The loop of a forward run: look at the feeds, take the ticks that are due, and sleep."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from app.accounting import load_rates
from app.checkpoint import CheckpointManager
from app.engine import Decider
from app.errors import ServerError
from app.market import View
from app.market.clock import Tick, stamp
from app.models import Decision, Step
from app.models.orders import MINUTE
from app.paper import wording
from app.paper.announcer import Announcer
from app.paper.feed import contracts
from app.paper.feed.bars import BarIntake, ServiceFeed
from app.paper.feed.inputs import Inputs
from app.paper.feed.texts import NIGHTLY, FileIntake, NewsFeeds, RssIntake
from app.paper.journal.entries import TickAnswer
from app.paper.publisher import Publisher
from app.paper.recorder import JournalledReplies, Recorder
from app.paper.replay import LiveEngine
from app.paper.timetable import SETTLE, Timetable


@dataclass
class TickTaker:
    """The part of the loop that asks the decider, journals its answer, and commits the tick."""

    engine: LiveEngine
    recorder: Recorder
    timetable: Timetable
    decider: Decider
    replies: JournalledReplies
    _checkpoint: CheckpointManager | None = None

    def take(self, tick: Tick) -> None:
        step = self.engine.take(tick, partial(self._answer, tick))
        self.recorder.show(wording.plan_line(step))
        self.commit([step])

    def commit(self, steps: list[Step]) -> None:
        state = self.recorder.state
        if self._checkpoint is None:
            self._checkpoint = replace(self.engine.setup, ticks=state.ticks).checkpoint(state)
            self._checkpoint.begin()
        for step in steps:
            self._checkpoint.record(step)

    def _answer(self, tick: Tick, view: View) -> Decision:
        recorder, timetable, now = self.recorder, self.timetable, self.recorder.now()
        in_time = now < timetable.ask_by(tick)
        if in_time:
            decision = self._ask(view, timetable.deadline(tick))
        else:
            decision = _missed(wording.too_late_to_ask(tick.time, now, timetable.ask_within))
        at, asked = decision.arrived or recorder.now(), now if in_time else None
        recorder.record(TickAnswer(at=at, tick=tick, asked=asked, decision=decision))
        self.replies.seconds.clear()
        return decision

    def _ask(self, view: View, deadline: datetime) -> Decision:
        recorder, is_forward = self.recorder, self.recorder.state.is_forward
        try:
            with self.replies.asking(recorder, deadline):
                answer = self.decider.decide(view)
        except ServerError as error:
            if not is_forward:  # a rehearsal's clock can wait for the server
                raise
            recorder.trouble("The model", f"{error} Its decisions are missed until it answers.")
            return _missed(str(error))
        recorder.trouble("The model", None)
        if not is_forward:  # the model takes as long on the simulated clock as it really did
            thought = timedelta(seconds=int(sum(self.replies.seconds.values())))
            recorder.clock.sleep_until(recorder.now() + thought)
        arrived = recorder.now()
        if arrived >= deadline:
            return _missed(f"The answer came at {arrived:%H:%M:%S}, after {deadline:%H:%M}.")
        return replace(Decision.of(answer), arrived=arrived)


def _missed(why: str) -> Decision:
    return Decision(None, fault=why, missed=True)


class Loop:
    def __init__(self, taker: TickTaker, inputs: Inputs, feeds: NewsFeeds | None) -> None:
        engine, recorder = taker.engine, taker.recorder
        self.taker, self.recorder, self.timetable = taker, recorder, taker.timetable
        self.end = inputs.period.end  # no tick comes after this
        self.bars = BarIntake(inputs.feed, recorder)
        self.rss = RssIntake(feeds, recorder) if feeds else None
        self.files = None if inputs.stored else FileIntake(engine.setup.config, recorder)
        self.contracts = _contract_intake(engine, inputs, recorder)
        self.announcer = Announcer(engine, recorder, self.contracts)
        self.publisher = Publisher(engine, recorder, self.timetable, inputs, self.contracts)

    def run(self) -> None:
        """Go on until `end`, and then until the orders that it has caused are out."""
        while True:
            reached, now = self.do_what_is_due(), self.recorder.now()
            wake, order_at = self._next_look(now, reached), self.announcer.due.next_time
            if order_at:
                wake = min(wake, order_at + SETTLE)
            # The bars for the last tick may be late, but are not waited for overnight.
            elif reached >= self.end or wake - self.timetable.ask_within - SETTLE > self.end:
                return
            if wake.date() > now.date() and self.recorder.state.is_forward:
                self._say_good_night(now)
            self._sleep_until(wake)

    def do_what_is_due(self) -> datetime:
        """Take in what has come, take the due ticks, and return the time that the bars reach."""
        state = self.recorder.state
        before, reached_before = self._shown(), state.reached()
        if self.files:
            self.files.look()
        self.contracts.look(self.taker.engine.book)
        reached = self.bars.look()
        self._check_freshness(reached)
        self._check_the_year()
        self.announcer.catch_up()  # first, as the decider may think for minutes
        # Ticks that wait are taken before anything slower is done.
        while tick := state.next_tick(min(reached, state.end)):
            self._take(tick)
        self._read_news()
        hours = self.timetable.feed.hours(reached.date())
        if hours and reached_before < hours.close <= state.reached():
            self.publisher.refresh(at_once=state.is_forward)
        elif self.publisher.is_behind or self._shown() != before:
            self.publisher.refresh()
        return reached

    def _take(self, tick: Tick) -> None:
        state, entries = self.recorder.state, self.recorder.state.length
        if self.recorder.now() < self.timetable.ask_by(tick):
            self.contracts.before_asking(tick)
        if state.length > entries:  # `verify` requires that no order was left to give
            self.announcer.catch_up()
        if tick.phase == "morning":  # a basket's run is about to forget its older bars
            self.publisher.copies.write_contracts()
        self.taker.take(tick)
        self.announcer.catch_up()

    def _next_look(self, now: datetime, reached: datetime) -> datetime:
        wake = self.timetable.next_look(now, reached)
        # A contract's bar often comes a few seconds after the index's, and orders wait for it.
        if self.recorder.state.waits_for_contracts and now.second < 30 and wake - now <= MINUTE:
            return min(wake, now + self.timetable.feed.retry_after)
        return wake

    def _shown(self) -> object:
        """A value that changes whenever the report must be written again."""
        state = self.recorder.state
        progress = len(state.ticks), self.announcer.since_tick, len(state.orders)
        return progress, dict(state.troubles), len(state.contracts.moved)

    def _check_freshness(self, reached: datetime) -> None:
        expected = self.timetable.expected(self.recorder.now())
        if expected is None:
            return
        hours = self.timetable.feed.hours(expected.date())
        stale = hours and expected - max(reached, hours.open) >= self.timetable.ask_within
        since = "at all" if reached == datetime.min else f"since {stamp(reached - MINUTE)}"
        state = self.recorder.state
        which = "the contracts have had none" if state.waits_for_contracts else "none has come"
        text = f"{which} {since}. Decisions are missed until they come."
        if state.held:
            text += " Exits wait for them too, so watch what you hold."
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
            self.recorder.clock.sleep_until(self.recorder.now() + NIGHTLY)
            self._read_news()
        self.recorder.clock.sleep_until(wake)

    def _say_good_night(self, now: datetime) -> None:
        state, next_tick = self.recorder.state, self.timetable.next_tick(now)
        if state.lateness:
            self.recorder.say(wording.lateness_line(self.timetable.feed.name, state.lateness))
        when = f"at {stamp(next_tick)}, India time" if next_tick else "not in the calendar"
        self.recorder.say(f"The market is closed. The next decision is {when}.")


def _contract_intake(
    engine: LiveEngine, inputs: Inputs, recorder: Recorder
) -> contracts.ContractIntake:
    settings, feed, files = engine.setup.config.verdict, inputs.feed, inputs.contract_files
    if settings.trade == "index":
        return contracts.ContractIntake(recorder)
    if isinstance(feed, ServiceFeed):
        if engine.chain:
            return contracts.BasketsFromBroker(recorder, feed, engine.chain)
        return contracts.PlansFromBroker(recorder, feed, settings.trade)
    if engine.chain:
        stored = inputs.stored.market.chain if inputs.stored else None
        return contracts.BasketsFromFiles(recorder, files, load_rates(settings.rates), stored)
    return contracts.PlansFromFiles(recorder, files, settings.trade, load_rates(settings.rates))
