"""The engine's loop. At each tick it plays the new bars, asks for a plan and adopts it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Protocol

from app.desks import BasketDesk, Desk, PlanDesk
from app.errors import InputError
from app.market import Market, View
from app.market.clock import Tick, stamp
from app.models import (
    BasketPlan,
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
from app.models.orders import MINUTE


class Decider(Protocol):
    def decide(self, view: View) -> TradePlan | BasketPlan | Decision:
        """Give this tick's plan. The same views in the same order must give the same plans."""


Commit = Callable[[Step], None]


@dataclass(frozen=True)
class Engine:
    market: Market
    decider: Decider
    rules: Rules = field(default_factory=Rules)

    def run(self, ticks: Iterable[Tick], commit: Commit, book: Book | None = None) -> Book:
        """Walk the ticks from `book`, and give each step to `commit` before the next begins."""
        book = book or Book()
        for tick in ticks:
            step = self.step(tick, book)
            commit(step)
            book = step.book
        return book

    def step(self, tick: Tick, book: Book) -> Step:
        """Play the bars since the last tick, which left `book`, and then ask for a new plan."""
        desk, price = self._desk(book), self.market.last_price(tick)
        morning, closing = tick.phase == "morning", tick.phase == "closing"

        # Simulate the bars since the last tick.
        desk.reach(tick, price)

        # Ask.
        summary, today = (None, ()) if morning else (book.morning_summary, book.today)
        before = tuple(desk.changes)
        view = View(self.market, tick, desk.book_with(summary, today), before)
        decision = self._ask(view, price)
        if isinstance(decision.summary, SummaryMorning):
            summary = decision.summary

        # Adopt.
        effective_at = self._effective_at(tick, decision)
        desk.take(Pending(decision.plan, tick.time, effective_at, closing, price), tick, price)

        if closing and self.rules.independent_days:
            book = Book()
        else:
            after = tuple(desk.changes[len(before) :])
            holding = desk.position.side if desk.position else None
            turn = Turn(tick.time, tick.phase, tick.since, before, decision.plan, after, holding)
            book = desk.book_with(summary, (*today, turn))
        happened = desk.changes, book, tuple(desk.events), tuple(desk.signals)
        return Step(tick.time, tick.phase, price, decision, effective_at, *happened)

    def played(self, book: Book, since: datetime, until: datetime) -> Desk:
        """Play the bars that start in [since, until) on `book`, without asking the decider."""
        desk = self._desk(book)
        desk.play(since, until)
        return desk

    def _desk(self, book: Book) -> Desk:
        return (BasketDesk if self.market.chain else PlanDesk)(self.market, self.rules, book)

    def _ask(self, view: View, price: float) -> Decision:
        """Ask the decider, and check its plan.

        An impossible plan from code is a fault in that code, and stops the run. A model's comes
        as a `Decision`, and makes the tick invalid.
        """
        answer = self.decider.decide(view)
        plan = answer.plan if isinstance(answer, Decision) else answer
        if plan and isinstance(plan, BasketPlan) != bool(self.market.chain):
            cure = "Return a BasketPlan, or leave out" if self.market.chain else "Run it with"
            raise InputError(
                f"The decider returned a {type(plan).__name__} at {stamp(view.time)}. "
                f"{cure} --trade basket."
            )
        if isinstance(plan, MarketPlan):
            plan = plan.model_copy(update={"entry_at": price})
        decision = answer if isinstance(answer, Decision) else Decision(plan)
        if plan and (fault := plan.fault(price)):
            if not isinstance(answer, Decision):
                raise InputError(
                    f"The decider's plan at {stamp(view.time)} is impossible: {fault}. "
                    "Mend its code, and run again."
                )
            return replace(decision, plan=None, fault=fault)
        return decision if plan is decision.plan else replace(decision, plan=plan)

    def _effective_at(self, tick: Tick, decision: Decision) -> datetime:
        if decision.missed or not decision.asked:  # there is no answer to wait for
            return tick.time
        if decision.arrived:
            return decision.arrived.replace(second=0, microsecond=0) + MINUTE
        return tick.time + self.rules.delay * MINUTE
