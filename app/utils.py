"""Small helpers that prompts and checkpoints share."""

from collections.abc import Callable
from datetime import datetime, timedelta

import pandas as pd

from app.bars import Bars
from app.clock import stamp
from app.models import Trade
from app.simulator import slice_intraday


def hour_passed(since: datetime, now: datetime) -> bool:
    return now - since >= timedelta(hours=1)


def hourly_ohlc_dict(df: Bars | pd.DataFrame, start: datetime, end: datetime) -> dict[str, float]:
    """The open, high, low and close of the bars that start in [start, end); empty with none."""
    bars = slice_intraday(Bars.of(df), start, end)
    if not len(bars):
        return {}
    return {
        "open": float(bars.open[0]),
        "high": float(bars.high.max()),
        "low": float(bars.low.min()),
        "close": float(bars.close[-1]),
    }


def memory_str(
    trade: Trade | None,
    price: Callable[[float], str] = "{:.2f}".format,
    when: Callable[[datetime], str] = stamp,
) -> str:
    """The last closed trade, as later prompts recall it."""
    if trade is None:
        return ""
    held = trade.position
    return (
        f"{held.side}, entered at {price(held.entry_price)} ({when(held.entry_time)}), "
        f"closed at {price(trade.exit_price)} ({when(trade.exit_time)}) "
        f"by {trade.exit_reason}, P&L {trade.pnl_pct:+.2f}%"
    )
