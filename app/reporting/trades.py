"""Notes on a run's trades, for the page and the workbook alike."""

from typing import Any

import pandas as pd

from app.accounting import COSTS
from app.findings.metrics import missing_days_crossed
from app.findings.priced_run import PricedRun
from app.findings.slices import EXITS
from app.wording import day_words, listed, number

Row = dict[Any, Any]

_ONLY_COSTS = "It went in and out at one price, and paid only its costs."


def trade_notes(priced: PricedRun) -> list[str]:
    """Explain, for each trade, any price that would puzzle a reader. Most notes are empty."""
    trades = priced.trades
    of_fills = _signal_notes(priced) if priced.signals else [""] * len(trades)
    of_days = [
        f"It was held across {listed([day_words(day) for day in days])}, for which there are no "
        "bars, so a stop or target may have been hit unseen."
        if days and not priced.run.info.leaves_before_missing_days
        else ""
        for days in missing_days_crossed(priced)
    ]
    each = zip(of_fills, trades["price_note"], of_days, strict=True)
    return [" ".join(filter(None, notes)) for notes in each]


def endings(priced: PricedRun) -> list[str]:
    """Say how each trade ended. For a basket, name each way in which a leg ended, in order."""
    trades, fills = priced.trades, priced.statement.fills
    ways: dict[int, list[str]] = {trade: [] for trade in trades["trade"]}
    if priced.signals is None:
        exits = fills[fills["purpose"] == "exit"]
        for trade, reason in zip(exits["trade"], exits["reason"], strict=True):
            ways[trade].append(EXITS[reason])
    return [
        ", then ".join(dict.fromkeys([*ways[trade], EXITS[reason]])).capitalize()
        for trade, reason in zip(trades["trade"], trades["exit_reason"], strict=True)
    ]


def fill_costs(fills: pd.DataFrame) -> "pd.Series[float]":
    """Add up each order's charges and slippage."""
    return fills[list(COSTS)].sum(axis=1).round(2)


def _signal_notes(priced: PricedRun) -> list[str]:
    """Explain why each trade did not end where a reader would expect, if it did not."""
    orders = priced.statement.fills.groupby("trade")
    unmoved = (orders.size() == 2) & (orders["price"].nunique() == 1)
    log, prices = priced.run.signal_log, priced.run.trade_log.set_index("timestamp")["last_price"]
    moves = log[log["event"] == "levels"].assign(
        index_then=lambda rows: rows["plan_time"].map(prices)
    )
    last_moves = {move["trade_id"]: move for move in moves.to_dict("records")}
    trades = priced.trades
    notes = {
        trade["trade"]: [_beyond_level(trade, last_moves.get(trade["trade_id"]))]
        for trade in trades[trades["beyond_level"] != 0].to_dict("records")
    }
    for trade in unmoved.index[unmoved]:
        notes.setdefault(trade, []).append(_ONLY_COSTS)
    return [" ".join(notes.get(trade, [])) for trade in trades["trade"]]


def _beyond_level(trade: Row, move: Row | None) -> str:
    stopped = trade["exit_reason"] == "stoploss"
    name, level = ("stop", trade["stoploss"]) if stopped else ("target", trade["target"])
    cause = f"The price gapped past the {name} of {number(level)}"
    if move:  # a level that already lay behind the price when it was set was not gapped over
        already_past = (move["index_then"] - level) * (trade["exit_price"] - level) > 0
        if already_past or move["event_time"] == trade["exit_time"]:
            cause = f"The {name} was moved past the market, to {number(level)}"
    points = f"{number(abs(trade['beyond_level']))} points {'worse' if stopped else 'better'}"
    return f"{cause}, so the signal to leave came at {number(trade['exit_price'])}: {points}."
