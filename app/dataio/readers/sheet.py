"""One table's wanted columns, as the file has them, whatever kind of file it is."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from enum import Enum
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from app.dataio.readers.headers import Header, Row
from app.errors import InputError

Column = Any  # a pyarrow.ChunkedArray; pyarrow ships no types
ROWS_AT_ONCE = 20_000
START_LABELS = {b"minute_labels": b"start"}  # in the metadata of a Parquet file that fetch wrote

# How much one input may hold. Twenty years of minute bars are 1.9 million rows and 100 MB.
MB = 2**20
MAX_BYTES = 1024 * MB
MAX_ROWS = 20_000_000
MAX_FILES = 20_000


@dataclass
class Allowance:
    """The count of an input's bytes, rows and files, taken before they are held in memory."""

    path: Path
    size: int = 0
    rows: int = 0
    files: int = 0

    def spend(self, *, size: int = 0, rows: int = 0, files: int = 0) -> None:
        self.size += size
        self.rows += rows
        self.files += files
        for used, most, limit in (
            (self.size, MAX_BYTES, f"{MAX_BYTES // MB:,} MB, packed or unpacked"),
            (self.rows, MAX_ROWS, f"{MAX_ROWS:,} rows"),
            (self.files, MAX_FILES, f"{MAX_FILES:,} files"),
        ):
            if used > most:
                raise InputError(
                    f"{self.path} is past the limit for one input: {limit}. "
                    "Keep only the instrument, years and columns that you need."
                )


class Kind(Enum):
    COMMAS = "CSV"
    SEMICOLONS = "CSV with semicolons"
    TABS = "CSV with tabs"
    PIPES = "CSV with pipes"
    JSON = "JSON"
    XLSX = "XLSX"
    PARQUET = "Parquet"
    FEATHER = "Feather"
    FRAME = "a DataFrame"


class Unsettled(InputError):
    """A sheet reads two ways. The other sheets of its input, or a flag, can settle it."""


@dataclass(frozen=True)
class Sheet:
    name: str
    kind: Kind
    header: Header
    cells: dict[str, Column]
    rows: "pd.Index[int]"  # the number of each row, as a spreadsheet shows it
    overfull: dict[int, int] = field(default_factory=dict)  # row number: its number of cells
    encoding: str | None = None  # of a text file that is not UTF-8
    labelled_by_start: bool = False  # the file says so, with START_LABELS

    def title(self, name: str) -> str:
        return self.header.titles[self.header.positions[name]] or "the unnamed column"

    def column(self, name: str) -> Column:
        """The cells as timestamps, float64, integers or text."""
        return _plain(self.cells[name])

    def spare_texts(self) -> dict[str, Column]:
        """Give the spare columns that hold text, by their titles."""
        read = ((name, at) for name, at in self.header.spare.items() if name in self.cells)
        return {
            self.header.titles[at]: self.column(name)
            for name, at in read
            if "string" in str(self.cells[name].type)
        }

    def text(self, name: str, position: int) -> str:
        value = _plain(self.cells[name].slice(position, 1)).cast(pa.string())[0].as_py()
        return str(value or "").strip()

    def take(self, positions: Any) -> "Sheet":
        """Select rows by position. They keep their numbers."""
        cells = {name: column.take(positions) for name, column in self.cells.items()}
        return replace(self, cells=cells, rows=self.rows.take(positions))


def _plain(column: Column) -> Column:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_integer(kind) or kind == pa.float64():
        return column
    if pa.types.is_boolean(kind):
        return column.cast(pa.int8())
    if pa.types.is_duration(kind):
        return pa.chunked_array([[as_text(value) for value in column.to_pylist()]], pa.string())
    # Through text, a float32 of 48203.45 stays that, and does not become 48203.44921875.
    return column.cast(pa.string())


def from_rows(name: str, kind: Kind, header: Header, rows: Iterable[Row]) -> Sheet:
    """Turn rows into columns a batch at a time, so that few Python strings exist at once."""
    width, to_read = len(header.titles), header.to_read
    chunks: dict[int, list[Any]] = {position: [] for position in to_read.values()}
    overfull: dict[int, int] = {}
    first = end = header.rows_above_data + 1
    rows = iter(rows)
    while batch := list(islice(rows, ROWS_AT_ONCE)):
        for number, row in enumerate(batch, end):
            if len(row) > width and "".join(row[width:]).strip():
                overfull[number] = len(row)
        for position, column in chunks.items():
            texts = [row[position] or None if position < len(row) else None for row in batch]
            column.append(pa.array(texts, pa.string()))
        end += len(batch)
    cells = {wanted: pa.chunked_array(chunks[at], pa.string()) for wanted, at in to_read.items()}
    return Sheet(name, kind, header, cells, pd.RangeIndex(first, end), overfull)


def as_row(values: Iterable[object]) -> Row:
    """Turn values into text. Half an emoji, which UTF-8 cannot hold, becomes "?"."""
    return [as_text(value).encode(errors="replace").decode() for value in values]


def as_text(value: object) -> str:
    """A cell of a workbook, a JSON record or a DataFrame, as a CSV file would hold it."""
    if value is None:
        return ""
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value.replace(tzinfo=None)) - datetime.min
    if isinstance(value, timedelta):
        return str(timedelta(seconds=round(value.total_seconds())))
    if isinstance(value, datetime):  # Excel counts in days, so 09:16 may be 09:15:59.998
        return (value + timedelta(seconds=0.5)).isoformat(" ", "seconds")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
