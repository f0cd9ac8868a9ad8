"""The converted files of one input, kept on disk so that each is read only once.

Each file has a JSON entry that describes its sheets, and each sheet has an entry with its bars.
An entry's name is a digest of all that it depends on, so processes can share the folder.
"""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from app import __version__
from app.dataio.contracts.converting import LIKELY_LABELS, SERIES, Conversion, Findings, Request
from app.dataio.contracts.sheets import sheets_of, type_column
from app.dataio.contracts.store import BAR
from app.dataio.readers.finding import data_files
from app.dataio.readers.headers import MissingColumn, key
from app.errors import InputError
from app.market.bars import PRICES
from app.storage.files import write_atomic

CACHE_VARIABLE = "BANKNIFTY_CACHE_DIR"
FORMAT_VERSION = 4  # part of each name, so another version's entries are never opened
KEPT_UNUSED = 30 * 24 * 60 * 60  # seconds
_SOURCE = "source.txt"  # names the input, and is written at each use

_Stamps = tuple[tuple[Path, str], ...]  # each file, and a digest that changes when it does


class Converted(NamedTuple):
    """One converted sheet, whose bars stay in the cache until they are asked for."""

    name: str
    found: Findings
    series: NDArray[Any]
    entry: str


class ConvertedFiles:
    """The sheets of each file, from the cache or else converted now."""

    def __init__(self, request: Request, stamps: _Stamps) -> None:
        path, index, options = request.path, request.index, request.options
        self.path, self.index, self.options = path, index, options
        self._request, self._stamps, self._source = request, dict(stamps), bytes(path.resolve())
        root = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("banknifty", False))
        versions = FORMAT_VERSION, __version__
        name = _digest(self._source, path.name, index, options, request.closes, versions)
        self._folder = root / "contracts" / name
        try:
            self._write(_SOURCE, self._source)
        except OSError:  # then the files are converted for this process alone
            self._scratch = tempfile.TemporaryDirectory()
            self._folder = Path(self._scratch.name, name)
        self._no_bars: list[MissingColumn] = []
        self._has_converted = False
        self.files = {file: self._load(file) for file in self._stamps}
        try:
            self._convert_the_rest()
        finally:  # or one unreadable file would keep every old copy of the others
            if self._has_converted:
                self._clear_out()
        if fault := next((sheet.found.fault for sheet in self.sheets if sheet.found.fault), None):
            raise InputError(fault)
        self.others = sorted({name for sheet in self.sheets for name in sheet.found.others})
        if self._no_bars and not self.sheets:
            raise max(self._no_bars, key=lambda fault: len(fault.titles))

    @property
    def sheets(self) -> list[Converted]:
        return [sheet for sheets in self.files.values() for sheet in sheets]

    @property
    def has_only_others(self) -> bool:
        """Whether every row is known to be of another underlying."""
        own = any(len(sheet.series) or sheet.found.unnamed for sheet in self.sheets)
        return bool(self.others) and not own

    def anew(self) -> "ConvertedFiles":
        """Open the input again, after its entries were deleted or replaced."""
        _remembered.cache_clear()
        return converted_files(self._request)

    def copy_bars(self, sheet: Converted, places: list[tuple[int, NDArray[Any]]]) -> None:
        """Fill each array with the sheet's bars from its start on. A lost entry raises OSError."""
        with (self._folder / sheet.entry).open("rb", buffering=0) as stream:
            for start, bars in places:
                stream.seek(start * BAR.itemsize)
                if stream.readinto(bars.view(np.uint8).data) < bars.nbytes:
                    raise OSError(f"{sheet.entry} is cut short")

    def remembered(self, facts: object, work: Callable[[], int]) -> int:
        """Give the result of `work`, which depends on `facts` alone, and keep it in the cache."""
        path = self._folder / _digest(facts)
        with suppress(OSError, ValueError):
            return int(json.loads(path.read_bytes())[0])
        result = work()
        with suppress(OSError):
            write_atomic(path, json.dumps([result]))
        return result

    def _convert_the_rest(self) -> None:
        """Convert the files that the cache lacks, and those that the others now read otherwise."""
        for file, sheets in self.files.items():
            self.files[file] = sheets or self._convert(file, {})
        # Alone, a file of 01/02/2024 reads two ways. The files of later days show which is meant.
        answers = {answer for sheet in self.sheets for answer in sheet.found.proves.items()}
        questions = [question for question, _ in answers]
        proven = {question: it for question, it in answers if questions.count(question) == 1}
        if "minute_labels" not in questions:
            proven["minute_labels"] = proven.get(LIKELY_LABELS, "")
        proven["growing"] = "yes" if self._request.growing else ""
        for file, sheets in self.files.items():
            assumed = (answer for sheet in sheets for answer in sheet.found.assumes.items())
            if any(proven.get(question, "") != answer for question, answer in assumed):
                self.files[file] = self._convert(file, proven)

    def _load(self, file: Path) -> list[Converted]:
        """Load the file's sheets from the cache: all of them, or none if any is lost or cut."""
        sheets = []
        try:
            for entry, text, found in json.loads((self._folder / self._stamps[file]).read_bytes()):
                series = np.frombuffer(bytes.fromhex(text), SERIES)
                if (self._folder / entry).stat().st_size != series["traded"].sum() * BAR.itemsize:
                    return []
                sheets.append(
                    Converted(f"{file}{found['sheet']}", Findings(**found), series, entry)
                )
        except (OSError, ValueError, TypeError):
            return []
        return sheets

    def _convert(self, file: Path, proven: dict[str, str], **columns: str) -> list[Converted]:
        sheets: list[Converted] = []
        options = replace(self.options, column={**columns, **self.options.column})
        try:
            for sheet in sheets_of(file, options):
                work = Conversion(sheet, file, replace(self._request, options=options), proven)
                try:
                    work.convert(self.index)
                except InputError as fault:
                    work.found.fault = str(fault)
                untyped = any(rows["untyped"] for rows in work.found.unnamed)
                if untyped and not columns and (title := type_column(file, options)):
                    return self._convert(file, proven, type=title)
                # The series are in the name, as the file may have grown since its stamp was taken.
                series, self._has_converted = work.series.tobytes(), True
                entry = _digest(self._stamps[file], len(sheets), work.found.assumes, series)
                self._write(entry, work.bars.view(np.uint8).data)
                sheets.append(Converted(sheet.name, work.found, work.series, entry))
        except MissingColumn as fault:
            if sheets or set(PRICES) & set(map(key, fault.titles)):
                raise
            self._no_bars.append(fault)  # an empty download, a log or a list of instruments
        if sheets and not any(sheet.found.fault for sheet in sheets):
            items = [(one.entry, one.series.tobytes().hex(), vars(one.found)) for one in sheets]
            self._write(self._stamps[file], json.dumps(items).encode())
        return sheets

    def _write(self, entry: str, content: bytes | memoryview) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomic(self._folder / entry, content)

    def _clear_out(self) -> None:
        """Delete the entries of files that have changed, and of inputs that are gone or unused."""
        in_use = {_SOURCE, *self._stamps.values(), *(sheet.entry for sheet in self.sheets)}
        for entry in self._folder.glob("[!.]*"):  # a dot marks another process's draft
            if entry.name not in in_use:
                with suppress(OSError):
                    entry.unlink()
        for source in list(self._folder.parent.glob(f"{'[0-9a-f]' * 32}/{_SOURCE}")):
            with suppress(OSError):
                unused = time.time() - source.stat().st_mtime > KEPT_UNUSED
                if unused or not Path(os.fsdecode(source.read_bytes())).exists():
                    shutil.rmtree(source.parent)


def converted_files(request: Request) -> ConvertedFiles:
    """Open the input's contracts, converting any file that is new or has changed."""
    if not (path := request.path).exists():
        raise InputError(f"{path} does not exist. Check the path.")
    stamps = []
    for file in (data_files(path) if path.is_dir() else None) or [path]:
        status = file.stat()
        changes = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        stamps.append((file, _digest(file.relative_to(path), changes)))
    return _remembered(request, tuple(stamps))


_remembered = lru_cache(maxsize=2)(ConvertedFiles)  # a run asks often, for futures and options


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]
