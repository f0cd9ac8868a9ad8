"""A column of times, read as a whole: its dates are day first or month first, never some each."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.dataio.readers.headers import CLOCK
from app.dataio.readers.numbers import distinct, floats, matches, respell, says_none, tidy
from app.dataio.readers.sheet import Column, Kind, Sheet, Unsettled
from app.errors import InputError
from app.market.session import TIMEZONE, Floats, Times

Durations = NDArray[np.timedelta64]

EXCEL_1970 = 25_569  # Excel's number for 1970-01-01
EPOCH_UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
RESPELLINGS = {
    r"^(\d{8})[ T_-]?(\d\d):?(\d\d):?(\d\d)": r"\1 \2:\3:\4",
    r"^(\d{8})[ T_-]?(\d\d)(\d\d)": r"\1 \2:\3",
    r"^(\w+ \w+ +\d\d?) (\d\d:.*) (\d{4})$": r"\1 \3 \2",  # Mon Jan 1 09:15:00 IST 2024
}
# A file has few distinct dates and few distinct times of day, so the two are read apart.
DATE_THEN_CLOCK = (
    r"(?is)^(?P<date>.*?)(?:(?:[ t_,/|-]+|,? at )(?P<clock>\d\d?:\d\d.*)"
    r"| +(?P<dotted>\d\d?(?:\.\d\d(?:\.\d\d)?(?: .*|[ap]m.*)?| ?[ap]m.*)))?$"
)
FIRST_YEAR, LAST_YEAR = 1971, 2100  # outside these, a date is a placeholder or a slip
DATE_RESPELLINGS = {
    r"\b(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=\d)(ST|ND|RD|TH)\b": "",
    r"^(\d{4})(\d\d)(\d\d)$": r"\1 \2 \3",
    r"([A-Z]{3})[A-Z]*": r" \1 ",
    r"[^A-Z0-9]+": " ",
}
# Formats are named, since pandas would otherwise fill in what is missing: "Jan 2024" is no date.
ONE_WAY = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
CLOCK_RESPELLINGS = {
    r"^(1899-12-3[01]|19[07]0-01-01)[ T]": "",  # the date that programs give to a bare time
    r"^(\d{3,6})\.0$": r"\1",
    r"^(\d\d?)[:.]?(\d\d)[:.]?(\d\d)(?!\d)": r"\1:\2:\3",
    r"^(\d\d?)\.?(\d\d)(?!\d)": r"\1:\2",
    r" *([AP])\.?M\b\.?": r" \1M",
    r"^((?:1[3-9]|2\d):\S+) [AP]M": r"\1",  # 15:30 PM
    r"([+-][\d:]+|UTC|GMT) *(\([A-Z ]+\)|[A-Z]{3})$": r"\1",  # +0530 (India Standard Time)
    r"HRS|[()]|(UTC|GMT) *(?=[+-])": "",
    # Other names, such as BST and CST, each stand for several zones.
    r"IST|ASIA/KOLKATA": "+05:30",
    r"UTC|GMT": "Z",
    r"EST": "-05:00",
    r"EDT": "-04:00",
}
# pandas would take a bare number for a day, and may pass over a zone that it does not know.
CLOCK_PATTERN = r"(\d+:[\d:.,]+( [AP]M)?|\d\d? [AP]M) *(Z|[+-][\d:]+)?"


@dataclass(frozen=True)
class Dates:
    """The date of each spelling under each order, with NaT where there is no such date."""

    day_first: Times
    month_first: Times
    could_swap: NDArray[np.bool_]  # numbers only, with the year last
    short_year: NDArray[np.bool_]


@dataclass(frozen=True)
class TimeColumn:
    written: Times  # what the file's own clock says; NaT where unreadable
    offsets: Durations  # of that clock from UTC; NaT where the file does not say
    spelling: str  # in words, for `banknifty check`
    order: str | None = None  # day-first or month-first, if the column proves it
    epoch: bool = False

    @property
    def zoned(self) -> NDArray[np.bool_]:
        return ~np.isnat(self.offsets)

    def in_india(self, zone: str | None = None) -> Times:
        """Convert to India time. `zone` is for times that state none. A bare date stays."""
        if not (zone or self.zoned.any()):
            return self.written
        times, zoned = self.written.copy(), self.zoned
        if zoned.any():
            times[zoned] = to_india(times[zoned] - self.offsets[zoned], "UTC")
        if zone:
            timed = ~zoned & (times != midnight(times))
            times[timed] = to_india(times[timed], zone)
        return times


def parse_times(
    sheet: Sheet, name: str, order: str | None = None, with_clock: bool = False
) -> TimeColumn:
    """Parse column `name`, and with it the sheet's CLOCK column if `with_clock` is set."""
    moments = _parse(sheet, name, order)
    if not with_clock:
        return moments
    times = moments.in_india()
    dates = midnight(times)
    if len(np.unique((times - dates)[~np.isnat(dates)])) > 1:
        return moments  # the first column has the time of day as well
    text = tidy(sheet.column(CLOCK))
    clocks, offsets = _clocks(pc.if_else(says_none(text), "", text))
    if np.isnat(dates + clocks).all():  # a "Time" column may hold the date too
        whole = _parse(sheet, CLOCK, order)
        if not np.isnat(whole.written).all():
            return whole
    return replace(moments, written=dates + clocks, offsets=offsets)


def midnight(times: Times) -> Times:
    return times.astype("datetime64[D]").astype("datetime64[ns]")


def to_india(times: Times, zone: str) -> Times:
    """Naive times in `zone`, as naive India times."""
    return convert(times, zone, TIMEZONE)


def convert(times: Times, zone: str, other: str) -> Times:
    # In the hour that a clock change repeats, take the later reading: it cannot leak.
    there = pd.DatetimeIndex(times).tz_localize(
        zone, ambiguous=np.zeros(len(times), bool), nonexistent="shift_forward"
    )
    return np.array(there.tz_convert(other).tz_localize(None), "datetime64[ns]")


def _parse(sheet: Sheet, name: str, order: str | None) -> TimeColumn:
    column = sheet.column(name)
    if pa.types.is_timestamp(column.type):
        return _from_timestamps(column, "timestamps")
    if column.type == pa.string():
        with suppress(pa.ArrowInvalid):
            return _from_timestamps(column.cast(pa.timestamp("ns")), "ISO dates")
    text = tidy(column)
    numeric = matches(text, r"^\d{5,19}([.,]\d+)?([eE]\+?\d\d?)?$")
    numbers = _from_numbers(floats(pc.replace_substring(pc.if_else(numeric, text, None), ",", ".")))
    words = _from_text(sheet, name, pc.if_else(numeric, "", text), order)
    return replace(
        numbers if numeric.sum() * 2 > len(numeric) else words,
        written=np.where(numeric, numbers.written, words.written),
        offsets=np.where(numeric, numbers.offsets, words.offsets),
    )


def _from_timestamps(column: Column, spelling: str) -> TimeColumn:
    times = _plausible(column.cast(pa.timestamp(column.type.unit)).to_numpy())
    if column.type.tz is None:
        return TimeColumn(times, np.broadcast_to(np.timedelta64("NaT", "ns"), len(times)), spelling)
    written = convert(times, "UTC", column.type.tz)
    return TimeColumn(written, written - times, spelling)


def _from_numbers(numbers: Floats) -> TimeColumn:
    """Read Excel serials, compact dates and epochs. A number's size tells which it is."""
    times = np.full(len(numbers), np.datetime64("NaT", "ns"))
    offsets = np.full(len(numbers), np.timedelta64("NaT", "ns"))
    counts = {"numbers": 0}

    def between(low: float, high: float, spelling: str) -> NDArray[np.bool_]:
        these = (numbers >= low) & (numbers < high) & np.isnat(times)
        counts[spelling] = int(these.sum())
        return these

    these = between(30_000, 70_000, "Excel serial dates")
    times[these] = np.round((numbers[these] - EXCEL_1970) * 86_400).astype("datetime64[s]")
    for way, scale in (("%Y%m%d", 1e4), ("%Y%m%d%H%M", 1e8), ("%Y%m%d%H%M%S", 1e10)):
        example = pd.Timestamp("2024-01-31 09:15").strftime(way)
        these = between(FIRST_YEAR * scale, LAST_YEAR * scale, f"dates like {example}")
        codes, wholes = pd.factorize(numbers[these].astype(np.int64))
        dates = pd.to_datetime(wholes.astype(str), format=way, errors="coerce")
        times[these] = dates.to_numpy("datetime64[ns]")[codes]
    for unit, per_second in EPOCH_UNITS.items():
        these = between(3e8 * per_second, 4e9 * per_second, f"epoch {unit}")
        times[these] = np.round(numbers[these] / per_second * 1000).astype("datetime64[ms]")
        offsets[these] = np.timedelta64(0, "ns")
    spelling = max(counts, key=lambda spelling: counts[spelling])
    return TimeColumn(times, offsets, spelling, epoch=not np.isnat(offsets).all())


def _from_text(sheet: Sheet, name: str, text: Column, order: str | None) -> TimeColumn:
    text = respell(text, RESPELLINGS)
    date_text, *clock_texts = pc.extract_regex(text, DATE_THEN_CLOCK).flatten()
    codes, spellings = distinct(date_text)
    dates = _read_dates(spellings)
    _refuse_spoilt_dates(sheet, dates)
    proven = _proven_order(sheet, name, dates, codes, order)
    order = proven or order or "day-first"
    days = dates.month_first if order == "month-first" else dates.day_first
    example = next((spellings[code] for code in np.flatnonzero(~np.isnat(days))), "")
    spelling = f"{order} dates" if dates.could_swap.any() else f"dates like {example}"
    clocks, offsets = _clocks(pc.binary_join_element_wise(*clock_texts, ""))
    return TimeColumn(days[codes] + clocks, offsets, spelling, proven)


def _clocks(text: Column) -> tuple[Durations, Durations]:
    codes, spellings = distinct(text)
    spans = np.array([_read_clock(spelling) for spelling in spellings], "timedelta64[ns]")
    clocks, offsets = spans.reshape(-1, 2)[codes].T
    return clocks, offsets


def _proven_order(
    sheet: Sheet, name: str, dates: Dates, codes: NDArray[Any], told: str | None
) -> str | None:
    """Give the date order that the column proves. Refuse doubtful dates unless it was `told`."""

    def example(marked: NDArray[np.bool_]) -> str:
        position = int(marked[codes].argmax())
        return f"row {sheet.rows[position]}: {sheet.text(name, position)!r}"

    only_day_first = dates.could_swap & np.isnat(dates.month_first)
    only_month_first = dates.could_swap & np.isnat(dates.day_first)
    if only_day_first.any() != only_month_first.any():
        return "day-first" if only_day_first.any() else "month-first"
    differing = dates.could_swap & (dates.day_first != dates.month_first)
    if told or not differing.any():
        return None
    flags = "--date-order day-first or --date-order month-first"
    if only_day_first.any():
        raise InputError(
            f"{sheet.name} mixes day-first dates ({example(only_day_first)}) with month-first ones "
            f"({example(only_month_first)}). Write them one way, or choose with {flags}."
        )
    one, other = pd.to_datetime([dates.day_first[differing][0], dates.month_first[differing][0]])
    raise Unsettled(
        f"{sheet.name}, {example(differing)} could be {one:%d %B} or {other:%d %B}, "
        f"and no other date shows which. Add {flags}."
    )


def _refuse_spoilt_dates(sheet: Sheet, dates: Dates) -> None:
    """Refuse two-digit years that come first, and dates whose day and month Excel swapped."""
    short = pd.DatetimeIndex(dates.day_first[dates.short_year])
    if short.year.nunique() > 2 * short.day.nunique():
        raise InputError(
            f"{sheet.name}: the dates have two-digit years and seem to put the year first. "
            "Write the year in full, as in 2024-01-31."
        )
    converted = pd.DatetimeIndex(dates.day_first[~dates.could_swap]).dropna()
    fit_one_way = np.isnat(dates.day_first) | np.isnat(dates.month_first)
    if (
        sheet.kind == Kind.XLSX
        and dates.could_swap.any()
        and fit_one_way[dates.could_swap].all()
        and (converted.day <= 12).all()
        and (converted.day != converted.month).any()
    ):
        raise InputError(
            f"{sheet.name}: Excel left the dates after the 12th as text, a sign that it swapped "
            "day and month in the others. Use the file as it was before Excel opened it."
        )


def _read_dates(spellings: list[str]) -> Dates:
    texts = (_respelled(spelling, DATE_RESPELLINGS) for spelling in spellings)
    words = np.array([text if text.count(" ") == 2 else "" for text in texts], object)

    def read(*formats: str) -> Times:
        dates = np.full(len(words), np.datetime64("NaT", "ns"))
        for way in formats:
            parsed = pd.to_datetime(words, format=way, errors="coerce").to_numpy()
            dates = np.where(np.isnat(dates), _plausible(parsed), dates)
        return dates

    plain = read(*ONE_WAY)
    day_first, month_first = read("%d %m %Y", "%d %m %y"), read("%m %d %Y", "%m %d %y")
    could_swap = ~(np.isnat(day_first) & np.isnat(month_first))
    return Dates(
        np.where(could_swap, day_first, plain),
        np.where(could_swap, month_first, plain),
        could_swap,
        short_year=~np.isnat(read("%d %m %y")),
    )


@lru_cache(maxsize=2_000)  # a folder may have a file a day, each with the same 375 times
def _read_clock(spelling: str) -> tuple[timedelta | None, timedelta | None]:
    """The time since midnight if it can be read, and its offset from UTC if it states one."""
    if not spelling:
        return timedelta(0), None
    if re.fullmatch(r"0\.\d+", spelling):  # Excel's share of a day
        return timedelta(seconds=round(float(spelling) * 86_400)), None
    if re.fullmatch(CLOCK_PATTERN, text := _respelled(spelling, CLOCK_RESPELLINGS)):
        with suppress(ValueError, OverflowError):
            moment = pd.Timestamp(f"2000-01-01 {text}")
            return moment - moment.normalize(), moment.utcoffset()
    return None, None


def _plausible(times: Times) -> Times:
    """The times in nanoseconds, with NaT for those outside the years that are read."""
    first, last = np.datetime64(f"{FIRST_YEAR}-01-01"), np.datetime64(f"{LAST_YEAR}-12-31")
    kept = np.where((times >= first) & (times <= last), times, np.datetime64("NaT"))
    return kept.astype("datetime64[ns]", copy=False)


def _respelled(spelling: str, respellings: dict[str, str]) -> str:
    text = spelling[:80].upper()
    for pattern, plain in respellings.items():
        text = re.sub(pattern, plain, text)
    return text.strip()
