"""Turn sheets into frames of times, numbers and text, as every kind of input needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.dataio.options import DEFAULTS, ReadOptions
from app.dataio.readers.columnar import read_frame
from app.dataio.readers.containers import open_sheets
from app.dataio.readers.headers import CLOCK, LABEL, Layout, key, says_ist, says_utc
from app.dataio.readers.numbers import distinct, matches, parse_numbers, respell, says_none, tidy
from app.dataio.readers.reading import STRIDE, Reading, Table
from app.dataio.readers.sheet import Column, Kind, Sheet, Unsettled
from app.dataio.readers.times import TimeColumn, convert, midnight, parse_times
from app.errors import InputError
from app.market.session import TIMEZONE, Floats, Times
from app.wording import count

EXCEL_ROWS = 1_048_576
TYPED = (Kind.PARQUET, Kind.FEATHER, Kind.FRAME)  # no spreadsheet writes these
TOTAL = r"(?i)^(grand |sub-?)?(totals?|sum|average|mean|count)\b"

Source = Path | pd.DataFrame
T = TypeVar("T")


@dataclass
class Part:
    """One sheet's rows. Their index leads back to the sheet: see `Reading.origin`."""

    sheet: Sheet
    frame: pd.DataFrame
    zoned: bool  # the file states its zone, and the times are India's already
    zoneless: Sequence[int] = ()  # the rows of a text or series whose clock time has no known zone


def read_table(
    source: Source,
    columns: Mapping[str, Sequence[str]],
    *,
    numbers: Sequence[str] = (),
    time: str | None = None,
    optional: Sequence[str] = (),
    options: ReadOptions = DEFAULTS,
) -> Table:
    """Read any small table, in the order of its rows.

    Args:
        source: A file, a folder of files, or a DataFrame.
        columns: Each column's name, and the other headers that stand for it.
        numbers: The columns that hold numbers.
        time: The column that holds dates or times. The rest hold text.
        optional: The columns that may be absent, or have empty cells.
        options: How to read what could be read two ways.
    """
    reading, parts = load(source, Layout(columns, optional, numbers, time), options)
    frame = joined(parts)
    for name in numbers:
        if name not in optional:
            frame = require_numbers(reading, frame, name)
        elif name in frame:
            bad = unreadable(reading, frame, name)
            frame = reading.reject(frame, bad, partial(_no_number, reading, name))
    return reading.table(frame)


def load(
    source: Source,
    layout: Layout,
    options: ReadOptions,
    zone: str | None = None,
    name: str = "table",
) -> tuple[Reading, list[Part]]:
    """Open and parse an input. `name` is what messages call a DataFrame."""
    layout = layout.told(options.column)
    return parse_sheets(*sheets_of(source, layout, name), layout, options, zone)


def sheets_of(source: Source, layout: Layout, name: str) -> tuple[Path, list[Sheet]]:
    """Open an input, and give what messages call it and its sheets."""
    if isinstance(source, pd.DataFrame):
        path = Path(f"{name} (DataFrame)")
        return path, [read_frame(source, str(path), layout)]
    return source, open_sheets(source, layout)


def parse_sheets(
    path: Path,
    sheets: Sequence[Sheet],
    layout: Layout,
    options: ReadOptions,
    zone: str | None = None,
) -> tuple[Reading, list[Part]]:
    """Parse the rows that are data. `zone` is the zone of the times that state none."""
    reading = Reading(path, sheets, options)
    if (files := len({sheet.name for sheet in sheets})) > 1:
        reading.how.append(f"{files:,} files or sheets, joined")

    def parse_its_times(sheet: Sheet, order: str | None) -> tuple[TimeColumn | None, str | None]:
        if layout.time is None:
            return None, None
        moments = parse_times(sheet, layout.time, order, CLOCK in sheet.cells)
        return moments, moments.order

    def parse_its_numbers(sheet: Sheet, mark: str | None) -> tuple[dict[str, Floats], str | None]:
        names = [name for name in layout.numbers if name in sheet.cells]
        values, proven = parse_numbers(sheet, names, mark)
        if proven == "comma":
            reading.how.append("decimal commas")
        return values, proven

    times = _parse_alike(sheets, parse_its_times, options.date_order)
    numbers = _parse_alike(sheets, parse_its_numbers, options.decimal)
    parts = [_part(reading, n, layout, times[n], numbers[n], zone) for n in range(len(sheets))]
    return reading, parts


def joined(parts: Sequence[Part]) -> pd.DataFrame:
    return pd.concat([part.frame for part in parts if len(part.frame)] or [parts[0].frame])


def require_numbers(reading: Reading, frame: pd.DataFrame, name: str) -> pd.DataFrame:
    return reading.reject(frame, frame[name].array.isna(), partial(_no_number, reading, name))


def require_zone(reading: Reading, part: Part, name: str) -> None:
    """Refuse clock times with no zone, as texts and series often come in UTC and do not say so."""
    if len(part.zoneless):
        row = part.zoneless[0]
        cells = (reading.written(row, each) for each in (name, CLOCK) if each in part.sheet.cells)
        raise InputError(
            f"{part.sheet.name}, row {part.sheet.rows[row % STRIDE]}: {' '.join(cells)} states no "
            "time zone. A UTC time that is read as India time would be shown five and a half "
            "hours early. Add --text-timezone Asia/Kolkata or --text-timezone UTC, or end "
            f"the header {part.sheet.title(name)!r} with _ist or _utc."
        )


def unreadable(reading: Reading, frame: pd.DataFrame, name: str) -> NDArray[np.bool_]:
    """Mark the rows whose cell in column `name` is neither a value nor "none"."""
    missing = np.flatnonzero(frame[name].array.isna())
    sheets, positions = np.divmod(frame.index[missing].to_numpy(), STRIDE)
    marks = np.zeros(len(frame), bool)
    for index in np.unique(sheets):
        if name in (sheet := reading.sheets[index]).cells:
            here = sheets == index
            marks[missing[here]] = ~says_none(sheet.column(name).take(positions[here]))
    return marks


def blank(reading: Reading, frame: pd.DataFrame, name: str) -> NDArray[np.bool_]:
    """Mark the rows whose cell in column `name` is empty, or says "none"."""
    return np.isnan(frame[name].to_numpy()) & ~unreadable(reading, frame, name)


def _parse_alike(
    sheets: Sequence[Sheet],
    parse: Callable[[Sheet, str | None], tuple[T, str | None]],
    told: str | None,
) -> list[T]:
    """Parse each sheet. A sheet that reads two ways follows the others, if they all agree."""
    results: dict[int, T] = {}
    ways: dict[int, str | None] = {}
    doubts = []
    for index, sheet in enumerate(sheets):
        try:
            results[index], ways[index] = parse(sheet, told)
        except Unsettled as doubt:
            doubts.append(doubt)
    proven = set(ways.values()) - {None}
    if len(proven) == 1 and (agreed := proven.pop()) != told:
        for index, sheet in enumerate(sheets):
            if index not in results or (told and not ways[index]):
                results[index] = parse(sheet, agreed)[0]
    elif doubts:
        raise doubts[0]
    return [results[index] for index in range(len(sheets))]


def _part(
    reading: Reading,
    index: int,
    layout: Layout,
    moments: TimeColumn | None,
    numbers: Mapping[str, Floats],
    zone: str | None,
) -> Part:
    sheet = reading.sheets[index]
    _describe(reading, sheet, layout)
    time_names = [name for name in (layout.time, CLOCK) if name and name in sheet.cells]
    titles = [sheet.title(name) for name in time_names]
    in_utc = any(map(says_utc, titles))
    # A header with our own name for the column may have been given only so that it is found.
    if any(says_ist(title) and key(title) != key(layout.time or "") for title in titles):
        zone = None
    zoned = in_utc or bool(moments and moments.zoned.any())
    columns: dict[str, Any] = {}
    for name in layout.names:
        if moments and name == layout.time:
            converted = " with a zone, converted to India time" if zoned else ""
            reading.how.append(moments.spelling + converted)
            columns[name] = moments.in_india("UTC" if in_utc else zone)
            if layout.midnight_is_date:
                columns[name] = _with_dates(reading, sheet, moments, columns[name])
        elif name in sheet.cells and name != CLOCK:
            columns[name] = numbers[name] if name in numbers else _strings(sheet.column(name))
    frame = pd.DataFrame(columns, pd.RangeIndex(len(sheet.rows)) + index * STRIDE, copy=False)
    frame = _drop_titles_and_totals(reading, sheet, layout, frame)
    _compare_twins(reading, sheet, layout, frame)
    frame = _reject_overfull(reading, sheet, frame)

    def no_time(row: int) -> str:
        cells = (f"{sheet.title(name)} is {reading.written(row, name)}" for name in time_names)
        return f"{' and '.join(cells)}, not a date or a time"

    if layout.time:
        bad = frame[layout.time].array.isna()
        frame = reading.reject(frame, bad, no_time, "Write times like 2024-01-31 09:15")
    if not (moments and layout.midnight_is_date) or zone or in_utc or any(map(says_ist, titles)):
        return Part(sheet, frame, zoned)
    zoneless = ~moments.zoned & (moments.written != midnight(moments.written))
    return Part(sheet, frame, zoned, list(frame.index[zoneless[frame.index.to_numpy() % STRIDE]]))


def _with_dates(reading: Reading, sheet: Sheet, moments: TimeColumn, india: Times) -> Times:
    """Turn each midnight back into its date: read as 05:30, a day's news would precede the day."""
    dates = midnight(moments.written)
    is_date = moments.written == dates
    # A program may have moved such dates to India time already. A few at 05:30 are real times.
    utc = convert(india, TIMEZONE, "UTC")
    utc_midnight = moments.zoned & (utc == midnight(utc))
    if utc_midnight.sum() * 2 > moments.zoned.sum():
        is_date |= utc_midnight
        dates = np.where(utc_midnight, utc, dates)
    if (is_date & (india != dates)).any():
        reading.note("times of exactly midnight in another zone were read as dates", sheet)
    elif moments.epoch and sheet.kind == Kind.JSON:
        reading.note(
            "epoch times were read as UTC; if pandas wrote them from India times they are 5:30 "
            "late, so save again with date_format='iso'",
            sheet,
        )
    return np.where(is_date, dates, india)


def _strings(column: Column) -> Any:
    """Text, trimmed, with one spelling of line ends, spaces and accented letters."""
    text = respell(pc.fill_null(column.cast(pa.string()), ""), {r"\r\n?": "\n", "\xa0": " "})
    codes, spellings = distinct(text)
    return pd.Series(spellings, dtype=str).str.normalize("NFC").str.strip().array.take(codes)


def _no_number(reading: Reading, name: str, row: int) -> str:
    return f"{name} is {reading.written(row, name)}, not a number"


def _describe(reading: Reading, sheet: Sheet, layout: Layout) -> None:
    """Record how a sheet was read, and warn of what may be wrong with it as a whole."""
    encoding = f" in {sheet.encoding}" if sheet.encoding else ""
    reading.how.append(sheet.kind.value + encoding)
    for name in sheet.header.positions:
        if key(name) != key(sheet.title(name)) and name != "symbol":
            reading.how.append(f"{name} from {sheet.title(name)}")
        if name in layout.chosen and key(sheet.title(name)) not in map(key, layout.chosen[name]):
            reading.note(
                f"it lacks the header that --column gives for {name}, "
                f"so {sheet.title(name)!r} was read",
                sheet,
            )
    if sheet.encoding == "Windows-1252":
        reading.note(
            f"not UTF-8, so read as {sheet.encoding}; save it as UTF-8 if letters look wrong", sheet
        )
    if sheet.kind not in TYPED and sheet.rows.max() == EXCEL_ROWS:
        reading.note(
            f"ends at Excel's limit of {count(EXCEL_ROWS, 'row')}, so it may be cut short", sheet
        )


def _drop_titles_and_totals(
    reading: Reading, sheet: Sheet, layout: Layout, frame: pd.DataFrame
) -> pd.DataFrame:
    """Drop what was never data: empty rows, comments, units, repeated headers and a footer."""
    lead = next(
        name for name in (layout.time, *layout.numbers, *layout.names) if name and name in frame
    )
    # A row is data if its leading time or number was read. In a table of text, any row may not be.
    leading = frame[lead].array
    doubtful = np.asarray(leading.isna()) | (leading.dtype.kind == "O")
    if not doubtful.any():
        return frame
    sound, positions = np.flatnonzero(~doubtful), np.flatnonzero(doubtful)
    first, last = (sound[0], sound[-1]) if len(sound) else (0, len(frame) - 2)
    rows = sheet.take(positions)
    texts = {name: tidy(rows.column(name)) for name in sheet.header.positions}
    label = tidy(rows.column(LABEL)) if LABEL in rows.cells else texts[lead]

    filled = sum(~matches(text, r"^(|-+|:?-+:?)$") for text in texts.values())
    digits = sum(matches(text, r"\d") for text in texts.values())
    comment = matches(label, r"^(# |#$|//|```|\x1a)")
    header_again = np.asarray(pc.equal(pc.utf8_lower(texts[lead]), sheet.title(lead).lower()))
    units = (positions < first) & (digits == 0) & bool(layout.numbers)
    prose = (filled < len(layout.required)) & matches(label, r"^\D") & ~matches(texts[lead], r"^\d")
    total = matches(label, TOTAL) | matches(texts[lead], TOTAL)
    footer = (positions > last) & (total | (prose & bool(layout.numbers)))
    unwanted = (filled == 0) | comment | header_again | units | footer
    if unwanted.any():
        reading.how.append("skipped empty rows, remarks or totals")
    return frame.drop(frame.index[positions[unwanted]])


def _compare_twins(reading: Reading, sheet: Sheet, layout: Layout, frame: pd.DataFrame) -> None:
    """Refuse two required columns that share a title and differ. Optional ones get a note."""
    for name in sheet.header.positions:
        for twin in sheet.header.twins(name):
            one, other = (pc.utf8_lower(tidy(sheet.column(column))) for column in (name, twin))
            differs = np.asarray(pc.not_equal(one, other), bool)[frame.index.to_numpy() % STRIDE]
            if not differs.any():
                continue
            fault = f"more than one column called {sheet.title(name)!r}"
            if name in layout.required or name == CLOCK:
                raise InputError(
                    f"{sheet.name} has {fault}, as when two instruments stand side by side. They "
                    f"differ in {reading.place(frame.index[differs][0])}. Keep one of them."
                )
            reading.note(f"it has {fault}, and they differ; the first was read", sheet)


def _reject_overfull(reading: Reading, sheet: Sheet, frame: pd.DataFrame) -> pd.DataFrame:
    def why(row: int) -> str:
        cells = sheet.overfull[sheet.rows[row % STRIDE]]
        return f"there are {cells} cells under {len(sheet.header.titles)} column names"

    if not sheet.overfull:
        return frame
    bad = sheet.rows.isin(list(sheet.overfull))[frame.index.to_numpy() % STRIDE]
    return reading.reject(frame, bad, why, "Put quotes round each cell that holds the separator")
