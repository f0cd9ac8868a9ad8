"""A stock's indicators: computed once into a table, and read from it a row at a time."""

from itertools import pairwise
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
import pandas_ta_classic as ta
from numpy.typing import NDArray

from app.dataio.indicators import macd, rsi
from app.indicators_env.splits import Adjusted

WARM_UP = 200  # bars, for the longest average
_WIDTH = 36
_VOLUME = 6  # the last columns, which are empty where a file has no volume


def indicator_table(stock: Adjusted) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Compute a row of indicators for each day, and mark the days on which all are ready.

    A smoothed indicator depends on every earlier bar, so all start afresh after each break.
    """
    table = np.full((len(stock.bars), _WIDTH), np.nan)
    for first, end in pairwise([0, *stock.breaks, len(table)]):
        if end - first >= WARM_UP:
            table[first:end] = _columns(stock.bars.iloc[first:end], stock.quotes[first:end])
    return table, np.isfinite(table[:, :-_VOLUME]).all(axis=1)


def _columns(bars: pd.DataFrame, quotes: NDArray[np.float64]) -> NDArray[np.float64]:
    close, volume = bars["close"], bars["volume"]
    high, low = bars[["high", "close"]].max(axis=1), bars[["low", "close"]].min(axis=1)
    scale = quotes / close

    def rupees(level: Any, digits: int = 2) -> Any:
        """Restate a level in the shares of its own day, as a trader's screen showed it."""
        return (scale * level).round(digits)

    strength = pd.Series(rsi(close.to_numpy()), close.index)
    sma_20, sma_50, sma_200 = (ta.sma(close, length) for length in (20, 50, 200))
    line, signal = (pd.Series(values, close.index) for values in macd(close.to_numpy())[:2])
    lower, _, upper, bandwidth, percent_b = _split(ta.bbands(close, 20, 2))
    atr = ta.atr(high, low, close, 14)
    typical, day_range = (high + low + close) / 3, high - low
    vwap = ta.vwma(typical, volume, 20)
    columns = [
        rupees(close),
        strength.round(2),
        strength.diff(),
        *map(rupees, (sma_20, sma_50, sma_200, ta.ema(close, 20), ta.ema(close, 50))),
        (100 * (close / sma_200 - 1)).round(2),
        (100 * (sma_20 / sma_50 - 1)).round(2),
        (sma_20 > sma_50).astype(float).diff(),
        *(rupees(level, 4) for level in (line, signal, line - signal)),
        *map(rupees, (upper, lower)),
        percent_b.round(3),
        (bandwidth / 100).round(4),
        *_split(ta.adx(high, low, close, 14).round(2)),
        *_split(ta.stoch(high, low, close, k=14, d=3, smooth_k=1).round(2)),
        rupees(atr),
        (atr / ta.sma(atr, 20)).round(2),
        *map(rupees, (typical, 2 * typical - low, typical + day_range)),
        *map(rupees, (2 * typical - high, typical - day_range)),
        rupees(vwap),
        (100 * (close / vwap - 1)).round(2),
        (volume / volume.rolling(20).mean()).round(2),
        ta.mfi(high, low, close, volume, 14).round(2),
        ta.cmf(high, low, close, volume, length=20).round(4),
        ta.obv(close, volume).diff(5),
    ]
    return np.column_stack(columns)


def _split(frame: pd.DataFrame) -> list[Any]:
    return [frame[name] for name in frame]


def snapshot(row: list[float], momentum_pct: float) -> dict[str, Any]:
    """A stock's entry in an observation. Built anew each time, so an agent may change it."""
    (
        price, rsi_14, rsi_change,
        sma_20, sma_50, sma_200, ema_20, ema_50, to_sma_200, sma_spread, cross,
        line, signal, histogram,
        upper, lower, percent_b, bandwidth,
        adx, plus_di, minus_di,
        k, d,
        atr, atr_ratio,
        pivot, r1, r2, s1, s2,
        vwap, to_vwap, volume_ratio, mfi, cmf, obv_change,
    ) = row  # fmt: skip
    enhanced_volume = {
        "vwap": vwap,
        "price_vs_vwap_pct": to_vwap,
        "volume_ratio": volume_ratio,
        "mfi": mfi,
        "cmf": cmf,
        "obv_trend": "up" if obv_change > 0 else "down",
    }
    unknown = not isfinite(vwap + volume_ratio + mfi + cmf + obv_change)
    return {
        "current_price": price,
        "rsi_14": rsi_14,
        "rsi_trend": "up" if rsi_change > 0 else "down",
        "price_momentum_pct": momentum_pct,
        "indicators": {
            "moving_averages": {
                "sma_20": sma_20,
                "sma_50": sma_50,
                "sma_200": sma_200,
                "ema_20": ema_20,
                "ema_50": ema_50,
                "price_to_sma200_pct": to_sma_200,
                "sma20_to_sma50_pct": sma_spread,
                "golden_cross": cross > 0,
                "death_cross": cross < 0,
                "signal": "bullish" if sma_20 > sma_50 else "bearish",
            },
            "macd": {
                "macd_line": line,
                "signal_line": signal,
                "histogram": histogram,
                "signal": "bullish" if histogram > 0 else "bearish",
            },
            "bollinger_bands": {
                "upper": upper,
                "middle": sma_20,
                "lower": lower,
                "percent_b": percent_b,
                "bandwidth": bandwidth,
                "squeeze": bandwidth < 0.1,
            },
            "adx": {
                "adx": adx,
                "plus_di": plus_di,
                "minus_di": minus_di,
                "trend_strength": "strong" if adx > 25 else "weak",
            },
            "stochastic": {
                "k": k,
                "d": d,
                "signal": "overbought" if k > 80 else "oversold" if k < 20 else "neutral",
            },
            "volatility": {
                "atr_14": atr,
                "volatility_ratio": atr_ratio,
                "regime": "high" if atr_ratio > 1.5 else "low" if atr_ratio < 0.7 else "normal",
            },
            "enhanced_volume": dict.fromkeys(enhanced_volume) if unknown else enhanced_volume,
            "pivot_points": {"pivot": pivot, "r1": r1, "r2": r2, "s1": s1, "s2": s2},
        },
    }
