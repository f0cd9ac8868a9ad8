"""backtesting.py running the variants of benchmarks/sweep.py in one process.

It imports nothing of ours, and writes no results but its count of trades.
"""

import contextlib
import io
import json
import warnings
from pathlib import Path

import pandas as pd
from backtesting import Backtest, Strategy

BARS, VARIANTS, TRADES = "data/banknifty_1m.parquet", "variants.json", "trades.txt"


class Crossover(Strategy):
    """The rule of examples/crossover.py. All but its hourly bars return at once."""

    fast, slow, stop = 4, 16, 0.004

    def init(self) -> None:
        times = self.data.index
        self.due = iter(((times.minute == 14) | (times.hour * 60 + times.minute == 929))[1:])
        self.prices: list[float] = []

    def next(self) -> None:
        if not next(self.due):
            return
        price = self.data.Close[-1]
        self.prices = [*self.prices, price][-self.slow :]
        if len(self.prices) < self.slow:
            return
        long = sum(self.prices[-self.fast :]) / self.fast > sum(self.prices) / self.slow
        risk = price * self.stop * (1 if long else -1)
        if self.position and self.position.is_long == long:
            self.trades[0].sl, self.trades[0].tp = price - risk, price + 2 * risk
        else:
            self.position.close()
            (self.buy if long else self.sell)(size=1, sl=price - risk, tp=price + 2 * risk)


if __name__ == "__main__":
    bars = pd.read_parquet(BARS).set_index("datetime").rename(columns=str.capitalize)
    backtest = Backtest(bars[["Open", "High", "Low", "Close"]], Crossover, cash=1e9)
    with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):  # its progress bar
        warnings.simplefilter("ignore")
        runs = (backtest.run(**variant) for variant in json.loads(Path(VARIANTS).read_text()))
        Path(TRADES).write_text(f"{sum(stats['# Trades'] for stats in runs):,}")
