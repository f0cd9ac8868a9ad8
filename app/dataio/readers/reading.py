"""The record of reading one input: its format, its notes and its bad rows."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from app.dataio.options import ReadOptions
from app.dataio.readers.sheet import Sheet
from app.errors import InputError
from app.wording import count

# A frame's index says where each row came from: its sheet times STRIDE, plus its position.
STRIDE = 2**32
MAX_LISTED = 20


@dataclass(frozen=True)
class Table:
    """One input after reading: its rows, and what was done to get them."""

    frame: pd.DataFrame
    source: Path
    how: tuple[str, ...] = ()  # how it was read, for `banknifty check`
    notes: tuple[str, ...] = ()  # what was dropped or assumed; every run prints them
    instrument: str | None = None  # as the file names it
    auction_prices: Mapping[date, float] = field(default_factory=dict)  # kept out of `frame`

    @property
    def synthetic(self) -> bool:
        return "synthetic" in self.frame and bool(self.frame["synthetic"].any())


class Reading:
    def __init__(self, path: Path, sheets: Sequence[Sheet], options: ReadOptions) -> None:
        self.path, self.sheets, self.options = path, sheets, options
        self.how: list[str] = []
        self.instrument: str | None = None
        self._left_out: str | None = None  # the note on the rows that were last left out
        self._notes: dict[str, list[Sheet]] = defaultdict(list)

    def origin(self, row: int) -> tuple[Sheet, int]:
        """The sheet that a frame's row came from, and its position there."""
        return self.sheets[row // STRIDE], row % STRIDE

    def place(self, row: int) -> str:
        """Name a row as `row 7`, or as `row 7 of 2024.csv` where the input has several files."""
        sheet, position = self.origin(row)
        return f"row {sheet.rows[position]}{self._of(sheet)}"

    def written(self, row: int, column: str) -> str:
        """A cell as the file has it, for a message."""
        sheet, position = self.origin(row)
        text = sheet.text(column, position)
        return repr(text if len(text) <= 40 else f"{text[:40]}...") if text else "empty"

    def note(self, text: str, sheet: Sheet | None = None) -> None:
        """Add a note on the whole input or on one sheet. A note on several sheets is given once."""
        self._notes[text] += [sheet] if sheet else []

    def skip(self, frame: pd.DataFrame, marked: Any, reason: str) -> pd.DataFrame:
        """Leave out rows that hold no data, with a note such as "skipped 2 rows with no text"."""
        marked = np.asarray(marked, bool)
        if not marked.any():
            return frame
        first = self.place(frame.index[marked][0])
        note = f"skipped {count(marked.sum(), 'row')} {reason}, from {first}"
        return self._without(frame, marked, note)

    def reject(
        self,
        frame: pd.DataFrame,
        bad: Any,
        why: Callable[[int], str],
        cure: str = "Correct the file",
    ) -> pd.DataFrame:
        """Refuse the rows that `bad` marks, or drop and list them if the user allows that."""
        bad = np.asarray(bad)
        if not bad.any():
            return frame
        rows = np.sort(frame.index.to_numpy()[bad])
        first, several = int(rows[0]), len(rows) > 1
        if not self.options.drop_bad_rows:
            sheet, position = self.origin(first)
            others = f" {len(rows):,} rows have this fault." if several else ""
            nothing_would_be_left = several and bad.all() and len(self.sheets) == 1
            if not nothing_would_be_left:
                them = "them" if several else "the row"
                cure += f", or add --drop-bad-rows to go on without {them}"
            raise InputError(
                f"{sheet.name}, row {sheet.rows[position]}: {why(first)}.{others} {cure}."
            )
        reason = f"{why(first)} in the first" if several else why(first)
        note = f"dropped {count(len(rows), 'bad row')} ({self._list(rows)}): {reason}"
        return self._without(frame, bad, note)

    def table(self, frame: pd.DataFrame) -> Table:
        """Finish the reading. An input whose rows have all been left out is refused."""
        if frame.empty and self._left_out:
            raise InputError(f"{self.path} has no rows left: {self._left_out}. Correct the file.")
        notes = (f"{self._subject(sheets)}: {text}." for text, sheets in self._notes.items())
        how = tuple(dict.fromkeys(self.how))
        return Table(frame.reset_index(drop=True), self.path, how, tuple(notes), self.instrument)

    def _without(self, frame: pd.DataFrame, marked: Any, note: str) -> pd.DataFrame:
        self.note(note)
        self._left_out = note
        return frame.take(np.flatnonzero(~marked))

    def _subject(self, sheets: Sequence[Sheet]) -> str:
        if len(sheets) in (0, len(self.sheets)):
            return self.path.name
        more = f" and {len(sheets) - 1:,} more" if len(sheets) > 1 else ""
        return f"{self.path.name} ({self._inner_name(sheets[0])}{more})"

    def _inner_name(self, sheet: Sheet) -> str:
        inner = sheet.name.removeprefix(str(self.path)).lstrip(f"/{os.sep}")
        return inner[2:-1] if inner.startswith(" (") else inner  # a workbook's " (sheet 2024)"

    def _of(self, sheet: Sheet) -> str:
        inner = self._inner_name(sheet)
        return f" of {inner}" if inner and len(self.sheets) > 1 else ""

    def _list(self, rows: Any) -> str:
        """List rows in the form `rows 3-5, row 11`."""
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1)[:MAX_LISTED] + 1)
        words = []
        for run in runs[:MAX_LISTED]:
            sheet, position = self.origin(int(run[0]))
            first, last = sheet.rows[position], sheet.rows[position + len(run) - 1]
            span = f"rows {first}-{last}" if len(run) > 1 else f"row {first}"
            words.append(span + self._of(sheet))
        rest = f" and {len(runs[-1]):,} more" if len(runs) > MAX_LISTED else ""
        return ", ".join(words) + rest
