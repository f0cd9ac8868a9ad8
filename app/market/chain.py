"""An index's futures and options, past and future alike, read one day at a time."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.models.instruments import Contract

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # spreads a change over all the bits


class Bar(NamedTuple):
    """A minute in which a contract traded."""

    time: datetime  # its start
    open: float
    high: float
    low: float
    close: float
    volume: float = math.nan  # NaN where the file gives none, as is the next
    open_interest: float = math.nan
    lot: int = 0  # 0 where the file gives none


@dataclass(frozen=True, eq=False)
class ChainDay:
    """Every traded bar of one day, in any order."""

    contracts: tuple[Contract, ...] = ()
    codes: NDArray[Any] = field(default_factory=lambda: np.empty(0, int))  # into `contracts`
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # each field of a Bar
    _bars: dict[Contract, list[Bar]] = field(default_factory=dict, init=False, repr=False)

    def bars(self, contract: Contract) -> list[Bar]:
        """In order of time."""
        if contract not in self._bars:
            self._bars[contract] = self._read(contract) if contract in self.contracts else []
        return self._bars[contract]

    def before(self, time: datetime) -> "ChainDay":
        if not self.contracts:
            return self
        kept = self.columns["time"] < np.datetime64(time, "s")
        columns = {name: column[kept] for name, column in self.columns.items()}
        return ChainDay(self.contracts, self.codes[kept], columns)

    def digest(self) -> int:
        """The sum of a hash of each bar. So it ignores their order, and days' digests add up."""
        names = (hashlib.sha256(contract.name.encode()).digest()[:8] for contract in self.contracts)
        hashes = np.frombuffer(b"".join(names), "<u8")[self.codes]
        for name in Bar._fields if self.contracts else ():
            hashes ^= self.columns[name].astype(float).view(np.uint64)
            hashes *= _ODD_MULTIPLIER
            hashes ^= hashes >> np.uint64(32)
        return int(hashes.sum())

    def _read(self, contract: Contract) -> list[Bar]:
        rows = np.flatnonzero(self.codes == self.contracts.index(contract))
        rows = rows[self.columns["time"][rows].argsort()]
        return list(map(Bar, *(self.columns[name][rows].tolist() for name in Bar._fields)))


@dataclass(eq=False)
class Chain:
    """The engine holds it. A decider sees it only through a `View`."""

    index: str
    read: Callable[[date], ChainDay]
    # For "future" and "option", where there are files: each expiry, and its first bar's start.
    expiries: Mapping[str, Mapping[date, datetime]]
    strike_step: Callable[[date], float]
    lot_size: Callable[[Contract, date], int]  # for a file that gives none
    min_days_to_expiry: int = 0
    days_kept: int = 4  # in memory

    def __post_init__(self) -> None:
        self.day = lru_cache(self.days_kept)(self._read)
        self._digests: dict[date, int] = {}

    def digest_of(self, day: date) -> int:
        if day not in self._digests:
            self.day(day)
        return self._digests[day]

    def nearest_expiry(self, instrument: str, seen_before: datetime) -> date | None:
        today = seen_before.date()
        return min(
            (
                expiry
                for expiry, first_bar in self.expiries.get(instrument, {}).items()
                if (expiry - today).days >= self.min_days_to_expiry and first_bar < seen_before
            ),
            default=None,
        )

    def strike(self, kind: str, offset: int, index_price: float, day: date) -> float:
        """The strike that lies `offset` out of the money. It is NSE's, whatever the files have."""
        step = self.strike_step(day)
        nearest = math.ceil(index_price / step - 0.5)  # the lower on a tie
        return (nearest + (offset if kind == "CE" else -offset)) * step

    def _read(self, day: date) -> ChainDay:
        bars = self.read(day)
        if day not in self._digests:  # now, or a commit would read the day a second time
            self._digests[day] = bars.digest()
        return bars
