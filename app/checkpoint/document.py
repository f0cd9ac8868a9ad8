"""`checkpoint.json`: how it is written, and how a checkpoint is read back."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter

from app.checkpoint import basket_log, logs, migrations, parts, signal_log
from app.market.memory import memory_str
from app.models import Book, Step
from app.storage import formats
from app.storage.files import write_json
from app.storage.parquet import damaged

CHECKPOINT_FILE = "checkpoint.json"
REPLIES_FILE = "replies.sqlite"

_BOOK = TypeAdapter(Book)
_STATE = ("position", "last_trade")  # the book's other fields are stored under "plans"


@dataclass(frozen=True)
class Saved:
    """What a checkpoint holds, brought up to the present format."""

    last_tick: datetime | None
    book: Book
    settings: dict[str, Any]
    data: dict[str, str]
    parted: dict[str, parts.PartedLog]
    version: int  # of the files themselves

    @property
    def logs(self) -> dict[str, pa.Table]:
        return {name: log.table for name, log in self.parted.items()}


def log_path(directory: Path, name: str) -> Path:
    return directory / f"{name}.parquet"


def read_settings(directory: Path) -> dict[str, Any]:
    """The settings that a checkpoint began with. Empty where there is none."""
    path = directory / CHECKPOINT_FILE
    if not path.exists():
        return {}
    return dict(formats.CHECKPOINT.upgraded(path, _read(path))["fingerprint"]["settings"])


def read_checkpoint(directory: Path) -> Saved | None:
    """The committed state, or None before the first commit. Safe beside a running process."""
    path = directory / CHECKPOINT_FILE
    if not path.exists():
        if any(parts.holds_rows(log_path(directory, name)) for name in logs.SCHEMAS):
            raise damaged(path, "it is missing, though the logs beside it have rows")
        return None
    stored = _read(path)
    saved = formats.CHECKPOINT.upgraded(path, stored)
    parted = {
        name: parts.PartedLog.read(log_path(directory, name), logs.EVERY_SCHEMA[name], rows)
        for name, rows in saved["row_counts"].items()
    }
    if (version := stored["format_version"]) < 4:
        parted |= _with_plan_times(directory, parted)
        saved["plans"] = migrations.plans_with_times(saved["plans"], parted["trade_log"].table)
    last = saved["last_timestamp_processed"]
    return Saved(
        last_tick=datetime.fromisoformat(last) if last else None,
        book=_BOOK.validate_python({**saved["state"], **saved["plans"]}),
        settings=saved["fingerprint"]["settings"],
        data=saved["fingerprint"]["data"],
        parted=parted,
        version=version,
    )


def _with_plan_times(
    directory: Path, parted: dict[str, parts.PartedLog]
) -> dict[str, parts.PartedLog]:
    """The fifth log of a checkpoint of format 3 or earlier, as this release would have it."""
    ticks = parted["trade_log"].table
    if baskets := parted.get(basket_log.NAME):
        table = migrations.baskets_with_plan_times(baskets.table, ticks)
        return {basket_log.NAME: baskets.with_table(table)}
    table = migrations.signals_from(parted["stats_log"].table, ticks)
    return {
        signal_log.NAME: parts.PartedLog(log_path(directory, signal_log.NAME), (table,), len(table))
    }


def write_checkpoint(
    directory: Path,
    last: Step | None,
    row_counts: dict[str, int],
    settings: dict[str, Any],
    data: dict[str, str],
) -> None:
    book = last.book if last else Book()
    fields = _BOOK.dump_python(book, mode="json")
    document = {
        "format_version": formats.CHECKPOINT.version,
        "last_timestamp_processed": last.time.isoformat() if last else None,
        "state": {name: fields[name] for name in _STATE},
        "plans": {name: value for name, value in fields.items() if name not in _STATE},
        "memory_str": memory_str(book.last_trade),
        "row_counts": row_counts,
        "fingerprint": {"settings": settings, "data": data},
    }
    write_json(directory / CHECKPOINT_FILE, {**document, "checksum": _checksum(document)})


def _read(path: Path) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
        formats.CHECKPOINT.refuse_newer(path, stored["format_version"])
        if stored.pop("checksum") != _checksum(stored):
            raise damaged(path, "its contents do not match its checksum")
    except (ValueError, LookupError, TypeError, RecursionError):
        raise damaged(path, "it is not a whole checkpoint") from None
    return stored


def _checksum(document: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:16]
