"""A user's series whose times are too early. It then predicts the index far too well."""

import numpy as np
import pandas as pd

from app.audit.finding import Finding
from app.market import Market
from app.market.bars import Bars
from app.market.market import Series

_FEWEST_VALUES = 30
_MOST_CORRELATION = 0.25  # that an honest series has with the index's next move, by rank
_BEYOND_CHANCE = 4  # standard errors


def check_series(market: Market) -> list[Finding]:
    return [_check(name, series, market.minutes) for name, series in market.series.items()]


def _check(name: str, series: Series, minutes: Bars) -> Finding:
    # Each change of value meets the index's move from when it is known until the next one is.
    edges = minutes.time.searchsorted(series.known_at)
    first, after = edges[1:-1], edges[2:]
    has_bars = first < after
    pairs = pd.DataFrame(
        {
            "change": np.diff(series.values)[:-1][has_bars],
            "move": minutes.close[after[has_bars] - 1] / minutes.open[first[has_bars]],
        }
    )
    if len(pairs) < _FEWEST_VALUES:
        return Finding("unsure", f"The series {name} has too few values to test its times.")
    fit = pairs.rank().corr().fillna(0).to_numpy()[0, 1]
    if abs(fit) > max(_MOST_CORRELATION, _BEYOND_CHANCE / len(pairs) ** 0.5):
        return Finding(
            "FAIL",
            f"The series {name} foretells the index's next move (r = {fit:.2f}), so its times are "
            "most likely too early. Give each value the time at which it became known, and a "
            "daily value its date alone.",
        )
    return Finding("pass", f"The series {name} does not foretell the index (r = {fit:.2f}).")
