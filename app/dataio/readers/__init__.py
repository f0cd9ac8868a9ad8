"""Market data and text, read as users have them.

First `containers` opens files into sheets of cells, `table` turns cells into times and
numbers, and `bars`, `text` and `series` apply the rules of each kind of input.
"""

from functools import partial

from app.dataio.calendars import load_calendar
from app.dataio.options import DEFAULTS, INPUTS, ReadOptions
from app.dataio.readers.bars import read_bars
from app.dataio.readers.expiries import read_expiries
from app.dataio.readers.finding import find_input, find_series
from app.dataio.readers.reading import Table
from app.dataio.readers.series import read_series
from app.dataio.readers.symbols import misnamed
from app.dataio.readers.table import Source, read_table
from app.dataio.readers.text import read_text
from app.market.calendar import Calendar

__all__ = [
    "INPUTS",
    "ReadOptions",
    "Table",
    "find_input",
    "find_series",
    "misnamed",
    "read_bars",
    "read_input",
    "read_series",
    "read_table",
    "read_text",
]


def read_input(
    name: str,
    source: Source,
    options: ReadOptions = DEFAULTS,
    *,
    index: str = "BANKNIFTY",
    calendar: Calendar | None = None,
) -> Table:
    """One of a run's inputs, by its name. `load_data` describes the other arguments."""
    calendar = calendar or load_calendar()
    its_index, _, kind = name.rpartition("_")
    bars = partial(read_bars, in_session=calendar.keeps, name=name, index=its_index.upper())
    match kind:
        case "expiries":
            return read_expiries(source, options, index=index)
        case "news" | "sentiment" | "transcript":
            return read_text(source, kind, options, calendar=calendar)
        case "hourly" | "daily":
            return bars(source, kind, options)
    return bars(source, "minute", options, in_auction=calendar.in_auction, calendar=calendar)
