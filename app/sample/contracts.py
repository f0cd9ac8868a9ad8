"""Synthetic futures and options, worked out from synthetic index bars by formula.

These contracts are only for trying the program out. No verdict on real data uses a modelled price.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.market.bars import PRICES
from app.market.session import CLOSE, Floats

CARRY = 0.06  # the yearly rate by which the future lies above the index
VOLATILITY = 0.14  # yearly, and close to that of the sample's random walk
STRIKE_STEP = 100
STRIKES_AROUND = 6  # on each side of the range that the index has covered
OPTION_LIFE = pd.Timedelta(days=10)
FUTURE_LIFE = pd.Timedelta(days=70)


def sample_futures(index: pd.DataFrame) -> pd.DataFrame:
    """Make the bars of one future for each month, which expires on its last Wednesday."""
    weekly = _wednesdays(index, FUTURE_LIFE + pd.Timedelta(days=31))
    frames = []
    for expiry in weekly[weekly.day + 7 > weekly.days_in_month]:
        bars = _alive(index, expiry, FUTURE_LIFE)
        growth = np.exp(CARRY * _years_left(bars, expiry))
        prices = {name: _to_tick(bars[name].to_numpy() * growth) for name in PRICES}
        frames.append(_labelled(bars["datetime"].to_numpy(), prices, expiry, "FUT", 0))
    return pd.concat(frames, ignore_index=True)


def sample_options(index: pd.DataFrame) -> Iterator[tuple[pd.Timestamp, pd.DataFrame]]:
    """Each Wednesday's expiry, with the bars of its calls and puts."""
    for expiry in _wednesdays(index, OPTION_LIFE):
        bars = _alive(index, expiry, OPTION_LIFE)
        if len(bars):
            lowest = int(bars["low"].min() // STRIKE_STEP) - STRIKES_AROUND
            highest = int(bars["high"].max() // STRIKE_STEP) + 1 + STRIKES_AROUND
            yield expiry, option_bars(bars, expiry, np.arange(lowest, highest + 1) * STRIKE_STEP)


def option_bars(
    index: pd.DataFrame, expiry: pd.Timestamp, strikes: NDArray[np.integer[Any]]
) -> pd.DataFrame:
    """Black-Scholes prices of a call and a put at each strike, on each of the index's bars."""
    from scipy.special import ndtr  # slow to import, and only this needs it

    strike, spread = strikes[:, None], VOLATILITY * np.sqrt(_years_left(index, expiry))
    calls, puts = {}, {}
    for name in PRICES:
        spot = index[name].to_numpy()
        above = np.log(spot / strike) / spread + spread / 2
        call = spot * ndtr(above) - strike * ndtr(above - spread)
        calls[name], puts[name] = _to_tick(call), _to_tick(call - spot + strike)
    puts["high"], puts["low"] = puts["low"], puts["high"]
    times = np.tile(index["datetime"].to_numpy(), len(strikes))
    out_of_the_money = (strike - index["close"].to_numpy()).ravel()
    sides = (
        _labelled(times, prices, expiry, kind, strikes.repeat(len(index))).assign(
            oi=_open_interest(sign * out_of_the_money)
        )
        for kind, prices, sign in (("CE", calls, 1), ("PE", puts, -1))
    )
    return pd.concat(sides, ignore_index=True)


def _wednesdays(index: pd.DataFrame, beyond: pd.Timedelta) -> pd.DatetimeIndex:
    days = index["datetime"].dt.normalize()
    return pd.date_range(days.min(), days.max() + beyond, freq="W-WED")


def _alive(index: pd.DataFrame, expiry: pd.Timestamp, life: pd.Timedelta) -> pd.DataFrame:
    return index[index["datetime"].between(expiry - life, expiry + pd.Timedelta(minutes=CLOSE))]


def _years_left(index: pd.DataFrame, expiry: pd.Timestamp) -> Floats:
    left = expiry + pd.Timedelta(minutes=CLOSE) - pd.DatetimeIndex(index["datetime"])
    return (left / pd.Timedelta(days=365)).to_numpy(float)


def _open_interest(points_out_of_the_money: Floats) -> NDArray[np.int64]:
    """Make up an open interest that peaks a few strikes out of the money and predicts nothing."""
    strikes_from_peak = np.abs(points_out_of_the_money // STRIKE_STEP - 3)
    return np.asarray(1_500_000 // (1 + strikes_from_peak), np.int64)


def _to_tick(prices: Floats) -> Floats:
    return np.maximum(np.round(prices.ravel() * 20) / 20, 0.05).round(2)


def _labelled(
    times: np.ndarray, prices: dict[str, Floats], expiry: pd.Timestamp, kind: str, strike: object
) -> pd.DataFrame:
    names = {"symbol": "BANKNIFTY", "expiry": str(expiry.date()), "strike": strike, "type": kind}
    return pd.DataFrame({**names, "datetime": times, **prices, "volume": 1500, "synthetic": 1})
