"""What a user hands to the grader: their trades, and perhaps the figures to expect."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.dataio.readers import ReadOptions, read_table
from app.errors import InputError
from app.pairs.pnl import TITLES, Figures
from app.pairs.strategy import LEGS
from app.storage import formats
from app.wording import count

# Each is a share of the expected figure. Entries are shown, and not graded.
TOLERANCES = {
    "total_trades_per_leg": 0.05,
    "total_pnl": 0.02,
    "max_drawdown": 0.02,
    "annualized_sharpe": 0.05,
}


@dataclass(frozen=True)
class Expected:
    figures: Figures
    tolerances: dict[str, float] = field(default_factory=TOLERANCES.copy)
    source: str = "our trades on the same bars"


def read_trades(path: Path, bars: int, options: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """The changes of position in a file, for data of `bars` bars, and what was left out."""
    columns = ("bar", *LEGS)
    table = read_table(path, dict.fromkeys(columns, ()), numbers=columns, options=options)
    frame, notes = table.frame[list(columns)], list(table.notes)

    def refuse(wrong: NDArray[np.bool_], column: str, cure: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            place = f"{path}, trade {row + 1:,} of {len(frame):,}"
            raise InputError(f"{place}: {column} is {frame[column].iloc[row]:.15g}. {cure}")

    bar = frame["bar"].to_numpy(float)
    refuse((bar < 0) | (bar != np.floor(bar)), "bar", "Number the bars 0, 1, 2 and so on.")
    for leg in LEGS:
        refuse(~frame[leg].isin([-1, 0, 1]).to_numpy(), leg, "A position is -1, 0 or 1.")
    refuse(
        bar > bars,
        "bar",
        f"The data ends at bar {bars - 1}, counting from 0 only the in-session minutes that both "
        "files have. Make the trades from the same bars, or check --data-dir, --start and --end.",
    )
    refuse(np.diff(bar, prepend=-1) <= 0, "bar", "Give each bar once, in rising order.")

    trades = frame.astype(np.int64)
    changes = np.diff(trades[list(LEGS)].to_numpy(), axis=0, prepend=0).any(axis=1)
    if idle := int((~changes).sum()):
        notes.append(f"{path.name}: left out {count(idle, 'row')} with no change of position.")
    if (changes & (bar == bars)).any():
        notes.append(f"{path.name}: left out the trade at bar {bars}, which is after the last bar.")
    return trades[changes & (bar < bars)].reset_index(drop=True), notes


def read_expected(path: Path, fill: str) -> Expected:
    """A JSON object of figures, bare or as `ground_truth`, with `tolerances` if it has its own."""
    example = 'Write it like {"total_trades_per_leg": 1376, "total_pnl": 661.6}.'
    try:
        document = json.loads(path.read_bytes(), parse_int=float)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}. {example}") from None

    def mapping(part: Any) -> dict[str, Any]:
        if not isinstance(part, dict):
            raise InputError(f"{path} must hold names with their figures. {example}")
        return part

    version = mapping(document).get("format_version")
    if isinstance(version, float) and math.isfinite(version):
        formats.METRICS.refuse_newer(path, int(version))
    if document.get("fill", fill) != fill:
        raise InputError(f"{path} holds the figures of another fill than {fill}. Set --fill to it.")

    given = mapping(document.get("ground_truth", document))
    tolerances = {**TOLERANCES, **mapping(document.get("tolerances", {}))}
    # A misspelt name would go ungraded without a word. A backtest's metrics.json has many more.
    named = {*tolerances, *(given if version is None else ())}
    if unknown := sorted(named - {*TITLES, "tolerances", "fill", "max_exposure_ratio"}):
        raise InputError(f"{path}: {unknown[0]!r} is not a figure. Use {', '.join(TITLES)}.")
    figures = {name: given[name] for name in TITLES if name in given}
    for name, figure in figures.items():
        if figure is not None and not _is_number(figure):
            raise InputError(f"{path}: {name} is {figure!r}, not a number. {example}")
    for name, share in tolerances.items():
        if not _is_number(share) or not 0 <= share <= 1:
            raise InputError(f"{path}: the tolerance of {name} is {share!r}. Write 2% as 0.02.")
    if not figures.keys() & tolerances.keys():
        raise InputError(f"{path} has none of {', '.join(TOLERANCES)}. {example}")
    return Expected(figures, tolerances, f"the figures in {path}")


def _is_number(value: object) -> bool:
    return isinstance(value, float) and math.isfinite(value)
