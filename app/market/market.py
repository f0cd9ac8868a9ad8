"""The whole market, past and future alike, with the moment at which each row became known."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from app.market.bars import INDICATORS, PRICES, Bars
from app.market.calendar import Calendar
from app.market.chain import Bar, Chain
from app.market.clock import Tick
from app.market.session import Floats, Times
from app.market.texts import Texts, known_at
from app.models.instruments import Contract

# Gives each expiry with the start of the first bar of any contract that has it. It is a function
# because finding them means scanning the contract files, which most runs never need.
Expiries = Callable[[], Mapping[date, datetime]]


class Candle(NamedTuple):
    time: datetime  # an hourly row's close, or a daily row's date
    open: float
    high: float
    low: float
    close: float
    rsi: float  # NaN while warming up, as are the next two
    macd: float
    signal: float
    derived: bool  # from finer bars, not supplied


@dataclass(frozen=True, eq=False)
class Candles:
    known_at: list[datetime]  # ascending
    times: list[datetime]
    values: Floats  # a row for each candle: its prices, then its indicators
    derived: list[bool]

    @classmethod
    def of(cls, frame: pd.DataFrame | None, days_late: int = 0) -> "Candles":
        if frame is None:
            return cls([], [], np.empty((0, 7)), [])
        times = frame["datetime"].to_numpy("datetime64[s]")
        known = times + np.timedelta64(days_late, "D")
        values = np.ascontiguousarray(frame[[*PRICES, *INDICATORS]].to_numpy(float))
        return cls(known.tolist(), times.tolist(), values, frame["derived"].tolist())

    def latest(self, now: datetime, count: int) -> list[Candle]:
        end = bisect_right(self.known_at, now)
        return [
            Candle._make([self.times[row], *self.values[row].tolist(), self.derived[row]])
            for row in range(max(0, end - count), end)
        ]


class Point(NamedTuple):
    """One value of a user's series."""

    time: datetime  # as in its file: midnight for a daily value
    value: float


@dataclass(frozen=True, eq=False)
class Series:
    known_at: Times  # ascending
    times: Times
    values: Floats

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Series":
        rows = frame.assign(known=known_at(frame["datetime"])).sort_values("known", kind="stable")
        known, times = (rows[name].to_numpy("datetime64[us]") for name in ("known", "datetime"))
        return cls(known, times, rows["value"].to_numpy(float))

    def count_before(self, now: datetime) -> int:
        """A value stamped with the tick's own minute may be of that minute's end, so it waits."""
        return int(self.known_at.searchsorted(np.datetime64(now, "us")))

    def latest(self, now: datetime, count: int) -> list[Point]:
        end = self.count_before(now)
        rows = slice(max(0, end - count), end)
        return list(map(Point, self.times[rows].tolist(), self.values[rows].tolist()))


@dataclass(frozen=True, eq=False)
class Market:
    """The engine holds it. A decider sees it only through a `View`."""

    index: str
    calendar: Calendar
    minutes: Bars
    hourly: Candles
    daily: Candles
    nifty_daily: Candles
    nifty_minutes: Bars | None
    news: Texts | None
    sentiment: Texts | None
    transcript: Texts | None
    series: Mapping[str, Series]
    expiries: Expiries
    chain: Chain | None = None  # in a run that trades baskets

    @cached_property
    def bars_before(self) -> Callable[[datetime], int]:
        """How many minute bars start before a time. It remembers, as each tick asks again."""
        return cache(self.minutes.count_before)

    @cached_property
    def contract_calendar(self) -> Calendar:
        return self.calendar.for_contracts()

    def minutes_between(self, since: datetime, until: datetime) -> Bars:
        """Those that start in [since, until)."""
        return self.minutes[self.bars_before(since) : self.bars_before(until)]

    def last_price(self, tick: Tick) -> float:
        """The opening price at a morning tick, else the last close before the tick."""
        row = self.bars_before(tick.time)
        opening = tick.phase == "morning"
        return float(self.minutes.open[row] if opening else self.minutes.close[row - 1])

    def traded_before(self, time: datetime) -> bool:
        """Whether the index has a bar from earlier on the same day."""
        row = self.bars_before(time)
        return row > 0 and self.minutes.time[row - 1].item().date() == time.date()

    def day_before(self, time: datetime) -> date | None:
        """The last date before that of `time` on which the index has bars."""
        row = self.minutes.count_before(time.replace(hour=0, minute=0))
        return self.minutes.time[row - 1].item().date() if row else None

    def nearest_expiry(self, instrument: str, tick: Tick) -> date | None:
        """Of those seen so far. What trades at the open counts as listed at the morning tick."""
        assert self.chain
        opening = timedelta(minutes=tick.phase == "morning")
        return self.chain.nearest_expiry(instrument, seen_before=tick.time + opening)

    def traded_bars(self, contract: Contract, since: datetime, until: datetime) -> list[Bar]:
        """Those that start in [since, until), on the day of `since`."""
        if contract.kind == "INDEX":
            bars = self.minutes_between(since, until)
            return list(map(Bar, *(getattr(bars, name).tolist() for name in ("time", *PRICES))))
        assert self.chain
        day = self.chain.day(since.date()).bars(contract)
        return day[bisect_left(day, (since,)) : bisect_left(day, (until,))]

    def bars_today(self, contract: Contract, now: datetime) -> list[Bar]:
        return self.traded_bars(contract, now.replace(hour=0, minute=0), now)

    def bars_the_day_before(self, contract: Contract, now: datetime) -> list[Bar]:
        if (day := self.day_before(now)) is None:
            return []
        return self.bars_today(contract, datetime(day.year, day.month, day.day, 23, 59))

    def lot_size(self, contract: Contract, day: date, bar: Bar | None) -> int:
        assert self.chain
        return (bar and bar.lot) or self.chain.lot_size(contract, day)
