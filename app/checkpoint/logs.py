"""The four logs: their columns, the rows that a tick adds, and the trades that follow from them."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow as pa

from app.checkpoint import basket_log, signal_log
from app.models import (
    BasketPlan,
    Decision,
    MarketPlan,
    Position,
    Step,
    SummaryBankNifty,
    SummaryMorning,
    Trade,
)

Row = dict[str, Any]  # a column that is left out is empty

_TIME, _TEXT, _NUMBER = pa.timestamp("us"), pa.string(), pa.float64()

# `source` says who decided, and whether on synthetic data, wherever a row is copied to.
SCHEMAS: dict[str, pa.Schema] = {
    "trade_log": pa.schema(
        {
            "timestamp": _TIME,
            "phase": _TEXT,  # morning, intrahour, closing
            "status": _TEXT,  # Trade, No trade, Keep (a basket), invalid, missed
            "type": _TEXT,  # long, short, none, or a basket in words
            "entry_at": _NUMBER,
            "target": _NUMBER,
            "stoploss": _NUMBER,
            "last_price": _NUMBER,
            "brief_reason": _TEXT,
            "news": _TEXT,  # as the model saw it
            "source": _TEXT,
            "mended": pa.bool_(),
            "asked": pa.bool_(),
            "order": _TEXT,  # limit, market
            "effective_at": _TIME,
        }
    ),
    "stats_log": pa.schema(
        {
            "timestamp": _TIME,
            "event": _TEXT,  # entry, levels, exit, close
            "open_position": pa.bool_(),
            "side": _TEXT,
            "entry_time": _TIME,
            "entry_price": _NUMBER,
            "target": _NUMBER,
            "stoploss": _NUMBER,
            "exit_time": _TIME,
            "exit_price": _NUMBER,
            "exit_reason": _TEXT,
            "pnl_pct": _NUMBER,  # on exit rows only, so that the column adds up
            "unrealized_pct": _NUMBER,
            "last_price": _NUMBER,
            "source": _TEXT,
            "event_time": _TIME,  # when it happened; `timestamp` is the tick that logged it
        }
    ),
    "expert_log": pa.schema(
        {"timestamp": _TIME, **dict.fromkeys(SummaryMorning.model_fields, _TEXT), "source": _TEXT}
    ),
    "summary_log": pa.schema(
        {"timestamp": _TIME, **dict.fromkeys(SummaryBankNifty.model_fields, _TEXT), "source": _TEXT}
    ),
}

EVERY_SCHEMA = {**SCHEMAS, signal_log.NAME: signal_log.SCHEMA, basket_log.NAME: basket_log.SCHEMA}

TRADE_COLUMNS = [
    "entry_time",
    "exit_time",
    "side",
    "entry_price",
    "exit_price",
    "exit_reason",
    "pnl_pct",
    "target",
    "stoploss",
    "source",
]


def fifth_log(baskets: bool) -> str:
    """The name of the log from which a run's ledger is made."""
    return basket_log.NAME if baskets else signal_log.NAME


def fifth_rows(step: Step) -> list[Row]:
    """What a tick adds to that log, whichever it is."""
    return signal_log.rows_of(step) + basket_log.rows_of(step)


def rows_of(steps: Iterable[Step]) -> dict[str, list[Row]]:
    """What these ticks add to each log."""
    rows: dict[str, list[Row]] = {name: [] for name in EVERY_SCHEMA}
    for step in steps:
        rows["trade_log"].append(_tick_row(step))
        rows["stats_log"] += state_rows(step)
        rows[signal_log.NAME] += signal_log.rows_of(step)
        rows[basket_log.NAME] += basket_log.rows_of(step)
        if step.phase != "closing":
            log = "expert_log" if step.phase == "morning" else "summary_log"
            summary = vars(step.decision.summary) if step.decision.summary else {}
            rows[log].append({"timestamp": step.time, **summary})
    return rows


def _tick_row(step: Step) -> Row:
    decision = step.decision
    return {
        "timestamp": step.time,
        "last_price": step.last_price,
        "phase": step.phase,
        **plan_columns(decision),
        "news": decision.news,
        "mended": decision.mended,
        "asked": decision.asked and not decision.missed,
        "effective_at": step.effective_at,
    }


def plan_columns(decision: Decision) -> Row:
    plan = decision.plan
    if plan is None:
        status = "missed" if decision.missed else "invalid"
        return {"status": status, "brief_reason": decision.fault}
    if isinstance(plan, BasketPlan):
        status = "Trade" if plan.legs else "Keep" if plan.legs is None else "No trade"
        order = "market" if plan.legs else None
        return {"status": status, "type": str(plan), "order": order, "brief_reason": plan.reason}
    if plan.side is None:  # whatever stray levels it came with
        levels = dict.fromkeys(("entry_at", "target", "stoploss"), 0.0)
        return {"status": "No trade", "type": "none", **levels, "brief_reason": plan.brief_reason}
    return {**vars(plan), "order": "market" if isinstance(plan, MarketPlan) else "limit"}


def state_rows(step: Step) -> list[Row]:
    rows = [_state_row(step, change.event, change.time, change.state) for change in step.changes]
    if step.phase == "closing" and not step.book.basket:  # which the basket log values
        rows.append(_state_row(step, "close", step.time, step.book.position))
    return rows


def _state_row(step: Step, event: str, time: datetime, state: Position | Trade | None) -> Row:
    row = {
        "timestamp": step.time,
        "event": event,
        "event_time": time,
        "open_position": isinstance(state, Position),
        "last_price": step.last_price,
    }
    if state is None:
        return row
    held = state.position if isinstance(state, Trade) else state
    row |= {
        "side": held.side,
        "entry_time": held.entry_time,
        "entry_price": held.entry_price,
        "target": held.target,
        "stoploss": held.stoploss,
    }
    if isinstance(state, Position):
        return row | {"unrealized_pct": state.pnl_pct(step.last_price)}
    return row | {
        "exit_time": state.exit_time,
        "exit_price": state.exit_price,
        "exit_reason": state.exit_reason,
        "pnl_pct": state.pnl_pct,
    }


def table_of(log: str, rows: Sequence[Row], source: str) -> pa.Table:
    schema = EVERY_SCHEMA[log]
    table = pa.Table.from_struct_array(pa.array(rows, pa.struct(schema)))
    sources = pa.repeat(source, len(rows))
    return table.set_column(schema.get_field_index("source"), "source", sources)


def closed_trades(stats_log: pd.DataFrame) -> pd.DataFrame:
    """One row per closed trade, with the levels that stood when it closed."""
    return stats_log.loc[stats_log["event"] == "exit", TRADE_COLUMNS].reset_index(drop=True)


def open_position(stats_log: pd.DataFrame) -> Position | None:
    if stats_log.empty or not stats_log["open_position"].iloc[-1]:
        return None
    last = stats_log.iloc[-1]
    levels = (float(last[name]) for name in ("entry_price", "target", "stoploss"))
    return Position(last["side"], last["entry_time"].to_pydatetime(), *levels)
