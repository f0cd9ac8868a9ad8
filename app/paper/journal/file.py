"""The inputs as they stood when a run began, kept beside its journal and covered by its hashes."""

import hashlib
import io
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from app.dataio import Data
from app.dataio.readers import Table
from app.errors import CheckpointError
from app.paper.feed.bars import MINUTE
from app.paper.journal.entries import Entry, Start, StoredInput
from app.storage import formats
from app.storage.files import write_atomic

JOURNAL_DIR, JOURNAL_FILE = "journal", "journal.jsonl"
NO_HASH = "0" * 64  # stands before the first entry

_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)
_LINE = re.compile(rb'\{"hash":"([0-9a-f]{64})","entry":(.*)\}\r?\n')
_VERSION = re.compile(rb'"format_version":(\d{1,9})')


class Link(NamedTuple):
    number: int
    hash: str
    entry: Entry


class BrokenChain(CheckpointError):
    """The journal is not as it was written."""

    def __init__(self, finding: str) -> None:
        super().__init__(
            f"{finding} Nothing was changed. Restore the journal from a copy, or start a new run "
            "with another --out-dir."
        )
        self.finding = finding


class Journal:
    """Read it to its end before appending. A writer holds the run's lock."""

    def __init__(self, out_dir: Path) -> None:
        self.directory = out_dir / JOURNAL_DIR
        self.path = self.directory / JOURNAL_FILE
        self.hash = NO_HASH
        self.length = 0
        self._size = 0  # in bytes, up to the end of the last whole line

    def exists(self) -> bool:
        return self.path.is_file()

    def start(self) -> Start:
        entry = next(self.read()).entry
        assert isinstance(entry, Start)  # `read` has checked that
        return entry

    def read(self) -> Iterator[Link]:
        """Each entry in order, with its hash checked. Safe beside a running writer."""
        self.hash, self.length, self._size = NO_HASH, 0, 0
        with self.path.open("rb") as file:
            for text in file:
                if not text.endswith(b"\n"):
                    break  # its write was cut short, so nothing acted on it
                yield self._checked(text)
        if not self.length:
            raise self.broken(1, "it is empty")

    def append(self, entry: Entry) -> Link:
        """The entry is on disk when this returns."""
        body = _ENTRY.dump_json(entry)
        digest = _hash(self.hash, body)
        text = b'{"hash":"%s","entry":%s}\n' % (digest.encode(), body)
        if self.length:
            self._write_after_last_line(text)
        else:
            write_atomic(self.path, text)
        return self._advance(digest, text, entry)

    def broken(self, number: int, why: str) -> BrokenChain:
        return BrokenChain(f"{self.path}, line {number}: {why}.")

    def _checked(self, text: bytes) -> Link:
        number = self.length + 1
        if number == 1 and (version := _VERSION.search(text)):
            formats.JOURNAL.refuse_newer(self.path, int(version[1]))
        parts = _LINE.fullmatch(text)
        if parts is None or parts[1].decode() != _hash(self.hash, parts[2]):
            raise self.broken(number, "it does not match its hash")
        try:
            entry = _ENTRY.validate_json(parts[2])
        except ValidationError:
            raise self.broken(number, "it is not a journal entry") from None
        if isinstance(entry, Start) != (number == 1):
            raise self.broken(number, "a journal has one start, on its first line")
        return self._advance(parts[1].decode(), text, entry)

    def _write_after_last_line(self, text: bytes) -> None:
        try:
            with self.path.open("r+b") as file:
                file.seek(self._size)
                file.write(text)
                file.truncate()
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            error.filename = str(self.path)
            raise

    def _advance(self, digest: str, text: bytes, entry: Entry) -> Link:
        self.hash, self.length, self._size = digest, self.length + 1, self._size + len(text)
        return Link(self.length, digest, entry)


def _hash(previous: str, body: bytes) -> str:
    return hashlib.sha256(previous.encode() + body).hexdigest()


SERIES = "series/"  # begins the name of each of the user's own series


def save_history(journal: Journal, data: Data, now: datetime) -> dict[str, StoredInput]:
    """Minute bars that have not finished by `now` are left out: they must come from the feed."""
    stored = {}
    for name, table in (data.tables | {SERIES + n: t for n, t in data.series.items()}).items():
        frame = table.frame
        if name.endswith("_1m") and not name.startswith(SERIES):
            frame = frame[frame["datetime"] <= now - MINUTE]
        content = frame.to_parquet(index=False)
        path = _path(journal, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, content)
        stored[name] = StoredInput(
            sha256=hashlib.sha256(content).hexdigest(),
            source=table.source.name,
            notes=table.notes,
            instrument=table.instrument,
            synthetic=table.synthetic,
        )
    return stored


def load_history(journal: Journal, inputs: dict[str, StoredInput]) -> dict[str, Table]:
    tables = {}
    for name, stored in inputs.items():
        path = _path(journal, name)
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != stored.sha256:
            raise journal.broken(1, f"{path} is missing, or is not the file that it describes")
        table = Table(pd.read_parquet(io.BytesIO(content)), Path(stored.source))
        tables[name] = replace(table, notes=stored.notes, instrument=stored.instrument)
    return tables


def _path(journal: Journal, name: str) -> Path:
    return journal.directory / "history" / f"{quote(name, safe='')}.parquet"
