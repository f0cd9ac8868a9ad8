"""Every contract's bars, a day at a time, as the engine reads them."""

from collections.abc import Sequence
from datetime import date
from functools import partial

import numpy as np

from app.dataio.contracts.catalog import Catalog, LotSize
from app.errors import InputError
from app.market.calendar import Calendar
from app.market.chain import Bar, ChainDay, StoredDay
from app.models.instruments import Contract

_COLUMNS = {"time": "datetime", "open_interest": "oi"}  # where a Bar's field has another name


class AllDays:
    """The futures and the options together. Threads may share it."""

    def __init__(self, catalogs: Sequence[Catalog], calendar: Calendar, lot_size: LotSize | None):
        self.expiries = {catalog.instrument: catalog.expiries for catalog in catalogs}
        self.moves = [move for catalog in catalogs for move in catalog.settled.moves]
        self.strikes = [strike for catalog in catalogs for strike in catalog.strikes]
        self.notes = tuple(dict.fromkeys(note for catalog in catalogs for note in catalog.notes))
        self._catalogs, self._lot_size = catalogs, lot_size
        self._calendar = calendar.for_contracts()

    def read(self, day: date) -> ChainDay:
        return StoredDay(partial(self._bars, self._catalogs, day), partial(self._digest, day))

    def _digest(self, day: date) -> int:
        """The day's digest, which is kept in the cache, as working it out reads every bar."""
        total, hours = 0, self._calendar.hours_of_bars(day)
        for catalog in (catalog for catalog in self._catalogs if day in catalog.days):
            work, origin = partial(self._digest_of, catalog, day), catalog.origin_of(day)
            total += catalog.files.remembered((origin, hours), work) if origin else work()
        return total % 2**64

    def _digest_of(self, catalog: Catalog, day: date) -> int:
        return self._bars([catalog], day).digest()

    def _bars(
        self, catalogs: Sequence[Catalog], day: date, only: Contract | None = None
    ) -> ChainDay:
        read = (one.read({(only, day)} if only else day, self._lot_size) for one in catalogs)
        if not (parts := [part for part in read if part.contracts]):
            return ChainDay()
        contracts = tuple(contract for part in parts for contract in part.contracts)
        codes = np.arange(len(contracts)).repeat(np.concatenate([part.sizes for part in parts]))
        bars = np.concatenate([part.bars for part in parts]) if parts[1:] else parts[0].bars
        if (minutes := bars["minutes"].max()) > 1:
            raise InputError(
                f"The contract files have {minutes}-minute bars on {day}, and a basket's stops "
                "need 1-minute bars. Export them again at the 1-minute interval."
            )
        if (stale := bars["stale_open"]).any():
            # Replace a stale open by the bar's close, and likewise a high or low that repeats it.
            is_first = np.diff(codes, prepend=-1) != 0
            repeats = stale & (is_first | (bars["open"] == np.roll(bars["close"], 1)))
            ends = {name: repeats & (bars[name] == bars["open"]) for name in ("high", "low")}
            for name, replaced in {"open": stale, **ends}.items():
                bars[name][replaced] = bars["close"][replaced]
        times = bars["datetime"]
        spans = np.array(self._calendar.hours_of_bars(day).parts, times.dtype)
        inside = np.any([(start <= times) & (times < end) for start, end in spans], axis=0)
        bars, codes = (bars, codes) if inside.all() else (bars[inside], codes[inside])
        columns = {name: bars[_COLUMNS.get(name, name)] for name in Bar._fields}
        return ChainDay(contracts, codes, columns) if len(bars) else ChainDay()
