"""A log on disk: a Parquet dataset of small parts, so that appending costs the same at any size."""

import errno
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from app.errors import CheckpointError
from app.files import write_atomic

PART_ROWS = 256  # part of the stored format: row n lies in part n // PART_ROWS


@dataclass(frozen=True)
class PartedLog:
    """Every write replaces one whole part, so the directory is readable at every instant."""

    directory: Path
    rows: int
    tail: pa.Table  # the rows of the last part, while it has room

    @classmethod
    def of(cls, directory: Path, table: pa.Table) -> "PartedLog":
        return cls(directory, len(table), table.slice(len(table) // PART_ROWS * PART_ROWS))

    def appended(self, new: pa.Table) -> "PartedLog":
        """Write the rows. Doing so twice from the same log gives the same files."""
        first = self.rows // PART_ROWS
        table = pa.concat_tables([self.tail, new]).combine_chunks()
        for number, offset in enumerate(range(0, len(table), PART_ROWS), first):
            write_parquet(_part(self.directory, number), table.slice(offset, PART_ROWS))
        tail = table.slice(len(table) // PART_ROWS * PART_ROWS)
        return PartedLog(self.directory, self.rows + len(new), tail)

    def drop_uncommitted(self) -> None:
        self.directory.mkdir(exist_ok=True)
        last = _part(self.directory, self.rows // PART_ROWS)
        for part in self.directory.glob("part-*.parquet"):
            if part.name > last.name:
                part.unlink()
        write_parquet(last, self.tail)  # even when empty: it gives a new log its columns


def read_log(directory: Path, schema: pa.Schema, rows: int) -> pa.Table:
    """The first `rows` rows. Any beyond them were never committed."""
    tables = [schema.empty_table()]
    for number, offset in enumerate(range(0, rows, PART_ROWS)):
        path, wanted = _part(directory, number), min(PART_ROWS, rows - offset)
        table = read_parquet(path)
        if len(table) < wanted or not table.schema.equals(schema):
            raise damaged(path, "it lacks committed rows or columns")
        tables.append(table.slice(0, wanted))
    return pa.concat_tables(tables)


def holds_rows(directory: Path) -> bool:
    if directory.is_file():
        return True
    return any(len(read_parquet(path)) for path in directory.glob("*.parquet"))


def write_parquet(path: Path, table: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(
        table, sink, use_dictionary=False, write_statistics=False, write_page_checksum=True
    )
    write_atomic(path, memoryview(sink.getvalue()))


def read_parquet(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read(use_threads=False)
    except (OSError, ValueError, pa.ArrowException) as error:
        if getattr(error, "errno", None) == errno.EACCES:
            raise
        raise damaged(path, "it cannot be read" if path.exists() else "it is missing") from None


def damaged(path: Path, why: str) -> CheckpointError:
    return CheckpointError(
        f"{path} is damaged: {why}. Nothing was changed. Restore it from a copy, or start again in "
        "a new directory. With --cache naming the old replies.sqlite, no reply is bought twice."
    )


def _part(directory: Path, number: int) -> Path:
    return directory / f"part-{number:06}.parquet"
