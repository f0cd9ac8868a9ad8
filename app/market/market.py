"""The whole market, past and future alike, with the moment at which each row became known."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from app.market.bars import INDICATORS, PRICES, Bars
from app.market.calendar import Calendar, Hours
from app.market.chain import Bar, Chain, LastTrade, Move, candles
from app.market.clock import Tick
from app.market.session import Floats, Times
from app.market.texts import Texts, known_at
from app.models.instruments import Contract, instrument_of
from app.models.orders import LAST_HALF_HOUR
from app.wording import number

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
        """Count the known values. One stamped `now` waits, as it may be of that minute's end."""
        return int(self.known_at.searchsorted(np.datetime64(now, "us")))

    def latest(self, now: datetime, count: int) -> list[Point]:
        end = self.count_before(now)
        rows = slice(max(0, end - count), end)
        return list(map(Point, self.times[rows].tolist(), self.values[rows].tolist()))


class OfficialClose(NamedTuple):
    """The value of the index at which the contracts that expire on a day are settled."""

    price: float
    note: str  # how it was found


@dataclass(frozen=True, eq=False)
class Market:
    """All the data of a run, which the engine holds. A decider sees it only through a `View`."""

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
    auction_prices: Mapping[date, float] = field(default_factory=dict)  # of the index's close
    moves: Callable[[], Sequence[Move]] = tuple  # the expiries that the exchange moved

    @cached_property
    def bars_before(self) -> Callable[[datetime], int]:
        """Count the minute bars that start before a time. Ticks ask often, so it is cached."""
        return cache(self.minutes.count_before)

    @cached_property
    def highest_close(self) -> float:
        """The highest of all the closes, later ones too. It may only serve as an upper bound."""
        return float(self.minutes.close.max())

    @cached_property
    def contract_calendar(self) -> Calendar:
        return self.calendar.for_contracts()

    @cached_property
    def contract_hours(self) -> Callable[[date], Hours]:
        return cache(self.contract_calendar.hours_of_bars)

    def minutes_between(self, since: datetime, until: datetime) -> Bars:
        """The index's bars that start in [since, until)."""
        return self.minutes[self.bars_before(since) : self.bars_before(until)]

    def last_price(self, tick: Tick) -> float:
        """The opening price at a morning tick, else the last close before the tick."""
        bars, row = self.minutes, self.bars_before(tick.time)
        return bars.open.item(row) if tick.phase == "morning" else bars.close.item(row - 1)

    def day_before(self, time: datetime) -> date | None:
        """The last date before that of `time` on which the index has bars."""
        row = self.minutes.count_before(time.replace(hour=0, minute=0))
        return self.minutes.time[row - 1].item().date() if row else None

    def nearest_expiry(self, instrument: str, tick: Tick) -> date | None:
        """Find the nearest expiry seen so far. A morning tick sees those of the first bar."""
        assert self.chain
        opening = timedelta(minutes=tick.phase == "morning")
        return self.chain.nearest_expiry(instrument, seen_before=tick.time + opening)

    def as_stated(self, contract: Contract, day: date) -> Contract:
        """The contract under the expiry that it had on `day`, which may have been moved since."""
        assert self.chain
        return replace(contract, expiry=self.chain.stated_expiry(contract, day))

    def bars_of_day(self, contract: Contract, day: date) -> list[Bar]:
        """Every bar in which the contract traded on that day. The list must not be changed."""
        if contract.kind == "INDEX":
            return self._index_bars(day)
        assert self.chain
        return self.chain.day(day).bars(contract)

    def bars_today(self, contract: Contract, now: datetime) -> list[Bar]:
        bars = self.bars_of_day(contract, now.date())
        return bars[: bisect_left(bars, (now,))]

    def bars_the_day_before(self, contract: Contract, now: datetime) -> list[Bar]:
        day = self.day_before(now)
        return self.bars_of_day(contract, day) if day else []

    def last_bar(self, contract: Contract, now: datetime) -> Bar | None:
        """The contract's latest finished bar, of today or else of the day before."""
        bars = self.bars_today(contract, now) or self.bars_the_day_before(contract, now)
        return bars[-1] if bars else None

    def last_trades(self, now: datetime) -> Mapping[Contract, LastTrade]:
        """The latest trade today of each future and option."""
        assert self.chain
        return self.chain.day(now.date()).last_trades(now)

    @cached_property
    def last_trades_of_day(self) -> Callable[[date], Mapping[Contract, LastTrade]]:
        return lru_cache(4)(lambda day: self.last_trades(_end_of(day)))

    def candles(self, contract: Contract, length: int, now: datetime, count: int) -> list[Bar]:
        """The last `count` candles of `length` minutes that have finished by `now`."""
        # Two candles more than are wanted: the first may lack bars, and the last may be unfinished.
        bars = self.bars_today(contract, now)[-(count + 2) * length :]
        found, listed = self._joined(contract, bars, length, now), self.listed_since(contract)
        while (
            len(found) < count and listed and (day := self.day_before(now)) and day >= listed.date()
        ):
            found, now = self._candles_of_day(contract, length, day) + found, _end_of(day)
        return found[max(0, len(found) - count) :]

    def listed_since(self, contract: Contract) -> datetime | None:
        """Find when the files first show a contract of this kind and expiry, if they ever do."""
        if contract.kind == "INDEX":
            return datetime.min
        assert self.chain
        return self.chain.expiries.get(instrument_of(contract.kind), {}).get(contract.expiry)

    def official_close(self, day: date) -> OfficialClose | None:
        """Estimate the index's official close. None where the day's last bars are missing."""
        close = self.calendar.hours_of_bars(day).close
        closes = self.minutes_between(close - LAST_HALF_HOUR, close).close
        if day in self.auction_prices:
            price, source = self.auction_prices[day], "its price after the closing auction"
        elif not len(closes):
            return None
        elif self.contract_hours(day).close > close:
            price, source = float(closes[-1]), "its last price, as the files lack the auction's"
        else:
            price, source = round(float(closes.mean()), 2), "the mean of its last half hour"
        estimate = f"{number(price)}, an estimate of the index's official close"
        return OfficialClose(price, f"It was settled in cash at {estimate}: {source}.")

    def lot_size(self, contract: Contract, day: date, bar: Bar | None) -> int:
        assert self.chain
        return (bar and bar.lot) or self.chain.lot_size(contract, day)

    @cached_property
    def _index_bars(self) -> Callable[[date], list[Bar]]:
        def read(day: date) -> list[Bar]:
            bars = self.minutes_between(datetime.combine(day, datetime.min.time()), _end_of(day))
            return list(map(Bar, *(getattr(bars, name).tolist() for name in ("time", *PRICES))))

        return lru_cache(32)(read)

    @cached_property
    def _candles_of_day(self) -> Callable[[Contract, int, date], list[Bar]]:
        """Cache the candles of finished days, or each tick would read those days' files again."""

        def join(contract: Contract, length: int, day: date) -> list[Bar]:
            return self._joined(contract, self.bars_of_day(contract, day), length, _end_of(day))

        return lru_cache(1024)(join)

    def _joined(self, contract: Contract, bars: list[Bar], length: int, now: datetime) -> list[Bar]:
        """Join bars into candles, counted from the day's open. The close ends the last one."""
        calendar = self.calendar if contract.kind == "INDEX" else self.contract_calendar
        hours = calendar.hours_of_bars(now.date())
        until = datetime.max if now >= hours.close else now
        return candles(bars, timedelta(minutes=length), hours.open, until)


def _end_of(day: date) -> datetime:
    return datetime(day.year, day.month, day.day, 23, 59)
