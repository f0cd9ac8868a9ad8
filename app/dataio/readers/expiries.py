"""A list of expiry dates, for a run that has no contract bars."""

import re
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from app.dataio.options import DEFAULTS, ReadOptions
from app.dataio.readers.headers import Layout
from app.dataio.readers.numbers import matches, tidy
from app.dataio.readers.reading import Table
from app.dataio.readers.sheet import Column, Sheet
from app.dataio.readers.symbols import MONTH, NO_EXPIRY
from app.dataio.readers.table import Source, joined, parse_sheets, sheets_of
from app.errors import InputError
from app.models.instruments import INDICES, index_named, ticker_words

USUAL_HEADERS = ("expiry date", "expiry dt", "expiration", "expiration date", "expiries")
EXCHANGE_HEADERS = ("FininstrmActlXpryDt", "XpryDt")  # in the daily file of NSE and of BSE
DHAN_HEADERS = ("SEM_EXPIRY_DATE", "SM_EXPIRY_DATE")
LAYOUT = Layout(
    names={
        "expiry": (*USUAL_HEADERS, *EXCHANGE_HEADERS, *DHAN_HEADERS, "date"),
        "symbol": ("underlying", "TckrSymb", "index", "ticker", "tradingsymbol"),
    },
    optional=["symbol"],
    time="expiry",
    keeps_spare=True,
)
# Monthly expiries are at most five weeks apart. A date further off is not the next expiry, but a
# sign that the list lacks some.
MAX_TO_EXPIRY = pd.Timedelta(days=42)


def read_expiries(source: Source, options: ReadOptions = DEFAULTS, *, index: str) -> Table:
    """Read the expiry dates of `index` into the column `expiry`: each date once, in order.

    The source may be a plain list, a broker's list of instruments or the exchange's daily file.
    """
    layout = LAYOUT.told(options.column)
    path, sheets = sheets_of(source, layout, "expiries")
    own = [_rows_of(sheet, index_named(index)) for sheet in sheets]
    if not any(len(sheet.rows) for sheet in own):
        raise InputError(f"{path} has no expiry date of {index}. Add them, or remove it.")
    reading, parts = parse_sheets(path, own, layout, options)
    kept, total = (sum(len(sheet.rows) for sheet in each) for each in (own, sheets))
    if kept < total:
        reading.how.append(f"{kept:,} of {total:,} rows, which are those of {index}")
    dates = joined(parts)["expiry"].dt.normalize().drop_duplicates().sort_values()
    return reading.table(dates.to_frame())


def _rows_of(sheet: Sheet, index: str) -> Sheet:
    """Leave out the rows of other underlyings. Any column may name them, or their contracts."""
    known = INDICES | {index}
    spare = (_underlyings(column, index) for column in sheet.spare_texts().values())
    naming = [names for names in spare if names.isin(known).any()]
    if "symbol" in sheet.cells:
        naming.append(_underlyings(sheet.column("symbol"), index))
    if not naming:
        return sheet
    names = pd.concat(naming, axis=1)
    own = names.eq(index).any(axis=1) | names.eq("").all(axis=1)
    return sheet.take(np.flatnonzero(own & ~matches(tidy(sheet.column("expiry")), NO_EXPIRY)))


def _underlyings(column: Column, index: str) -> "pd.Series[str]":
    """Give the index that each cell names: NIFTY25D2326000CE and `Nifty 50` are both NIFTY."""
    # No day or year begins with 5, so SENSEX50's contracts do not pass for those of SENSEX.
    ticker = re.compile(rf"({'|'.join(INDICES | {index})}) ?([0-4]\d|{MONTH.upper()})")

    def underlying(cell: str) -> str:
        found = ticker.match(ticker_words(cell))
        return found[1] if found else index_named(cell)

    text = tidy(column)
    # An instrument list has 100,000 tokens and prices, which need not be looked at one by one.
    cells = pd.Series(pc.if_else(matches(text, r"\pL"), text, "").to_numpy(zero_copy_only=False))
    return cells.map({cell: underlying(cell) for cell in cells.unique()})


def known_from(expiries: Table) -> dict[date, datetime]:
    """Say from when each date is the next expiry. Dates that are added later do not change it."""
    dates = expiries.frame["expiry"]
    after_the_last = dates.shift() + pd.Timedelta(days=1)
    since = (dates - MAX_TO_EXPIRY).mask(after_the_last > dates - MAX_TO_EXPIRY, after_the_last)
    return {day.date(): at.to_pydatetime() for day, at in zip(dates, since, strict=True)}
