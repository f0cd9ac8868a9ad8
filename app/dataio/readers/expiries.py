"""A list of expiry dates, for a run that has no contract bars."""

from dataclasses import replace
from datetime import date, datetime

import pandas as pd

from app.dataio.readers.reading import Table
from app.dataio.readers.table import Source, read_table
from app.errors import InputError
from app.models.instruments import index_named
from app.settings.reading import DEFAULTS, ReadOptions

COLUMNS = {
    "expiry": ("expiry date", "expiry dt", "expiration", "expiration date", "expiries", "date"),
    "symbol": ("underlying", "index", "ticker"),
}
# Monthly expiries are at most five weeks apart. A date further off is not the next expiry, but a
# sign that the list lacks some.
MAX_TO_EXPIRY = pd.Timedelta(days=42)


def read_expiries(source: Source, options: ReadOptions = DEFAULTS, *, index: str) -> Table:
    """The column `expiry`: each date once, in order. Rows that name another index are left out."""
    table = read_table(source, COLUMNS, time="expiry", optional=["symbol"], options=options)
    rows = table.frame
    if "symbol" in rows:
        rows = rows[rows["symbol"].fillna("").map(index_named).isin([index, ""])]
    if rows.empty:
        raise InputError(f"{table.source} has no expiry date of {index}. Add them, or remove it.")
    dates = rows["expiry"].dt.normalize().drop_duplicates().sort_values(ignore_index=True)
    return replace(table, frame=dates.to_frame())


def known_from(expiries: Table) -> dict[date, datetime]:
    """Each date counts from when it is the next one, so later dates can be added mid-run."""
    dates = expiries.frame["expiry"]
    after_the_last = dates.shift() + pd.Timedelta(days=1)
    since = (dates - MAX_TO_EXPIRY).mask(after_the_last > dates - MAX_TO_EXPIRY, after_the_last)
    return {day.date(): at.to_pydatetime() for day, at in zip(dates, since, strict=True)}
