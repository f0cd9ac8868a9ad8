"""The four logs: their columns, and the trades that follow from them."""

import pandas as pd
import pyarrow as pa

from app.models import Position, SummaryBankNifty, SummaryMorning

_TIME, _TEXT, _NUMBER = pa.timestamp("us"), pa.string(), pa.float64()

SCHEMAS: dict[str, pa.Schema] = {
    "trade_log": pa.schema(
        {
            "timestamp": _TIME,
            "phase": _TEXT,  # morning, intrahour, closing
            "status": _TEXT,  # Trade, No trade, invalid
            "type": _TEXT,
            "entry_at": _NUMBER,
            "target": _NUMBER,
            "stoploss": _NUMBER,
            "last_price": _NUMBER,
            "brief_reason": _TEXT,
            "news": _TEXT,  # as the model saw it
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
        }
    ),
    "expert_log": pa.schema(
        {"timestamp": _TIME, **dict.fromkeys(SummaryMorning.model_fields, _TEXT)}
    ),
    "summary_log": pa.schema(
        {"timestamp": _TIME, **dict.fromkeys(SummaryBankNifty.model_fields, _TEXT)}
    ),
}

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
]


def closed_trades(stats_log: pd.DataFrame) -> pd.DataFrame:
    """One row per closed trade, with the levels that stood when it closed."""
    return stats_log.loc[stats_log["event"] == "exit", TRADE_COLUMNS].reset_index(drop=True)


def open_position(stats_log: pd.DataFrame) -> Position | None:
    if stats_log.empty or not stats_log["open_position"].iloc[-1]:
        return None
    last = stats_log.iloc[-1]
    levels = (float(last[name]) for name in ("entry_price", "target", "stoploss"))
    return Position(last["side"], last["entry_time"].to_pydatetime(), *levels)
