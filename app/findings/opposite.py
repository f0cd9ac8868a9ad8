"""Trades with their sides reversed, for the test against random sides."""

from typing import Any

import numpy as np
import pandas as pd

from app.accounting import STILL_OPEN
from app.findings.rows import bar_rows, last_ticks, square_off_times
from app.market.bars import Bars
from app.models import Position, Trade
from app.results import Run
from app.simulator import carry

_KEPT = ["trade_id", "entry_time", "entry_price", "exit_time", "exit_price", "exit_reason"]
_OTHER_SIDE = {"long": "short", "short": "long"}
# A replay may have no end but the run's. The simulator scans every bar that it is given, so without
# this limit the time would grow with the square of the run's length.
_BARS_AT_ONCE = 400


def mirrored(signals: pd.DataFrame) -> pd.DataFrame:
    """The other side of each signal, entered and left when the real one was."""
    twice_the_entry = 2 * signals["entry_price"]
    return signals[_KEPT].assign(
        side=signals["side"].map(_OTHER_SIDE),
        first_stop=(twice_the_entry - signals["first_stop"]).round(6),
        first_target=(twice_the_entry - signals["first_target"]).round(6),
    )


def replayed(signals: pd.DataFrame, run: Run) -> pd.DataFrame:
    """The other side of each signal, played by the simulator with its stop and target mirrored."""
    other = _squared_off(mirrored(signals).assign(**_flattenings(signals, run)), run)
    bars = Bars.of(run.bars)
    first, end = (bar_rows(run.bars, other[time]) for time in ("entry_time", "exit_time"))
    exits = {name: _values(other, name) for name in ("exit_time", "exit_price", "exit_reason")}
    openings = ("side", "entry_time", "entry_price", "first_target", "first_stop")
    for row, position in enumerate(map(Position, *(_values(other, name) for name in openings))):
        if trade := _exit(position, bars, first[row], end[row]):
            for name, column in exits.items():
                column[row] = getattr(trade, name)
    return other.assign(
        **{n: pd.Series(column, other.index, other[n].dtype) for n, column in exits.items()}
    )


def _values(signals: pd.DataFrame, column: str) -> list[Any]:
    """List a column's values, with times as the plain datetimes that the simulator takes."""
    return list(signals[column].to_numpy().tolist())


def _exit(position: Position, bars: Bars, first: int, end: int) -> Trade | None:
    for start in range(first, end, _BARS_AT_ONCE):
        state = carry(position, bars[start : min(start + _BARS_AT_ONCE, end)])
        if isinstance(state, Trade):
            return state
    return None


def _squared_off(signals: pd.DataFrame, run: Run) -> pd.DataFrame:
    limit = pd.Series(square_off_times(signals["entry_time"], run.info), signals.index)
    if not (late := signals["exit_time"] > limit).any():
        return signals
    row = np.minimum(bar_rows(run.bars, limit), len(run.bars) - 1)
    return signals.assign(
        exit_time=signals["exit_time"].mask(late, limit),
        exit_price=signals["exit_price"].mask(late, run.bars["open"].to_numpy()[row]),
        exit_reason=signals["exit_reason"].mask(late, "square_off"),
    )


def _flattenings(signals: pd.DataFrame, run: Run) -> dict[str, Any]:
    """Work out how each replay is closed if it reaches neither its stop nor its target.

    It closes when the decider closed the real trade. If a level ended the real one first, it is
    given as many more ticks as this decider holds a position, on average, before closing it.
    """
    log = run.prices
    opened, ended = (last_ticks(signals[time], log) for time in ("entry_time", "exit_time"))
    chosen = signals["exit_reason"].isin(["flip", "no_trade"]).to_numpy()
    usual_ticks = round((ended - opened).sum() / chosen.sum()) if chosen.any() else len(log)
    flat_at_night = run.info.independent_days or run.info.square_off is not None
    day_ends = np.flatnonzero((log["phase"] == "closing") & flat_at_night)
    # len(log) stands for a tick that has not come yet.
    latest = np.append(day_ends, len(log))[np.searchsorted(day_ends, opened, side="right")]
    row = np.minimum(ended + usual_ticks, latest)
    tick = log.iloc[np.minimum(row, len(log) - 1)].set_axis(signals.index)
    real = chosen | signals["exit_reason"].isin(["day_end", "square_off"]).to_numpy()
    return {
        "exit_time": signals["exit_time"].where(real, tick["timestamp"]),
        "exit_price": signals["exit_price"].where(real, tick["last_price"]),
        "exit_reason": np.where(real | (row < len(log)), "no_trade", STILL_OPEN),
    }
