"""Which reader each of the seven inputs needs."""

from pathlib import Path

from app.readers.bars import read_bars
from app.readers.options import DEFAULTS, ReadOptions
from app.readers.reading import Table
from app.readers.text import read_text


def read_input(name: str, path: Path, options: ReadOptions = DEFAULTS) -> Table:
    match name:
        case "news" | "sentiment" | "transcript":
            return read_text(path, name, options)
        case "banknifty_hourly":
            return read_bars(path, "hourly", options)
        case "nifty_daily":
            return read_bars(path, "daily", options)
    return read_bars(path, "minute", options)
