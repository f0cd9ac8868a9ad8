"""The desk that works basket plans: several legs, each on its own contract's bars."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from app.desks import checks
from app.desks.checks import CannotTrade
from app.desks.desk import Desk, Forced
from app.desks.orders import Trader
from app.market import Market
from app.market.chain import Bar
from app.market.clock import Tick, stamp
from app.models import BasketPlan, Book, Declined, Fill, Pending, Rules, SummaryMorning, Turn
from app.models.instruments import Contract
from app.models.orders import MAX_WAIT, MINUTE
from app.simulator import leg_after, leg_exit


class BasketDesk(Desk):
    def __init__(self, market: Market, rules: Rules, book: Book) -> None:
        super().__init__(market, rules, book)
        self._trader = Trader(market, book.basket, book.tally, self.events)
        self._unseen, self._seen = book.unseen, 0  # the second counts `events`
        self._bars: dict[Contract, dict[datetime, Bar]] = {}  # of the stretch being played
        self._span = datetime.min, datetime.min

    def book_with(self, summary: SummaryMorning | None, today: tuple[Turn, ...]) -> Book:
        news = (event for event in self.events[self._seen :] if isinstance(event, Fill | Declined))
        return Book(
            morning_summary=summary,
            pending=tuple(self._pending),
            today=today,
            basket=self._trader.basket,
            tally=self._trader.tally,
            unseen=(*self._unseen, *news),
        )

    def take(self, answer: Pending, tick: Tick, price: float) -> None:
        self._unseen, self._seen = (), len(self.events)
        plan = answer.plan if isinstance(answer.plan, BasketPlan) else BasketPlan.keep()
        try:
            plan = checks.with_contracts(plan, self._market, tick, price)
        except CannotTrade as why:
            self.events.append(Declined(tick.time, str(why), why.cause, tick.time))
            plan = BasketPlan.keep()
        super().take(replace(answer, plan=plan), tick, price)

    def play(self, since: datetime, until: datetime) -> None:
        if not (self._trader.basket or self._pending):
            return
        for minute in self._minutes(since, until):
            if minute >= self._rules.square_off_on(minute):
                self._close(minute, 0.0, "square_off")
            while self._pending and self._pending[0].effective_at <= minute:
                answer = self._pending.pop(0)
                self._adopt(answer, minute, answer.price or 0.0)
            if self._trader.basket:
                self._work(minute)

    def _work(self, minute: datetime) -> None:
        """One minute: orders at its open, each leg's exits within it, and limits at its close."""
        trader, done = self._trader, len(self.events)
        if trader.open.exit_at and minute >= trader.open.exit_at:
            trader.close_all(minute, "exit_at")
        for order in trader.open.orders:
            if order.opens and minute >= order.time + MAX_WAIT:
                why = f"{order.contract.name} did not trade in 5 minutes from {stamp(order.time)}"
                why += ", so the basket is closed."
                self.events.append(Declined(minute, why, "no price", order.plan_time))
                trader.close_all(minute, "unfilled")
                break
        for order in trader.open.orders:
            if bar := self._bar(order.contract, minute):
                trader.fill(order, bar)

        staying = []
        for held in trader.open.legs:
            bar = self._bar(held.contract, minute)
            if bar and (hit := leg_exit(held, bar)):
                trader.exit(held, minute, *hit)
            else:
                staying.append(leg_after(held, bar) if bar else held)
        trader.basket = replace(trader.open, legs=tuple(staying))

        # The legs' extremes need not coincide, so only closes give a P&L that really stood.
        basket = trader.open
        if basket.max_loss and basket.pnl <= -basket.max_loss:
            trader.close_all(minute + MINUTE, "max_loss")
        elif basket.take_profit and basket.pnl >= basket.take_profit:
            trader.close_all(minute + MINUTE, "take_profit")
        trader.end_if_flat()
        self._keep_exits_closed(done)

    def _adopt(self, answer: Pending, time: datetime, price: float) -> None:
        plan, trader = answer.plan, self._trader
        if not isinstance(plan, BasketPlan) or plan.legs is None:
            return
        try:
            checks.require_allowed(answer, plan, self.book, self._market, self._rules, time)
        except CannotTrade as why:
            self.events.append(Declined(time, str(why), why.cause, answer.time))
            return
        exit_at = checks.exit_time(plan, self._market, answer.effective_at)
        trader.adopt(plan, answer.time, time, exit_at)

    def _settle(self, tick: Tick, price: float) -> None:
        """Nothing is held to settlement. An expiry on a day with no tick waits for the next."""
        if self._trader.basket and tick.phase != "intrahour":
            today = tick.time.date()
            days = (today + timedelta(days=count) for count in range(1, 15))
            next_open = next(filter(self._market.calendar.is_open, days), today + timedelta(days=1))
            before = next_open if tick.phase == "closing" else today
            self._trader.close_now(tick.time, "expiry", before)

    def _close(self, time: datetime, price: float, reason: Forced) -> None:
        self._pending = []
        if not self._trader.basket:
            return
        if reason == "day_end" or time >= self._market.calendar.hours_of_bars(time.date()).close:
            self._trader.close_now(time, reason)
        else:
            self._trader.close_all(time, reason)

    def _keep_exits_closed(self, first_event: int) -> None:
        """A plan on its way was made before these exits, and must not undo them."""
        for fill in self.events[first_event:]:
            if isinstance(fill, Fill) and fill.order.reason != "plan":
                self._pending = [_without(fill.order.contract, slow) for slow in self._pending]

    def _minutes(self, since: datetime, until: datetime) -> Iterator[datetime]:
        """Those in which contracts may trade, for as long as there is anything to do."""
        calendar = self._market.contract_calendar
        for count in range((until.date() - since.date()).days + 1):
            day = since.date() + timedelta(days=count)
            hours, self._bars = calendar.hours_of_bars(day), {}
            if not (calendar.is_open(day) or day in (since.date(), until.date())):
                continue
            minute, end = max(since, hours.open), min(until, hours.close)
            self._span = minute, end
            while minute < end and (self._trader.basket or self._pending):
                yield minute
                minute += MINUTE

    def _bar(self, contract: Contract, minute: datetime) -> Bar | None:
        if contract not in self._bars:
            bars = self._market.traded_bars(contract, *self._span)
            if contract.kind == "INDEX":  # its opening value is no price at which anything trades
                bars = bars[1:] if bars and not self._market.traded_before(bars[0].time) else bars
            self._bars[contract] = {bar.time: bar for bar in bars}
        return self._bars[contract].get(minute)


def _without(contract: Contract, answer: Pending) -> Pending:
    plan = answer.plan
    if not (isinstance(plan, BasketPlan) and plan.legs):
        return answer
    legs = tuple(leg for leg in plan.legs if leg.contract(contract.index) != contract)
    return replace(answer, plan=plan.model_copy(update={"legs": legs}))
