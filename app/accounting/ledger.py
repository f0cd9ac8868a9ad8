"""The ledger: one table of orders and fills, for every kind of run."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

import pandas as pd

from app.models.instruments import Contract

Purpose = Literal["entry", "exit", "roll in", "roll out"]


class Line(NamedTuple):
    """One row of a ledger. A `mark` values what is held, at a day's end or at the run's."""

    event: Literal["order", "fill", "cancelled", "declined", "mark"]
    time: datetime
    trade_id: str
    order_id: str | None = None
    plan_time: datetime | None = None  # the tick whose plan caused it, if a plan did
    contract: Contract | None = None
    purpose: Purpose | None = None
    lots: int = 0
    units: int = 0  # negative if sold
    price: float | None = None  # of a fill or a mark; of an order, the last one that was known
    reason: str | None = None  # why the order went out, or the kind of cause for declining
    stop: float | None = None
    target: float | None = None
    worst_price: float | None = None  # of the bar on which a resting stop filled
    note: str = ""  # why it was declined, or what a reader should know of the price
    stale: bool = False  # the price was old, or came late


_TYPES: dict[str, Any] = {
    **dict.fromkeys(("time", "plan_time"), "datetime64[us]"),
    **dict.fromkeys(("price", "stop", "target", "worst_price"), float),
    **{"lots": int, "units": int, "stale": bool},
}


def ledger_of(lines: Sequence[Line]) -> pd.DataFrame:
    columns = zip(*lines, strict=True) if lines else [()] * len(Line._fields)
    typed = {
        name: pd.Series(column, dtype=_TYPES.get(name, object))
        for name, column in zip(Line._fields, columns, strict=True)
    }
    return pd.DataFrame(typed, copy=False)


def ledger_of_baskets(basket_log: pd.DataFrame, index: str) -> pd.DataFrame:
    """A basket's desk has worked its own orders, so its log needs only the ledger's columns."""
    log = basket_log[basket_log["event"] != "plan"]
    return ledger_of(
        [_line(row, index) for row in log.astype(object).where(log.notna(), None).itertuples()]
    )


def _line(row: Any, index: str) -> Line:
    contract = row.type and Contract(index, row.expiry or date.max, row.type, row.strike or 0.0)
    return Line(
        event=row.event,
        time=row.event_time,
        trade_id=row.trade_id,
        order_id=row.order_id,
        plan_time=row.plan_time,
        contract=contract,
        purpose=None if row.opens is None else "entry" if row.opens else "exit",
        lots=row.lots or 0,
        units=(row.units or 0) * (1 if row.side == "buy" else -1),
        price=row.price,
        reason=row.reason,
        stop=row.stop,
        target=row.target,
        worst_price=row.worst_price,
        note=row.note or "",
        stale=bool(row.note) and row.reason != "settlement",
    )
