"""The desk that works basket plans: several legs, each on its own contract's bars."""

from bisect import bisect_left
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from app.desks import checks
from app.desks.checks import CannotTrade
from app.desks.desk import Desk, Forced
from app.desks.orders import Blotter
from app.market import Market
from app.market.chain import Bar
from app.market.clock import Tick, stamp
from app.models import BasketPlan, Book, Declined, Fill, Order, Pending, Rules, SummaryMorning, Turn
from app.models.baskets import LIMITS
from app.models.instruments import Contract
from app.models.orders import MAX_WAIT, MINUTE, Reason
from app.wording import count


class BasketDesk(Desk):
    def __init__(self, market: Market, rules: Rules, book: Book) -> None:
        super().__init__(market, rules, book)
        self._blotter = Blotter(market, book, self.events)
        self._unseen = book.unseen  # earlier fills and refusals that the decider is yet to see
        self._seen = 0  # how many of `events` the decider has seen

    def book_with(self, summary: SummaryMorning | None, today: tuple[Turn, ...]) -> Book:
        news = (event for event in self.events[self._seen :] if isinstance(event, Fill | Declined))
        return Book(
            morning_summary=summary,
            pending=tuple(self._pending),
            today=today,
            basket=self._blotter.basket,
            ended=self._blotter.ended,
            tally=self._blotter.tally,
            unseen=(*self._unseen, *news),
        )

    def take(self, answer: Pending, tick: Tick, price: float) -> None:
        self._unseen, self._seen = (), len(self.events)
        if isinstance(plan := answer.plan, BasketPlan) and plan.legs is not None:
            try:
                plan = checks.with_contracts(plan, self._market, tick, price)
                checks.require_up_to_date(plan, self.book, self._market, tick.time)
                answer = replace(answer, plan=plan.keeping(self._limits(tick.time)))
            except CannotTrade as why:
                self.events.append(Declined(tick.time, str(why), why.cause, tick.time))
                answer = replace(answer, plan=BasketPlan.keep())
        super().take(answer, tick, price)

    def play(self, since: datetime, until: datetime) -> None:
        market, first, last = self._market, since.date(), until.date()
        for day in (first + timedelta(days=later) for later in range((last - first).days + 1)):
            if not (day in (first, last) or market.calendar.is_open(day)):
                continue
            hours = market.contract_hours(day)
            minute, end = max(since, hours.open), min(until, hours.close)
            while minute < end and (self._blotter.basket or self._pending):
                self._play_minute(minute)
                minute += MINUTE
            if self._blotter.basket and since < hours.close <= until:
                self._settle(hours.close)

    def _open_day(self, time: datetime, price: float) -> None:
        blotter = self._blotter
        blotter.ended = None
        if blotter.basket:
            blotter.tally = blotter.tally.carrying(time.date(), blotter.basket.legs)

    def _play_minute(self, minute: datetime) -> None:
        if minute >= self._rules.square_off_on(minute):
            self._close(minute, 0.0, "square_off")
        while self._pending and self._pending[0].effective_at <= minute:
            answer = self._pending.pop(0)
            self._adopt(answer, minute, answer.price or 0.0)
        if self._blotter.basket:
            done = len(self.events)
            self._close_if_due(minute)
            self._trade(minute)
            self._test_limits(minute)
            self._blotter.end_if_flat()
            if self._pending:
                self._keep_exits_closed(done)

    def _close_if_due(self, minute: datetime) -> None:
        """Close the basket at its time, or once one of its entries has waited too long."""
        blotter = self._blotter
        if (exit_at := blotter.open.exit_at) and minute >= exit_at:
            blotter.close_all(minute, "exit_at")
        for order in blotter.open.orders:
            if order.opens and minute >= order.time + MAX_WAIT:
                why = self._unfilled(order)
                self.events.append(Declined(minute, why, "no price", order.plan_time))
                blotter.close_all(minute, "unfilled")
                return

    def _unfilled(self, order: Order) -> str:
        name = self._market.as_stated(order.contract, order.time.date()).name
        size = f" {count(order.lots, 'lot')}" if order.traded else ""
        wait = f"in 5 minutes from {stamp(order.time)}"
        return f"{name} did not trade{size} {wait}, so the basket is closed."

    def _trade(self, minute: datetime) -> None:
        """Fill the orders at the minute's opens, and the legs' stops and targets within it.

        A stale open is no price, so orders fill at that bar's close, after its high and its low.
        """
        blotter = self._blotter
        if blotter.open.orders:
            self._fill_orders(minute, stale=False)
        blotter.test_exits([self._bar(held.contract, minute) for held in blotter.open.legs])
        if blotter.open.orders:
            self._fill_orders(minute, stale=True)

    def _fill_orders(self, minute: datetime, stale: bool) -> None:
        volumes: dict[Contract, float] = {}  # what the earlier orders have left of each bar's
        for order in self._blotter.open.orders:
            if (bar := self._bar(order.contract, minute)) and bar.stale_open == stale:
                volume = volumes.get(order.contract, bar.volume)
                volumes[order.contract] = self._blotter.fill(order, bar, volume)

    def _test_limits(self, minute: datetime) -> None:
        """Close the basket if it is past a limit at the minute's closes.

        The legs' highs and lows need not coincide, so only closes give a P&L that really stood.
        If a leg did not trade in this minute, the limit must stay passed for five minutes.
        """
        blotter, end = self._blotter, minute + MINUTE
        basket, reason = blotter.open, self._limit_passed(end)
        since = reason and (basket.past_limit_since or minute)
        if since != basket.past_limit_since:
            blotter.basket = replace(basket, past_limit_since=since)
        if not (reason and since):
            return
        if minute - since >= MAX_WAIT or all(held.last_traded == minute for held in basket.legs):
            blotter.close_all(end, reason)

    def _limit_passed(self, now: datetime) -> Reason | None:
        basket = self._blotter.open
        if basket.max_loss and basket.pnl <= -basket.max_loss:
            return "max_loss"
        if basket.take_profit and basket.pnl >= basket.take_profit:
            return "take_profit"
        return "margin" if self._lacks_margin(now) else None

    def _lacks_margin(self, now: datetime) -> bool:
        """Whether the margin is above equity. The minutes between a plan's fills do not count."""
        basket, limits, market = self._blotter.open, self._rules.limits, self._market
        if basket.orders or not (limits and basket.legs):
            return False
        equity = limits.equity(self._blotter.tally, basket.legs)
        # This runs every minute and the estimate is slow, so an upper bound is tried first.
        most = market.highest_close * limits.most_margin
        if sum(abs(held.units) * (held.last_price + most) for held in basket.legs) <= equity:
            return False
        holdings = [(held.contract, held.units, held.last_price) for held in basket.legs]
        index_price = market.minutes.close.item(market.bars_before(now) - 1)
        return limits.margin(holdings, index_price, now.date()) > equity

    def _settle(self, close: datetime) -> None:
        """Settle the legs that expire before the market opens again."""
        blotter, market, today = self._blotter, self._market, close.date()
        days = (today + timedelta(days=later) for later in range(1, 15))
        next_open = next(filter(market.calendar.is_open, days), today + timedelta(days=1))
        done, value = len(self.events), market.official_close(today)
        blotter.close_now(close, "settlement" if value else "expiry", next_open, value)
        if blotter.basket and len(self.events) > done and self._lacks_margin(close):
            blotter.close_all(close, "margin")  # a hedge has expired

    def _limits(self, now: datetime) -> dict[str, Any]:
        """The limits that a new plan keeps: those of the last plan on its way, or the basket's."""
        basket, ended = self._blotter.basket, self._blotter.ended
        if not basket and ended and now <= (ended.exit_at or now):
            basket = ended
        plans = [slow.plan for slow in self._pending if isinstance(slow.plan, BasketPlan)]
        latest = next((plan for plan in reversed(plans) if plan.legs), basket)
        limits = {name: getattr(latest, name, None) for name in LIMITS}
        if isinstance(limits["exit_at"], datetime):
            limits["exit_at"] = limits["exit_at"].time()
        return limits

    def _adopt(self, answer: Pending, time: datetime, price: float) -> None:
        plan, basket = answer.plan, self._blotter.basket
        if not isinstance(plan, BasketPlan) or plan.legs is None:
            return
        for order in basket.orders if basket else ():
            if order.reason in ("stoploss", "target"):  # it was hit, and waits for volume
                plan = _without(order.contract, plan)
        try:
            checks.require_allowed(answer, plan, self.book, self._market, self._rules, time)
        except CannotTrade as why:
            self.events.append(Declined(time, str(why), why.cause, answer.time))
            return
        exit_at = checks.exit_time(plan, self._market, answer.effective_at)
        self._blotter.adopt(plan, answer.time, time, exit_at)

    def _close(self, time: datetime, price: float, reason: Forced) -> None:
        self._pending = []
        if not self._blotter.basket:
            return
        if reason == "day_end" or time >= self._market.calendar.hours_of_bars(time.date()).close:
            self._blotter.close_now(time, reason)
        else:
            self._blotter.close_all(time, reason)

    def _keep_exits_closed(self, first_event: int) -> None:
        """Stop delayed plans, which were made before these exits, from opening the legs again."""
        for fill in self.events[first_event:]:
            if isinstance(fill, Fill) and fill.reason != "plan":
                self._pending = [
                    replace(slow, plan=_without(fill.contract, slow.plan))
                    if isinstance(slow.plan, BasketPlan)
                    else slow
                    for slow in self._pending
                ]

    def _bar(self, contract: Contract, minute: datetime) -> Bar | None:
        bars = self._market.bars_of_day(contract, minute.date())
        row = bisect_left(bars, (minute,))
        # Nothing trades at the value with which the index opens, in the morning or after a break.
        if contract.kind == "INDEX" and (not row or minute - bars[row - 1].time > MAX_WAIT):
            return None
        return bars[row] if row < len(bars) and bars[row].time == minute else None


def _without(contract: Contract, plan: BasketPlan) -> BasketPlan:
    if not plan.legs:
        return plan
    legs = tuple(leg for leg in plan.legs if leg.contract(contract.index) != contract)
    return plan.model_copy(update={"legs": legs})
