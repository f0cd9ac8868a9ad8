"""The journal's file: one entry a line, each with a hash that covers the line before it."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from app.errors import CheckpointError
from app.paper.journal.entries import Entry, Start
from app.storage import formats
from app.storage.files import write_atomic

JOURNAL_DIR, JOURNAL_FILE = "journal", "journal.jsonl"
NO_HASH = "0" * 64  # stands before the first entry

_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)
_LINE = re.compile(rb'\{"hash":"([0-9a-f]{64})","entry":(.*)\}\r?\n')
_VERSION = re.compile(rb'"format_version":(\d{1,9})')


class Line(NamedTuple):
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

    def read(self) -> Iterator[Line]:
        """Each entry in order, with its hash checked. Safe beside a running writer."""
        self.hash, self.length, self._size = NO_HASH, 0, 0
        with self.path.open("rb") as file:
            for text in file:
                if not text.endswith(b"\n"):
                    break  # its write was cut short, so nothing acted on it
                yield self._checked(text)
        if not self.length:
            raise self.broken(1, "it is empty")

    def append(self, entry: Entry) -> Line:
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

    def _checked(self, text: bytes) -> Line:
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

    def _advance(self, digest: str, text: bytes, entry: Entry) -> Line:
        self.hash, self.length, self._size = digest, self.length + 1, self._size + len(text)
        return Line(self.length, digest, entry)


def _hash(previous: str, body: bytes) -> str:
    return hashlib.sha256(previous.encode() + body).hexdigest()
