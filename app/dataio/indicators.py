"""RSI 14 and MACD 12/26/9. A row's value depends on that row and earlier ones alone."""

import numpy as np
import pandas as pd

from app.market.bars import INDICATORS
from app.market.session import Floats

_LONG_ENOUGH = 64


def rsi(close: Floats) -> Floats:
    import pandas_ta_classic as ta

    return np.asarray(ta.rsi(_padded(close), length=14, talib=False), float)[: len(close)]


def macd(close: Floats) -> tuple[Floats, Floats]:
    """The MACD line and its signal line."""
    import pandas_ta_classic as ta

    table = ta.macd(_padded(close), fast=12, slow=26, signal=9, talib=False)[: len(close)]
    return table["MACD_12_26_9"].to_numpy(float), table["MACDs_12_26_9"].to_numpy(float)


def computed(close: Floats) -> dict[str, Floats]:
    return dict(zip(INDICATORS, (rsi(close), *macd(close)), strict=True))


def with_indicators(frame: pd.DataFrame) -> pd.DataFrame:
    """Give `frame` all three indicators: its own values where it has them, else computed ones."""
    columns = computed(frame["close"].to_numpy(float))
    for name in columns.keys() & set(frame.columns):
        supplied = frame[name].to_numpy(float)
        columns[name] = np.where(np.isnan(supplied), columns[name], supplied)
    return frame.assign(**columns)


def _padded(close: Floats) -> "pd.Series[float]":
    # The library answers None for a short series, so a row's value would depend on how many
    # rows follow it. The padding comes after every real row and is cut off again.
    return pd.Series(np.concatenate([close, np.ones(max(0, _LONG_ENOUGH - len(close)))]))
