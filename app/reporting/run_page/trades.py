"""The trades as the report's table and detail show them, and what each tick did to them."""

from collections import defaultdict
from typing import Any

import pandas as pd

from app.accounting import COSTS, STILL_OPEN
from app.findings.metrics import missing_days_crossed
from app.findings.priced_run import PricedBaskets, PricedRun, PricedSignals
from app.reporting.page import day_words, records
from app.reporting.run_page.basket_effects import basket_effects
from app.reporting.run_page.basket_trades import basket_details
from app.reporting.run_page.effects import Effect, signal_effects
from app.reporting.run_page.signal_trades import fill_notes, signal_details
from app.wording import listed

Row = dict[str, Any]

_FILL_FIELDS = ["trade", "time", "contract", "side", "purpose", "reason", "units", "price"]


def tick_effects(priced: PricedRun, running: bool = False) -> list[list[Effect]]:
    """For each row of trade_log, what came of it. `running` says that more ticks are to come."""
    if isinstance(priced, PricedSignals):
        return signal_effects(priced, running)
    assert isinstance(priced, PricedBaskets)
    return basket_effects(priced, running)


def trade_rows(priced: PricedRun, excursions: pd.DataFrame) -> list[Row]:
    ledger = priced.ledger
    rows = records(
        ledger[["entry_time", "exit_time", "exit_reason"]].assign(
            number=ledger["trade"],
            open=ledger["exit_reason"] == STILL_OPEN,
            gross=ledger["gross_inr"],
            costs=ledger["costs_inr"],
            net=ledger["net_inr"],
            best=excursions["best"],
            worst=excursions["worst"],
            note=trade_notes(priced),
            crossed_missing_day=[bool(days) for days in missing_days_crossed(priced)],
        )
    )
    fills = defaultdict(list)
    if priced.settings.trade != "index":
        orders = priced.statement.fills
        for fill in records(orders.filter(_FILL_FIELDS).assign(costs=fill_costs(orders))):
            fills[fill.pop("trade")].append(fill)
    details = (
        basket_details(priced) if isinstance(priced, PricedBaskets) else signal_details(priced)
    )
    return [
        {**row, **own, "fills": fills[row["number"]]}
        for row, own in zip(rows, details, strict=True)
    ]


def trade_notes(priced: PricedRun) -> list[str]:
    """For each row of the ledger, what would puzzle a reader about its prices; often nothing."""
    ledger = priced.ledger
    of_fills = fill_notes(priced) if isinstance(priced, PricedSignals) else [""] * len(ledger)
    of_days = [
        f"It was held across {listed([day_words(day) for day in days])}, for which there are no "
        "bars, so a stop or target may have been hit unseen."
        if days
        else ""
        for days in missing_days_crossed(priced)
    ]
    each = zip(of_fills, ledger["price_note"], of_days, strict=True)
    return [" ".join(filter(None, notes)) for notes in each]


def fill_costs(fills: pd.DataFrame) -> "pd.Series[float]":
    """Each order's charges and slippage."""
    return fills[list(COSTS)].sum(axis=1).round(2)
