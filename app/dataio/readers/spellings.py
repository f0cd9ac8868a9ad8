"""Dates and times of day as people and programs spell them, put into forms that pandas reads."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.market.session import Times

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
    """What each spelling means under each order; NaT where there is no such date."""

    day_first: Times
    month_first: Times
    could_swap: NDArray[np.bool_]  # numbers only, with the year last
    short_year: NDArray[np.bool_]


def read_dates(spellings: list[str]) -> Dates:
    texts = (_respelled(spelling, DATE_RESPELLINGS) for spelling in spellings)
    words = np.array([text if text.count(" ") == 2 else "" for text in texts], object)

    def read(*formats: str) -> Times:
        dates = np.full(len(words), np.datetime64("NaT", "ns"))
        for way in formats:
            parsed = pd.to_datetime(words, format=way, errors="coerce").to_numpy()
            dates = np.where(np.isnat(dates), plausible(parsed), dates)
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
def read_clock(spelling: str) -> tuple[timedelta | None, timedelta | None]:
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


def plausible(times: Times) -> Times:
    """The times in nanoseconds, with NaT for those outside the years that are read."""
    first, last = np.datetime64(f"{FIRST_YEAR}-01-01"), np.datetime64(f"{LAST_YEAR}-12-31")
    kept = np.where((times >= first) & (times <= last), times, np.datetime64("NaT"))
    return kept.astype("datetime64[ns]", copy=False)


def _respelled(spelling: str, respellings: dict[str, str]) -> str:
    text = spelling[:80].upper()
    for pattern, plain in respellings.items():
        text = re.sub(pattern, plain, text)
    return text.strip()
