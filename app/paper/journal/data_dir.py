"""The journal's folder as a data directory: a copy of what the journal holds, one file an input."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from app.dataio.readers import Table
from app.paper.journal.state import LiveState, time_column
from app.storage.files import write_atomic


class DataCopies:
    def __init__(self, directory: Path, calendar: Path | None) -> None:
        self._directory, self._calendar = directory, calendar
        self._written: dict[str, Table] = {}

    def write(self, state: LiveState) -> None:
        for name, table in state.inputs().items():
            if self._written.get(name) is not table:
                path = self._directory / f"{name}.parquet"
                path.parent.mkdir(exist_ok=True)
                write_atomic(path, table.frame.to_parquet(index=False))
                self._written[name] = table
        if self._calendar and self._calendar.is_file():
            write_atomic(self._directory / "calendar.toml", self._calendar.read_bytes())


def altered_copies(directory: Path, state: LiveState) -> Iterator[Path]:
    """The copies that hold a row which the journal does not. A copy may lag behind it."""
    for name, table in state.inputs().items():
        path = directory / f"{name}.parquet"
        if path.exists() and not _is_part_of(path, table.frame, time_column(name)):
            yield path


def _is_part_of(path: Path, whole: pd.DataFrame, time: str) -> bool:
    try:
        copy = pd.read_parquet(path)
        rows = [frame[copy.columns].astype({time: "datetime64[us]"}) for frame in (whole, copy)]
    except (pa.ArrowException, KeyError, ValueError):
        return False
    return bool(pd.concat(rows).duplicated().iloc[len(whole) :].all())
