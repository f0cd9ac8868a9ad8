"""Telling a sheet's rows of data from what stands around and between them."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from app.dataio.readers.headers import CLOCK, LABEL, Layout
from app.dataio.readers.numbers import matches, tidy
from app.dataio.readers.reading import STRIDE, Reading
from app.dataio.readers.sheet import Sheet
from app.errors import InputError

TOTAL = r"(?i)^(grand |sub-?)?(totals?|sum|average|mean|count)\b"


def data_rows(reading: Reading, sheet: Sheet, layout: Layout, frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` has a row for each of the sheet's. Keep those that are data and fit the header."""
    frame = _drop_titles_and_totals(reading, sheet, layout, frame)
    _compare_twins(reading, sheet, layout, frame)
    return _reject_overfull(reading, sheet, frame)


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
    """Columns with one title do no harm if they agree, or if a run can do without them."""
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
