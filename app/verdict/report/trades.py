"""The trades as the report's table and detail show them."""

from collections import defaultdict
from typing import Any

import pandas as pd

from app.accounting import COSTS, STILL_OPEN
from app.reporting.numbers import inr, number
from app.reporting.page import records
from app.reporting.rounding import rounded
from app.verdict.priced_run import PricedRun
from app.verdict.report.effects import Histories, History

Row = dict[str, Any]

_FIELDS = ["entry_time", "exit_time", "side", "entry_price", "exit_price", "exit_reason"]
_FIELDS += ["beyond_level", "contract", "units"]
_FILL_FIELDS = ["trade", "time", "contract", "side", "purpose", "units", "price"]


def trade_rows(priced: PricedRun, histories: Histories) -> list[Row]:
    """Each trade in whole rupees, with its levels over time and its fills in contracts."""
    ledger = priced.ledger
    gross, net = rounded(ledger["gross_inr"]), rounded(ledger["net_inr"])
    rows = records(
        ledger[_FIELDS].assign(
            number=ledger["trade"],
            open=ledger["exit_reason"] == STILL_OPEN,
            gross=gross,
            costs=gross - net,
            net=net,
            won=ledger["net_inr"] > 0,
            opposite=ledger["opposite_inr"],
        )
    )
    fills = defaultdict(list)
    if priced.settings.trade != "index":
        orders = priced.statement.fills
        for fill in records(orders[_FILL_FIELDS].assign(costs=fill_costs(orders))):
            fills[fill.pop("trade")].append(fill)
    for row, trade in zip(rows, ledger.to_dict("records"), strict=True):
        history = histories[trade["entry_time"]]
        row["levels"] = [
            {"since": int(levels.since.timestamp()), "stop": levels.stop, "target": levels.target}
            for levels in history.levels
        ]
        row["mended"] = bool(priced.run.trade_log["mended"].iloc[history.opening_tick])
        row["fills"] = fills[row["number"]]
        row["note"] = trade_note(trade, history, priced)
    return rows


def fill_costs(fills: pd.DataFrame) -> "pd.Series[float]":
    """Each order's charges and slippage."""
    return fills[list(COSTS)].sum(axis=1).round(2)


def trade_note(trade: dict[Any, Any], history: History, priced: PricedRun) -> str:
    """Why a trade did not fill where a reader would expect; empty if it did."""
    notes = [trade["price_note"]]
    if trade["beyond_level"]:
        notes.insert(0, _beyond_level(trade, history, priced))
    return " ".join(note for note in notes if note)


def _beyond_level(trade: dict[Any, Any], history: History, priced: PricedRun) -> str:
    last = history.levels[-1]
    stopped = trade["exit_reason"] == "stoploss"
    name, level = ("stop", last.stop) if stopped else ("target", last.target)
    # A level that already lay behind the price when it was set was not gapped over.
    price_then = priced.run.trade_log["last_price"].iloc[last.tick]
    already_past = (price_then - level) * (trade["exit_price"] - level) > 0
    if len(history.levels) > 1 and (already_past or last.since == trade["exit_time"]):
        cause = f"The {name} was moved past the market, to {number(level)}"
    else:
        cause = f"The price gapped past the {name} of {number(level)}"
    points = f"{number(abs(trade['beyond_level']))} points {'worse' if stopped else 'better'}"
    note = f"{cause}, so the exit came at the next price, {number(trade['exit_price'])}: {points}"
    if priced.settings.trade == "index":
        note += f", or {inr(abs(trade['beyond_level']) * trade['units'])}"
    return f"{note}."
