"""The numbers behind the report's charts and tables."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from app.accounting import COSTS, Statement, closed, dates
from app.accounting.performance import drawdown
from app.findings import luck
from app.findings.figures import Metrics
from app.findings.priced_run import PricedRun
from app.findings.slices import Slice
from app.market.session import Floats
from app.reporting import summary
from app.reporting.page import chart_times

_BINS = 48


class BreakdownRow(NamedTuple):
    """A group of trades, and the rupees that they make up."""

    name: str
    trades: int | None  # None for the position that is still open
    inr: float
    notable: bool = False


def curves(priced: PricedRun, metrics: Metrics, name: str) -> list[dict[str, Any]]:
    """The P&L and drawdown of each baseline, and then of the run, whose line is drawn on top."""
    lines = [
        (title, "third" if key == "buy_and_hold" else "second", priced.baseline_daily_pnl[key])
        for key, title in summary.rivals(metrics).items()
    ]
    return [
        {
            "name": title,
            "colour": colour,
            "equity": daily_pnl.cumsum().round(2).tolist(),
            "drawdown": (-drawdown(daily_pnl.cumsum())).round(2).tolist(),
        }
        for title, colour, daily_pnl in [*lines, (name, "accent", priced.daily_pnl)]
    ]


def cutoff_day(priced: PricedRun) -> int | None:
    """The last day that the model may know, if the run goes on past it."""
    cutoff, days = priced.settings.model_cutoff, priced.marks.days
    known = days[days <= np.datetime64(cutoff)] if cutoff else days
    return chart_times(known)[-1] if 0 < len(known) < len(days) else None


def drawdown_days(priced: PricedRun, metrics: Metrics) -> dict[str, int] | None:
    """The deepest drawdown's ends, as days counted from 0. A peak of -1 is the run's start."""
    if (deepest := metrics.drawdown) is None:
        return None
    days = priced.marks.days.astype(str).tolist()
    peak = days.index(deepest.peak_day)
    from_the_start = peak == 0 and priced.daily_pnl[0] < 0
    return {"peak": -1 if from_the_start else peak, "trough": days.index(deepest.trough_day)}


def histogram(priced: PricedRun) -> dict[str, Any] | None:
    """The coin flips' totals, with every place given in percent of the picture's width."""
    if priced.flips is None:
        return None
    totals, actual = priced.flips.totals, float(priced.trades["net_inr"].sum())
    width = max(float(np.ptp(np.append(totals, actual))), 1.0) / _BINS
    # An edge lies on the run's own total, so that each bar is wholly better or worse than it.
    bins = np.floor((totals - actual + luck.PAISA) / width).astype(int)
    first, last = min(bins.min(), 0), max(bins.max(), 0)
    counts = np.bincount(bins - first, minlength=last - first + 1)
    return {
        "heights": (counts / counts.max() * 100).round(1).tolist(),
        "worse_bars": int(-first),
        "actual_at": -first / len(counts) * 100,
        "low": actual + first * width,
        "high": actual + (last + 1) * width,
        "median": float(np.median(totals)),
    }


def breakdowns(slices: list[Slice], trades: pd.DataFrame) -> dict[str, list[BreakdownRow]]:
    """A table for each cut. Each ends with the position that is still open, if there is one."""
    held = trades.drop(closed(trades).index)["net_inr"]
    tables: dict[str, list[BreakdownRow]] = {one.cut: [] for one in slices}
    for one in slices:
        tables[one.cut].append(BreakdownRow(one.name, one.trades, one.net_inr, one.notable))
    still_open = [BreakdownRow("Still open", None, net) for net in held]
    return {title: rows + still_open for title, rows in tables.items()}


class Waterfall(NamedTuple):
    gross: float
    costs: dict[str, float]
    net: float


class TodaysCharges(NamedTuple):
    changes: list[str]  # clauses
    today: Waterfall


def todays_charges(priced: PricedRun) -> TodaysCharges:
    """Say what has changed in the charges and the lot since the run, and what that would cost."""
    rates, days = priced.account.rates, dates(priced.trades["entry_time"])
    fills, latest, changes = priced.statement.fills, priced.at_latest_rates, []
    in_options = fills["contract"].str.endswith(("CE", "PE"))
    taxes = {"stt_pct": ("a future", ~in_options), "option_stt_pct": ("an option", in_options)}
    for item, (sold, orders) in taxes.items():
        then, now = rates.on(item, days), rates.latest().on(item, days)
        if orders.any() and (then != now).any():
            changes.append(f"STT on selling {sold} was {_span(then)}% and is {_span(now)}%")
    was, would_be = (_span(one.trades["units"].to_numpy()) for one in (priced.statement, latest))
    if was != would_be:
        changes.append(f"a trade was {was} units and would be {would_be}")
    return TodaysCharges(changes, gross_to_net(latest))


def gross_to_net(statement: Statement) -> Waterfall:
    total = statement.trades[["gross_inr", "net_inr", *COSTS]].sum()
    costs = {name: total[item] for item, name in COSTS.items()}
    return Waterfall(total["gross_inr"], costs, total["net_inr"])


def _span(values: Floats) -> str:
    return " to ".join(dict.fromkeys(f"{end:g}" for end in (values.min(), values.max())))
