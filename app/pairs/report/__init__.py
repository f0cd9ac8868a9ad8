"""A backtest's files: its figures, its trades, and a page with each round trip and day."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd

from app.accounting import COSTS
from app.errors import InputError
from app.market.session import Floats, minute_of_day
from app.pairs import summary
from app.pairs.backtest import KIND, Backtest
from app.pairs.pnl import PLACES, TITLES, Figures, daily, exposure_words
from app.pairs.strategy import EXPOSURE_LIMIT, SIDES, spread_of
from app.reporting.page import chart_times, records, write_page
from app.results import RECORD_DIR
from app.storage import formats
from app.storage.files import claim, write_atomic, write_json
from app.verdict import METRICS_FILE, REPORT_FILE
from app.wording import day_words
from app.writer import write_workbook

_CSV, _PARQUET, _WORKBOOK = "trades.csv", "trades.parquet", "trades.xlsx"
_BESIDE_METRICS = (REPORT_FILE, _CSV, _PARQUET, _WORKBOOK)


def publish(backtest: Backtest, metrics: Figures, out_dir: Path, *, excel: bool) -> list[str]:
    """Write the files, and say where they went."""
    folder = next((path for path in (out_dir, out_dir / KIND) if _may_write_to(path)), None)
    if folder is None:
        raise InputError(
            f"{out_dir} and {out_dir / KIND} both hold other results. Choose another --out-dir."
        )
    notes = []
    if folder != out_dir:
        notes.append(f"{out_dir} holds other results, which are left as they are.")
    trades = backtest.trade_table()
    with claim(folder):
        # Remove the old files, then write the metrics, which mark the folder as ours. A stop
        # then never leaves an old report beside new figures.
        for name in _BESIDE_METRICS:
            if not (excel and name == _WORKBOOK):  # it may be open, which its writer allows for
                (folder / name).unlink(missing_ok=True)
        write_json(folder / METRICS_FILE, metrics)
        write_atomic(folder / _CSV, trades.to_csv(index=False, lineterminator="\n"))
        write_atomic(folder / _PARQUET, trades.to_parquet(index=False))
        _write_report(folder / REPORT_FILE, backtest, trades, metrics)
        if excel:
            notes += write_workbook(trades, folder / _WORKBOOK)
    return [*notes, f"Files: {folder}; open {folder / REPORT_FILE}"]


def _may_write_to(folder: Path) -> bool:
    """Tell whether every file that would be replaced is from an earlier pairs backtest."""
    if (folder / RECORD_DIR).exists():  # an engine run, which may not have written results yet
        return False
    path = folder / METRICS_FILE
    if not path.exists():
        return not any((folder / name).exists() for name in _BESIDE_METRICS)
    try:
        earlier = json.loads(path.read_bytes())
        if earlier["kind"] != KIND:
            return False
        formats.METRICS.refuse_newer(path, earlier["format_version"])
    except (ValueError, KeyError, TypeError):
        return False
    return True


def _write_report(path: Path, backtest: Backtest, trades: pd.DataFrame, metrics: Figures) -> None:
    prices, net = backtest.prices, metrics["after_costs"]
    spread = spread_of(prices.nifty, prices.banknifty, backtest.strategy)
    costs = {COSTS[item]: points for item, points in net["cost_items"].items()}
    trips = _round_trips(backtest)
    data = {
        "strategy": metrics["strategy"],
        "fill": backtest.fill,
        "sides": SIDES,
        "days": chart_times(prices.days),
        "day_starts": [*prices.day_starts.tolist(), len(prices)],
        "equity": {
            fill: {
                "gross": _rounded(daily(holdings.pnl, prices).cumsum()),
                "net": _rounded(daily(backtest.net_pnl(fill), prices).cumsum()),
            }
            for fill, holdings in backtest.holdings.items()
        },
        "minutes": minute_of_day(prices.time).tolist(),
        "spread": _rounded(spread),
        "z": _rounded(backtest.z),
        "orders": records(_orders_of(trades)),
        "trips": records(trips),
    }
    warnings = [note for note in prices.notes if note.startswith("Warning")]
    if metrics["exposure_breaches"]:
        warnings.append("The exposure limit was breached.")
    losses = trips[trips["net"] < 0]
    write_page(
        path,
        Path(__file__).parent,
        ["detail", "report"],
        data,
        m=metrics,
        notes=metrics["notes"],
        extent=prices.extent,
        warnings=warnings,
        largest_loss=next(losses.nsmallest(1, "net").itertuples(), None),
        missing_days=prices.missing_days,
        over_missing_days=trips[trips["missing_days"] != ""],
        summary=summary,
        exposure=exposure_words(metrics),
        limit=EXPOSURE_LIMIT,
        titles=TITLES,
        places=PLACES,
        steps=(metrics["before_costs"]["total_pnl"], costs, net["total_pnl"]),
    )


def _rounded(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.round(2).tolist()]


def _orders_of(trades: pd.DataFrame) -> pd.DataFrame:
    """List the orders. An entry and its exit share a `trip` number, counted from 1."""
    return pd.DataFrame(
        {
            "trip": np.arange(len(trades)) // 2 + 1,
            "signal_bar": trades["bar"] - 1,
            "side": trades["nifty_position"],
            "nifty_price": trades["nifty_price"].round(2),
            "banknifty_price": trades["banknifty_price"].round(2),
            "cost": trades["cost_points"].round(2),
        }
    )


def _round_trips(backtest: Backtest) -> pd.DataFrame:
    """List the round trips. An open one is valued at the last close, with its entry's costs."""
    prices, holdings = backtest.prices, backtest.holdings[backtest.fill]
    entries = np.arange(0, len(holdings.fill_bars), 2)
    entry_bar = holdings.fill_bars[entries]
    exit_bar = np.append(holdings.fill_bars, len(prices) - 1)[entries + 1]
    earned = np.cumsum(holdings.pnl)
    gross = earned[exit_bar] - earned[entry_bar]
    paid = np.append(backtest.costs[backtest.fill].points, 0.0)
    costs = paid[entries] + paid[entries + 1]
    dates = prices.time[[entry_bar, exit_bar]].astype("datetime64[D]")
    return pd.DataFrame(
        {
            "number": entries // 2 + 1,
            "open": entries + 1 == len(holdings.fill_bars),
            "side": holdings.targets[entries, 0],
            "entry_bar": entry_bar,
            "exit_bar": exit_bar,
            "entry_time": prices.time[entry_bar],
            "exit_time": prices.time[exit_bar],
            "gross": gross.round(2),
            "costs": costs.round(2),
            "net": (gross - costs).round(2),
            "missing_days": [
                ", ".join(day_words(day) for day in prices.missing_days if entered < day < left)
                for entered, left in zip(*dates.tolist(), strict=True)
            ],
        }
    )
