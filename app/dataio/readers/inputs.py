"""Which reader each input needs."""

from app.dataio.calendars import load_calendar
from app.dataio.readers.bars import read_bars
from app.dataio.readers.expiries import read_expiries
from app.dataio.readers.reading import Table
from app.dataio.readers.table import Source
from app.dataio.readers.text import read_text
from app.market.calendar import Calendar
from app.settings.reading import DEFAULTS, ReadOptions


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
    match name.rpartition("_")[2]:
        case "expiries":
            return read_expiries(source, options, index=index)
        case "news" | "sentiment" | "transcript" as kind:
            return read_text(source, kind, options, calendar=calendar)
        case "hourly" | "daily" as interval:
            return read_bars(source, interval, options, in_session=calendar.keeps, name=name)
    return read_bars(source, "minute", options, in_session=calendar.keeps, name=name)
