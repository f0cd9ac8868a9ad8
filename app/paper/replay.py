"""The engine on what the journal holds: for a live tick, and again for a restart or `verify`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache, partial

import pandas as pd

from app.accounting import ContractSource, Thinking
from app.accounting.baskets import chain_for
from app.backtest.catch_up import Differs, retake
from app.backtest.setup import RunSetup
from app.checkpoint import logs, signal_log
from app.deciders import RuleDecider
from app.engine import Decider, Engine
from app.market import Market, View
from app.market.chain import Chain
from app.market.clock import Tick, stamp
from app.models import Book, Change, Decision, Fill, Position, Step, Trade
from app.models.orders import MINUTE
from app.paper.journal.entries import IndexFill, ModelReply, TickAnswer
from app.paper.journal.file import Journal, Link
from app.paper.journal.state import RECENT, LiveState
from app.paper.recorder import JournalledReplies


class DoesNotFit(Exception):
    """A journalled tick is not the one that the bars and the calendar make due."""


@dataclass(frozen=True)
class _Answering:
    decide: Callable[[View], Decision]


class LiveEngine:
    """The engine of a run, which remembers what the order rule needs to know of its ticks."""

    def __init__(self, setup: RunSetup, state: LiveState) -> None:
        self.setup, self.state = setup, state
        self.last_step: Step | None = None
        self.signals: dict[str, list[logs.Row]] = {}  # the rows of signal_log, by trade
        self.changed_decisions = 0  # that differ because an earlier release's fills did
        self._has_filled = False
        # These are asked for several times a minute, and change only when the journal grows.
        self._horizon_at = lru_cache(1)(lambda length: self._horizon())
        self._step_at = lru_cache(1)(lambda length, tick: self._since_last_tick(self.book))
        self._day_ends: dict[date, tuple[Step, Step]] = {}  # each day's first and last tick
        self._asked: list[datetime] = []
        self._answered: list[datetime] = []
        self.chain, config = None, setup.config
        if config.baskets:
            terms = chain_for(ContractSource(None), config.index, config.verdict, state.calendar)
            contracts = state.contracts
            self.chain = replace(terms, read=contracts.day, expiries=contracts.expiries)

    @property
    def book(self) -> Book:
        """The position, plans and basket as they stood at the last tick."""
        return self.last_step.book if self.last_step else Book()

    @property
    def thinking(self) -> Thinking:
        return Thinking(starts=self._asked, ends=self._answered)

    @property
    def day_ends(self) -> pd.DataFrame:
        """The first and the last tick of each day, with the columns that `Marks` reads."""
        rows = [step[:3] for ends in self._day_ends.values() for step in ends]
        return pd.DataFrame(rows, columns=["timestamp", "phase", "last_price"])

    def take(self, tick: Tick, answer: Callable[[View], Decision]) -> Step:
        return self._note(self._engine(_Answering(answer)).step(tick, self.book))

    def retake(self, entry: TickAnswer, decider: Decider | None) -> Step:
        """The step that a journalled answer gives. A `decider` is asked again, and must agree."""
        tick, decision = entry.tick, entry.decision
        answering = _Answering(lambda view: decision)
        step = Engine(self.recent_market(), answering, self.setup.rules).step(tick, self.book)
        self._has_filled |= any(isinstance(event, Fill) for event in step.events)
        if decider and entry.asked:
            try:
                _ask_again(self._engine(decider), tick, self.book, step.decision)
            except Differs:
                # A basket's decider sees its fills, and an earlier release made them otherwise.
                if self.state.is_old and self._has_filled:
                    self.changed_decisions += 1
                # A missed tick is asked only because the decider may have kept something from it.
                elif not decision.missed:
                    raise
        return self._note(step)

    def recent_market(self, until: datetime = datetime.max) -> Market:
        """A market with the recent bars, for fills. No decider sees it, so the rest may be old."""
        state = self.state
        minutes = state.bars(state.index, state.last_tick - RECENT, state.opening)
        chain = self.chain
        if until < datetime.max:
            minutes = minutes[: minutes.count_before(until)]
            chain = chain and replace(chain, read=partial(state.contracts.day, until=until))
        calendar = state.calendar.fitted_to(minutes.time)
        return self._for_the_desk(
            replace(self.setup.market, minutes=minutes, calendar=calendar), chain
        )

    def played_until(self) -> datetime:
        """The end of the latest bar, or the time of a tick that must be taken before it."""
        return self._horizon_at(self.state.length)[0]

    def since_last_tick(self, book: Book | None = None) -> Step | None:
        """Play the bars since the last tick on `book`, which by default is the run's own.

        Return None if no bar has come.
        """
        if book:
            return self._since_last_tick(book)
        return self._step_at(self.state.length, self.last_step and self.last_step.time)

    def _since_last_tick(self, book: Book) -> Step | None:
        market, since = self.recent_market(), self.state.last_tick
        bars = market.minutes_between(since, self.played_until())
        if not (self.state.ticks and len(bars)):
            return None
        now = bars.time[-1].item() + MINUTE
        return self._played(market, book, now, now, float(bars.close[-1]))

    def as_this_minute_begins(self) -> Step:
        """Play a basket from the last tick until now, including the orders that go out now.

        An order depends only on the bars before its minute, so it is known as that begins.
        """
        now, goes_on = self._horizon_at(self.state.length)
        until = now + timedelta(seconds=goes_on)  # which begins the minute, and does not end it
        step = self._played(self.recent_market(now), self.book, now, until, 0.0)
        return step._replace(events=tuple(one for one in step.events if one.time <= now))

    def _played(
        self, market: Market, book: Book, now: datetime, until: datetime, price: float
    ) -> Step:
        engine = Engine(market, RuleDecider(), self.setup.rules)
        desk = engine.played(book, self.state.last_tick, until)
        happened = desk.changes, desk.book, tuple(desk.events), tuple(desk.signals)
        return Step(now, "intrahour", price, Decision(None, asked=False), now, *happened)

    def _horizon(self) -> tuple[datetime, bool]:
        """Find how far the bars can be played, and whether the next minute's orders are final."""
        state = self.state
        # In the break of a split session, the bars have already reached the break's end.
        minute = state.latest.replace(second=0, microsecond=0)
        until = max(min(state.end, state.reached(), minute), state.last_tick)
        if due := state.next_tick(until):
            # A day's first and last tick may change the book before any order goes out.
            return due.time, due.phase == "intrahour" and due.time < state.end
        return until, until < state.end

    def _engine(self, decider: Decider) -> Engine:
        market = self._for_the_desk(self.state.data().market(), self.chain)
        return Engine(market, decider, self.setup.rules)

    def _for_the_desk(self, market: Market, chain: Chain | None) -> Market:
        if not (chain and (terms := self.state.terms)):
            return replace(market, chain=chain)
        chain = replace(chain, moves=terms.moves)
        return replace(market, chain=chain, auction_prices=terms.auction_prices)

    def _note(self, step: Step) -> Step:
        self.last_step, day = step, step.time.date()
        self._day_ends[day] = self._day_ends.get(day, (step,))[0], step
        for row in signal_log.rows_of(step):
            self.signals.setdefault(row["trade_id"], []).append(row)
        if step.decision.asked and not step.decision.missed:
            self._asked.append(step.time)
            self._answered.append(step.effective_at)
        return step


def play(
    journal: Journal,
    state: LiveState,
    replies: JournalledReplies,
    retaken: Callable[[TickAnswer], Step],
    check: Callable[[Link], None] = lambda link: None,
) -> Iterator[Step]:
    """Apply each entry to `state`, and yield each tick's step. A restart and `verify` both do so.

    Args:
        journal: is read from its first line.
        state: has had no entry applied yet.
        replies: is given each journalled reply, so that none is paid for again.
        retaken: gives the step of a journalled answer.
        check: sees each entry, while `state` is as the entries above it left it.
    """
    for link in journal.read():
        entry = link.entry
        if isinstance(entry, TickAnswer):
            due = state.next_tick(min(entry.asked or entry.at, state.end))
            if entry.tick != due:
                raise DoesNotFit(f"{stamp(entry.tick.time)} is not the decision that was due")
        check(link)
        if isinstance(entry, ModelReply):
            replies.restore(entry)
        elif isinstance(entry, TickAnswer):
            replies.seconds.clear()
            yield retaken(entry)
        state.apply(link)


def fills_in(changes: Iterable[Change], since: datetime) -> Iterator[IndexFill]:
    """Yield each entry from `since` on, and each exit. A fill may come twice."""
    for change in changes:
        state = change.state
        # A trade that opens and closes between two looks is one change, but two fills.
        held: Position = state.position if isinstance(state, Trade) else state
        if held.entry_time >= since:
            yield IndexFill(held.entry_time, held.side, held.entry_price)
        if isinstance(state, Trade):
            yield IndexFill(
                change.time, held.side, state.exit_price, state.exit_reason, state.pnl_pct
            )


def _ask_again(engine: Engine, tick: Tick, book: Book, journalled: Decision) -> None:
    again = retake(engine, tick, book, logs.plan_columns(journalled)).decision
    if again != replace(journalled, arrived=None):
        raise Differs(tick, "gives the same plan as the journal, but in other words")
