"""Works out which plan caused each fill in the logs of format 3 and earlier, which did not say.

This is the only code that matches a fill to its plan by time.
"""

from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow as pa

from app.checkpoint import basket_log, signal_log
from app.models.orders import trade_id
from app.storage.formats import Document

_ANSWERED = ("Trade", "No trade")


def signals_from(stats_log: pa.Table, trade_log: pa.Table | None = None) -> pa.Table:
    """Build the signal log that goes with `stats_log`. A baseline has no plans of its own."""
    rows: list[dict[str, Any]] = []
    for change in stats_log.to_pylist():
        if change["event"] == "close":
            continue
        row = change | {"trade_id": trade_id(change["entry_time"]), "stop": change["stoploss"]}
        # A trade that opened and closed between two ticks has only its exit in `stats_log`.
        if not rows or rows[-1]["trade_id"] != row["trade_id"]:
            entry = {"event": "entry", "event_time": row["entry_time"], "price": row["entry_price"]}
            rows.append(row | entry)
        if row["event"] != "entry":
            rows.append(row | {"price": row["exit_price"], "reason": row["exit_reason"]})
    if trade_log:
        _add_plan_times(rows, _answers(trade_log))
    return pa.Table.from_pylist(rows, signal_log.SCHEMA)


def _add_plan_times(rows: list[dict[str, Any]], answers: pd.DataFrame) -> None:
    plans, cause = answers.to_dict("records"), 0
    for row in rows:
        later = range(cause + 1, len(plans))
        if row["event"] == "entry":
            cause = int(answers["effective_at"].searchsorted(row["event_time"], "right")) - 1
        elif row["event"] == "levels":
            levels = row["stop"], row["target"]
            cause = next(n for n in later if (plans[n]["stoploss"], plans[n]["target"]) == levels)
        elif row["reason"] in ("flip", "no_trade"):
            cause = next(n for n in later if plans[n]["type"] != row["side"])
        else:
            continue
        row["plan_time"] = plans[cause]["timestamp"]


def baskets_with_plan_times(log: pa.Table, trade_log: pa.Table) -> pa.Table:
    answers, rows = _answers(trade_log), log.to_pylist()
    sent_by: dict[str, datetime] = {}

    def last_plan(known_from: str, time: datetime) -> Any:
        return answers["timestamp"].iloc[answers[known_from].searchsorted(time, "right") - 1]

    for row in rows:
        if row["event"] == "order" and row["reason"] == "plan":
            sent_by[row["order_id"]] = last_plan("effective_at", row["event_time"])
        row["plan_time"] = sent_by.get(row["order_id"])
        if row["event"] in ("plan", "declined"):
            row["plan_time"] = last_plan("timestamp", row["event_time"])
    return pa.Table.from_pylist(rows, basket_log.SCHEMA)


def plans_with_times(plans: Document, trade_log: pa.Table) -> Document:
    """Add the tick of each plan that stands or is on its way to the `plans` of a checkpoint."""
    ticks = trade_log.select(["timestamp", "effective_at"]).to_pylist()
    delayed = [tick["timestamp"] for tick in ticks if tick["effective_at"] > tick["timestamp"]]
    waiting = delayed[len(delayed) - len(plans["pending"]) :]
    adopted = (tick["timestamp"] for tick in ticks if tick["timestamp"] not in waiting)
    pending = [one | {"time": time} for one, time in zip(plans["pending"], waiting, strict=True)]
    return plans | {"pending": pending, "plan_time": max(adopted, default=None)}


def _answers(trade_log: pa.Table) -> pd.DataFrame:
    """The ticks that gave a plan. A plan cannot take effect before an earlier one has."""
    ticks: pd.DataFrame = trade_log.to_pandas()
    answers = ticks[ticks["status"].isin(_ANSWERED)]
    return answers.assign(effective_at=answers["effective_at"].cummax())
