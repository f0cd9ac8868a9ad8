"""Which contract some rows belong to: by their columns, else their ticker, else the file's name."""

import re
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

from app.dataio.contracts import tickers
from app.dataio.contracts.tickers import KINDS, Ticker
from app.models.instruments import INDICES, Kind

_ADD_COLUMNS = "Add the columns expiry, strike and type"
_DATE = r"(?i:(expiry[\W_]*)?)(\d{4})-?(\d\d)-?(\d\d)"
# As in NIFTY_25950_CE_20251202. Two dates in a row are the period of a download.
_DATE_AFTER_TICKER = re.compile(rf"(?i:CE|PE|CALL|PUT|FUT)[ _-]{_DATE}(?!\d|\D+\d{{4}})")


class Cells(NamedTuple):
    """What a row's columns say about its contract. An absent or empty cell is "" or None."""

    ticker: str
    expiry: date | None
    strike: float | None = None
    type: str = ""
    unreadable: tuple[str, str] | None = None  # a column, and what stands in it


class Unnamed(NamedTuple):
    """Rows whose contract cannot be told."""

    problem: str
    kind: Kind | None = None
    beside_contracts: bool = False  # they may be a series that vendors put beside contracts
    untyped: bool = False  # an option that may be a call or a put


# A Ticker here has its kind and expiry, and an option its strike. Text names another underlying.
Name = Ticker | Unnamed | str


def name_of(index: str, cells: Cells, file: Cells, first: date, last: date) -> Name:
    """The contract that has these cells from `first` to `last`, in a file named as `file` says."""
    name = _name(index, cells, first, last)
    if file.ticker and (isinstance(name, Unnamed) or not cells.ticker):
        cells = cells._replace(ticker=file.ticker)
        name = _name(index, cells, first, last)
    if file.expiry and not cells.expiry and _lacks_the_day(name, file.expiry):
        name = _name(index, cells._replace(expiry=file.expiry), first, last)
    if isinstance(name, Ticker) and name.expiry and last > name.expiry:
        problem = f"it has a bar on {last}, after its expiry of {name.expiry}. Correct the file"
        return Unnamed(problem, name.kind)
    return name


def dates_in(file: Path, root: Path) -> dict[date, bool]:
    """The date of the file's nearest dated folder under `root`, then one that ends its ticker.

    Each comes with whether the name calls it an expiry. A bare date may be a trading day.
    """
    folders = (file.parent, *(each for each in file.parents if each.is_relative_to(root)))
    nearest = next(filter(None, (re.fullmatch(_DATE, folder.name) for folder in folders)), None)
    dates: dict[date, bool] = {}
    for found in filter(None, (nearest, _DATE_AFTER_TICKER.search(file.name))):
        with suppress(ValueError):
            dates.setdefault(date(*map(int, found.groups()[1:])), bool(found[1]))
    return dates


def _lacks_the_day(name: Name, expiry: date) -> bool:
    if isinstance(name, Ticker):
        could_expire = name.kind != "FUT" or expiry.day >= tickers.LAST_WEEK
        return name.month_only and _allows(name, expiry) and could_expire
    return isinstance(name, Unnamed)


def ticker_in(file: str, index: str) -> str:
    """The ticker in a file's name, which may have other words, as fyers_NIFTY2372019800PE has."""
    words = re.split(r"[\s_]+|-(?=\d{8}$)", file.partition(".")[0])
    for length in range(len(words), 0, -1):
        for start in range(len(words) - length + 1):
            ticker = " ".join(words[start : start + length])
            underlying, readings = tickers.split(ticker)
            is_an_index = underlying in ("", index, *INDICES) or "NIFTY" in underlying
            if is_an_index and any(reading.kind for reading in readings):
                return ticker
    return ""


def _name(index: str, cells: Cells, first: date, last: date) -> Name:
    underlying = tickers.underlying_of(cells.ticker)
    if underlying not in ("", index):
        garbled = index in cells.ticker and re.search(r"[^\w\s&!^.:|/-]", cells.ticker)
        return _unsettled(cells.ticker, (), first, last) if garbled else underlying
    kind = KINDS.get(cells.type.upper())
    if cells.unreadable and (kind, cells.unreadable[0]) != ("FUT", "strike"):
        column, written = cells.unreadable
        return Unnamed(f"{written[:40]!r} is no {column}. Correct the file")
    said = Ticker(kind, cells.strike or None, cells.expiry)
    if not (said.expiry and (kind == "FUT" or (kind and said.strike))):
        readings = tickers.split(cells.ticker)[1]
        if cells.expiry:
            readings = tuple(one for one in readings if _allows(one, cells.expiry)) or readings
        settled = tickers.settle(index, readings, first, last)
        if settled is None:
            return _unsettled(cells.ticker, readings, first, last)
        said = Ticker(
            kind or settled.kind,
            said.strike or settled.strike,
            said.expiry or settled.expiry,
            settled.month_only and not said.expiry,
        )
    return _complete(said, cells)


def _complete(said: Ticker, cells: Cells) -> Name:
    kind = said.kind or ("FUT" if said.expiry and not said.strike else None)
    if kind == "FUT" and said.expiry:
        return Ticker(kind, None, said.expiry, said.month_only)
    if kind == "FUT":
        return Unnamed(
            f"{cells.ticker or 'the future'} has no expiry, so its rolls cannot be found and two "
            "contracts would be read as one. Add an expiry column",
            kind,
            beside_contracts=True,
        )
    if kind and said.strike and said.expiry:
        return said
    if kind and said.strike:
        return Unnamed(
            f"nothing gives the expiry of {said.strike:g} {kind}. Add an expiry column, or put "
            "the file in a folder that is named after it, such as expiry-2024-01-10",
            kind,
        )
    if said.strike:
        problem = f"the type is {cells.type[:40]!r}" if cells.type else "nothing gives the type"
        return Unnamed(f"{problem}. Write CE, PE or FUT in a column called type", untyped=True)
    return Unnamed(
        f"nothing says which contract this is. {_ADD_COLUMNS}, or a ticker such as "
        "BANKNIFTY25JAN2447000CE in a column or in the file's name",
        kind,
        beside_contracts=said == Ticker(),
    )


def _allows(reading: Ticker, expiry: date) -> bool:
    if reading.expiry and reading.month_only:
        return reading.expiry.replace(day=1) == expiry.replace(day=1)
    return reading.expiry in (None, expiry)


def _unsettled(ticker: str, readings: tuple[Ticker, ...], first: date, last: date) -> Unnamed:
    if not readings:
        return Unnamed(f"the ticker {ticker[:40]!r} is in no known spelling. {_ADD_COLUMNS}")
    expiries = " or ".join(
        f"{one.expiry:%B %Y}" if one.month_only else str(one.expiry) for one in readings
    )
    return Unnamed(
        f"the ticker {ticker!r} spells the expiry {expiries}, which its bars from {first} to "
        f"{last} do not confirm. {_ADD_COLUMNS}",
        readings[0].kind,
    )
