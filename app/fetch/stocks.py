"""Daily stock bars for IndicatorsEnv.

Every split or dividend restates all the prices before it, so new bars joined to old ones would
show a fall that never happened. A stock's whole history is therefore asked for at once.
"""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from app.dataio.readers import find_input
from app.fetch.source import DAY, PRICES, Source, finished_span, last_finished_day
from app.fetch.store import has_header, read_stored, refuse_synthetic
from app.storage.files import claim, write_atomic

INDEX = "NIFTY50"
COLUMNS = ["datetime", *PRICES, "adj_close", "volume"]
TEN_YEARS = 3653 * DAY


class NotUpdated(Exception):
    """One symbol is left as it was. The others can still be fetched."""


def fetch_stocks(
    source: Source, directory: Path, symbols: Sequence[str], start: date | None, end: date | None
) -> list[str]:
    """Fetch each symbol and the index. Returns a line for each one that is left as it was."""
    first, last = finished_span(last_finished_day("daily", source.calendar), start, end, TEN_YEARS)
    refuse_synthetic(directory)
    failures = []
    with claim(directory):
        for symbol in dict.fromkeys([*symbols, INDEX]):
            try:
                days = _update(source, directory, symbol, first, last)["datetime"].dt.date
            except NotUpdated as reason:
                failures.append(f"{symbol}: {reason}")
            else:
                source.say(f"{symbol} has {len(days):,} bars, {days.min()} to {days.max()}.")
    return failures


def _update(source: Source, directory: Path, symbol: str, first: date, last: date) -> pd.DataFrame:
    path, stored = directory / f"{symbol}.csv", None
    if found := find_input(directory, symbol):
        if found != path or not has_header(path, COLUMNS):
            raise NotUpdated(f"{found} is your own file. Move it away to fetch a new one.")
        stored = read_stored(path, "daily", source.calendar)
        oldest, newest = stored["datetime"].min().date(), stored["datetime"].max().date()
        open_days = source.calendar.open_days
        if not open_days(first, oldest - DAY) and not open_days(newest + DAY, last):
            return stored
        first, last = min(first, oldest), max(last, newest)
    bars = source.bars(symbol, "daily", first, last)
    if bars.empty:
        raise NotUpdated(
            f"{source.name} sent no bars from {first} to {last}. "
            "Check its NSE symbol and the dates, or try again later."
        )
    if stored is not None:
        bars = _with_days_left_out(bars, stored, path)
    write_atomic(path, bars[COLUMNS].astype({"volume": "Int64"}).to_csv(index=False))
    return bars


def _with_days_left_out(bars: pd.DataFrame, stored: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Keep the stored days that the reply lacks, unless a split or dividend restated prices."""
    left_out = stored[~stored["datetime"].isin(bars["datetime"])]
    if left_out.empty:
        return bars
    both = stored.merge(bars, on="datetime")
    old, new = both[["close_x", "adj_close_x"]], both[["close_y", "adj_close_y"]]
    if both.empty or not np.allclose(old, new, rtol=1e-4, equal_nan=True):
        raise NotUpdated(
            f"the reply lacks {len(left_out):,} of the days in {path} and does not match the rest. "
            "Try again later, or move that file away to take the shorter history."
        )
    return pd.concat([left_out, bars]).sort_values("datetime")
