"""Tell the contract of some rows by their columns, or else their ticker, or else the file's name.

Vendors spell tickers in ways that can be confused. In BANKNIFTY25JAN1718300CE, 25 is the day. In
BANKNIFTY20DEC17500CE, 20 is the year. Each spelling is tried, and the dates of the contract's own
bars choose among those that fit.
"""

import calendar
import re
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from app.models.instruments import INDICES, OTHER_NAMES, Kind, index_named, ticker_words

MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
KINDS: dict[str, Kind] = {
    **dict.fromkeys(("CE", "C", "CALL"), "CE"),
    **dict.fromkeys(("PE", "P", "PUT"), "PE"),
    **dict.fromkeys(("FUT", "F", "FUTURE", "FUTURES", "FUTIDX", "XX"), "FUT"),
}
LAST_WEEK = 21  # a monthly contract never expires before this day of its month

# NSE lists three months of contracts. Beyond them it lists only those that end a quarter.
_NEAR = timedelta(days=100)
_FAR = {"NIFTY": timedelta(days=5 * 366)}
_USUAL_FAR = timedelta(days=400)

_DAY, _YEAR, _MONTH = r"(?P<day>\d\d)", r"(?P<year>\d\d)", f"(?P<month>{'|'.join(MONTHS)})"
_EXPIRIES = (
    f"{_DAY} ?{_MONTH} ?{_YEAR}",  # 25JAN17: GDFL, Angel One, OpenAlgo
    f"{_DAY} ?{_MONTH} ?20{_YEAR}",  # 25JAN2017
    f"{_YEAR}{_MONTH}",  # 20DEC: Kite and Fyers, monthly
    f"{_MONTH} ?20{_YEAR}",  # DEC2020: Dhan
    f"{_YEAR}(?P<month>[1-9OND]){_DAY}",  # 23720, 22N03: Kite and Fyers, weekly
    rf"{_YEAR}(?P<month>\d\d){_DAY}",  # 221103: TrueData
    rf"20{_YEAR} (?P<month>\d\d) {_DAY}",  # 2022-11-03
)
_STRIKE, _RIGHT = r"(?P<strike>[1-9]\d{3,4})", "(?P<kind>CE|PE|CALL|PUT|C|P)"
_OPTIONS = (f"{_STRIKE} ?{_RIGHT}", f"{_RIGHT} ?{_STRIKE}")
_FUTURE = "(?P<kind>FUT|F)"
_SPELLINGS = [
    spelling
    for expiry in _EXPIRIES
    for rest in (*_OPTIONS, _FUTURE)
    for spelling in (f"{expiry} ?{rest}", f"{rest} {expiry}")
] + list(_OPTIONS)
_ROLLING = re.compile(r"I{1,3}|F[123]|[123]!|FUT|FUTURES?")  # BANKNIFTY-I is always the nearest
_STRIKE_OR_DATE = re.compile(r"\d{3}")
_HYPHENATED = ("BAJAJAUTO", "NAMINDIA")  # the stocks that NSE spells with a separator too
# An index's name may have separators inside it, as in NIFTY BANK. The longest name is tried first.
_NAMES = sorted(chain(_HYPHENATED, OTHER_NAMES, *OTHER_NAMES.values()), key=len, reverse=True)
_KNOWN_INDEX = re.compile(rf"({'|'.join(map(' ?'.join, _NAMES))})(\b|(?<=\D)(?=\d))")
# A stock's name may begin with digits, as 360ONE does, but 48000CE and 25JAN24 are not names.
_ANY_NAME = re.compile(rf"(\d+(?!({'|'.join([*MONTHS, *KINDS])}|[OND])(\b|\d)))?[A-Z&]+")
_ADD_COLUMNS = "Add the columns expiry, strike and type"
_DATE = r"(?i:(expiry[\W_]*)?)(\d{4})-?(\d\d)-?(\d\d)"
# As in NIFTY_25950_CE_20251202. Two dates in a row are the period of a download.
_DATE_AFTER_TICKER = re.compile(rf"(?i:CE|PE|CALL|PUT|FUT)[ _-]{_DATE}(?!\d|\D+\d{{4}})")


class Ticker(NamedTuple):
    """One way to read a ticker. A part that the ticker does not give is None."""

    kind: Kind | None = None
    strike: float | None = None
    expiry: date | None = None
    month_only: bool = False  # then `expiry` is the last day of the month


class Cells(NamedTuple):
    """The cells of a row that describe its contract. An absent or empty cell is "" or None."""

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


# A complete Ticker, or why the rows have none, or the name of another underlying.
Name = Ticker | Unnamed | str


def name_of(index: str, cells: Cells, file: Cells, first: date, last: date) -> Name:
    """Name the contract of rows that run from `first` to `last`. `file` fills in absent cells."""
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

    Each date maps to whether the name calls it an expiry, since a bare date may be a trading day.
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
        could_expire = name.kind != "FUT" or expiry.day >= LAST_WEEK
        return name.month_only and _allows(name, expiry) and could_expire
    return isinstance(name, Unnamed)


def ticker_in(file: str, index: str) -> str:
    """The ticker in a file's name, which may have other words, as fyers_NIFTY2372019800PE has."""
    words = re.split(r"[\s_]+|-(?=\d{8}$)", file.partition(".")[0])
    for length in range(len(words), 0, -1):
        for start in range(len(words) - length + 1):
            ticker = " ".join(words[start : start + length])
            underlying, readings = split(ticker)
            is_an_index = underlying in ("", index, *INDICES) or "NIFTY" in underlying
            if is_an_index and any(reading.kind for reading in readings):
                return ticker
    return ""


def _name(index: str, cells: Cells, first: date, last: date) -> Name:
    underlying = underlying_of(cells.ticker)
    if underlying not in ("", index):
        garbled = index in cells.ticker and re.search(r"[^\w\s&!^.:|/-]", cells.ticker)
        return _unsettled(cells.ticker, (), first, last) if garbled else underlying
    kind = KINDS.get(cells.type.upper())
    if cells.unreadable and (kind, cells.unreadable[0]) != ("FUT", "strike"):
        column, written = cells.unreadable
        return Unnamed(f"{written[:40]!r} is no {column}. Correct the file")
    said = Ticker(kind, cells.strike or None, cells.expiry)
    if not (said.expiry and (kind == "FUT" or (kind and said.strike))):
        readings = split(cells.ticker)[1]
        if cells.expiry:
            readings = tuple(one for one in readings if _allows(one, cells.expiry)) or readings
        settled = settle(index, readings, first, last)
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


@lru_cache(maxsize=100_000)
def split(text: str) -> tuple[str, tuple[Ticker, ...]]:
    """The underlying, or "" if none is named, and each way to read the rest of the ticker."""
    underlying, rest = _name_and_rest(text)
    if _ROLLING.fullmatch(rest):
        return index_named(underlying), (Ticker("FUT"),)
    matches = [re.fullmatch(spelling, rest) for spelling in _SPELLINGS]
    readings = tuple(dict.fromkeys(filter(None, (_reading(match) for match in matches if match))))
    if not readings and not _STRIKE_OR_DATE.search(rest):  # only a name, such as NIFTY 50
        return index_named(text), (Ticker(),)
    return index_named(underlying), readings


@lru_cache(maxsize=100_000)
def underlying_of(text: str) -> str:
    """The underlying as `split` gives it, without the work of trying each spelling."""
    underlying, rest = _name_and_rest(text)
    return index_named(underlying) if _STRIKE_OR_DATE.search(rest) else split(text)[0]


def _name_and_rest(text: str) -> tuple[str, str]:
    words = ticker_words(text)
    named = _KNOWN_INDEX.match(words) or _ANY_NAME.match(words)
    underlying, rest = (named[0], words[named.end() :].strip()) if named else ("", words)
    return underlying.removesuffix("WK"), rest  # some vendors mark a weekly contract so


def settle(index: str, readings: tuple[Ticker, ...], first: date, last: date) -> Ticker | None:
    """The one reading under which the contract could have bars from `first` to `last`."""
    near, far = [], []
    for reading in readings:
        expiry = reading.expiry
        if expiry is None or last <= expiry <= first + _NEAR:
            near.append(reading)
        elif last <= expiry <= first + _FAR.get(index, _USUAL_FAR):
            ends_a_quarter = expiry.month % 3 == 0 and expiry.day >= LAST_WEEK
            far += [reading] if ends_a_quarter else []
    fitting = near or far
    return fitting[0] if len(fitting) == 1 else None


def _reading(match: re.Match[str]) -> Ticker | None:
    parts = match.groupdict()
    kind, strike = KINDS[parts["kind"]], float(parts["strike"]) if "strike" in parts else None
    if "year" not in parts:
        return Ticker(kind, strike)
    year, month = 2000 + int(parts["year"]), _month(parts["month"])
    try:
        day = int(parts["day"]) if "day" in parts else calendar.monthrange(year, month)[1]
        return Ticker(kind, strike, date(year, month, day), month_only="day" not in parts)
    except ValueError:
        return None


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    return next(number for number, name in enumerate(MONTHS, 1) if name.startswith(text))
