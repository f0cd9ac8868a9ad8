"""The loop: simulate, ask, adopt, commit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Protocol

from app.desk import PlanDesk
from app.market import Market, View
from app.market.clock import Tick
from app.models import (
    Book,
    Decision,
    MarketPlan,
    Pending,
    Rules,
    Step,
    SummaryMorning,
    TradePlan,
    Turn,
)


class Decider(Protocol):
    def decide(self, view: View) -> TradePlan | Decision:
        """The plan for this tick. The same views in the same order must give the same plans."""


Commit = Callable[[Step], None]


@dataclass(frozen=True)
class Engine:
    market: Market
    decider: Decider
    rules: Rules = field(default_factory=Rules)

    def run(self, ticks: Iterable[Tick], commit: Commit, book: Book | None = None) -> Book:
        """Walk the ticks from `book`. Each goes to `commit` before the next begins."""
        book = book or Book()
        for tick in ticks:
            step = self.step(tick, book)
            commit(step)
            book = step.book
        return book

    def step(self, tick: Tick, book: Book) -> Step:
        """All that happens from the tick before, which left `book`, to the end of this one."""
        price, rules = self.market.last_price(tick), self.rules
        morning, closing = tick.phase == "morning", tick.phase == "closing"

        # Simulate the bars since the last tick.
        desk = self.played(book, tick.since, tick.time)
        if morning:
            desk.open_day(tick.time, price)
        squared_off = rules.square_off and (closing or tick.time.time() >= rules.square_off)
        if squared_off:
            desk.close(tick.time, price, "square_off")

        # Ask.
        summary, today = (None, ()) if morning else (book.morning_summary, book.today)
        before = tuple(desk.changes)
        decision = self._ask(View(self.market, tick, desk.book.recalling(summary, today), before))
        if isinstance(decision.summary, SummaryMorning):
            summary = decision.summary

        # Adopt the plan now, or on the first bar after the thinking time.
        answer = Pending(decision.plan, self._effective_at(tick, decision), closing, price)
        if squared_off:
            pass
        elif answer.effective_at == tick.time:
            desk.adopt(answer, tick.time, price)
        else:
            desk.pending.append(answer)
        if closing and answer.effective_at == tick.time and rules.version >= 3:
            desk.forbid_entries()  # or a slower, earlier plan would enter tomorrow

        if closing and rules.independent_days:
            desk.close(tick.time, price, "day_end")
            book = Book()
        else:
            after = tuple(desk.changes[len(before) :])
            holding = desk.position.side if desk.position else None
            turn = Turn(tick.time, tick.phase, tick.since, before, decision.plan, after, holding)
            book = desk.book.recalling(summary, (*today, turn))
        return Step(tick.time, tick.phase, price, decision, answer.effective_at, desk.changes, book)

    def played(self, book: Book, since: datetime, until: datetime) -> PlanDesk:
        """What the bars that start in [since, until) do to `book`, with nobody asked."""
        desk = PlanDesk(self.market, self.rules, book)
        desk.play(since, until)
        return desk

    def _ask(self, view: View) -> Decision:
        """Every decider's plan is held to the same rules."""
        price, answer = view.last_price, self.decider.decide(view)
        decision = Decision(answer) if isinstance(answer, TradePlan) else answer
        if isinstance(decision.plan, MarketPlan):
            decision = replace(decision, plan=decision.plan.model_copy(update={"entry_at": price}))
        if decision.plan and (fault := decision.plan.fault(price)):
            return replace(decision, plan=None, fault=fault)
        return decision

    def _effective_at(self, tick: Tick, decision: Decision) -> datetime:
        if decision.missed or not decision.asked:  # there is no answer to wait for
            return tick.time
        if decision.arrived:
            return decision.arrived.replace(second=0, microsecond=0) + timedelta(minutes=1)
        return tick.time + timedelta(minutes=self.rules.delay)


class Desk(PlanDesk):
    """For `paper`, until it calls `Engine.played`."""

    def __init__(self, book: Book) -> None:
        super().__init__(None, Rules(), book)  # type: ignore[arg-type]

    def play(self, bars) -> None:  # type: ignore
        self._play_plans(bars)
