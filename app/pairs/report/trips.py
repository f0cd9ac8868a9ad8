"""The strategy's orders, and the round trips that they make, in index points."""

import numpy as np
import pandas as pd

from app.findings.rounding import rounded
from app.pairs.backtest import Backtest
from app.reporting.page import day_words


def orders_of(backtest: Backtest, trips: pd.DataFrame) -> pd.DataFrame:
    """Entries and exits take turns, so each two orders are one `trip`, counted from 1."""
    trades = backtest.trade_table()
    costs = rounded(trades["cost_points"], 2)
    # An exit takes the rounding, so that the two orders add up to their round trip's costs.
    costs[1::2] = (trips["costs"] - costs[::2])[~trips["open"]]
    return pd.DataFrame(
        {
            "trip": np.arange(len(trades)) // 2 + 1,
            "signal_bar": trades["bar"] - 1,
            "side": trades["nifty_position"],
            "nifty_price": trades["nifty_price"].round(2),
            "banknifty_price": trades["banknifty_price"].round(2),
            "cost": costs.round(2),
        }
    )


def round_trips(backtest: Backtest) -> pd.DataFrame:
    """A position still held is the last, marked at the last close with only its entry paid for."""
    prices, holdings = backtest.prices, backtest.holdings[backtest.fill]
    entries = np.arange(0, len(holdings.fill_bars), 2)
    entry_bar = holdings.fill_bars[entries]
    exit_bar = np.append(holdings.fill_bars, len(prices) - 1)[entries + 1]
    earned = np.cumsum(holdings.pnl)
    gross = earned[exit_bar] - earned[entry_bar]
    paid = np.append(backtest.costs[backtest.fill].points, 0.0)
    net = rounded(gross - paid[entries] - paid[entries + 1], 2)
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
            "gross": rounded(gross, 2),
            "costs": (rounded(gross, 2) - net).round(2),
            "net": net,
            "missing_days": [
                ", ".join(day_words(day) for day in prices.missing_days if entered < day < left)
                for entered, left in zip(*dates.tolist(), strict=True)
            ],
        }
    )
