"""The engine on what the journal holds: for a live tick, and again for a restart or `verify`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from app.accounting import ContractSource
from app.accounting.baskets import chain_for
from app.backtest.catch_up import Differs, retake
from app.backtest.setup import RunSetup
from app.checkpoint import logs
from app.deciders import RuleDecider
from app.engine import Decider, Engine
from app.market import Market, View
from app.market.clock import Tick
from app.models import Book, Change, Decision, Event, Fill, Step
from app.paper.feed.bars import MINUTE
from app.paper.journal.entries import TickAnswer
from app.paper.journal.state import RECENT, LiveState


@dataclass(frozen=True)
class _Answering:
    decide: Callable[[View], Decision]


class LiveEngine:
    def __init__(self, setup: RunSetup, state: LiveState, book: Book) -> None:
        self.setup, self.state = setup, state
        self.book = book  # as the last tick left it
        self.end = datetime.max  # no bar from this time on is played
        self._chain, config = None, setup.config
        if config.baskets:
            terms = chain_for(ContractSource(None), config.index, config.verdict, state.calendar)
            contracts = state.contracts
            self._chain = replace(
                terms, read=contracts.days.__getitem__, expiries=contracts.expiries
            )

    def take(self, tick: Tick, answer: Callable[[View], Decision]) -> Step:
        step = self._engine(_Answering(answer)).step(tick, self.book)
        self.book = step.book
        return step

    def retake(self, entry: TickAnswer, decider: Decider | None) -> Step:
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

    def recent_market(self) -> Market:
        """Enough to trade on. Nobody is asked with it, so its indicators and texts may be old."""
        state = self.state
        minutes = state.bars(state.index, state.last_tick - RECENT * bool(self._chain))
        return replace(
            self.setup.market, minutes=minutes, calendar=state.calendar, chain=self._chain
        )

    def since_last_tick(self, book: Book | None = None) -> Step | None:
        """What the bars since then have done to `book`, by default the run's own.

        It stops at the latest bar, or at a tick that is due. None if no bar has come.
        """
        market, since = self.recent_market(), self.state.last_tick
        bars = market.minutes_between(since, self._played_until()[0])
        if not (self.state.ticks and len(bars)):
            return None
        now = bars.time[-1].item() + MINUTE
        desk = self._unasked(market).played(book or self.book, since, now)
        return unasked_step(now, float(bars.close[-1]), desk.changes, desk.book, desk.events)

    def basket_events(self) -> list[Event]:
        """Those since the last tick, with the orders that go out in the minute now beginning."""
        until, goes_on = self._played_until()
        # An order depends only on the bars before its minute, so it is known as that begins.
        ahead = until + MINUTE if goes_on else until
        desk = self._unasked(self.recent_market()).played(self.book, self.state.last_tick, ahead)
        return [
            one
            for one in desk.events
            if one.time < until or (one.time == until and not isinstance(one, Fill))
        ]

    def _played_until(self) -> tuple[datetime, bool]:
        """And whether the next minute is played too, with no tick before it."""
        state = self.state
        # In the break of a split session, the bars have already reached the break's end.
        minute = state.latest.replace(second=0, microsecond=0)
        until = max(min(self.end, state.reached(), minute), state.last_tick)
        due = state.next_tick(until)
        return (due.time, False) if due else (until, until < self.end)

    def _engine(self, decider: Decider) -> Engine:
        market = replace(self.state.data().market(), chain=self._chain)
        return Engine(market, decider, self.setup.rules)

    def _unasked(self, market: Market) -> Engine:
        return Engine(market, RuleDecider(), self.setup.rules)


def unasked_step(
    time: datetime, price: float, changes: list[Change], book: Book, events: Sequence[Event] = ()
) -> Step:
    """What has happened by `time`, in the form that the logs take."""
    return Step(
        time, "intrahour", price, Decision(None, asked=False), time, changes, book, tuple(events)
    )


def _ask_again(engine: Engine, tick: Tick, book: Book, journalled: Decision) -> None:
    again = retake(engine, tick, book, logs.plan_columns(journalled)).decision
    if again != replace(journalled, arrived=None):
        raise Differs(tick, "gives the same plan as the journal, but in other words")
