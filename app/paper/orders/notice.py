"""Orders in words."""

from collections.abc import Mapping

from app.market.clock import stamp
from app.models.instruments import Contract
from app.paper.journal.entries import NewOrders, Ticket
from app.wording import count, number

_WHY = {
    "entry": "to enter",
    "exit": "to exit",
    "roll out": "to roll, as it expires",
    "roll in": "to roll",
    "stoploss": "as the stop was hit",
    "target": "as the target was hit",
    "flip": "as the plan has changed sides",
    "no_trade": "as the plan is to be flat",
    "day_end": "as the day ends",
    "square_off": "to square off",
    "max_loss": "as the basket has reached its max_loss",
    "take_profit": "as the basket has reached its take_profit",
    "exit_at": "as its exit time has come",
    "unfilled": "as a leg found no trade",
    "expiry": "as it expires",
}


def notice_of(entry: NewOrders) -> str:
    parts = [stamp(entry.at)]
    if late := [ticket.due for ticket in entry.orders if entry.is_late(ticket)]:
        parts.append(f"LATE, due at {stamp(min(late))}:")
    parts += map(_sentence, entry.orders)
    if entry.declined:
        parts.append(f"No order. {entry.declined}")
    return " ".join(parts)


def holdings(held: Mapping[Contract, int]) -> str:
    names = (
        f"{'long' if units > 0 else 'short'} {abs(units):,} of {contract.name}"
        for contract, units in held.items()
    )
    return f"The orders so far leave you {' and '.join(names) or 'flat'}."


def _sentence(ticket: Ticket) -> str:
    size = f"{count(ticket.lots, 'lot')} ({ticket.units:,})"
    what = f"{ticket.side.upper()} {size} of {ticket.contract.name}"
    if ticket.purpose == "cancel":
        return f"CANCEL order {ticket.id.removesuffix('-cancel')}, which was: {what}."
    price = "premium" if ticket.contract.strike else "price"
    facts = [f"last {price} {number(ticket.last_price) if ticket.last_price else 'not known'}"]
    levels = {"stop": ticket.stop, "target": ticket.target}
    for name, level in levels.items():
        if level and ticket.levels_of == "index":
            facts.append(f"{name} at {number(level)} on the index")
        elif level:
            facts.append(f"{name} near {number(level)}")
    why = _WHY.get(ticket.reason or "", _WHY[ticket.purpose])
    return f"{what} {why}: {', '.join(facts)} (order {ticket.id})."
