"""One sheet's rows, grouped by the cells that name a contract. No price is read."""

from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.dataio.contracts.layout import NAMING
from app.dataio.contracts.naming import Cells, Name
from app.dataio.readers.headers import CLOCK, PRICES
from app.dataio.readers.numbers import NONE, parse_numbers, says_none
from app.dataio.readers.sheet import Sheet
from app.dataio.readers.times import parse_times
from app.errors import InputError
from app.market.session import Times
from app.settings.reading import ReadOptions


@dataclass(eq=False)
class SheetMap:
    """Where a sheet is, and the number of the span that each of its rows belongs to."""

    file: Path
    position: int  # among the file's sheets
    name: str
    span_of_row: NDArray[Any]
    date_orders: set[Any]  # those that its dates prove
    one_series: bool  # it has several strikes, no expiry, and one row for each time
    kept: Sheet | None = None  # the sheet itself, to save parsing its file again


@dataclass(slots=True, eq=False)
class Span:
    """The rows of one sheet that name their contract alike."""

    sheet: SheetMap
    number: int
    cells: Cells
    first: datetime
    last: datetime
    rows: int
    first_row: int  # as a spreadsheet numbers it
    name: Name = field(init=False)

    def overlaps(self, first: date, last: date) -> bool:
        return self.first.date() <= last and first <= self.last.date()


def spans_in(sheet: Sheet, file: Path, position: int, options: ReadOptions) -> list[Span]:
    """Rows with no time at all, such as a title or a total, make no span."""
    moments = parse_times(sheet, "datetime", options.date_order, CLOCK in sheet.cells)
    times = moments.in_india()
    if not len(times):
        return []
    starts, span = _runs(sheet)
    first_rows = starts[np.unique(span, return_index=True)[1]]
    firsts, lasts = (_extreme(pick, times, starts, span) for pick in (np.fmin, np.fmax))
    if not any(firsts):
        raise InputError(
            f"{sheet.name}: {sheet.title('datetime')} holds no dates or times, but "
            f"{sheet.text('datetime', 0)[:40]!r}. Write times like 2024-01-31 09:15."
        )
    examples = sheet.take(first_rows)
    cells, expiry_order = _cells(examples, options)
    strikes = {one.strike for one in cells if not one.expiry} - {None}
    lengths = np.diff(starts, append=len(times))
    where = SheetMap(
        file,
        position,
        sheet.name,
        span.astype(np.min_scalar_type(len(cells))).repeat(lengths),
        {moments.order, expiry_order} - {None},
        len(strikes) > 1 and pd.Series(times).dropna().is_unique,
    )
    sizes = np.bincount(span, lengths).astype(int).tolist()
    found = enumerate(zip(cells, firsts, lasts, sizes, examples.rows.tolist(), strict=True))
    return [Span(where, number, *facts) for number, facts in found if firsts[number]]


def _runs(sheet: Sheet) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each run of rows that name one contract, and the number of its span.

    Most files keep a contract's rows together, so there are far fewer runs than rows.
    """
    columns = [sheet.cells[name].combine_chunks() for name in NAMING if name in sheet.cells]
    codes = list(map(_codes, columns))
    begins = np.append(True, np.zeros(len(sheet.rows) - 1, bool))
    for code in codes:
        begins[1:] |= code[1:] != code[:-1]
    starts = np.flatnonzero(begins)
    span = np.zeros(len(starts), np.intp)
    for code in codes:
        span, _ = pd.factorize(span * len(starts) + pd.factorize(code[starts])[0])
    return starts, span


def _codes(column: Any) -> NDArray[Any]:
    """Whole numbers that are equal where the cells are."""
    if column.null_count or not pa.types.is_integer(column.type):
        column = pc.dictionary_encode(column).indices
    return np.asarray(column.fill_null(-1) if column.null_count else column)


def _extreme(
    pick: np.ufunc, times: Times, starts: NDArray[np.intp], span: NDArray[np.intp]
) -> list[Any]:
    """Each span's first or last time, and None if it has none."""
    found = np.full(span.max() + 1, np.datetime64("NaT", "ns"))
    pick.at(found, span, pick.reduceat(times, starts))
    return list(found.astype("datetime64[m]").tolist())


def _cells(sheet: Sheet, options: ReadOptions) -> tuple[list[Cells], str | None]:
    """Each row's cells, and the order of day and month if the expiries prove it."""
    size, order = len(sheet.rows), None

    def texts(column: str) -> list[str]:
        cells = sheet.column(column).to_pylist() if column in sheet.cells else [""] * size
        stripped = (str(cell).strip() for cell in cells)
        return ["" if text.lower() in NONE else text for text in stripped]

    expiries, strikes = np.full(size, np.datetime64("NaT", "D")), np.full(size, np.nan)
    if "expiry" in sheet.cells:
        moments = parse_times(sheet, "expiry", options.date_order)
        expiries, order = moments.in_india().astype("datetime64[D]"), moments.order
    if "strike" in sheet.cells:
        # The prices show whether the comma in 42,200 is a decimal mark.
        numbers = [name for name in ("strike", *PRICES) if name in sheet.cells]
        strikes = parse_numbers(sheet, numbers, options.decimal)[0]["strike"]
    tickers = texts("ticker" if "ticker" in sheet.cells else "symbol")
    positive = [strike if strike > 0 else None for strike in strikes.tolist()]
    cells = list(map(Cells, tickers, expiries.tolist(), positive, texts("type")))
    for column, missing in (("strike", np.isnan(strikes)), ("expiry", np.isnat(expiries))):
        if column in sheet.cells and missing.any():
            for row in np.flatnonzero(missing & ~says_none(sheet.column(column))):
                cells[row] = cells[row]._replace(unreadable=(column, sheet.text(column, int(row))))
    return cells, order
