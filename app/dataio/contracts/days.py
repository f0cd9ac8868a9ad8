"""Every contract's bars, a day at a time, from files that are too large to hold."""

from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np
import pandas as pd

from app.dataio.contracts import layout
from app.dataio.contracts.bars import has_duplicates, read_bars
from app.dataio.contracts.listing import Listing
from app.dataio.contracts.spans import SheetMap, Span


class DayReader:
    """Asked for days in rising order, it reads each sheet once and keeps only the days to come."""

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
        self._today = date.min
        self._done: set[SheetMap] = set()
        self._kept: dict[date, list[pd.DataFrame]] = {}

    def bars(self, day: date) -> pd.DataFrame:
        """The day's rows as `read_bars` gives them. The frame is empty if there are none."""
        if day < self._today:
            self._done, self._kept = set(), {}
        self._today = day
        sheets = {sheet for sheet, (first, last) in self._periods.items() if first <= day <= last}
        for later, frame in self._read(sheets - self._done).items():
            self._kept.setdefault(later, []).append(frame)
        self._done |= sheets
        self._kept = {later: frames for later, frames in self._kept.items() if later >= day}
        frames = self._kept.get(day, [pd.DataFrame()])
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
