"""Splits and bonuses: taking out those that are known, and finding those that are not."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.errors import InputError

PRICES = ["open", "high", "low", "close"]

# A 3/4 bonus is no larger than a crash, so they are told apart by the open. NSE's price band
# keeps a crash's open within 10% of the last close, while a split shows in full at the open.
_GAP = -np.log(0.88)
_COLLAPSE = np.log(1.8)  # a close this far off is suspect whatever the open says
_NOISE = np.log(1.04)
_LONGEST_HOLIDAY = 14


@dataclass(frozen=True)
class Adjusted:
    bars: pd.DataFrame  # in the first day's shares, so that no later action moves a row
    quotes: NDArray[np.float64]  # each close as it was traded on its day
    breaks: list[int]  # rows that cannot be compared with the row before
    notes: list[str]


def adjust(symbol: str, daily: pd.DataFrame, factors: Mapping[pd.Timestamp, float]) -> Adjusted:
    """Take known splits out of `daily`, given the price factor on each ex-date, and find others."""
    bars = daily.reindex(columns=[*PRICES, "volume"]).astype(float)
    quotes = bars["close"].to_numpy(copy=True)
    if "adj_close" in daily and (daily["adj_close"] > 0).any():
        growth = (daily["adj_close"] / daily["close"]).where(lambda g: g > 0).ffill().bfill()
        _restate(bars, (growth / growth.iloc[0]).to_numpy())

    quoted_gaps, gaps = _moves(daily, "open"), _moves(bars, "open")
    stated, notes = {}, []
    for day, factor in factors.items():
        row = int(daily.index.searchsorted(day))
        if not 0 < row < len(daily):
            continue
        if 0 < abs(np.log(factor)) < _NOISE:
            notes.append(
                f"{symbol} {day.date()}: the factor {factor:g} is too near 1 to be found in the "
                "prices, and is left out. An adjusted close carries such small changes."
            )
            continue
        stated[row] = factor
        if _shows(gaps[row], factor):
            _restate(bars, np.where(np.arange(len(bars)) < row, 1, 1 / factor))
        if not _shows(quoted_gaps[row], factor):
            # The vendor has rewritten earlier prices, and their level gives the split away.
            quotes[:row] /= factor

    breaks = []
    moves = np.expm1(_moves(bars, "close"))
    for row in _jumps(bars):
        if stated.get(row) == 1:
            continue
        jump = f"{symbol} {daily.index[row].date()}: a jump of {moves[row]:+.0%}"
        if any(abs(row - near) <= 5 for near, factor in stated.items() if factor != 1):
            raise InputError(
                f"{jump} is left beside a corporate action. Give the ex-date, and the factor that "
                "the price was multiplied by: 1/5 if one share became five."
            )
        breaks.append(row)
        notes.append(f"{jump} is unexplained, so episodes keep clear of it.")
    silences = np.diff(daily.index.to_numpy()) // np.timedelta64(1, "D")
    for row in (np.flatnonzero(silences > _LONGEST_HOLIDAY) + 1).tolist():
        breaks.append(row)
        notes.append(
            f"{symbol} {daily.index[row].date()}: the bar before is {silences[row - 1]} days "
            "old, so episodes keep clear of the hole."
        )
    return Adjusted(bars, quotes, sorted(set(breaks)), notes)


def _restate(bars: pd.DataFrame, shares: NDArray[np.float64]) -> None:
    """Restate `bars` as the value of a holding of `shares`. Turnover stays as it was."""
    bars[PRICES] = bars[PRICES].mul(shares, axis=0)
    bars["volume"] /= shares


def _moves(bars: pd.DataFrame, price: str) -> NDArray[np.float64]:
    """Log changes from the close before."""
    return np.asarray(np.log(bars[price] / bars["close"].shift()), dtype=float)


def _shows(gap: float, factor: float) -> bool:
    """Whether an opening gap is more like this factor than like no action at all."""
    return bool(abs(gap - np.log(factor)) <= abs(gap))


def _jumps(bars: pd.DataFrame) -> list[int]:
    gap, move = _moves(bars, "open"), _moves(bars, "close")
    held = move * np.sign(gap) > _GAP / 2  # a freak opening trade is undone by the close
    return np.flatnonzero(((abs(gap) > _GAP) & held) | (abs(move) > _COLLAPSE)).tolist()
