"""The columns of a contract file, and the files that look like one but are not."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from app.dataio.contracts.tickers import KINDS
from app.dataio.readers import bars
from app.dataio.readers.containers import each_sheet
from app.dataio.readers.headers import CLOCK, PRICES, Layout, MissingColumn, key
from app.dataio.readers.sheet import Sheet
from app.errors import InputError
from app.settings.reading import ReadOptions

NAMING = ("ticker", "symbol", "expiry", "strike", "type")  # with no header, the ticker is "symbol"
_EXTRAS = ("volume", "oi", "lot", "synthetic")
_HEADERS = {
    **{name: bars.LAYOUT.names[name] for name in ("datetime", CLOCK, *PRICES, "volume")},
    "ticker": (
        "tradingsymbol",
        "symbol",
        "contract",
        "instrument",
        "underlying",
        "name",
        "stock code",
    ),
    "expiry": ("expiry date", "expiry dt", "expiration", "expiration date"),
    "strike": ("strike price", "strike pr"),
    "type": ("option type", "option typ", "opt type", "right", "instrument type", "ce pe", "cp"),
    "oi": ("open interest", "open int"),
    "lot": ("lot size", "market lot"),
    "synthetic": (),
}
ALL = Layout(
    names=_HEADERS,
    optional=(CLOCK, *NAMING, *_EXTRAS),
    numbers=(*PRICES, *_EXTRAS),
    time="datetime",
)


def _without(*columns: str) -> Layout:
    names = {name: headers for name, headers in ALL.names.items() if name not in columns}
    return replace(ALL, names=names, numbers=[name for name in ALL.numbers if name in names])


NAMES_AND_TIMES = _without(*PRICES, *_EXTRAS)
BARS = _without(*NAMING, "oi")
BARS_WITH_OI = _without(*NAMING)


def sheets_of(
    file: Path, needed: Layout, options: ReadOptions, only: Container[int] | None = None
) -> Iterator[Sheet]:
    """The file's tables, or `only` those at some positions, with the `needed` columns at least."""
    # Only Parquet can leave columns unread. In other files they help to find the header.
    layout = needed if file.suffix.lower() in (".parquet", ".pq") else ALL
    try:
        yield from each_sheet(file, layout.told(options.column), only)
    except MissingColumn as error:
        if _are_ticks(error.titles):
            raise InputError(
                f"{file} holds ticks, with one price in a row, and not 1-minute bars. Join each "
                "minute's ticks into a bar with an open, high, low, close and volume."
            ) from None
        raise


def type_column(file: Path, options: ReadOptions) -> str | None:
    """The header of a column that tells calls from puts, whatever it is called."""
    sheet = next(sheets_of(file, ALL, options))
    taken = sheet.header.positions.values()
    for title in (title for at, title in enumerate(sheet.header.titles) if at not in taken):
        told = replace(options, column={**options.column, "type": title})
        if "type" in (sheet := next(sheets_of(file, NAMES_AND_TIMES, told))).cells:
            kinds = {
                KINDS.get(str(cell).upper()) for cell in sheet.column("type").unique().tolist()
            }
            if kinds & {"CE", "PE"}:
                return title
    return None


def _are_ticks(titles: Sequence[str]) -> bool:
    """A header with a last price and no open, or a first row of date, time, price and so on."""
    keys = set(map(key, titles))
    if keys & {"ltp", "lastprice", "lasttradedprice", "price"}:
        return "open" not in keys
    return any(re.search(r"\d:\d\d:\d\d", title) for title in titles[:3])
