"""The desk that works trade plans: one position on the index, and its orders."""

from datetime import datetime

from app.desks.desk import Desk, Forced
from app.market import Market
from app.market.bars import Bars
from app.models import (
    Book,
    Change,
    ExitReason,
    Pending,
    Position,
    Rules,
    Signal,
    State,
    SummaryMorning,
    Trade,
    TradePlan,
    Turn,
)
from app.simulator import carry, enter, exit_at_open


class PlanDesk(Desk):
    def __init__(self, market: Market, rules: Rules, book: Book) -> None:
        super().__init__(market, rules, book)
        self.position, self._last_trade = book.position, book.last_trade
        self._plan, self._plan_price, self._plan_time = book.plan, book.plan_price, book.plan_time

    def book_with(self, summary: SummaryMorning | None, today: tuple[Turn, ...]) -> Book:
        return Book(
            position=self.position,
            plan=self._plan,
            morning_summary=summary,
            last_trade=self._last_trade,
            pending=tuple(self._pending),
            today=today,
            plan_price=self._plan_price,
            plan_time=self._plan_time,
        )

    def play(self, since: datetime, until: datetime) -> None:
        if not (self.position or self._plan or self._pending):
            return
        bars = self._market.minutes_between(since, until)
        if (square_off := self._rules.square_off_on(until)) >= until:
            self._play_plans(bars)
            return
        row = bars.count_before(square_off)
        self._play_plans(bars[:row])
        if row < len(bars):
            self._close(bars.time[row].item(), float(bars.open[row]), "square_off")

    def _open_day(self, time: datetime, price: float) -> None:
        # The night may have taken the price past a carried position's stop or target.
        if self.position:
            self._move_to(exit_at_open(self.position, time, price))

    def _adopt(self, answer: Pending, time: datetime, price: float) -> None:
        """Adopt a plan. A flip or a No trade closes the position; the same side moves its levels.

        An invalid or missed tick has no plan: it cancels an entry, and leaves a position alone.
        """
        plan = answer.plan if isinstance(answer.plan, TradePlan) else None
        if plan and self.position:
            if plan.side != self.position.side:
                self._flatten(time, price, "flip" if plan.side else "no_trade", answer.time)
            elif (moved := self.position.with_levels_of(plan)) != self.position:
                self.position = moved
                self._note(Change("levels", time, moved), answer.time)
        may_stand = self.position or not answer.closing  # a closing plan never opens a position
        self._plan = plan if plan and plan.side and may_stand else None
        self._plan_price, self._plan_time = answer.price, answer.time

    def _close(self, time: datetime, price: float, reason: Forced) -> None:
        self._flatten(time, price, reason)
        self._plan, self._pending = None, []

    def _play_plans(self, bars: Bars) -> None:
        """Play the bars, and adopt each delayed plan on the first bar after it takes effect."""
        pending = self._pending
        while pending and (row := bars.count_before(pending[0].effective_at)) < len(bars):
            self._simulate(bars[:row])
            bars = bars[row:]
            self._adopt(pending.pop(0), bars.time[0].item(), float(bars.open[0]))
        self._simulate(bars)

    def _simulate(self, bars: Bars) -> None:
        if self.position:
            self._move_to(carry(self.position, bars))
        elif self._plan:
            made_at = self._plan_price if self._rules.fill_gaps else None
            self._move_to(enter(self._plan, bars, made_at))

    def _flatten(
        self, time: datetime, price: float, reason: ExitReason, plan_time: datetime | None = None
    ) -> None:
        if self.position:
            self._move_to(Trade(self.position, time, price, reason), plan_time)

    def _move_to(self, state: State, closed_by: datetime | None = None) -> None:
        if isinstance(state, Trade):
            if not self.position:  # it has opened and closed since the last look
                entry = Change("entry", state.position.entry_time, state.position)
                self.signals.append(Signal(entry, self._plan_time))
            self._note(Change("exit", state.exit_time, state), closed_by)
            self.position, self._last_trade = None, state
            self._plan = None  # a plan trades at most once
        elif isinstance(state, Position) and not self.position:
            self._note(Change("entry", state.entry_time, state), self._plan_time)
            self.position = state

    def _note(self, change: Change, plan_time: datetime | None) -> None:
        self.changes.append(change)
        self.signals.append(Signal(change, plan_time))
