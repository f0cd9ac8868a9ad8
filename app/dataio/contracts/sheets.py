"""The tables in a contract file, and the contract that each of their rows belongs to."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.dataio.contracts.naming import KINDS, Cells
from app.dataio.options import ReadOptions
from app.dataio.readers import bars
from app.dataio.readers.containers import each_sheet
from app.dataio.readers.headers import CLOCK, Layout, MissingColumn, key
from app.dataio.readers.numbers import NONE, parse_numbers, says_none
from app.dataio.readers.sheet import Sheet
from app.dataio.readers.times import parse_times
from app.errors import InputError
from app.market.bars import PRICES

_NAMING = ("ticker", "symbol", "expiry", "strike", "type")  # with no header, the ticker is "symbol"
_EXTRAS = ("volume", "oi", "lot", "synthetic")
_TICKERS = ("tradingsymbol", "symbol", "contract", "instrument")
_HEADERS = {
    **{name: bars.LAYOUT.names[name] for name in ("datetime", CLOCK, *PRICES, "volume")},
    "ticker": (*_TICKERS, "underlying", "name", "stock code"),
    "expiry": ("expiry date", "expiry dt", "expiration", "expiration date"),
    "strike": ("strike price", "strike pr"),
    "type": ("option type", "option typ", "opt type", "right", "instrument type", "ce pe", "cp"),
    "oi": ("open interest", "open int"),
    "lot": ("lot size", "market lot"),
    "synthetic": (),
}
_ALL = Layout(_HEADERS, (CLOCK, *_NAMING, *_EXTRAS), (*PRICES, *_EXTRAS), time="datetime")
BAR_COLUMNS = replace(_ALL, names={n: _HEADERS[n] for n in _HEADERS if n not in _NAMING})


class RowSpans(NamedTuple):
    """A sheet's rows, grouped into spans that name their contract alike."""

    cells: list[Cells]
    first_days: list[date | None]  # None where no row has a time, as in a title or a total
    last_days: list[date]
    of_row: NDArray[np.intp]
    date_order: str | None  # if the sheet's dates prove one
    one_series: bool  # it has several strikes, no expiry, and one row for each time


def sheets_of(file: Path, options: ReadOptions) -> Iterator[Sheet]:
    """The file's tables that have rows. A large Parquet file comes a part at a time."""
    if file.stat().st_size < 8:  # a line end at most
        return
    try:
        sheets = each_sheet(file, _ALL.told(options.column))
        yield from (sheet for sheet in sheets if len(sheet.rows))
    except MissingColumn as error:
        keys = set(map(key, error.titles))
        has_last_price = keys & {"ltp", "lastprice", "lasttradedprice", "price"}
        # With no header, the first row of ticks is a date, a time with seconds, and a price.
        has_seconds = any(re.search(r"\d:\d\d:\d\d", title) for title in error.titles[:3])
        if "open" not in keys and (has_last_price or has_seconds):
            raise InputError(
                f"{file} holds ticks, with one price in a row, and not 1-minute bars. Join each "
                "minute's ticks into a bar with an open, high, low, close and volume."
            ) from None
        raise


def type_column(file: Path, options: ReadOptions) -> str | None:
    """The header of a column that tells calls from puts, whatever it is called."""
    header = next(sheets_of(file, options)).header
    taken = header.positions.values()
    for title in (title for at, title in enumerate(header.titles) if at not in taken):
        sheet = next(sheets_of(file, replace(options, column={**options.column, "type": title})))
        cells = sheet.column("type").unique().tolist() if "type" in sheet.cells else []
        if any(KINDS.get(str(cell).upper()) in ("CE", "PE") for cell in cells):
            return title
    return None


def spans_in(sheet: Sheet, options: ReadOptions) -> RowSpans:
    """Group the rows by the cells that name a contract. No price is read."""
    moments = parse_times(sheet, "datetime", options.date_order, CLOCK in sheet.cells)
    times = moments.in_india()
    if np.isnat(times).all():
        raise InputError(
            f"{sheet.name}: {sheet.title('datetime')} holds no dates or times, but "
            f"{sheet.text('datetime', 0)[:40]!r}. Write times like 2024-01-31 09:15."
        )
    starts, span = _stretches(sheet)

    def extreme_days(pick: np.ufunc) -> Any:
        found = np.full(span.max() + 1, np.datetime64("NaT", "ns"))
        pick.at(found, span, pick.reduceat(times, starts))
        return found.astype("datetime64[D]").tolist()

    cells, expiry_order = _cells(sheet.take(starts[np.unique(span, return_index=True)[1]]), options)
    strikes = {one.strike for one in cells if not one.expiry} - {None}
    one_series = len(strikes) > 1 and pd.Series(times).dropna().is_unique
    of_row, order = span.repeat(np.diff(starts, append=len(times))), moments.order or expiry_order
    return RowSpans(cells, extreme_days(np.fmin), extreme_days(np.fmax), of_row, order, one_series)


def _stretches(sheet: Sheet) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each stretch of rows that name one contract, and its span's number.

    Most files keep a contract's rows together, so there are far fewer stretches than rows.
    """
    columns = [sheet.cells[name].combine_chunks() for name in _NAMING if name in sheet.cells]
    codes = [np.asarray(pc.dictionary_encode(column).indices.fill_null(-1)) for column in columns]
    begins = np.append(True, np.zeros(len(sheet.rows) - 1, bool))
    for code in codes:
        begins[1:] |= code[1:] != code[:-1]
    starts = np.flatnonzero(begins)
    span = np.zeros(len(starts), np.intp)
    for code in codes:
        span, _ = pd.factorize(span * len(starts) + pd.factorize(code[starts])[0])
    return starts, span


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
