"""The strategy: its parameters, its z-scores, and the changes of position that they call for."""

import math
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field
from pydantic.dataclasses import dataclass

from app.errors import InputError, SettingError
from app.flags import CHECKED, Amount, Count, Settings
from app.market.session import Floats

LEGS = ("nifty_position", "banknifty_position")
SIDES = {1: "long spread", 0: "flat", -1: "short spread"}  # by the NIFTY leg
EXPOSURE_LIMIT = 0.80

# How many bars after its signal's close an order is filled.
FILLS = {"signal-close": 0, "next-close": 1}

# A spread that moves by less than this share of the price moves only by rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, config=CHECKED)
class PairsStrategy(Settings):
    hedge_ratio: Amount = 0.35  # shapes the spread only; each leg is always one unit
    window: Annotated[int, Field(ge=2)] = 60
    entry_z: Amount = 2.0
    exit_z: Amount = 0.5
    cooldown: Count = 30

    def __post_init__(self) -> None:
        if self.exit_z > self.entry_z:
            raise SettingError(
                "exit_z",
                f"{self.exit_z:g} is above the entry's {self.entry_z:g}, so a position would be "
                "past its exit when it is opened. Lower it.",
            )


def generate_trades(
    nifty_df: pd.DataFrame,
    banknifty_df: pd.DataFrame,
    *,
    hedge_ratio: float = PairsStrategy.hedge_ratio,
    window: int = PairsStrategy.window,
    entry_z: float = PairsStrategy.entry_z,
    exit_z: float = PairsStrategy.exit_z,
    cooldown: int = PairsStrategy.cooldown,
) -> pd.DataFrame:
    """One row for each change of position: `bar`, `nifty_position` and `banknifty_position`.

    `bar` counts rows from 0, and is the bar after the signal's.

    Args:
        nifty_df: Has `Close`, and `Date` as a column or the index, oldest first.
        banknifty_df: The same, with the same dates.
        hedge_ratio: The spread is NIFTY less this times BANKNIFTY.
        window: The bars in the z-score, and in the warm-up.
        entry_z: Enter when |z| is above this.
        exit_z: Exit when |z| is below this.
        cooldown: The bars to sit out after an exit.
    """
    strategy = PairsStrategy(hedge_ratio, window, entry_z, exit_z, cooldown)
    nifty, banknifty = _closes(nifty_df, "nifty_df"), _closes(banknifty_df, "banknifty_df")
    _check_aligned(_dates(nifty_df), _dates(banknifty_df))
    return trades_from(z_scores(nifty, banknifty, strategy), strategy)


def spread_of(nifty: Floats, banknifty: Floats, strategy: PairsStrategy) -> Floats:
    return nifty - strategy.hedge_ratio * banknifty


def z_scores(nifty: Floats, banknifty: Floats, strategy: PairsStrategy) -> Floats:
    """Each bar's z-score, or NaN where its window is not full, lacks a price or is flat."""
    if len(nifty) < strategy.window:
        return np.full(len(nifty), np.nan)
    with np.errstate(all="ignore"):
        above_mean, std = _rolling(spread_of(nifty, banknifty, strategy), strategy.window)
        return np.where(std > _ROUNDING * np.abs(nifty), above_mean / std, np.nan)


def _rolling(values: Floats, window: int) -> tuple[Floats, Floats]:
    """Each value less its window's mean, and that window's standard deviation (ddof 1).

    A running sum, as in pandas' `rolling`, carries the rounding of every bar that has passed
    through it. So the values are cut into rows of one window. Any window is then the tail of one
    row and the head of the next, and is summed from its own bars alone, measured from the first
    bar of that head.
    """
    rows = np.full((math.ceil(len(values) / window) + 1, window), np.nan)
    rows.ravel()[window : window + len(values)] = values
    origin = rows[1:, :1]
    heads, tails = rows[1:] - origin, rows[:-1, :0:-1] - origin

    def window_sums(heads: Floats, tails: Floats) -> Floats:
        sums = heads.cumsum(axis=1)
        sums[:, :-1] += tails.cumsum(axis=1)[:, ::-1]
        return sums

    mean = window_sums(heads, tails) / window
    variance = (window_sums(heads**2, tails**2) - window * mean**2) / (window - 1)
    return (heads - mean).ravel()[: len(values)], np.sqrt(variance).ravel()[: len(values)]


def trades_from(z: Floats, strategy: PairsStrategy) -> pd.DataFrame:
    """The changes of position that the z-scores call for. Entries and exits take turns."""
    size = np.abs(z[:-1])  # a signal on the last bar has no bar to trade on
    # As bytes, because `find` stops at the first hit and numpy's searches do not.
    entries, exits = (size > strategy.entry_z).tobytes(), (size < strategy.exit_z).tobytes()
    signals, ready = [], strategy.window
    while (entered := entries.find(True, ready)) >= 0:
        signals.append(entered)
        if (exited := exits.find(True, entered + 1)) < 0:
            break
        signals.append(exited)
        ready = exited + 1 + strategy.cooldown

    bars = np.array(signals, dtype=np.int64)
    side = -np.sign(z[bars]).astype(np.int64)
    side[1::2] = 0
    return pd.DataFrame({"bar": bars + 1, LEGS[0]: side, LEGS[1]: -side})


def _column(frame: pd.DataFrame, *names: str) -> "pd.Series[Any] | None":
    places = {str(name).strip().lower(): place for place, name in enumerate(frame.columns)}
    return next((frame.iloc[:, places[name]] for name in names if name in places), None)


def _closes(frame: pd.DataFrame, name: str) -> Floats:
    if (column := _column(frame, "close")) is None:
        raise InputError(f"{name} has no Close column. It has {list(frame.columns)}.")
    try:
        closes = column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: Close must hold numbers, or NaN for none: {error}.") from None
    if (wrong := closes <= 0).any():
        bar = wrong.argmax()
        raise InputError(f"{name}: Close is {closes[bar]:g} at bar {bar}. Use NaN for no price.")
    return np.asarray(closes)


def _dates(frame: pd.DataFrame) -> "pd.Index[Any]":
    column = _column(frame, "date", "datetime")
    return frame.index if column is None else pd.Index(column)


def _check_aligned(nifty: "pd.Index[Any]", banknifty: "pd.Index[Any]") -> None:
    fault = None
    if len(nifty) != len(banknifty):
        fault = f"nifty_df has {len(nifty):,} rows and banknifty_df has {len(banknifty):,}"
    elif not nifty.equals(banknifty) and (differs := nifty != banknifty).any():
        bar = int(differs.argmax())
        fault = f"bar {bar} is {nifty[bar]!r} in nifty_df and {banknifty[bar]!r} in banknifty_df"
    if fault:
        raise InputError(f"The frames are not aligned: {fault}. Keep the Dates that both have.")
    # Parsing every date would take seconds, so only the first and last are checked.
    if len(nifty) and isinstance(nifty[0], str):
        ends = pd.to_datetime(nifty[[0, -1]], format="ISO8601", errors="coerce", utc=True)
        nifty = ends.dropna()
    if isinstance(nifty, pd.DatetimeIndex) and not nifty.dropna().is_monotonic_increasing:
        raise InputError("The frames are not in time order. Sort both by Date, oldest first.")
