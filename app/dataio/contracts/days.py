"""Every contract's bars, a day at a time, from files that are too large to hold."""

import threading
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

import numpy as np
import pandas as pd

from app.dataio.contracts import layout
from app.dataio.contracts.bars import has_duplicates, read_bars, without_stale_opens
from app.dataio.contracts.listing import Listing
from app.dataio.contracts.spans import SheetMap, Span
from app.errors import InputError
from app.market.calendar import Calendar
from app.market.chain import Bar, ChainDay
from app.models.instruments import Contract

KEPT_UNASKED = timedelta(days=31)  # parallel workers ask for days a little out of order
_COLUMNS = {"time": "datetime", "open_interest": "oi"}  # where a Bar's field has another name


class AllDays:
    """The futures and the options together, as the engine reads them. Threads may share it."""

    def __init__(self, listings: Sequence[Listing], calendar: Calendar) -> None:
        self.expiries = {listing.instrument: listing.expiries for listing in listings}
        by_input: dict[object, list[Listing]] = {}
        for listing in listings:
            by_input.setdefault(listing.survey.path, []).append(listing)
        self._readers = list(map(DayReader, by_input.values()))
        self._calendar, self._lock = calendar.for_contracts(), threading.Lock()

    def read(self, day: date) -> ChainDay:
        contracts: list[Contract] = []
        pieces = []
        for reader in self._readers:
            with self._lock:
                bars = reader.bars(day)
            if len(bars := self._tradable(reader, bars, day)):
                codes, numbers = pd.factorize(bars["contract"].to_numpy(), size_hint=1000)
                columns = {name: bars[_COLUMNS.get(name, name)].to_numpy() for name in Bar._fields}
                pieces.append(columns | {"codes": codes + len(contracts)})
                contracts += [reader.contracts[number] for number in numbers]
        if not pieces:
            return ChainDay()
        joined = pieces[0]
        for piece in pieces[1:]:
            joined = {name: np.concatenate([joined[name], piece[name]]) for name in joined}
        return ChainDay(tuple(contracts), joined.pop("codes"), joined)

    def _tradable(self, reader: "DayReader", bars: pd.DataFrame, day: date) -> pd.DataFrame:
        if bars.empty:
            return bars
        if (minutes := bars["minutes"].max()) > 1:
            raise InputError(
                f"{reader.survey.path} has {minutes}-minute bars on {day}, and a basket's stops "
                "need 1-minute bars. Export it again at the 1-minute interval."
            )
        if bars["stale_open"].any():
            bars = without_stale_opens(bars)
        times, parts = bars["datetime"].to_numpy(), self._calendar.hours_of_bars(day).parts
        spans = np.array(parts, times.dtype)
        inside = np.any([(start <= times) & (times < end) for start, end in spans], axis=0)
        return bars if inside.all() else bars[inside]


class DayReader:
    """Asked for each day once, it reads each sheet once, and keeps only the days to come."""

    def __init__(self, listings: Sequence[Listing]) -> None:
        """The listings are of one survey."""
        self.survey = listings[0].survey
        self.contracts = sorted(contract for listing in listings for contract in listing.spans)
        self.notes = dict.fromkeys(note for listing in listings for note in listing.notes)
        self.synthetic = False
        self._spans: dict[SheetMap, dict[Span, int]] = {}  # each with its place in `contracts`
        numbers = {contract: number for number, contract in enumerate(self.contracts)}
        for contract, spans in (item for listing in listings for item in listing.spans.items()):
            for span in spans:
                self._spans.setdefault(span.sheet, {})[span] = numbers[contract]
        self._periods = {
            sheet: (min(one.first for one in spans).date(), max(one.last for one in spans).date())
            for sheet, spans in self._spans.items()
        }
        self._gone: set[date] = set()  # days whose bars were handed over or dropped
        self._done: set[SheetMap] = set()
        self._kept: dict[date, list[pd.DataFrame]] = {}

    def bars(self, day: date) -> pd.DataFrame:
        """The day's rows as `read_bars` gives them. The frame is empty if there are none."""
        if day in self._gone:
            self._gone, self._done, self._kept = set(), set(), {}
        sheets = {sheet for sheet, (first, last) in self._periods.items() if first <= day <= last}
        for other, frame in self._read(sheets - self._done).items():
            self._kept.setdefault(other, []).append(frame)
        self._done |= sheets
        frames = self._kept.pop(day, [pd.DataFrame()])
        self._gone |= {day, *(other for other in self._kept if other < day - KEPT_UNASKED)}
        self._kept = {other: kept for other, kept in self._kept.items() if other not in self._gone}
        if len(frames) == 1:
            return frames[0]
        joined = pd.concat(frames)
        # Files that overlap are read again together, so that a clash is named by its row.
        return self._read(sheets).get(day, joined[:0]) if has_duplicates(joined) else joined

    def _read(self, sheets: Iterable[SheetMap]) -> dict[date, pd.DataFrame]:
        spans = {span: number for sheet in sheets for span, number in self._spans[sheet].items()}
        if not spans:
            return {}
        found = read_bars(self.survey, spans, self.contracts, layout.BARS_WITH_OI)
        self.notes |= dict.fromkeys(found.notes)
        self.synthetic |= found.synthetic
        days = found.frame["datetime"].to_numpy().view(np.int64) // (24 * 60 * 60)
        if len(days) and days.min() == days.max():  # grouping would copy the frame
            return {found.frame["datetime"].iloc[0].date(): found.frame}
        return {each["datetime"].iloc[0].date(): each for _, each in found.frame.groupby(days)}
