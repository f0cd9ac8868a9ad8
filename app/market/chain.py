"""An index's futures and options, past and future alike, read one day at a time."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.market.session import Floats
from app.models.instruments import Contract, instrument_of, strike_near

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # spreads a change over all the bits
_CONTRACT_STEP = 2**34  # more than any time, in seconds since 1970
# Checkpoints hold digests of these fields of a Bar, so the list cannot change.
_DIGESTED = ("time", "open", "high", "low", "close", "volume", "open_interest", "lot")


class Bar(NamedTuple):
    """A minute in which a contract traded."""

    time: datetime  # its start
    open: float
    high: float
    low: float
    close: float
    volume: float = math.nan  # in units; NaN where that is not known
    open_interest: float = math.nan  # NaN where the file gives none
    lot: int = 0  # 0 where the file gives none
    # The file's open was no trade of this minute, so `open` repeats `close`. What fills at that
    # price fills as the minute ends, after its high and its low.
    stale_open: bool = False


class LastTrade(NamedTuple):
    """A contract's latest trade as of some minute of a day."""

    time: datetime  # the start of its latest bar
    price: float
    volume: float  # of the day so far
    open_interest: float


class Move(NamedTuple):
    """An expiry that the exchange moved. Its contracts are named by the final date throughout."""

    instrument: str  # "future" or "option"
    stated: date
    final: date
    on: date  # the first day on which the files no longer give the stated date


@dataclass(frozen=True, eq=False)
class ChainDay:
    """Every traded bar of one day, in any order."""

    contracts: tuple[Contract, ...] = ()
    codes: NDArray[Any] = field(default_factory=lambda: np.empty(0, int))  # into `contracts`
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # each field of a Bar
    _bars: dict[Contract, list[Bar]] = field(default_factory=dict, init=False, repr=False)

    def bars(self, contract: Contract) -> list[Bar]:
        """The contract's bars, in order of time."""
        if contract not in self._bars:
            self._bars[contract] = self._read(contract) if contract in self.contracts else []
        return self._bars[contract]

    def last_trades(self, before: datetime) -> dict[Contract, LastTrade]:
        """The latest trade of each contract, among the bars that start before a time."""
        if not self.contracts:
            return {}
        order, places, volume, interest = self._in_order
        firsts = np.arange(len(self.contracts)) * _CONTRACT_STEP
        ends = places.searchsorted(firsts + np.datetime64(before, "s").astype(np.int64))
        traded = np.flatnonzero(ends > places.searchsorted(firsts))
        last = ends[traded] - 1
        time, price = (self.columns[name][order[last]].tolist() for name in ("time", "close"))
        trades = map(LastTrade, time, price, volume[last].tolist(), interest[last].tolist())
        return dict(zip((self.contracts[code] for code in traded.tolist()), trades, strict=True))

    def before(self, time: datetime) -> "ChainDay":
        if not self.contracts:
            return self
        kept = self.columns["time"] < np.datetime64(time, "s")
        columns = {name: column[kept] for name, column in self.columns.items()}
        return ChainDay(self.contracts, self.codes[kept], columns)

    def digest(self) -> int:
        """Add up a hash of each bar, so that order does not matter and days can be summed."""
        names = (hashlib.sha256(contract.name.encode()).digest()[:8] for contract in self.contracts)
        hashes = np.frombuffer(b"".join(names), "<u8")[self.codes]
        for name in _DIGESTED if self.contracts else ():
            hashes ^= self.columns[name].astype(float, copy=False).view(np.uint64)
            hashes *= _ODD_MULTIPLIER
            hashes ^= hashes >> np.uint64(32)
        return int(hashes.sum())

    @cached_property
    def _in_order(self) -> tuple[NDArray[np.intp], NDArray[np.int64], Floats, Floats]:
        """Sort the rows by contract and time.

        Give their order, their sort keys, the day's volume so far and the last known open interest.
        """
        places = self.codes * _CONTRACT_STEP + self.columns["time"].astype(np.int64)
        order = places.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(self.codes[order])) + 1
        volumes = np.split(self.columns["volume"][order], starts)
        interest = self.columns["open_interest"][order]
        is_stated = ~np.isnan(interest)  # some vendors give it only every few minutes
        is_stated[starts] = True  # so that no contract takes the one before's
        known = interest[np.maximum.accumulate(np.arange(len(order)) * is_stated)]
        return order, places[order], np.concatenate([each.cumsum() for each in volumes]), known

    def _read(self, contract: Contract) -> list[Bar]:
        rows = np.flatnonzero(self.codes == self.contracts.index(contract))
        rows = rows[self.columns["time"][rows].argsort()]
        return list(map(Bar, *(self.columns[name][rows].tolist() for name in Bar._fields)))


class StoredDay(ChainDay):
    """A day that stays on disk until it is looked at, as most runs need few of its contracts."""

    def __init__(self, read: Callable[..., ChainDay], digest: Callable[[], int]) -> None:
        """Take `read`, which gives one contract's bars, or with no argument every contract's."""
        self._stored, self._digest = cache(read), digest
        self._bars_of = cache(lambda contract: read(contract).bars(contract))

    @property
    def contracts(self) -> tuple[Contract, ...]:
        return self._stored().contracts

    @property
    def codes(self) -> NDArray[Any]:
        return self._stored().codes

    @property
    def columns(self) -> Mapping[str, NDArray[Any]]:
        return self._stored().columns

    def bars(self, contract: Contract) -> list[Bar]:
        return self._bars_of(contract)

    def digest(self) -> int:
        return self._digest()


@dataclass(eq=False)
class Chain:
    """Every day's bars, which the engine holds. A decider sees them only through a `View`."""

    index: str
    read: Callable[[date], ChainDay]
    # For "future" and "option", where there are files: each expiry, and its first bar's start.
    expiries: Mapping[str, Mapping[date, datetime]]
    strike_step: Callable[[date], float]
    lot_size: Callable[[Contract, date], int]  # for a file that gives none
    min_days_to_expiry: int = 0
    days_kept: int = 4  # in memory
    moves: Sequence[Move] = ()
    notes: Sequence[str] = ()  # what was dropped or assumed in reading the files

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
                if expiry >= today
                and first_bar < seen_before
                and (self._stated(instrument, expiry, today) - today).days
                >= self.min_days_to_expiry
            ),
            default=None,
        )

    def stated_expiry(self, contract: Contract, day: date) -> date:
        """The contract's expiry as it was known on `day`. A decider may see no other."""
        return self._stated(instrument_of(contract.kind), contract.expiry, day)

    def final_expiry(self, instrument: str, stated: date) -> date:
        """The date under which the chain lists the contracts that a decider calls `stated`."""
        moved = (move.final for move in self.moves if move[:2] == (instrument, stated))
        return next(moved, stated)

    def strike(self, kind: str, offset: int, index_price: float, day: date) -> float:
        """The strike that lies `offset` out of the money. It is NSE's, whatever the files have."""
        return strike_near(index_price, self.strike_step(day), kind, offset)

    def _stated(self, instrument: str, final: date, day: date) -> date:
        to_come = (
            (move.on, move.stated)
            for move in self.moves
            if (move.instrument, move.final) == (instrument, final) and day < move.on
        )
        return min(to_come, default=(day, final))[1]

    def _read(self, day: date) -> ChainDay:
        bars = self.read(day)
        if day not in self._digests:  # now, or a commit would read the day a second time
            self._digests[day] = bars.digest()
        return bars


def candles(bars: Sequence[Bar], length: timedelta, start: datetime, now: datetime) -> list[Bar]:
    """Join one day's bars into candles that are counted from `start` and have ended by `now`.

    A candle has the volume of all its bars and the last open interest that they give. One in
    which the contract did not trade is left out.
    """
    joined = []
    for number, group in groupby(bars, lambda bar: (bar.time - start) // length):
        if (time := start + number * length) + length > now:
            break
        _, opens, highs, lows, closes, volumes, interests, lots, stale = zip(*group, strict=True)
        prices = opens[0], max(highs), min(lows), closes[-1]
        interest = next((one for one in reversed(interests) if not math.isnan(one)), math.nan)
        joined.append(Bar(time, *prices, sum(volumes), interest, lots[-1], stale[0]))
    return joined
