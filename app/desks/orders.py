"""The bookkeeping of one basket: which orders a plan needs, and what each fill leaves open."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from app.market import Market
from app.market.chain import Bar
from app.market.clock import stamp
from app.models import Basket, BasketPlan, Cancelled, Event, Fill, Leg, OpenLeg, Order, Tally
from app.models.instruments import Contract
from app.models.orders import MAX_WAIT, Reason, trade_id


class Need(NamedTuple):
    """Lots of a leg that must be opened or closed."""

    contract: Contract
    leg: Leg
    lots: int
    opens: bool


def difference(held: tuple[OpenLeg, ...], wanted: Mapping[Contract, Leg]) -> Iterator[Need]:
    """What closes comes first, and then what is bought, as a hedge lowers the margin."""
    kept = {}
    for one in held:
        leg = wanted.get(one.contract)
        kept[one.contract] = min(leg.lots, one.leg.lots) if leg and leg.side == one.leg.side else 0
        if surplus := one.leg.lots - kept[one.contract]:
            yield Need(one.contract, one.leg, surplus, opens=False)
    for contract, leg in sorted(wanted.items(), key=lambda item: item[1].side):
        if lacking := leg.lots - kept.get(contract, 0):
            yield Need(contract, leg, lacking, opens=True)


class Trader:
    """Changes the basket, and notes each order and fill in `events`."""

    def __init__(
        self, market: Market, basket: Basket | None, tally: Tally, events: list[Event]
    ) -> None:
        self._market, self._events = market, events
        self.basket, self.tally = basket, tally

    @property
    def open(self) -> Basket:
        assert self.basket
        return self.basket

    def adopt(
        self, plan: BasketPlan, plan_time: datetime, time: datetime, exit_at: datetime | None
    ) -> None:
        wanted = {leg.contract(self._market.index): leg for leg in plan.legs or ()}
        basket = self.basket or Basket(trade_id(time))
        self.basket = replace(
            basket, max_loss=plan.max_loss, take_profit=plan.take_profit, exit_at=exit_at
        )
        for held in basket.legs:  # a leg that stays takes the plan's exits at once
            if (leg := wanted.get(held.contract)) and leg.side == held.leg.side:
                self.hold(replace(held, leg=_with_lots(leg, held.leg.lots)))
        self._order(wanted, time, "plan", plan_time)
        self.end_if_flat()

    def close_all(self, time: datetime, reason: Reason) -> None:
        self.basket = replace(self.open, max_loss=None, take_profit=None, exit_at=None)
        self._order({}, time, reason)

    def close_now(self, time: datetime, reason: Reason, before: date | None = None) -> None:
        """Close every leg, or those that expire `before` a day, at their last traded prices."""

        def ends(contract: Contract) -> bool:
            return before is None or contract.expiry < before

        for order in self.open.orders:
            if ends(order.contract):
                self._cancel(order, time)
        for held in self.open.legs:
            if ends(held.contract):
                self.exit(held, time, reason, held.last_price, note=held.doubt_at(time))
        self.end_if_flat()

    def fill(self, order: Order, bar: Bar) -> None:
        """At the bar's open."""
        self._drop(order)
        held = next((one for one in self.open.legs if one.contract == order.contract), None)
        if order.opens:
            self._add(order, order.opens, held, bar)
        elif held:
            late = bar.time - order.time >= MAX_WAIT
            note = f"It waited from {stamp(order.time)} for a trade." if late else ""
            self._reduce(order, held, bar.time, bar.open, None, note)

    def exit(
        self,
        held: OpenLeg,
        time: datetime,
        reason: Reason,
        price: float,
        worst_price: float | None = None,
        note: str = "",
    ) -> None:
        """Close a whole leg at a price that is known already, such as its stop."""
        order = self._numbered(Need(held.contract, held.leg, held.leg.lots, False), time, reason)
        self._reduce(order, held, time, price, worst_price, note)

    def hold(self, held: OpenLeg) -> None:
        legs = {one.contract: one for one in (*self.open.legs, held)}
        self.basket = replace(self.open, legs=tuple(one for one in legs.values() if one.leg.lots))

    def end_if_flat(self) -> None:
        if not (self.open.legs or self.open.orders):
            self.basket = None

    def _order(
        self,
        wanted: Mapping[Contract, Leg],
        time: datetime,
        reason: Reason,
        plan_time: datetime | None = None,
    ) -> None:
        """An order that is waiting stays if it is still needed, and so keeps its time limit."""
        needs = list(difference(self.open.legs, wanted))
        for order in self.open.orders:
            if same := [need for need in needs if _meets(order, need)]:
                needs.remove(same[0])
            else:
                self._cancel(order, time)
        for need in needs:
            order = replace(self._numbered(need, time, reason), plan_time=plan_time)
            self._events.append(order)
            orders = sorted((*self.open.orders, order), key=lambda one: bool(one.opens))
            self.basket = replace(self.open, orders=tuple(orders))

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

    def _add(self, order: Order, leg: Leg, held: OpenLeg | None, bar: Bar) -> None:
        time, price = bar.time, bar.open
        if held:
            lots = held.leg.lots + order.lots
            average = (held.entry_price * held.leg.lots + price * order.lots) / lots
            held = replace(held, leg=_with_lots(leg, lots), entry_price=average)
        else:
            lot = self._market.lot_size(order.contract, time.date(), bar)
            leg = _with_lots(leg, order.lots)
            held = OpenLeg(order.contract, leg, lot, time, price, price, price, time)
        self.hold(held)
        self._events.append(Fill(order, time, price, order.lots * held.lot, held.stop, held.target))

    def _reduce(
        self,
        order: Order,
        held: OpenLeg,
        time: datetime,
        price: float,
        worst_price: float | None,
        note: str,
    ) -> None:
        units = order.lots * held.lot
        pnl = held.leg.sign * units * (price - held.entry_price)
        self.hold(replace(held, leg=_with_lots(held.leg, held.leg.lots - order.lots)))
        self.basket = replace(self.open, closed_pnl=self.open.closed_pnl + pnl)
        self.tally = self.tally.plus(time.date(), pnl)
        self._events.append(
            Fill(order, time, price, units, held.stop, held.target, worst_price, note)
        )

    def _cancel(self, order: Order, time: datetime) -> None:
        self._drop(order)
        self._events.append(Cancelled(order, time))

    def _drop(self, order: Order) -> None:
        orders = tuple(one for one in self.open.orders if one.id != order.id)
        self.basket = replace(self.open, orders=orders)


def _meets(order: Order, need: Need) -> bool:
    opens = need.leg if need.opens else None
    return (order.contract, order.lots, order.opens) == (need.contract, need.lots, opens)


def _with_lots(leg: Leg, lots: int) -> Leg:
    return leg.model_copy(update={"lots": lots})
