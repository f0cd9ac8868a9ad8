"""The bookkeeping of one basket: which orders a plan needs, and what each fill leaves open."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from app.market import Market
from app.market.chain import Bar
from app.market.clock import stamp
from app.market.market import OfficialClose
from app.models import Basket, BasketPlan, Book, Cancelled, Event, Fill, Leg, OpenLeg, Order
from app.models.instruments import Contract
from app.models.orders import MAX_WAIT, MINUTE, Reason, payoff, trade_id
from app.simulator import leg_after, leg_exit


class Need(NamedTuple):
    """Lots of a leg that must be opened or closed."""

    contract: Contract
    leg: Leg
    lots: int
    opens: bool


def difference(held: tuple[OpenLeg, ...], wanted: Mapping[Contract, Leg]) -> Iterator[Need]:
    """List what is to be traded: exits first, and then buys, as a hedge lowers the margin."""
    kept = {}
    for one in held:
        leg = wanted.get(one.contract)
        kept[one.contract] = min(leg.lots, one.leg.lots) if leg and leg.side == one.leg.side else 0
        if surplus := one.leg.lots - kept[one.contract]:
            yield Need(one.contract, one.leg, surplus, opens=False)
    for contract, leg in sorted(wanted.items(), key=lambda item: item[1].side):
        if lacking := leg.lots - kept.get(contract, 0):
            yield Need(contract, leg, lacking, opens=True)


class Blotter:
    """The keeper of the open basket, which notes each order and fill in `events`."""

    def __init__(self, market: Market, book: Book, events: list[Event]) -> None:
        self._market, self._events = market, events
        self.basket, self.ended, self.tally = book.basket, book.ended, book.tally

    @property
    def open(self) -> Basket:
        assert self.basket
        return self.basket

    def adopt(
        self, plan: BasketPlan, plan_time: datetime, time: datetime, exit_at: datetime | None
    ) -> None:
        """Send the orders that lead from what is held to what the plan wants."""
        basket = self.basket or Basket(trade_id(time))
        self.basket = replace(
            basket, max_loss=plan.max_loss, take_profit=plan.take_profit, exit_at=exit_at
        )
        wanted = {leg.contract(self._market.index): leg for leg in plan.legs or ()}
        for held in basket.legs:  # a leg that stays takes the plan's exits at once
            if (leg := wanted.get(held.contract)) and leg.side == held.leg.side:
                self._hold(replace(held, leg=leg.with_lots(held.leg.lots)))
        self._send(wanted, time, "plan", plan_time)
        self.end_if_flat()
        self.ended = None

    def close_all(self, time: datetime, reason: Reason) -> None:
        """Send market orders for every leg that has none yet."""
        self._send({}, time, reason)

    def close_now(
        self,
        time: datetime,
        reason: Reason,
        before: date | None = None,
        value: OfficialClose | None = None,
    ) -> None:
        """Close every leg, or those that expire `before` a day, with no order to wait for.

        A leg is settled on the index's closing `value`. With none, it takes its last traded price.
        """

        def ends(contract: Contract) -> bool:
            return before is None or contract.expiry < before

        for order in self.open.orders:
            if ends(order.contract):
                self._cancel(order, time)
        for held in self.open.legs:
            if ends(held.contract):
                price = payoff(held.contract, value.price) if value else held.last_price
                note = value.note if value else held.doubt_at(time) or self._too_thin(held, time)
                need = Need(held.contract, held.leg, held.leg.lots, opens=False)
                self._reduce(self._numbered(need, time, reason), held, time, price, note=note)
        self.end_if_flat()

    def fill(self, order: Order, bar: Bar, volume: float) -> float:
        """Fill an order at the bar's open if `volume` allows, and return the volume left over."""
        held = next((one for one in self.open.legs if one.contract == order.contract), None)
        lot = held.lot if held else self._market.lot_size(order.contract, bar.time.date(), bar)
        lacking = order.lots * lot - order.traded
        if volume < lacking:  # never true of NaN, where the files give no volume
            self._replace(order, replace(order, traded=order.traded + volume))
            return 0
        self._replace(order)
        if order.opens:
            self._add(order, order.opens, held, lot, bar)
        elif held:
            self._reduce(order, held, bar.time, bar.open, note=self._wait(order, bar.time))
        return volume - lacking

    def test_exits(self, bars: Sequence[Bar | None]) -> None:
        """Move each leg on to its bar's prices, and fill its stop or target if one is reached."""
        before = self.open
        self.basket = before.with_legs(tuple(map(leg_after, before.legs, bars)))
        for held, bar in zip(before.legs, bars, strict=True):
            if bar and (hit := leg_exit(held, bar)) and self.open.lots_staying(held):
                self._exit(held, bar, *hit)

    def end_if_flat(self) -> None:
        if not (self.open.legs or self.open.orders):
            last = self._events[-1] if self._events else None
            by_a_plan = isinstance(last, Fill) and last.reason == "plan"
            self.basket, self.ended = None, None if by_a_plan else self.basket

    def _exit(
        self, held: OpenLeg, bar: Bar, reason: Reason, price: float, worst_price: float | None
    ) -> None:
        need = Need(held.contract, held.leg, self.open.lots_staying(held), opens=False)
        for order in self.open.orders:
            if order.contract == held.contract and order.opens:
                self._cancel(order, bar.time)
        if bar.volume < need.lots * held.lot:  # too little traded, so a market order must wait
            self._queue(replace(self._numbered(need, bar.time + MINUTE, reason), traded=bar.volume))
        else:
            self._reduce(self._numbered(need, bar.time, reason), held, bar.time, price, worst_price)

    def _hold(self, held: OpenLeg) -> None:
        legs = {one.contract: one for one in (*self.open.legs, held)}
        self.basket = self.open.with_legs(tuple(one for one in legs.values() if one.leg.lots))

    def _send(
        self,
        wanted: Mapping[Contract, Leg],
        time: datetime,
        reason: Reason,
        plan_time: datetime | None = None,
    ) -> None:
        """Send the orders that lead to `wanted`, and cancel waiting ones that do not."""
        needs = list(difference(self.open.legs, wanted))
        for order in self.open.orders:
            if same := [need for need in needs if _meets(order, need)]:
                needs.remove(same[0])
            else:
                self._cancel(order, time)
        for need in needs:
            self._queue(replace(self._numbered(need, time, reason), plan_time=plan_time))

    def _queue(self, order: Order) -> None:
        orders = sorted((*self.open.orders, order), key=lambda one: bool(one.opens))
        self.basket = replace(self.open, orders=tuple(orders))
        self._events.append(order)

    def _numbered(self, need: Need, time: datetime, reason: Reason) -> Order:
        self.basket = basket = replace(self.open, orders_sent=self.open.orders_sent + 1)
        bars = self._market.bars_today(need.contract, time)
        return Order(
            id=f"{basket.id}-{basket.orders_sent}",
            trade=basket.id,
            time=time,
            contract=need.contract,
            side="buy" if (need.leg.side == "buy") == need.opens else "sell",
            lots=need.lots,
            reason=reason,
            quote=bars[-1].close if bars else None,
            opens=need.leg if need.opens else None,
        )

    def _add(self, order: Order, leg: Leg, held: OpenLeg | None, lot: int, bar: Bar) -> None:
        time, price = bar.time, bar.open
        if held:
            lots = held.leg.lots + order.lots
            average = (held.entry_price * held.leg.lots + price * order.lots) / lots
            held = replace(held, leg=leg.with_lots(lots), entry_price=average)
        else:
            leg = leg.with_lots(order.lots)
            held = OpenLeg(order.contract, leg, lot, time, price, price, price, time, price)
        self._hold(held)
        levels = held.stop, held.target
        self._events.append(Fill(order, time, price, order.lots * lot, *levels, leg=held.leg))

    def _reduce(
        self,
        order: Order,
        held: OpenLeg,
        time: datetime,
        price: float,
        worst_price: float | None = None,
        note: str = "",
    ) -> None:
        units = order.lots * held.lot
        pnl = held.leg.sign * units * (price - held.entry_price)
        self._hold(replace(held, leg=held.leg.with_lots(held.leg.lots - order.lots)))
        self.basket = replace(self.open, closed_pnl=self.open.closed_pnl + pnl)
        self.tally = self.tally.plus(time.date(), pnl)
        levels = held.stop, held.target, worst_price
        self._events.append(Fill(order, time, price, units, *levels, note, held.leg))

    def _too_thin(self, held: OpenLeg, time: datetime) -> str:
        """Give a warning if a leg is closed at once in a size that has not traded lately."""
        bars = self._market.bars_today(held.contract, time)
        volume = sum(bar.volume for bar in bars if bar.time >= time - MAX_WAIT)
        thin = volume < abs(held.units)
        return f"Only {volume:,.0f} units had traded in its last 5 minutes." if thin else ""

    def _wait(self, order: Order, filled: datetime) -> str:
        """Give a warning if an exit filled late. Hours when the market is closed do not count."""
        since, hours = order.time, self._market.contract_hours
        if since >= hours(since.date()).close:
            since = hours(filled.date()).open
        late = filled - since >= MAX_WAIT
        return f"It waited from {stamp(order.time)} for a trade." if late else ""

    def _cancel(self, order: Order, time: datetime) -> None:
        self._replace(order)
        self._events.append(Cancelled(order, time))

    def _replace(self, order: Order, successor: Order | None = None) -> None:
        orders = (successor if one.id == order.id else one for one in self.open.orders)
        self.basket = replace(self.open, orders=tuple(filter(None, orders)))


def _meets(order: Order, need: Need) -> bool:
    opens = need.leg if need.opens else None
    return (order.contract, order.lots, order.opens) == (need.contract, need.lots, opens)
