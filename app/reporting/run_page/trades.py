"""The trades as the report's table and detail show them."""

from collections import defaultdict
from typing import Any

import pandas as pd

from app.accounting import STILL_OPEN
from app.findings.metrics import missing_days_crossed
from app.findings.priced_run import PricedRun
from app.reporting.page import records
from app.reporting.run_page.basket_trades import basket_details
from app.reporting.trades import endings, fill_costs, trade_notes

Row = dict[str, Any]

_SIGNAL_FIELDS = ["side", "entry_price", "exit_price", "beyond_level", "contract", "units"]
_FILL_FIELDS = ["trade", "time", "contract", "side", "purpose", "reason", "units", "price"]


def trade_rows(priced: PricedRun, excursions: pd.DataFrame) -> list[Row]:
    trades = priced.trades
    rows = records(
        trades[["entry_time", "exit_time", "exit_reason"]].assign(
            number=trades["trade"],
            open=trades["exit_reason"] == STILL_OPEN,
            ending=endings(priced),
            gross=trades["gross_inr"],
            costs=trades["costs_inr"],
            net=trades["net_inr"],
            best=excursions["best"],
            worst=excursions["worst"],
            note=trade_notes(priced),
            crossed_missing_day=[bool(days) for days in missing_days_crossed(priced)],
        )
    )
    orders, fills = priced.statement.fills, defaultdict(list)
    for fill in records(orders[_FILL_FIELDS].assign(costs=fill_costs(orders))):
        fills[fill.pop("trade")].append(fill)
    details = _signal_details(priced) if priced.signals else basket_details(priced)
    return [
        {**row, **own, "fills": fills[row["number"]]}
        for row, own in zip(rows, details, strict=True)
    ]


def _signal_details(priced: PricedRun) -> list[Row]:
    """For each trade on a signal, its prices on the index and its levels over time."""
    ticks, trades, risk = priced.run.trade_log, priced.trades, priced.settings.risk
    details = trades[_SIGNAL_FIELDS].assign(
        opposite=trades["opposite_inr"],
        over_risk=trades.index.isin(priced.statement.losses_over(risk).index) if risk else False,
        mended=trades["plan_time"].isin(ticks["timestamp"][ticks["mended"]]),
    )
    log, levels = priced.run.signal_log, defaultdict(list)
    settings = log.loc[log["event"] != "exit", ["trade_id", "event_time", "stop", "target"]]
    for row in records(settings.rename(columns={"event_time": "since"})):
        levels[row.pop("trade_id")].append(row)
    each = zip(records(details), trades["trade_id"], strict=True)
    return [row | {"levels": levels[name]} for row, name in each]
