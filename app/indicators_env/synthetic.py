"""A made-up market, for trying the environment with no data. No agent has an edge in it."""

import functools

import numpy as np
import pandas as pd

from app.indicators_env.market import Market, Stock

_DAYS = pd.bdate_range("2018-01-01", "2023-12-29")


@functools.cache
def synthetic_market() -> Market:
    """Five sectors of four random walks, the same on every call."""
    random = np.random.RandomState(0)  # unlike Generator, its stream is fixed across versions

    def noise(size: float) -> pd.Series:
        return pd.Series(random.normal(0, size, len(_DAYS)), _DAYS)

    def bars(price: float, returns: pd.Series) -> pd.DataFrame:
        close = price * (1 + returns).cumprod()
        frame = pd.DataFrame({"open": close.shift(fill_value=price) * (1 + noise(0.003))})
        frame["close"] = close
        frame["high"] = frame[["open", "close"]].max(axis=1) * (1 + noise(0.006).abs())
        frame["low"] = frame[["open", "close"]].min(axis=1) * (1 - noise(0.006).abs())
        frame["volume"] = (1e6 * (1 + noise(0.6).abs())).round()
        return frame.round(2)

    market, stocks = 0.0004 + noise(0.009), []
    for sector in ("auto", "banking", "fmcg", "it", "pharma"):
        shared = market + noise(0.007)
        for letter in "ABCD":
            daily = bars(random.uniform(300, 3000), shared + noise(0.012))
            stocks.append(Stock(f"SYNTHETIC-{sector.upper()}-{letter}", sector, daily, {}))
    return Market(stocks, bars(10_000, market), synthetic=True)
