"""The trades, on signals or of baskets, as the report's table and detail show them."""

from collections import Counter, defaultdict
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from app.accounting import STILL_OPEN
from app.findings.metrics import missing_days_crossed
from app.findings.priced_run import PricedRun
from app.findings.rows import last_ticks
from app.market.session import Floats
from app.reporting.page import records
from app.reporting.trades import endings, fill_costs, trade_notes

Row = dict[Any, Any]

_SIGNAL_FIELDS = ["side", "entry_price", "exit_price", "beyond_level", "contract", "units"]
_FILL_FIELDS = ["trade", "time", "contract", "side", "purpose", "reason", "units", "price"]
_LEAST_REACH = 0.02  # of the index's price: how far each way a payoff is drawn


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
    details = _signal_details(priced) if priced.signals else _basket_details(priced)
    return [
        {**row, **own, "fills": fills[row["number"]]}
        for row, own in zip(rows, details, strict=True)
    ]


def _signal_details(priced: PricedRun) -> list[Row]:
    """Give each trade on a signal its prices on the index, and its levels over time."""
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


def _basket_details(priced: PricedRun) -> list[Row]:
    """Give each basket its margin, its legs and its payoff at expiry."""
    run, trades = priced.run, priced.trades
    marks = run.basket_log[run.basket_log["event"] == "mark"]
    last_prices = dict(zip(marks["contract"], marks["price"], strict=True))
    index_prices = run.trade_log["last_price"].iloc[last_ticks(trades["entry_time"], run.trade_log)]
    fills: dict[int, list[Row]] = {number: [] for number in trades["trade"]}
    for fill in records(priced.statement.fills):
        fills[fill["trade"]].append(fill)
    return [
        {
            "margin": trade["margin_inr"],
            "legs": _legs(fills[trade["trade"]], last_prices),
            "payoff": _payoff(fills[trade["trade"]], price),
        }
        for trade, price in zip(trades.to_dict("records"), index_prices, strict=True)
    ]


def _legs(fills: list[Row], last_prices: dict[str, float]) -> list[Row]:
    """A row for each time that a contract was held. Prices are averages over its lots."""
    spells: list[list[Row]] = []
    held: Counter[str] = Counter()
    for fill in sorted(fills, key=lambda fill: (fill["strike"] or 0, fill["contract"])):
        if not held[fill["contract"]]:
            spells.append([])
        spells[-1].append(fill)
        held[fill["contract"]] += fill["units"] * (1 if fill["side"] == "buy" else -1)
    legs = []
    for own in spells:
        contract, bought = own[0]["contract"], own[0]["side"] == "buy"
        entries, exits = (
            [one for one in own if one["purpose"] == way] for way in ("entry", "exit")
        )
        units = sum(fill["units"] for fill in entries)
        if left := units - sum(fill["units"] for fill in exits):
            exits.append({"units": left, "price": last_prices[contract], "reason": STILL_OPEN})
        entry, exit_price = (
            sum(fill["units"] * fill["price"] for fill in way) / units for way in (entries, exits)
        )
        legs.append(
            {
                "contract": contract,
                "side": "buy" if bought else "sell",
                "lots": sum(fill["lots"] for fill in entries),
                "entry": round(entry, 2),
                "exit": round(exit_price, 2),
                "stop": own[-1]["stop"],
                "reason": exits[-1]["reason"],
                "gross": round(units * (exit_price - entry) * (1 if bought else -1), 2),
            }
        )
    return legs


def _payoff(fills: list[Row], index_price: float) -> Row | None:
    """Rupees at expiry against the index, for the legs that were opened before any was closed.

    None if its options expire on different days, as the later ones would still have a premium.
    """
    opened = list(takewhile(lambda fill: fill["purpose"] == "entry", fills))
    options = [fill for fill in opened if fill["strike"]]
    if len({fill["expiry"] for fill in options}) > 1:
        return None
    strikes = np.array([fill["strike"] for fill in options], float)
    # Far enough to show the prices at which the premiums are used up.
    premiums = sum(fill["price"] for fill in options)
    furthest = np.abs(strikes - index_price).max(initial=0)
    reach = max(index_price * _LEAST_REACH, 1.3 * (furthest + premiums))
    prices = np.unique([index_price - reach, *strikes, index_price + reach])
    gains = _gains(opened, prices)
    crosses = np.flatnonzero(gains[:-1] * gains[1:] < 0)
    even = prices[crosses] - gains[crosses] * np.diff(prices)[crosses] / np.diff(gains)[crosses]
    prices = np.union1d(prices, even)
    return {
        "prices": prices.round(2).tolist(),
        "gains": (_gains(opened, prices).round(2) + 0.0).tolist(),
        "break_even": even.round(2).tolist(),
        "index_price": index_price,
    }


def _gains(fills: list[Row], prices: Floats) -> Floats:
    total = np.zeros(len(prices))
    for fill in fills:
        above = prices - (fill["strike"] or 0)
        worth = {"CE": np.maximum(above, 0), "PE": np.maximum(-above, 0)}.get(fill["type"], prices)
        total += fill["units"] * (1 if fill["side"] == "buy" else -1) * (worth - fill["price"])
    return total
