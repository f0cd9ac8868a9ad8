"""Signals: the trades that a run made on the index, before any contract or size is chosen.

A position that is still held is the last signal. It has the exit reason STILL_OPEN, and the last
tick's time and price as its exit.
"""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.accounting.marks import Marks
from app.checkpoint import logs
from app.market.session import Floats

STILL_OPEN = "open"


def signals_of(
    stats_log: pd.DataFrame, trade_log: pd.DataFrame, own_plans: bool = True
) -> pd.DataFrame:
    """One row for each trade of `stats_log`, with the columns of a closed trade and these:

    first_stop, first_target: the levels at the entry.
    stop_entry: it entered by a stop order or a market order, and not by a limit order.
    moved_target: it left at a target that had been moved past the market.
    beyond_level: the points gained, or lost if negative, by a fill beyond the stop or target.

    `own_plans` is False for a baseline, which shares only its ticks with `trade_log`.
    """
    signals = _trades(stats_log, trade_log)
    side, reason = direction(signals), signals["exit_reason"].to_numpy()

    logged = stats_log[["target", "stoploss", "last_price"]].set_index(stats_log["entry_time"])

    def of_each(by_trade: pd.DataFrame, keep: Literal["first", "last"]) -> pd.DataFrame:
        by_trade = by_trade[~by_trade.index.duplicated(keep)]
        return by_trade.reindex(signals["entry_time"])

    effective = np.maximum.accumulate(trade_log["effective_at"].to_numpy())
    ticks = np.searchsorted(effective, signals["entry_time"], side="right") - 1
    plans = trade_log[["last_price", "order"]].iloc[ticks]
    # A buy above the last price, or a sell below it, can only be a stop order.
    stop_entry = side * (signals["entry_price"].to_numpy() - plans["last_price"].to_numpy()) > 0
    if own_plans:
        stop_entry |= (plans["order"] == "market").to_numpy(bool)

    target, stop = signals["target"].to_numpy(float), signals["stoploss"].to_numpy(float)
    first = of_each(logged, "first")
    moves = logged[(stats_log["event"] == "levels").to_numpy(bool)]
    price_when_moved = of_each(moves, "last")["last_price"].to_numpy(float)
    exit_price = signals["exit_price"].to_numpy(float)
    level = np.select([reason == "target", reason == "stoploss"], [target, stop], exit_price)
    return signals.assign(
        first_stop=first["stoploss"].to_numpy(float),
        first_target=first["target"].to_numpy(float),
        stop_entry=stop_entry,
        moved_target=(reason == "target") & (side * (price_when_moved - target) >= 0),
        beyond_level=np.round(side * (exit_price - level), 6) + 0.0,
    )


def held_long(marks: Marks, restarts: NDArray[np.intp]) -> pd.DataFrame:
    """Long from the first price to the last, bought anew on the days numbered in `restarts`."""
    return pd.DataFrame(
        {
            "entry_time": marks.first_time[restarts],
            "exit_time": np.append(marks.first_time[restarts], marks.last_time[-1:])[1:],
            "side": "long",
            "entry_price": marks.first[restarts],
            "exit_price": np.append(marks.first[restarts], marks.last[-1:])[1:],
            "exit_reason": "no_trade",
            "first_stop": np.nan,
            "stop_entry": False,
            "moved_target": False,
        }
    )


def direction(signals: pd.DataFrame) -> Floats:
    return np.where(signals["side"] == "long", 1.0, -1.0)


def _trades(stats_log: pd.DataFrame, trade_log: pd.DataFrame) -> pd.DataFrame:
    trades, position = logs.closed_trades(stats_log), logs.open_position(stats_log)
    if position is None:
        return trades
    tick = trade_log.iloc[-1]
    held = (
        stats_log[logs.TRADE_COLUMNS]
        .tail(1)
        .assign(
            exit_time=tick["timestamp"],
            exit_price=tick["last_price"],
            exit_reason=STILL_OPEN,
            pnl_pct=position.pnl_pct(tick["last_price"]),
        )
        .astype(trades.dtypes)
    )
    return pd.concat([trades, held], ignore_index=True)
