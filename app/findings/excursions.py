"""The furthest that each trade went for and against its position, beside its target and stop."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from app.accounting import closed, direction
from app.findings.priced_run import PricedRun, plans_of
from app.findings.rows import bar_rows
from app.market.session import Floats, Times

COLUMNS = {
    "best": "Furthest for",
    "target": "First target",
    "worst": "Furthest against",
    "stop": "First stop",
}


def excursions(priced: PricedRun) -> pd.DataFrame:
    """Give each trade's COLUMNS, as distances from the entry, or NaN where there is none.

    They are in points of the index. For a basket they are in rupees before costs, and its levels
    are `take_profit` and `max_loss`.
    """
    rows = _of_signals(priced) if priced.signals else _of_baskets(priced)
    return pd.DataFrame(rows, priced.trades.index, list(COLUMNS), float).round(2)


def typical(priced: PricedRun, each: pd.DataFrame) -> pd.DataFrame:
    """The medians of `each` for the closed trades that won and for the others, and their number."""
    trades = closed(priced.trades)
    groups = each.loc[trades.index].groupby(np.where(trades["net_inr"] > 0, "Winners", "Losers"))
    return groups.median().dropna(axis=1, how="all").assign(trades=groups.size())[::-1]


def _of_signals(priced: PricedRun) -> list[tuple[float, ...]]:
    """Measure trades on signals. Of the entry's and exit's bars, only prices surely held count."""
    bars, trades = priced.run.bars, priced.trades
    high, low, close = (bars[name].to_numpy() for name in ("high", "low", "close"))
    first, last = (bar_rows(bars, trades[time]) for time in ("entry_time", "exit_time"))
    prices = trades[["entry_price", "exit_price", "first_target", "first_stop"]].to_numpy(float)
    rows: list[tuple[float, ...]] = []
    for start, end, sign, own in zip(first, last, direction(trades), prices, strict=True):
        entry, exit_price, target, stop = own
        between = slice(start + 1, end)
        seen = np.concatenate([high[between], low[between], close[start:end], [exit_price]])
        best, worst = _extremes(sign * (seen - entry))
        rows.append((best, abs(target - entry), worst, abs(stop - entry)))
    return rows


def _of_baskets(priced: PricedRun) -> list[tuple[float | None, ...]]:
    """Measure baskets at each minute's closes, as their legs' highs and lows need not coincide."""
    index_bars, plans = priced.run.bars, plans_of(priced.run.basket_log)
    closes = {
        str(name): (bars["datetime"].to_numpy(), bars["close"].to_numpy())
        for name, bars in priced.account.bars.groupby("contract", observed=True)
    }
    minutes, fills = index_bars["datetime"].to_numpy(), priced.statement.fills
    on_the_index = fills.loc[fills["type"] == "INDEX", "contract"]
    closes |= dict.fromkeys(on_the_index, (minutes, index_bars["close"].to_numpy()))
    trades, fills_of = priced.trades, defaultdict(list)
    for fill in fills[["trade", "time", "contract", "side", "units", "price"]].to_dict("records"):
        fills_of[fill["trade"]].append(fill)
    starts, ends = (bar_rows(index_bars, trades[time]) for time in ("entry_time", "exit_time"))
    rows: list[tuple[float | None, ...]] = []
    for trade, start, end in zip(trades.to_dict("records"), starts, ends, strict=True):
        own = fills_of[trade["trade"]]
        best = worst = None
        if all(fill["contract"] in closes for fill in own):
            path = sum(_worth(fill, minutes[start:end], *closes[fill["contract"]]) for fill in own)
            best, worst = _extremes(np.append(path, trade["gross_inr"]))
        plan = plans[trade["plan_time"]]
        rows.append((best, plan.take_profit, worst, plan.max_loss))
    return rows


def _worth(fill: dict[Any, Any], minutes: Times, times: Times, closes: Floats) -> Floats:
    """Work out what one fill had gained by the end of each minute."""
    units = fill["units"] * (1 if fill["side"] == "buy" else -1)
    last = closes[np.searchsorted(times, minutes.astype(times.dtype), side="right") - 1]
    return np.where(minutes >= fill["time"].to_datetime64(), units * (last - fill["price"]), 0.0)


def _extremes(gains: Floats) -> tuple[float, float]:
    return float(gains.max(initial=0)), float(0 - gains.min(initial=0))
