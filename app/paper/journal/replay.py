"""The engine on what the journal holds: for a live tick, and again for a restart or `verify`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from app.checkpoint import logs
from app.dataio.sources.feeds import MINUTE
from app.deciders import RuleDecider
from app.engine import Decider, Engine
from app.market import View
from app.market.bars import Bars
from app.market.clock import Tick
from app.models import Book, Decision, Step
from app.paper.journal.entries import Answer
from app.paper.journal.state import LiveState
from app.run.catch_up import Differs, retake
from app.run.setup import RunSetup

_NO_DECISION = Decision(None, asked=False)


@dataclass(frozen=True)
class _Answering:
    decide: Callable[[View], Decision]


@dataclass
class LiveEngine:
    setup: RunSetup
    state: LiveState
    book: Book  # as the last tick left it
    end: datetime = datetime.max  # no bar from this time on is played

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

    def bars_since_last_tick(self) -> Bars:
        state = self.state
        bars = state.bars(state.index, state.ticks[-1].time if state.ticks else datetime.max)
        return bars[: bars.count_before(self.end)]

    def since_last_tick(self, book: Book | None = None) -> Step | None:
        """What the bars since then have done to `book`, by default the run's own.

        The step ends with the latest bar, and has no decision. None if no bar has come.
        """
        if not len(bars := self.bars_since_last_tick()):
            return None
        now, price = bars.time[-1].item() + MINUTE, float(bars.close[-1])
        # Nobody is asked, so no indicator or text has to be brought up to date.
        market = replace(self.setup.market, minutes=bars)
        engine = replace(self.setup.engine(RuleDecider()), market=market)
        desk = engine.played(book or self.book, self.state.ticks[-1].time, now)
        return Step(now, "intrahour", price, _NO_DECISION, now, desk.changes, desk.book)

    def _engine(self, decider: Decider) -> Engine:
        return replace(self.setup.engine(decider), market=self.state.data().market())


def _ask_again(engine: Engine, tick: Tick, book: Book, journalled: Decision) -> None:
    again = retake(engine, tick, book, logs.plan_columns(journalled)).decision
    if again != replace(journalled, arrived=None):
        raise Differs(tick, "gives the same plan as the journal, but in other words")
