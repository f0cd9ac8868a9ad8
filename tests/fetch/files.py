from pathlib import Path

import pandas as pd

from app.dataio.readers import find_input, read_bars
from tests.fetch.stand_in import synthetic_bars


def assert_holds(name, symbol, interval, first, last):
    """The input, as a run would read it, is exactly the stand-in's bars for those days."""
    wanted = synthetic_bars(symbol, interval, first, last)
    found = read_bars(find_input(Path("market"), name), interval).frame[wanted.columns]
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False, check_exact=True)


def assert_banknifty(first, last):
    assert_holds("banknifty_1m", "BANKNIFTY", "minute", first, last)


def contents(directory="market"):
    files = [path for path in Path(directory).rglob("*") if path.is_file() and path.name != ".lock"]
    return {str(path.relative_to(directory)): path.read_bytes() for path in files}
