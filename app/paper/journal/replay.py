"""The engine on what the journal holds: for a live tick, and again for a restart or `verify`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from app.checkpoint import logs
from app.deciders import RuleDecider
from app.desk import PlanDesk
from app.engine import Decider, Engine
from app.market import View
from app.market.clock import Tick
from app.models import Book, Decision, Step
from app.paper.journal.entries import Answer
from app.paper.journal.state import LiveState
from app.run.catch_up import Differs, retake
from app.run.setup import RunSetup


@dataclass(frozen=True)
class _Answering:
    decide: Callable[[View], Decision]


@dataclass
class LiveEngine:
    setup: RunSetup
    state: LiveState
    book: Book  # as the last tick left it

    def take(self, tick: Tick, answer: Callable[[View], Decision]) -> Step:
        step = self._engine(_Answering(answer)).step(tick, self.book)
        self.book = step.book
        return step

    def retake(self, entry: Answer, decider: Decider | None) -> Step:
        """The step that a journalled answer gives. A `decider` is asked again, and must agree."""
        engine = self._engine(_Answering(lambda view: entry.decision))
        step = engine.step(entry.tick, self.book)
        if decider and entry.asked:
            try:
                _ask_again(replace(engine, decider=decider), entry.tick, self.book, step.decision)
            except Differs:
                # A missed tick is asked only because the decider may have kept something from it.
                if not entry.decision.missed:
                    raise
        self.book = step.book
        return step

    def since_last_tick(self, book: Book | None = None, until: datetime | None = None) -> PlanDesk:
        """What the bars since the last tick have done to `book`, by default the run's own."""
        state = self.state
        since = state.ticks[-1].time if state.ticks else state.start.first_tick
        # Nobody is asked, so no indicator or text has to be brought up to date.
        market = replace(self.setup.market, minutes=state.bars(state.index, since))
        engine = replace(self.setup.engine(RuleDecider()), market=market)
        return engine.played(book or self.book, since, max(since, until or state.reached()))

    def _engine(self, decider: Decider) -> Engine:
        return replace(self.setup.engine(decider), market=self.state.data().market())


def _ask_again(engine: Engine, tick: Tick, book: Book, journalled: Decision) -> None:
    again = retake(engine, tick, book, logs.plan_columns(journalled)).decision
    if again != replace(journalled, arrived=None):
        raise Differs(tick, "gives the same plan as the journal, but in other words")
