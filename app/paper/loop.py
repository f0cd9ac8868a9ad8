"""The loop of a forward run: look at the feeds, take the ticks that are due, and sleep."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from app.checkpoint import CheckpointManager
from app.engine import Decider
from app.errors import ServerError
from app.market import View
from app.market.clock import Tick, stamp
from app.models import Book, Change, Decision, Event, Fill, Step
from app.paper import wording
from app.paper.announcer import OrderLog
from app.paper.feed.bars import MINUTE, BarIntake
from app.paper.feed.contracts import ChainIntake, ContractIntake
from app.paper.feed.texts import NIGHTLY, FileIntake, RssIntake
from app.paper.journal.entries import NewFill, TickAnswer, fills_in
from app.paper.orders.of_baskets import give_orders
from app.paper.orders.of_plans import PlanOrders
from app.paper.publisher import Publisher
from app.paper.recorder import Clock, JournalledReplies, Recorder
from app.paper.replay import LiveEngine, unasked_step
from app.paper.timetable import SETTLE, Timetable


class TickTaker:
    def __init__(
        self,
        engine: LiveEngine,
        decider: Decider,
        replies: JournalledReplies,
        timetable: Timetable,
        orders: OrderLog,
        plan_orders: PlanOrders | None,  # None for baskets
    ) -> None:
        self._engine, self._decider, self._replies = engine, decider, replies
        self._recorder, self._state = orders.recorder, engine.state
        self._timetable, self._orders, self._plan_orders = timetable, orders, plan_orders
        self._checkpoint: CheckpointManager | None = None
        self._began = self._state.reached()  # a basket's earlier fills have been shown
        self._shown: set[str] = set()
        self.since_tick = 0  # how many things have happened since the last tick

    def resume(self, uncommitted: list[Step]) -> None:
        """Bring the checkpoint and the orders up to the journal, which a kill may leave ahead."""
        self._orders.resume()
        if uncommitted:
            self._follow_basket(uncommitted[-1].events)
            self._show_fills(uncommitted[-1].changes, self._state.ticks[-1].since)
        if self._state.ticks:
            self._commit(uncommitted)
        self.watch()

    def take(self, tick: Tick) -> None:
        step = self._engine.take(tick, partial(self._answer, tick))
        self._recorder.show(wording.plan_line(step))
        self._follow_basket(step.events)
        self._show_fills(step.changes, tick.since)
        self._commit([step])
        if self._plan_orders:
            self._plan_orders.follow(None)

    def watch(self) -> None:
        """Play the bars since the last tick. The next tick will log the same fills."""
        book, happened = self._engine.book, 0
        if not (book.position or book.plan or book.basket or book.pending):
            step = None
        elif self._plan_orders is None:
            self._follow_basket(events := self._engine.basket_events())
            step, happened = None, len(events)
        elif step := self._engine.since_last_tick():
            self._show_fills(step.changes, self._state.last_tick)
            happened = len(step.changes) + len(book.pending) - len(step.book.pending)
        if self._plan_orders:
            self._plan_orders.follow(step)
        self.since_tick = happened

    def _answer(self, tick: Tick, view: View) -> Decision:
        # Orders go out first, as the decider may think for minutes.
        recorder, changes = self._recorder, list(view.changes)
        self._show_fills(changes, tick.since)
        if self._plan_orders is None:
            self.watch()
        elif changes:
            self._plan_orders.follow(unasked_step(tick.time, view.last_price, changes, Book()))
        now, timetable = recorder.now(), self._timetable
        in_time = now < timetable.ask_by(tick)
        if in_time:
            decision = self._ask(view, timetable.deadline(tick))
        else:
            decision = _missed(wording.too_late_to_ask(tick.time, now, timetable.ask_within))
        at, asked = decision.arrived or recorder.now(), now if in_time else None
        recorder.record(TickAnswer(at=at, tick=tick, asked=asked, decision=decision))
        return decision

    def _ask(self, view: View, deadline: datetime) -> Decision:
        try:
            with self._replies.asking(self._recorder, deadline):
                answer = self._decider.decide(view)
        except ServerError as error:
            if self._state.start.mode == "rehearsal":  # its clock can wait for the server
                raise
            self._recorder.trouble("The model", f"{error} Its ticks are missed until it answers.")
            return _missed(str(error))
        self._recorder.trouble("The model", None)
        arrived = self._recorder.now()
        if arrived >= deadline:
            return _missed(f"The answer came at {arrived:%H:%M:%S}, after {deadline:%H:%M}.")
        return replace(
            answer if isinstance(answer, Decision) else Decision(answer), arrived=arrived
        )

    def _follow_basket(self, events: Sequence[Event]) -> None:
        if not events:
            return
        give_orders(self._orders, events, self._engine.recent_market())
        for fill in (event for event in events if isinstance(event, Fill)):
            if fill.time >= self._began and fill.order.id not in self._shown:
                self._shown.add(fill.order.id)
                self._recorder.show(wording.leg_line(fill))

    def _show_fills(self, changes: Iterable[Change], since: datetime) -> None:
        for fill in fills_in(changes, since):
            if fill not in self._state.fills:
                self._recorder.record(NewFill(at=self._recorder.now(), fill=fill))
                self._recorder.show(wording.fill_line(fill))

    def _commit(self, steps: list[Step]) -> None:
        if self._checkpoint is None:
            setup = replace(self._engine.setup, ticks=self._state.ticks)
            self._checkpoint = setup.checkpoint(self._state)
            self._checkpoint.begin()
        for step in steps:
            self._checkpoint.record(step)


def _missed(why: str) -> Decision:
    return Decision(None, fault=why, missed=True)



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
    trader: TickTaker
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
