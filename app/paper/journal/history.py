"""The inputs as they stood when a run began, kept beside its journal and covered by its hashes."""

import hashlib
import io
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from app.dataio import Data
from app.dataio.readers import Table
from app.fetch.feeds import MINUTE
from app.paper.journal.chain import Journal
from app.paper.journal.entries import StoredInput
from app.storage.files import write_atomic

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
