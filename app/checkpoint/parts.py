"""A log on disk: a Parquet dataset of small parts, so that appending costs the same at any size."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from app.errors import CheckpointError
from app.storage.formats import upgraded_log
from app.storage.parquet import damaged, read_parquet, write_parquet

PART_ROWS = 256  # part of the stored format: row n lies in part n // PART_ROWS
_PART_NAMES = f"part-{'[0-9]' * 6}.parquet"


@dataclass(frozen=True)
class PartedLog:
    """Every write replaces one whole part, so the directory is readable at every instant."""

    directory: Path
    full: tuple[pa.Table, ...]  # the parts that have no more room
    tail: pa.Table

    @classmethod
    def of(cls, directory: Path, table: pa.Table) -> "PartedLog":
        *full, tail = _in_parts(table)
        return cls(directory, tuple(full), tail)

    @property
    def rows(self) -> int:
        return len(self.full) * PART_ROWS + len(self.tail)

    @property
    def table(self) -> pa.Table:
        return pa.concat_tables([*self.full, self.tail])

    def appended(self, new: pa.Table) -> "PartedLog":
        """Write the rows. Doing so twice from the same log gives the same files."""
        written = _in_parts(pa.concat_tables([self.tail, new]).combine_chunks())
        for number, part in enumerate(filter(len, written), len(self.full)):
            write_parquet(_part(self.directory, number), part)
        return PartedLog(self.directory, (*self.full, *written[:-1]), written[-1])

    def drop_uncommitted(self) -> None:
        self.directory.mkdir(exist_ok=True)
        last = _part(self.directory, len(self.full))
        for part in self.directory.glob(_PART_NAMES):
            if part.name > last.name:
                part.unlink()
        write_parquet(last, self.tail)  # even when empty: it gives a new log its columns


def read_log(directory: Path, schema: pa.Schema, rows: int) -> pa.Table:
    """The first `rows` rows. Any beyond them were never committed."""
    tables = [schema.empty_table()]
    for number, offset in enumerate(range(0, rows, PART_ROWS)):
        path, wanted = _part(directory, number), min(PART_ROWS, rows - offset)
        table = upgraded_log(read_parquet(path))
        if len(table) < wanted or not table.schema.equals(schema):
            raise damaged(path, "it lacks committed rows or columns")
        tables.append(table.slice(0, wanted))
    return pa.concat_tables(tables)


def refuse_strays(directory: Path) -> None:
    """Parquet readers take each visible file of the directory for a part of the log."""
    for path in sorted(directory.glob("[!._]*")):
        if not path.match(_PART_NAMES):
            raise CheckpointError(
                f"{path} is not a part of the log, but pandas would read it as one. "
                "Nothing was changed. Move it out of that folder, and run again."
            )


def holds_rows(directory: Path) -> bool:
    if directory.is_file():
        return True
    return any(len(read_parquet(path)) for path in directory.glob(_PART_NAMES))


def _in_parts(table: pa.Table) -> list[pa.Table]:
    """The last always has room, so it may be empty."""
    return [table.slice(first, PART_ROWS) for first in range(0, len(table) + 1, PART_ROWS)]


def _part(directory: Path, number: int) -> Path:
    return directory / f"part-{number:06}.parquet"
