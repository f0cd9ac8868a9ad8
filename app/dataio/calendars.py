"""NSE's calendar: pandas-market-calendars, then the built-in table, then the user's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, time
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from app.errors import InputError
from app.market.calendar import Calendar, Spans
from app.storage.formats import Format, read_toml

BUILT_IN = Path(__file__).parents[1] / "market" / "calendar.toml"
FORMAT = Format(2, error=InputError)

_FIRST_YEAR = 2000  # BANKNIFTY's prices begin here
_SECTIONS = ("complete_years", "usual", "contracts", "days", "halts")
_TIME = r"([01]?\d|2[0-3]):([0-5]\d)"
_SPAN = re.compile(rf"\s*{_TIME}\s*(?:-|–|to)\s*{_TIME}\s*")


def load_calendar(path: str | Path | None = None, data_dir: str | Path | None = None) -> Calendar:
    """NSE's calendar, with the user's own table on top.

    Args:
        path: The user's table.
        data_dir: Where to look for a `calendar.toml`, if `path` is not given.
    """
    if path is None and data_dir and (Path(data_dir) / BUILT_IN.name).exists():
        path = Path(data_dir) / BUILT_IN.name
    return _extended(_built_in(), Path(path)) if path else _built_in()


@cache
def _built_in() -> Calendar:
    return _extended(_from_library(), BUILT_IN)


def _from_library() -> Calendar:
    import pandas_market_calendars  # slow, as it loads every exchange

    nse = pandas_market_calendars.get_calendar("NSE")
    holidays = [day.date() for day in nse.adhoc_holidays]
    years = range(_FIRST_YEAR, max(holidays).year + 1)
    usual = _usual_hours(nse.regular_market_times)

    # The library's own lists are read, as its schedule of every day takes half a second to build.
    opens, closes = (
        {pd.Timestamp(day).date(): _minute(at) for at, days in special for day in days}
        for special in (nse.special_opens_adhoc, nse.special_closes_adhoc)
    )
    halts = {pd.Timestamp(day).date(): list(map(_minute, at)) for day, *at in nse.interruptions}
    ordinary, listed = Calendar(usual), dict.fromkeys(holidays, Spans())
    for day in sorted({*opens, *closes, *halts} - set(holidays)):
        if day.year in years:
            ((start, end),) = ordinary.usual_on(day)
            listed[day] = _paired(
                [opens.get(day, start), *halts.get(day, ()), closes.get(day, end)]
            )
    return Calendar(usual, listed, frozenset(years), frozenset(halts))


def _usual_hours(regular_times: Any) -> dict[date, Spans]:
    """Pair the library's changes of the open and of the close. Its first entries have no date."""
    opens, closes = (
        {date.fromisoformat(since) if since else date.min: _minute(at) for since, at in changes}
        for changes in (regular_times["market_open"], regular_times["market_close"])
    )

    def minute_on(day: date, changes: dict[date, int]) -> int:
        return changes[max(since for since in changes if since <= day)]

    first = date(_FIRST_YEAR, 1, 1)
    days = sorted({max(day, first) for day in opens | closes})
    usual = {day: ((minute_on(day, opens), minute_on(day, closes)),) for day in days}
    return {**usual, date.min: usual[first]}


def _minute(at: time) -> int:
    return at.hour * 60 + at.minute


def _extended(calendar: Calendar, path: Path) -> Calendar:
    table = _read(path)
    years = table.get("complete_years", [])
    if not isinstance(years, list) or not all(type(year) is int for year in years):
        raise InputError(f"{path}: complete_years is {years!r}. Write it as [2027, 2028].")
    usual, contracts, days, halts = (_entries(path, table, name) for name in _SECTIONS[1:])
    calendar = replace(
        calendar,
        usual={**calendar.usual, **usual},
        usual_for_contracts={**calendar.usual_for_contracts, **contracts},
        listed={**calendar.listed, **days},
        years=calendar.years.union(years),
    )
    halted = {day: _around(path, calendar, day, stops) for day, stops in halts.items()}
    return replace(
        calendar, listed={**calendar.listed, **halted}, halted=calendar.halted.union(halts)
    )


def _around(path: Path, calendar: Calendar, day: date, halts: Spans) -> Spans:
    """The day's hours without its halts."""
    spans = calendar.listed.get(day) or calendar.usual_on(day)
    edges = [spans[0][0], *_edges(halts), spans[-1][1]]
    if not _ascends(edges):
        raise InputError(
            f"{path}: the halt of {day} is not within that day's hours, "
            f"{calendar.hours_of_bars(day)}. Give the hours in which it did trade under [days]."
        )
    return _paired(edges)


def _read(path: Path) -> dict[str, Any]:
    table = read_toml(path, BUILT_IN)
    version = table.pop("format_version", 1)
    if type(version) is not int:
        raise InputError(f"{path}: format_version is {version!r}. Write format_version = 2.")
    FORMAT.refuse_newer(path, version)
    if unknown := [name for name in table if name not in _SECTIONS]:
        raise InputError(
            f"{path} has an entry called {unknown[0]}. Put dates under the line [days] or [usual]. "
            f"{BUILT_IN} is an example."
        )
    return table


def _entries(path: Path, table: dict[str, Any], section: str) -> dict[date, Spans]:
    given = table.get(section, {})
    if not isinstance(given, dict):
        raise InputError(f"{path}: write [{section}] on a line of its own, with the dates below.")
    entries = {}
    for day, hours in given.items():
        try:
            entries[date.fromisoformat(day)] = spans = _spans(str(hours))
        except ValueError:
            raise InputError(
                f"{path}: under [{section}], {day} = {hours!r} is not a date and its hours. Write "
                '2027-01-26 = "closed", or 2027-02-06 = "09:15-10:00, 11:30-12:30" in time order.'
            ) from None
        if not spans and section != "days":
            raise InputError(f'{path}: [{section}] has {day} = "closed". Move it under [days].')
    return entries


def _spans(text: str) -> Spans:
    if text.strip().lower() == "closed":
        return ()
    spans = []
    for part in text.split(","):
        if not (match := _SPAN.fullmatch(part)):
            raise ValueError(text)
        start_hour, start_minute, end_hour, end_minute = map(int, match.groups())
        spans.append((start_hour * 60 + start_minute, end_hour * 60 + end_minute))
    if not _ascends(_edges(spans)):
        raise ValueError(text)
    return tuple(spans)


def _edges(spans: Sequence[tuple[int, int]]) -> list[int]:
    return [edge for span in spans for edge in span]


def _paired(edges: Sequence[int]) -> Spans:
    return tuple(zip(edges[::2], edges[1::2], strict=True))


def _ascends(edges: Sequence[int]) -> bool:
    return all(one < other for one, other in pairwise(edges))
