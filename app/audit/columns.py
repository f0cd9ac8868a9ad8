"""Supplied indicators that sit in the wrong row. No replay shows these: the row itself is early."""

import numpy as np
import pandas as pd

from app.audit.finding import Finding
from app.dataio import Data, indicators
from app.wording import count

_SHIFTS = sorted(range(-10, 11), key=abs)
_WARM_UP = 40  # rows in which ways of starting an average still differ
_FEWEST_ROWS = 20
_MATCHING = 0.98  # two columns agree if their changes correlate this well


def check_columns(data: Data) -> list[Finding]:
    findings = []
    for name in (data.hourly_name, "nifty_daily"):
        if table := data.tables.get(name):
            ours = pd.DataFrame(indicators.computed(table.frame["close"].to_numpy()))
            findings += [
                _compare(f"{table.source.name}: {column}", table.frame[column], mine[_WARM_UP:])
                for column, mine in ours.items()
                if column in table.frame
            ]
    return findings or [Finding("pass", "No indicator column is supplied, so none can be shifted.")]


def best_shift(supplied: "pd.Series[float]", ours: "pd.Series[float]") -> tuple[int, float] | None:
    """How many rows ahead of ours the supplied values are, and their correlation unshifted.

    Changes are compared, not levels: a smooth series looks much like itself a row later.
    None where there are too few rows to tell.
    """
    theirs, mine = supplied.diff(), ours.reindex(supplied.index).diff()
    if (theirs.notna() & mine.notna()).sum() < _FEWEST_ROWS:
        return None
    with np.errstate(all="ignore"):  # a constant column has no correlation
        fit = pd.Series({rows: theirs.corr(mine.shift(-rows)) for rows in _SHIFTS}).fillna(0)
    ahead = _SHIFTS[int(fit.argmax())]
    clear = fit[ahead] >= _MATCHING or fit[ahead] - fit[0] > 0.5
    return ahead if clear else 0, float(fit[0])


def shifted(what: str, ahead: int) -> Finding:
    harm = "later, which shows the future" if ahead > 0 else "earlier, which is stale"
    return Finding(
        "FAIL",
        f"{what} is shifted: each row holds the value of {count(abs(ahead), 'row')} {harm}. "
        "Move it back, or remove it.",
    )


def _compare(what: str, supplied: "pd.Series[float]", ours: "pd.Series[float]") -> Finding:
    match best_shift(supplied, ours):
        case (0, fit) if fit >= _MATCHING:
            return Finding("pass", f"{what} moves with the recomputed one (r = {fit:.3f}).")
        case (0, fit):
            return Finding(
                "unsure",
                f"{what} differs from the recomputed one (r = {fit:.2f}), though no shift "
                "explains it. It may use other settings; remove it to have it computed.",
            )
        case (ahead, _):
            return shifted(what, ahead)
    return Finding("unsure", f"{what} has too few rows to compare with a recomputed one.")
