"""Signals: the trades that the simulator made on the index, before any contract or size is chosen.

A position that is still held is the last signal. It has the exit reason STILL_OPEN, and the last
tick's time and price as its exit.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.accounting.marks import Marks
from app.market.session import Floats
from app.models.orders import MINUTE

STILL_OPEN = "open"


@dataclass(frozen=True)
class Thinking:
    """The stretches in which a decider was thinking, and so sent no order. Code has none."""

    minutes: int = 1  # the usual length of one
    starts: Sequence[datetime] = ()
    ends: Sequence[datetime] = ()

    def order_time(self, signal_time: datetime) -> datetime:
        """When the order for a signal goes out: after its minute, and after any thinking."""
        begun = bisect_right(self.starts, signal_time)
        return max(signal_time + MINUTE, self.ends[begun - 1] if begun else signal_time)


def signals_of(signal_log: pd.DataFrame, marks: Marks) -> pd.DataFrame:
    """Give one row for each trade of the log. `target` and `stoploss` are its last levels.

    `beyond_level` has the points gained, or lost if negative, by an exit beyond one of those.
    """
    first = signal_log[signal_log["event"] == "entry"]
    last = signal_log.drop_duplicates("trade_id", keep="last")
    held = last["event"].to_numpy() != "exit"

    def at_exit(column: str, if_held: object) -> NDArray[Any]:
        values = last[column].to_numpy(copy=True)
        values[held] = if_held
        return values

    sign, entry = direction(first), first["price"].to_numpy()
    exit_price = at_exit("price", marks.last[-1:])
    reason = at_exit("reason", STILL_OPEN)
    stop, target = last["stop"].to_numpy(), last["target"].to_numpy()
    level = np.select([reason == "target", reason == "stoploss"], [target, stop], exit_price)
    return pd.DataFrame(
        {
            "trade_id": first["trade_id"].array,
            "entry_time": first["event_time"].array,
            "exit_time": at_exit("event_time", marks.last_time[-1:]),
            "side": first["side"].array,
            "entry_price": entry,
            "exit_price": exit_price,
            "exit_reason": pd.array(reason, dtype=str),
            "pnl_pct": sign * (exit_price - entry) / entry * 100 + 0.0,
            "target": target,
            "stoploss": stop,
            "first_stop": first["stop"].array,
            "first_target": first["target"].array,
            "beyond_level": np.round(sign * (exit_price - level), 6) + 0.0,
            "plan_time": first["plan_time"].array,
            "exit_plan_time": last["plan_time"].mask(held).array,
        }
    )


def held_long(marks: Marks, restarts: NDArray[np.intp]) -> pd.DataFrame:
    """Long from the first price to the last, bought anew on the days numbered in `restarts`."""
    return pd.DataFrame(
        {
            "trade_id": marks.days[restarts].astype(str),
            "entry_time": marks.first_time[restarts],
            "exit_time": np.append(marks.first_time[restarts], marks.last_time[-1:])[1:],
            "side": "long",
            "entry_price": marks.first[restarts],
            "exit_reason": "no_trade",
        }
    )


def direction(signals: pd.DataFrame) -> Floats:
    return np.where(signals["side"] == "long", 1.0, -1.0)
