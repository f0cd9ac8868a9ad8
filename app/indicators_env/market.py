"""The stocks that can be played, and the episode that a seed draws from them.

A seed ranks every sector, stock and day, and its episode is the best-ranked one that the data
allows. So no episode depends on how much data follows it, or on what that data holds.
"""

import functools
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import combinations
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.errors import InputError
from app.indicators_env.snapshot import WARM_UP, indicator_table
from app.indicators_env.splits import adjust
from app.indicators_env.tasks import Task

INDEX = "NIFTY50"
_EPOCH = date(1970, 1, 1).toordinal()
_STALE_INDEX_DAYS = 5
_TRIOS_KEPT = 256  # about 200 kB each, for ten years
_64_BITS = 2**64 - 1

Days = NDArray[np.int64]  # as date.toordinal() counts them


def _key(name: object) -> int:
    """A number that looks random, and is the same on every machine and version."""
    return int.from_bytes(hashlib.blake2b(str(name).encode(), digest_size=8).digest(), "big")


def _days(frame: pd.DataFrame) -> Days:
    return frame.index.to_numpy().astype("datetime64[D]").astype(np.int64) + _EPOCH


def _starts(ready: NDArray[np.bool_], length: int) -> NDArray[np.intp]:
    """The rows that are ready, and whose next `length` rows are too."""
    unready = np.concatenate([[0], np.cumsum(~ready)])
    return np.flatnonzero(unready[length + 1 :] == unready[: -length - 1])


class Stock:
    def __init__(
        self, symbol: str, sector: str, daily: pd.DataFrame, factors: Mapping[pd.Timestamp, float]
    ) -> None:
        adjusted = adjust(symbol, daily, factors)
        self.symbol, self.sector, self.key = symbol, sector, _key(symbol)
        self.notes, self.breaks = adjusted.notes, adjusted.breaks
        self.days = _days(daily)
        self.values = adjusted.bars["close"].to_numpy()
        self.table, self.ready = indicator_table(adjusted)


class Episode(NamedTuple):
    """Three stocks and their days. There is a day for each step, and one for the last payout."""

    stocks: tuple[Stock, ...]
    days: Days
    rows: list[list[int]]  # each stock's row in its own table
    values: list[list[float]]  # each stock's adjusted close
    nifty: NDArray[np.float64]  # NIFTY's 20-day return


@dataclass(frozen=True)
class _SharedDays:
    """The days that three stocks have in common, and the episodes that fit in them."""

    days: Days
    rows: NDArray[np.int32]
    values: NDArray[np.float64]
    nifty: NDArray[np.float64]
    starts: NDArray[np.intp]
    first_days: Days
    last_days: Days
    keys: NDArray[np.uint64]


class StockMarket:
    """Stocks by sector. A market never changes, so any number of environments can share one."""

    def __init__(
        self,
        stocks: Sequence[Stock],
        index: pd.DataFrame | None,
        notes: Sequence[str] = (),
        synthetic: bool = False,
    ) -> None:
        self.source = "synthetic" if synthetic else "files"
        self.notes = [*notes, *(note for stock in stocks for note in stock.notes)]
        if any(stock.breaks for stock in stocks):
            self.notes.append("To play across a jump, explain it in corporate_actions.csv.")
        self.sectors: dict[str, list[Stock]] = {}
        for sector in sorted({stock.sector for stock in stocks}):
            members = [stock for stock in stocks if stock.sector == sector]
            if len(members) >= 3:
                self.sectors[sector] = members
            else:
                self.notes.append(f"Left out the sector {sector}: it has fewer than three stocks.")
        if index is None:
            self.notes.append(f"There is no {INDEX} file, so the long task cannot be played.")
        self._index = index
        self._sector_keys = {sector: _key(sector) for sector in self.sectors}
        self._first_day = min(int(stock.days[0]) for stock in stocks)
        self._last_day = max(int(stock.days[-1]) for stock in stocks)
        every_day = range(self._first_day, self._last_day + 1)
        self._day_keys = np.array([_key(day) for day in every_day], np.uint64)
        self._nifty = self._index_returns(np.array(every_day))
        self._shared_days = functools.lru_cache(maxsize=_TRIOS_KEPT)(self._find_shared_days)

    def __getstate__(self) -> dict[str, object]:
        """Leave out the cache, which cannot be pickled. A worker process fills its own."""
        return {name: value for name, value in vars(self).items() if name != "_shared_days"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._shared_days = functools.lru_cache(maxsize=_TRIOS_KEPT)(self._find_shared_days)

    def draw(self, task: Task, seed: int, start: date | None, end: date | None) -> Episode:
        """The seed's episode, with every observation and payout between `start` and `end`."""
        # Multiplying 64-bit keys by an odd number shuffles them, and keeps them distinct.
        shuffle = _key(f"{task.term} {seed}") | 1
        for trio in self._trios(shuffle, task, start, end):
            shared = self._shared_days(trio, task)
            first = shared.first_days.searchsorted(start.toordinal()) if start else 0
            last = shared.last_days.searchsorted(end.toordinal(), "right") if end else None
            if len(keys := shared.keys[first:last]):
                at = int(shared.starts[first + (keys * np.uint64(shuffle)).argmin()])
                steps = slice(at, at + task.days + 1, task.step_spacing_days)
                rows, values = shared.rows[steps].tolist(), shared.values[steps].tolist()
                return Episode(trio, shared.days[steps], rows, values, shared.nifty[steps])
        raise InputError(self._why_not(task, start, end))

    def _trios(
        self, shuffle: int, task: Task, start: date | None, end: date | None
    ) -> Iterator[tuple[Stock, ...]]:
        for sector in sorted(self.sectors, key=lambda s: self._sector_keys[s] * shuffle & _64_BITS):
            ranked = sorted(self.sectors[sector], key=lambda s: s.key * shuffle & _64_BITS)
            yield _by_symbol(ranked[:3])
            # The best three lacked the data. Drop all such stocks now, as fifty make 19,600 trios.
            able = [stock for stock in ranked if self._could_play(stock, task, start, end)]
            yield from map(_by_symbol, combinations(able, 3))

    def _could_play(self, stock: Stock, task: Task, start: date | None, end: date | None) -> bool:
        inside = stock.days >= (start or date.min).toordinal()
        inside &= stock.days <= (end or date.max).toordinal()
        return len(_starts(stock.ready & inside & self._has_macro(stock.days, task), task.days)) > 0

    def _has_macro(self, days: Days, task: Task) -> NDArray[np.bool_]:
        return np.isfinite(self._nifty[days - self._first_day]) | (not task.macro)

    def _find_shared_days(self, trio: tuple[Stock, ...], task: Task) -> _SharedDays:
        days = functools.reduce(np.intersect1d, (stock.days for stock in trio))
        rows = np.column_stack([stock.days.searchsorted(days) for stock in trio]).astype(np.int32)
        ready = self._has_macro(days, task)
        for column, stock in enumerate(trio):
            ready &= stock.ready[rows[:, column]]
        starts = _starts(ready, task.days)
        keys = self._day_keys[days[starts] - self._first_day]
        values = np.column_stack([stock.values[rows[:, n]] for n, stock in enumerate(trio)])
        nifty = self._nifty[days - self._first_day]
        spans = days[starts], days[starts + task.days]
        return _SharedDays(days, rows, values, nifty, starts, *spans, keys)

    def _index_returns(self, days: Days) -> NDArray[np.float64]:
        """NIFTY's latest 20-day return as of each day, or NaN where there is no fresh one."""
        if self._index is None:
            return np.full(len(days), np.nan)
        close = pd.Series(self._index["close"].to_numpy(), _days(self._index))
        returns = close / close.shift(20) - 1
        return returns.reindex(days, method="ffill", tolerance=_STALE_INDEX_DAYS).to_numpy()

    def _why_not(self, task: Task, start: date | None, end: date | None) -> str:
        if task.macro and self._index is None:
            return f"The long task shows NIFTY's trend. Add {INDEX}.csv to the data directory."
        first, last = map(date.fromordinal, (self._first_day, self._last_day))
        index = f" and of {INDEX}" if task.macro else ""
        return (
            f"No {task.term} episode fits between {start or first} and {end or last}. One needs "
            f"{task.days + 1} trading days of three stocks in a sector{index}, after {WARM_UP} "
            "days of warm-up, with no unexplained jump. "
            f"The data runs from {first} to {last}: widen the dates or add data."
        )


def _by_symbol(trio: Sequence[Stock]) -> tuple[Stock, ...]:
    return tuple(sorted(trio, key=attrgetter("symbol")))
