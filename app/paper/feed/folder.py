"""Minute bars from text files that the user's own program appends to."""

import re
import tempfile
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from app.dataio.readers import ReadOptions, find_input, read_bars
from app.dataio.readers.finding import data_files
from app.errors import InputError
from app.market.bars import Bars
from app.market.calendar import Calendar
from app.market.clock import stamp
from app.market.session import InSession, Times
from app.models.orders import MINUTE
from app.paper.feed.bars import Arrivals, Feed
from app.paper.journal.entries import IndexBar, Open
from app.paper.journal.state import minutes_name, one_by_one

TEXT_FILES = (".csv", ".tsv", ".txt")
BATCH = 400  # lines read at once: more than a day's
AFTER_HOURS_LINES = 60  # that may follow the last line of a session
MOST_BAD_LINES = 20  # at one look. With more, the fault is the file's and not a line's
_HAS_DATA = re.compile(rb"\d:\d\d|\d{5}")  # a time or a long number, which a header lacks


class FolderFeed(Feed):
    name = "The folder"
    retry_after = timedelta(seconds=1)

    def __init__(self, folder: Path, options: ReadOptions, calendar: Calendar) -> None:
        super().__init__(calendar)
        self._folder, self._options = folder, options
        self._files: dict[Path, _GrowingFile] = {}
        # Each index's lines that were written before their minute was over.
        self._early: dict[str, dict[datetime, IndexBar]] = {}

    def read(self, index: str, last_known: datetime, now: datetime) -> Arrivals:
        lines, problems = [], []
        try:
            for path in text_files(self._folder, minutes_name(index)):
                file = self._files.setdefault(
                    path, _GrowingFile(path, index, self._options, self.calendar)
                )
                lines += file.new_bars(last_known)
                problems += file.problems
                file.problems = []
        except (InputError, OSError) as error:
            problems.append(str(error))
        if ahead := [bar.time for bar in lines if bar.time.date() > now.date()]:
            problems.append(f"left out the line of {stamp(ahead[0])}, a day that has not come.")
        lines = self._in_session([bar for bar in lines if bar.time.date() <= now.date()])
        finished = self._finished(index, lines, now)
        begun = [Open(time, bar.open) for time, bar in self._early[index].items() if time <= now]
        return Arrivals(finished, min(begun, default=None), problem=next(iter(problems), None))

    def _finished(self, index: str, lines: list[IndexBar], now: datetime) -> list[IndexBar]:
        """Pick the finished bars. Of several new lines for one minute, the last counts.

        A line that was there before its minute ended may be rewritten. It counts once a later
        minute has a line, which shows that the program has moved on.
        """
        latest = {**self._early.get(index, {}), **{bar.time: bar for bar in lines}}
        newest = max((time for time in latest if time <= now), default=now)
        fresh = {bar.time for bar in lines}
        done = [t for t in sorted(latest) if t <= now - MINUTE and (t in fresh or t < newest)]
        finished = [latest.pop(time) for time in done]
        self._early[index] = latest
        return finished


def files_at(found: Path | None) -> list[Path]:
    """The files of an input, which may be a folder, one file or missing."""
    return [] if found is None else data_files(found) if found.is_dir() else [found]


def sizes_and_times(found: Path | None) -> list[object]:
    """A value that changes whenever one of an input's files does."""
    return [(path, (stat := path.stat()).st_mtime_ns, stat.st_size) for path in files_at(found)]


def text_files(folder: Path, name: str) -> list[Path]:
    return [one for one in files_at(find_input(folder, name)) if one.suffix.lower() in TEXT_FILES]


def copy_whole_lines(found: Path, scratch: Path) -> Path:
    """Copy an input without any half-written line, whose last price would read as another.

    Return the copy, or the input itself if it has no more than a header yet.
    """
    result = found
    for path in files_at(found):
        is_text = path.suffix.lower() in TEXT_FILES
        content = _whole_lines(path.read_bytes()) if is_text else path.read_bytes()
        if not is_text or _HAS_DATA.search(content):
            copy, result = scratch / path.relative_to(found.parent), scratch / found.name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
    return result


def _whole_lines(content: bytes) -> bytes:
    return content[: content.rfind(b"\n") + 1]


def _at_any_time(starts: Times) -> NDArray[np.bool_]:
    """Let the reader accept a line from after the close, which the feed then quietly drops."""
    return np.ones(len(starts), bool)


@dataclass
class _GrowingFile:
    path: Path
    index: str
    options: ReadOptions
    calendar: Calendar
    problems: list[str] = field(default_factory=list)
    _header: bytes = b""
    _last_line: bytes = b""
    _read_to: int = 0

    def new_bars(self, last_known: datetime) -> list[IndexBar]:
        """Read the whole lines that were added since the last call, back to `last_known`."""
        with self.path.open("rb") as file:
            file.seek(self._read_to - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:  # it was written anew
                self._read_to, self._last_line = 0, b""
            file.seek(self._read_to)
            content = _whole_lines(file.read())
        lines = content.splitlines(keepends=True)
        if not self._read_to:
            first = next((n for n, line in enumerate(lines) if _HAS_DATA.search(line)), len(lines))
            self._header, lines = b"".join(lines[:first]), lines[first:]
        if not (rows := [line for line in lines if _HAS_DATA.search(line)]):
            return []
        if not self._read_to:
            self._refuse_guesses(rows[-BATCH:])
        bars: list[IndexBar] = []
        for end in range(len(rows), 0, -BATCH):
            bars = self._sound_bars(rows[max(0, end - BATCH) : end]) + bars
            if bars and bars[0].time <= last_known:
                break
        self._read_to, self._last_line = self._read_to + len(content), lines[-1]
        return bars

    def _refuse_guesses(self, rows: list[bytes]) -> None:
        """Refuse a file whose times can be told only from all its lines, as each is read alone."""
        try:
            together = set(self._parse(rows, self.options, self.calendar.in_session))
        except InputError:
            return  # `_sound_bars` finds the line, and says what is wrong with it
        alone = (bar for row in reversed(rows) for bar in self._sound_bars([row]))
        # A bar that stands still equals its neighbour, and so would hide a shift of one minute.
        agree = (bar in together for bar in islice(alone, AFTER_HOURS_LINES) if bar.high > bar.low)
        if not (next(agree, True) or any(agree)):
            raise InputError(
                f"{self.path}: a line's time cannot be told from that line alone. Say how to read "
                "it, with --minute-labels, --timezone or --date-order."
            )

    def _sound_bars(self, rows: list[bytes]) -> list[IndexBar]:
        """Read the rows, halving them until a bad line is alone, so that no good one is lost."""
        labels = self.options.minute_labels or "start"
        try:
            return self._parse(rows, replace(self.options, minute_labels=labels), _at_any_time)
        except InputError as error:
            if len(rows) > 1:
                half = len(rows) // 2
                return self._sound_bars(rows[:half]) + self._sound_bars(rows[half:])
            if len(self.problems) >= MOST_BAD_LINES:
                self.problems = []
                raise
            line = rows[0].decode(errors="replace").strip()[:80]
            self.problems.append(f"left out the line {line!r}, read alone as {error}")
            return []

    def _parse(
        self, rows: list[bytes], options: ReadOptions, in_session: InSession
    ) -> list[IndexBar]:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, self.path.name)
            copy.write_bytes(b"".join([self._header, *rows]))
            try:
                table = read_bars(copy, "minute", options, in_session=in_session, index=self.index)
            except InputError as error:
                raise InputError(str(error).replace(str(copy), str(self.path))) from None
        return one_by_one(Bars.of(table.frame))
