"""A basket's orders are the engine's own. Each is given when it goes out, before its fill."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from app.fetch.feeds import MINUTE
from app.market import Market
from app.market.clock import stamp
from app.models import Cancelled, Declined, Event, Fill, OpenLeg, Order
from app.paper.journal.entries import Ticket
from app.paper.orders.log import OrderLog


def give_orders(log: OrderLog, events: Sequence[Event], market: Market) -> None:
    """Those that are new, as an event may come again."""
    given = log.recorder.state.given
    for declined in (event for event in events if isinstance(event, Declined)):
        if (why := f"At {stamp(declined.time)}: {declined.why}") not in given:
            log.add(log.last_trade, [], why)
    new = (one for one in tickets_of(events, market).values() if one.id not in given)
    for (trade, _), tickets in groupby(new, lambda one: (one.trade, one.due)):
        log.add(trade, list(tickets))


def tickets_of(events: Sequence[Event], market: Market) -> dict[str, Ticket]:
    """By id, in the order in which they went out."""
    tickets = {}
    for event in events:
        if isinstance(event, Order):
            tickets[event.id] = _ticket(event, event.time, market)
        elif isinstance(event, Fill) and event.order.id not in tickets:  # such as a stop's
            tickets[event.order.id] = _ticket(event.order, event.time + MINUTE, market)
        elif isinstance(event, Cancelled):
            name, ticket = f"{event.order.id}-cancel", _ticket(event.order, event.time, market)
            changes = {"id": name, "purpose": "cancel", "due": event.time}
            tickets[name] = ticket.model_copy(update=changes)
    return tickets


def _ticket(order: Order, now: datetime, market: Market) -> Ticket:
    contract = order.contract
    bars = market.bars_today(contract, now) or market.bars_the_day_before(contract, now)
    last = bars[-1] if bars else None
    lot, stop, target = market.lot_size(contract, now.date(), last), None, None
    if order.opens and last:  # its levels, if it fills at the last price
        price = last.close
        leg = OpenLeg(contract, order.opens, lot, now, price, price, price, now)
        stop, target = leg.stop, leg.target
    return Ticket(
        id=order.id,
        trade=order.trade,
        due=order.time,
        purpose="entry" if order.opens else "exit",
        reason=None if order.opens else order.reason,
        side=order.side,
        contract=contract,
        lots=order.lots,
        units=order.lots * lot,
        last_price=last.close if last else None,
        stop=stop,
        target=target,
        levels_of="contract",
    )
