"""A run's journal, whose lines are chained by hashes, and the history that it began with."""

import hashlib
import io
import json
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import pandas as pd
from pydantic import TypeAdapter

from app.dataio import Data
from app.dataio.readers import Table
from app.errors import CheckpointError, InputError
from app.models.orders import MINUTE
from app.paper.journal.entries import Entry, NewTerms, Start, StoredInput
from app.storage.files import write_atomic
from app.storage.formats import Document, Format, upgraded_settings

JOURNAL = Format(3)
JOURNAL_DIR, JOURNAL_FILE = "journal", "journal.jsonl"
NO_HASH = "0" * 64  # stands before the first entry
SERIES = "series/"  # begins the name of each of the user's own series

_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)
_LINE = re.compile(rb'\{"hash":"([0-9a-f]{64})","entry":(.*)\}\r?\n')
_VERSION = re.compile(rb'"format_version":(\d{1,9})')


class Link(NamedTuple):
    """One line of a journal."""

    number: int
    hash: str
    entry: Entry


class BrokenJournal(CheckpointError):
    """The journal is not as it was written."""

    def __init__(self, finding: str) -> None:
        super().__init__(
            f"{finding} Nothing was changed. Restore the journal from a copy, or start a new run "
            "with another --out-dir."
        )
        self.finding = finding


class Journal:
    """A run's journal. A writer holds the run's lock, and reads to the end before it appends."""

    def __init__(self, out_dir: Path) -> None:
        self.directory = out_dir / JOURNAL_DIR
        self.path = self.directory / JOURNAL_FILE
        self.hash = NO_HASH
        self.length = 0
        self._version = JOURNAL.version  # of the entries that are being read
        self._size = 0  # in bytes, up to the end of the last whole line

    def exists(self) -> bool:
        return self.path.is_file()

    def start(self) -> Start:
        entry = next(self.read()).entry
        assert isinstance(entry, Start)  # `read` has checked that
        return entry

    def read(self) -> Iterator[Link]:
        """Yield each entry, with its hash checked. This is safe while a run is writing."""
        self.hash, self.length, self._size = NO_HASH, 0, 0
        with self.path.open("rb") as file:
            for text in file:
                if not text.endswith(b"\n"):
                    break  # its write was cut short, so nothing acted on it
                yield self._checked(text)
        if not self.length:
            raise self.broken(1, "it is empty")

    def append(self, entry: Entry) -> Link:
        """Write an entry, and return once it is on disk."""
        body = _ENTRY.dump_json(entry)
        digest = _hash(self.hash, body)
        text = b'{"hash":"%s","entry":%s}\n' % (digest.encode(), body)
        if self.length:
            self._write_after_last_line(text)
        else:
            write_atomic(self.path, text)
        return self._advance(digest, text, entry)

    def broken(self, number: int, why: str) -> BrokenJournal:
        return BrokenJournal(f"{self.path}, line {number}: {why}.")

    def _checked(self, text: bytes) -> Link:
        number = self.length + 1
        if number == 1 and (version := _VERSION.search(text)):
            self._version = int(version[1])
            JOURNAL.refuse_newer(self.path, self._version)
        parts = _LINE.fullmatch(text)
        if parts is None or parts[1].decode() != _hash(self.hash, parts[2]):
            raise self.broken(number, "it does not match its hash")
        try:
            is_old = self._version < JOURNAL.version
            entry = _ENTRY.validate_json(_upgraded(parts[2]) if is_old else parts[2])
        except (ValueError, LookupError, TypeError, AttributeError, InputError):
            raise self.broken(number, "it is not a journal entry") from None
        if isinstance(entry, NewTerms):  # this release writes one before any other entry of its own
            self._version = JOURNAL.version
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


def _upgraded(body: bytes) -> str:
    """Convert an entry of format 1 or 2. Its hash stays that of the bytes as they were written."""
    entry = json.loads(body)
    kind = entry["kind"]
    if kind in ("start", "calendar"):
        entry["calendar"].pop("ticks_in_halts", None)
    if kind == "start":
        entry["config"].pop("prompt_edition", None)
        entry["settings"] = upgraded_settings(entry["settings"])
    elif kind == "orders":
        entry["orders"] = list(map(_upgraded_ticket, entry["orders"]))
    elif kind == "rows" and entry["input"].startswith(("futures_1m/", "options_1m/")):
        first, prices = entry["rows"][0], ("open", "high", "low", "close", "volume")
        names = {"index": "symbol", "expiry": "expiry", "kind": "type", "strike": "strike"}
        contract = {name: first[column] for name, column in names.items()}
        bars = [[r["datetime"], *map(r.get, prices), None, r["lot"]] for r in entry["rows"]]
        entry = {"kind": "contract bars", "at": entry["at"], "bars": [[contract, bars]]}
    return json.dumps(entry)


def _upgraded_ticket(ticket: Document) -> Document:
    if "action" in ticket:
        raise ValueError("a journal of an earlier format cannot hold an order of this one")
    if ticket["purpose"] != "cancel":
        return ticket | {"action": "place", "order_id": ticket["id"]}
    purpose, order_id = "exit" if ticket["reason"] else "entry", ticket["id"][: -len("-cancel")]
    return ticket | {"action": "cancel", "purpose": purpose, "order_id": order_id}


def save_history(journal: Journal, data: Data, now: datetime) -> dict[str, StoredInput]:
    """Keep the inputs as they stand at the start, beside the journal that holds their hashes.

    Minute bars that have not finished by `now` are left out, as they must come from the feed.
    """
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
        frame, source = pd.read_parquet(io.BytesIO(content)), Path(stored.source)
        tables[name] = Table(frame, source, notes=stored.notes, instrument=stored.instrument)
    return tables


def _path(journal: Journal, name: str) -> Path:
    return journal.directory / "history" / f"{quote(name, safe='')}.parquet"
