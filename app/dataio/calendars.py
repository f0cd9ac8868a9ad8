"""NSE's calendar: pandas-market-calendars, then our table, then the user's."""

import re
from datetime import date
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from app.errors import InputError
from app.market.calendar import Calendar, Spans
from app.market.session import TIMEZONE
from app.storage import formats
from app.storage.toml import read_toml

BUILT_IN = Path(__file__).parents[1] / "market" / "calendar.toml"

_FIRST_YEAR = 2000  # BANKNIFTY's prices begin here
_SECTIONS = ("complete_years", "usual", "days")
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
    import pandas_market_calendars  # it loads every exchange, which takes a fifth of a second

    nse = pandas_market_calendars.get_calendar("NSE")
    holidays = [day.date() for day in nse.adhoc_holidays]
    years = range(_FIRST_YEAR, max(holidays).year + 1)
    first, last = f"{years[0]}-01-01", f"{years[-1]}-12-31"
    usual = _usual_hours(nse.regular_market_times)

    # Only the unusual days are asked for: a schedule of every day takes half a second.
    opens, closes = (
        _minutes_by_day(nse.special_dates(edge, first, last, filter_holidays=False))
        for edge in ("market_open", "market_close")
    )
    halts = [_minutes_by_day(times) for _, times in nse.interruptions_df.items()]
    ordinary, listed = Calendar(usual), dict.fromkeys(holidays, Spans())
    for day in sorted(set().union(opens, closes, *halts) - set(holidays)):
        ((start, end),) = ordinary.usual_on(day)
        within = [halt[day] for halt in halts if day in halt]
        edges = [opens.get(day, start), *within, closes.get(day, end)]
        listed[day] = tuple(zip(edges[::2], edges[1::2], strict=True))
    halted = frozenset(day for day, spans in listed.items() if len(spans) > 1)
    return Calendar(usual, listed, frozenset(years), halted)


def _usual_hours(regular_times: Any) -> dict[date, Spans]:
    """The library lists changes of the open and of the close apart. The first has no date."""
    opens, closes = (
        {
            date.fromisoformat(since) if since else date.min: time.hour * 60 + time.minute
            for since, time in regular_times[edge]
        }
        for edge in ("market_open", "market_close")
    )

    def minute_on(day: date, changes: dict[date, int]) -> int:
        return changes[max(since for since in changes if since <= day)]

    first = date(_FIRST_YEAR, 1, 1)
    days = sorted({max(day, first) for day in opens | closes})
    usual = {day: ((minute_on(day, opens), minute_on(day, closes)),) for day in days}
    return {**usual, date.min: usual[first]}


def _minutes_by_day(times: "pd.Series[pd.Timestamp]") -> dict[date, int]:
    local = times.dropna().dt.tz_convert(TIMEZONE)
    return {time.date(): time.hour * 60 + time.minute for time in local}


def _extended(calendar: Calendar, path: Path) -> Calendar:
    table = _read(path)
    years = table.get("complete_years", [])
    if not isinstance(years, list) or not all(type(year) is int for year in years):
        raise InputError(f"{path}: complete_years is {years!r}. Write it as [2027, 2028].")
    usual = _entries(path, table, "usual")
    if closed := [day for day, spans in usual.items() if not spans]:
        raise InputError(f'{path}: [usual] has {closed[0]} = "closed". Move it under [days].')
    return Calendar(
        {**calendar.usual, **usual},
        {**calendar.listed, **_entries(path, table, "days")},
        calendar.years.union(years),
        calendar.halted,
    )


def _read(path: Path) -> dict[str, Any]:
    table = read_toml(path, BUILT_IN)
    version = table.pop("format_version", 1)
    if type(version) is not int:
        raise InputError(f"{path}: format_version is {version!r}. Write format_version = 1.")
    formats.CALENDAR.refuse_newer(path, version)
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
            entries[date.fromisoformat(day)] = _spans(str(hours))
        except ValueError:
            raise InputError(
                f"{path}: under [{section}], {day} = {hours!r} is not a date and its hours. Write "
                '2027-01-26 = "closed", or 2027-02-06 = "09:15-10:00, 11:30-12:30" in time order.'
            ) from None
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
    if any(one >= other for one, other in pairwise(edge for span in spans for edge in span)):
        raise ValueError(text)
    return tuple(spans)
