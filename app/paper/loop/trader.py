"""Ticks in real time: ask while there is time, show each plan and fill, and give the orders."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from app.checkpoint import CheckpointManager
from app.engine import Decider
from app.errors import ServerError
from app.market import View
from app.market.clock import Tick
from app.models import Book, Change, Decision, Event, Fill, Step
from app.paper.journal.entries import Answer, NewFill
from app.paper.journal.fills import fills_in
from app.paper.journal.replay import LiveEngine, unasked_step
from app.paper.journal.replies import JournalledReplies
from app.paper.loop import wording
from app.paper.loop.timetable import Timetable
from app.paper.orders.log import OrderLog
from app.paper.orders.of_baskets import give_orders
from app.paper.orders.of_plans import PlanOrders


class Trader:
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
        recorder.record(Answer(at=at, tick=tick, asked=asked, decision=decision))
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
