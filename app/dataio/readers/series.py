"""A user's own series, such as India VIX: one number for each time."""

import shlex

import numpy as np
import pandas as pd

from app.dataio.options import DEFAULTS, ReadOptions
from app.dataio.readers import bars, conventions
from app.dataio.readers.conventions import MINUTE, Days, times_of, usual_step
from app.dataio.readers.headers import CLOCK, Layout, key
from app.dataio.readers.numbers import matches, tidy
from app.dataio.readers.reading import STRIDE, Reading, Table
from app.dataio.readers.symbols import keep_one_instrument
from app.dataio.readers.table import (
    Part,
    Source,
    blank,
    joined,
    load,
    require_numbers,
    require_zone,
)
from app.dataio.readers.times import midnight, to_india
from app.errors import InputError
from app.market.session import OPEN

CLOSES = ("close", "close price", "closing price", "closing index value", "c")
OTHER_COLUMNS = (CLOCK, "open", "high", "low", "symbol", "synthetic")  # none is the value
# Vendors stamp a whole day with its midnight, 09:00 or the open, in India time or in UTC.
DAY_LABELS = (0, 9 * 60, OPEN, 18 * 60 + 30, 3 * 60 + 30, 3 * 60 + 45, 5 * 60 + 30)
SECOND = np.timedelta64(1, "s")


def read_series(source: Source, options: ReadOptions = DEFAULTS, *, name: str = "series") -> Table:
    """Read a series into the columns `datetime` and `value`, oldest first.

    A time of midnight marks a daily value, which is known once its day is over. Any other value
    is known just after its time, so a bar's close is stamped with the bar's last second.

    Args:
        source: A file, a folder of files, or a DataFrame, with a time column and a value column.
            That is the one called value, close or as the series is, or else the only other one.
        options: How to read what could be read two ways.
        name: The name of the series.
    """
    usual = bars.LAYOUT.names
    layout = Layout(
        {"datetime": usual["datetime"], "value": (*CLOSES, name, "price")}
        | {column: usual[column] for column in OTHER_COLUMNS},
        optional=OTHER_COLUMNS,
        numbers=("value", "open", "high", "low", "synthetic"),
        time="datetime",
        midnight_is_date=True,
        any_header="value",
        keeps_spare=True,
    )
    reading, parts = load(source, layout, options, options.text_timezone, name)
    for part in parts:
        frame = part.frame.sort_values("datetime", kind="stable")
        frame = reading.skip(frame, blank(reading, frame, "value"), "with no value")
        frame = require_numbers(reading, frame, "value")
        # The check for two instruments compares each close with the next open.
        part.frame = frame.assign(open=frame["value"], close=frame["value"])
    keep_one_instrument(reading, parts)
    for part in parts:
        if len(part.frame):
            _refuse_categories(part)
            _stamp_when_known(reading, part)
    frame = joined(parts).filter(["datetime", "value", "synthetic"])
    frame = frame.sort_values("datetime", kind="stable")
    if frame.empty:
        raise InputError(f"{reading.path} has no values. Export it again, or remove it.")
    return reading.table(bars.one_row_a_time(reading, frame, ["value"], "another value"))


def _refuse_categories(part: Part) -> None:
    """Refuse several series in one file, such as flows by investor, and name each one's flags."""
    rows = part.frame.drop_duplicates(["datetime", "value"])
    if rows["datetime"].duplicated(keep=False).mean() <= 0.5:
        return
    for title, column in part.sheet.spare_texts().items():
        names = tidy(column.take(rows.index.to_numpy() % STRIDE))
        pairs = pd.DataFrame({"time": times_of(rows), "name": names.to_numpy()})
        if matches(names, r"\pL").all() and not pairs.duplicated().any():
            choices = (f"--symbol {shlex.quote(name)}" for name in pairs["name"].unique()[:5])
            flag = f"--column {shlex.quote(f'symbol={title}')}"
            raise InputError(
                f"{part.sheet.name} holds several series, which the column {title!r} tells apart. "
                f"Choose one with {' or '.join(f'{flag} {choice}' for choice in choices)}."
            )


def _stamp_when_known(reading: Reading, part: Part) -> None:
    """Move each value to when it became known. For a bar's close, that is the bar's end."""
    times = times_of(part.frame)
    is_date = times == midnight(times)
    if is_date.all():
        return
    days = Days.of(times)
    is_bars = "open" in part.sheet.cells or key(part.sheet.title("value")) in map(key, CLOSES)
    if len(np.unique(times)) == len(days.sizes):  # one row a day
        if is_bars or np.isin(days.first, DAY_LABELS).all():
            conventions.to_dates(reading, part)
            reading.how.append("daily values")
        else:
            require_zone(reading, part, "datetime")
        return
    timed = times[~is_date]
    if part.zoneless and (part.zoned or not conventions.keeps_nse_hours(timed)):
        timed = to_india(timed, "UTC")
        if part.zoned or not conventions.keeps_nse_hours(timed):
            require_zone(reading, part, "datetime")
        reading.note("the times are UTC, so they were converted to India time", part.sheet)
    if is_bars:
        minutes = usual_step(timed) or np.diff(np.unique(times)).min() / MINUTE
        timed = timed + (round(minutes * 60) - 1) * SECOND
        reading.how.append(f"each close counts from the end of its {minutes:g}-minute bar")
    part.frame.loc[~is_date, "datetime"] = timed
