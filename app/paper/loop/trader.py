"""Ticks in real time: ask while there is time, and announce each plan and fill."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import partial

from app.checkpoint import CheckpointManager
from app.engine import Decider
from app.errors import ServerError
from app.market import View
from app.market.clock import Tick
from app.models import Change, Decision, Step
from app.paper.journal.entries import Answer, NewFill
from app.paper.journal.fills import fills_in
from app.paper.journal.recorder import Recorder
from app.paper.journal.replay import LiveEngine
from app.paper.journal.replies import JournalledReplies
from app.paper.loop import wording
from app.paper.loop.timetable import Timetable


class Trader:
    def __init__(
        self,
        engine: LiveEngine,
        decider: Decider,
        replies: JournalledReplies,
        recorder: Recorder,
        timetable: Timetable,
    ) -> None:
        self._engine, self._decider, self._replies = engine, decider, replies
        self._recorder, self._state = recorder, recorder.state
        self._timetable = timetable
        self._checkpoint: CheckpointManager | None = None
        self.book = engine.book  # as of the latest bar

    def resume(self, uncommitted: list[Step]) -> None:
        """Bring the checkpoint up to the journal, which a kill may have left ahead of it."""
        if self._state.ticks:
            self._commit(uncommitted)
        if uncommitted:
            self._announce_fills(uncommitted[-1].changes, self._state.ticks[-1].since)
        self.watch()

    def take(self, tick: Tick) -> None:
        step = self._engine.take(tick, partial(self._answer, tick))
        self._recorder.announce(wording.plan_line(step))
        self._announce_fills(step.changes, tick.since)
        self._commit([step])
        self.book = step.book

    def watch(self) -> None:
        """Play the bars since the last tick. The next tick will log the same fills."""
        if step := self._engine.since_last_tick():
            self._announce_fills(step.changes, self._state.ticks[-1].time)
            self.book = step.book

    def _answer(self, tick: Tick, view: View) -> Decision:
        recorder = self._recorder
        self._announce_fills(view.changes, tick.since)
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
            return _missed(str(error))
        arrived = self._recorder.now()
        if arrived >= deadline:
            return _missed(f"The answer came at {arrived:%H:%M:%S}, after {deadline:%H:%M}.")
        return replace(
            answer if isinstance(answer, Decision) else Decision(answer), arrived=arrived
        )

    def _announce_fills(self, changes: Iterable[Change], since: datetime) -> None:
        for fill in fills_in(changes, since):
            if fill not in self._state.fills:
                self._recorder.record(NewFill(at=self._recorder.now(), fill=fill))
                self._recorder.announce(wording.fill_line(fill))

    def _commit(self, steps: list[Step]) -> None:
        if self._checkpoint is None:
            setup = replace(self._engine.setup, ticks=self._state.ticks)
            self._checkpoint = setup.checkpoint(self._state)
            self._checkpoint.begin()
        for step in steps:
            self._checkpoint.record(step)


def _missed(why: str) -> Decision:
    return Decision(None, fault=why, missed=True)
