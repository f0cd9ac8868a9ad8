"""The fifth log of a run of baskets: its plans, orders, fills and daily values."""

from datetime import datetime
from typing import Any

import pyarrow as pa

from app.models import Basket, BasketPlan, Cancelled, Declined, Event, Fill, Order, Step
from app.models.instruments import Contract

NAME = "basket_log"

_TIME, _TEXT, _NUMBER = pa.timestamp("us"), pa.string(), pa.float64()

SCHEMA = pa.schema(
    {
        "timestamp": _TIME,  # the tick that logged it
        "event": _TEXT,  # plan, order, fill, cancelled, declined; mark: a leg held at a day's end
        "event_time": _TIME,
        "trade_id": _TEXT,
        "order_id": _TEXT,
        "contract": _TEXT,
        "type": _TEXT,  # CE, PE, FUT, INDEX
        "strike": _NUMBER,
        "expiry": pa.date32(),
        "side": _TEXT,  # buy, sell
        "opens": pa.bool_(),
        "lots": pa.int64(),
        "units": pa.int64(),
        "price": _NUMBER,  # of a fill; otherwise the last traded
        "reason": _TEXT,  # why the order went out, or the kind of cause for declining
        "stop": _NUMBER,
        "target": _NUMBER,
        "worst_price": _NUMBER,  # of a stop's bar
        "note": _TEXT,  # a doubt about the price, why it was declined, or the plan as JSON
        "source": _TEXT,
        "plan_time": _TIME,  # the tick whose plan caused it, if a plan did
    }
)


def rows_of(step: Step) -> list[dict[str, Any]]:
    rows = list(map(_event_row, step.events))
    plan = step.decision.plan
    if isinstance(plan, BasketPlan) and plan.legs is not None:
        asked = {"event": "plan", "event_time": step.time, "plan_time": step.time}
        asked["note"] = plan.model_dump_json()
        rows.insert(sum(row["event_time"] < step.time for row in rows), asked)
    for row in rows:
        row["timestamp"] = step.time
    return rows + mark_rows(step.time, step.book.basket) if step.phase == "closing" else rows


def mark_rows(time: datetime, basket: Basket | None) -> list[dict[str, Any]]:
    """Value each open leg at its last traded price."""
    if basket is None:
        return []
    return [
        {"timestamp": time, "event": "mark", "event_time": time, "trade_id": basket.id}
        | _contract_columns(held.contract)
        | {"side": held.leg.side, "lots": held.leg.lots, "units": abs(held.units)}
        | {"price": held.last_price, "stop": held.stop, "target": held.target}
        | {"note": held.doubt_at(time)}
        for held in basket.legs
    ]


def _event_row(event: Event) -> dict[str, Any]:
    match event:
        case Declined():
            row: dict[str, Any] = {"event": "declined", "reason": event.cause, "note": event.why}
            row["plan_time"] = event.plan_time
        case Order():
            row = {"event": "order", **_order_columns(event)}
        case Cancelled():
            row = {"event": "cancelled", **_order_columns(event.order)}
        case Fill():
            names = ("price", "units", "stop", "target", "worst_price", "note")
            filled = {name: getattr(event, name) for name in names}
            row = {"event": "fill", **_order_columns(event.order), **filled}
    return row | {"event_time": event.time}


def _order_columns(order: Order) -> dict[str, Any]:
    return {
        "trade_id": order.trade,
        "order_id": order.id,
        **_contract_columns(order.contract),
        "side": order.side,
        "opens": order.opens is not None,
        "lots": order.lots,
        "price": order.quote,
        "reason": order.reason,
        "plan_time": order.plan_time,
    }


def _contract_columns(contract: Contract) -> dict[str, Any]:
    expiry = None if contract.kind == "INDEX" else contract.expiry
    strike = contract.strike or None
    return {"contract": contract.name, "type": contract.kind, "strike": strike, "expiry": expiry}
