"""What a ticker says about its contract. Vendors spell them in ways that can be confused.

In BANKNIFTY25JAN1718300CE, 25 is the day. In BANKNIFTY20DEC17500CE, 20 is the year. Each spelling
is tried, and the dates of the contract's own bars choose among those that fit.
"""

import calendar
import re
from datetime import date, timedelta
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

from app.models.instruments import OTHER_NAMES, Kind, index_named, ticker_words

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
# An index's name may have separators inside it, as in NIFTY BANK. The longest name is tried first.
_NAMES = sorted(chain(OTHER_NAMES, *OTHER_NAMES.values()), key=len, reverse=True)
_KNOWN_INDEX = re.compile(rf"({'|'.join(map(' ?'.join, _NAMES))})(\b|(?<=\D)(?=\d))")
# A stock's may begin with digits, as 360ONE does. In 48000CE and 25JAN24 they are no name.
_ANY_NAME = re.compile(rf"(\d+(?!({'|'.join([*MONTHS, *KINDS])}|[OND])(\b|\d)))?[A-Z&]+")


class Ticker(NamedTuple):
    """One way to read a ticker. What it does not say is None."""

    kind: Kind | None = None
    strike: float | None = None
    expiry: date | None = None
    month_only: bool = False  # then `expiry` is the last day of the month


@lru_cache(maxsize=100_000)
def split(text: str) -> tuple[str, tuple[Ticker, ...]]:
    """The underlying, or "" if none is named, and each way to read the rest of the ticker."""
    underlying, rest = _name_and_rest(text)
    if _ROLLING.fullmatch(rest):
        return index_named(underlying), (Ticker("FUT"),)
    matches = [spelling.fullmatch(rest) for spelling in _compiled_spellings()]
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
        elif last <= expiry <= first + _FAR.get(index, _USUAL_FAR) and _ends_a_quarter(expiry):
            far.append(reading)
    fitting = near or far
    return fitting[0] if len(fitting) == 1 else None


@cache  # not on import, as most runs read no ticker
def _compiled_spellings() -> list[re.Pattern[str]]:
    return list(map(re.compile, _SPELLINGS))


def _ends_a_quarter(expiry: date) -> bool:
    return expiry.month % 3 == 0 and expiry.day >= LAST_WEEK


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
