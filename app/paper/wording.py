"""Plans, fills, orders and the feed's lateness, each in one line of words."""

import statistics
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from app.fetch.source import one_line
from app.market.clock import stamp
from app.models import BasketPlan, Fill, MarketPlan, Step
from app.models.instruments import Contract
from app.paper.journal.entries import IndexFill, NewOrders, Ticket
from app.wording import count, number

_LONGEST_REASON = 300


def plan_line(step: Step) -> str:
    decision, plan = step.decision, step.decision.plan
    start = f"{stamp(step.time)} {step.phase}:"
    if plan is None:
        status = "missed" if decision.missed else "invalid"
        return f"{start} {status}. {one_line(decision.fault or '')[:_LONGEST_REASON]}"
    order = "no trade"
    if isinstance(plan, BasketPlan):
        order = str(plan)
    elif plan.side:
        entry = "market" if isinstance(plan, MarketPlan) else f"{plan.entry_at:.2f}"
        order = f"{plan.side} at {entry}, target {plan.target:.2f}, stop {plan.stoploss:.2f}"
    reason = one_line(plan.brief_reason)[:_LONGEST_REASON]
    return f"{start} {order}, from {step.effective_at:%H:%M}. {reason}".rstrip()


def fill_line(fill: IndexFill) -> str:
    start, what = f"{stamp(fill.time)} fill:", f"{fill.side} at {fill.price:.2f}"
    if fill.exit_reason:
        return f"{start} closed the {what} ({fill.exit_reason}), {fill.pnl_pct:+.2f}% before costs."
    return f"{start} {what}."


def leg_line(fill: Fill) -> str:
    order = fill.order
    done = "bought" if order.side == "buy" else "sold"
    what = f"{fill.units:,} of {order.contract.name}"
    return f"{stamp(fill.time)} fill: {done} {what} at {fill.price:.2f}."


def lateness_line(source: str, seconds: Sequence[float]) -> str:
    usual, worst = (_duration(value) for value in (statistics.median(seconds), max(seconds)))
    return f"{source}: the latest bars came {usual} after their minute's end, and {worst} at worst."


def too_late_to_ask(tick: datetime, now: datetime, within: timedelta) -> str:
    return (
        f"It could first be asked {_duration((now - tick).total_seconds())} late, as the run was "
        f"down or busy, or the bars had not come (--ask-within {within.total_seconds() / 60:g})."
    )


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"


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
    "margin": "as the equity no longer covers the margin",
    "missing_day": "before a day that has no bars",
    "not_held": "as the run does not hold it",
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
    parts = f", in orders of at most {ticket.most_units:,}" if ticket.most_units else ""
    size = f"{count(ticket.lots, 'lot')} ({ticket.units:,}{parts})"
    what = f"{ticket.side.upper()} {size} of {ticket.contract.name}"
    if ticket.rests:
        kind = "a stop at" if ticket.purpose == "stop" else "a target, with a limit of"
        what += f" as {kind} {number(ticket.price or 0)}"
    order = f"order {ticket.order_id}"
    match ticket.action:
        case "cancel":
            undo = "" if ticket.rests else " If it has filled, reverse it."
            return f"CANCEL {order}, which was: {what}.{undo}"
        case "move":
            return f"MOVE {order}, which becomes: {what}."
        case "filled":
            return f"HIT: {order}, {what}. If it has not filled, send it at market."
        case "settled":
            return f"SETTLED in cash, with no order: {ticket.units:,} of {ticket.contract.name}."
        case "place" if ticket.rests:
            return f"PLACE for today: {what} ({order})."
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
