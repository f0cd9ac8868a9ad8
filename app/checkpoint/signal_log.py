"""The fifth log of a run of trade plans: each signal, with the tick whose plan caused it."""

from typing import Any

import pyarrow as pa

from app.models import Signal, Step, Trade

NAME = "signal_log"
_TIME, _TEXT, _NUMBER = pa.timestamp("us"), pa.string(), pa.float64()
SCHEMA = pa.schema(
    {
        "timestamp": _TIME,  # the tick that logged it
        "event": _TEXT,  # entry, levels, exit
        "event_time": _TIME,
        "plan_time": _TIME,  # empty where a stop, a target or the clock caused it
        "trade_id": _TEXT,
        "side": _TEXT,  # long, short
        "price": _NUMBER,  # the simulator's, for an entry or an exit
        "reason": _TEXT,  # of an exit
        "stop": _NUMBER,
        "target": _NUMBER,
        "source": _TEXT,
    }
)


def rows_of(step: Step) -> list[dict[str, Any]]:
    return [{"timestamp": step.time, **_row(signal)} for signal in step.signals]


def _row(signal: Signal) -> dict[str, Any]:
    event, state = signal.change.event, signal.change.state
    held = state.position if isinstance(state, Trade) else state
    row = {
        "event": event,
        "event_time": signal.change.time,
        "plan_time": signal.plan_time,
        "trade_id": held.trade_id,
        "side": held.side,
        "stop": held.stoploss,
        "target": held.target,
    }
    if isinstance(state, Trade):
        return row | {"price": state.exit_price, "reason": state.exit_reason}
    return row | {"price": held.entry_price if event == "entry" else None}
