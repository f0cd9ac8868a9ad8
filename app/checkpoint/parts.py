"""A log on disk: a Parquet dataset in parts, so that appending costs the same at any size."""

from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import pyarrow as pa

from app.errors import CheckpointError
from app.storage.formats import upgraded_log
from app.storage.parquet import damaged, read_parquet, write_parquet

PART_ROWS = 256  # in the stored format: each part but the last has at least so many
_PART_NAMES = f"part-{'[0-9]' * 6}.parquet"


@dataclass(frozen=True)
class PartedLog:
    """A log in parts. Each write replaces a whole part, so the log is always readable."""

    directory: Path
    parts: tuple[pa.Table, ...]  # at least one, so that an empty log has its columns
    rows: int

    @classmethod
    def read(cls, directory: Path, schema: pa.Schema, rows: int) -> "PartedLog":
        """Read the first `rows` rows. Any beyond them were never committed."""
        parts: list[pa.Table] = []
        left = rows
        while left:
            path = _part(directory, len(parts))
            table = upgraded_log(read_parquet(path))
            if len(table) < min(PART_ROWS, left) or not table.schema.equals(schema):
                raise damaged(path, "it lacks committed rows or columns")
            parts.append(table.slice(0, left))
            left -= len(parts[-1])
        return cls(directory, tuple(parts) or (schema.empty_table(),), rows)

    @property
    def table(self) -> pa.Table:
        return pa.concat_tables(self.parts)

    def appended(self, new: pa.Table, part_rows: int = PART_ROWS) -> "PartedLog":
        """Write the rows. The files are the same however the rows were batched."""
        full = self.parts if len(self.parts[-1]) >= part_rows else self.parts[:-1]
        table = pa.concat_tables([*self.parts[len(full) :], new]).combine_chunks()
        written = [table.slice(first, part_rows) for first in range(0, len(table), part_rows)]
        for number, part in enumerate(written, len(full)):
            write_parquet(_part(self.directory, number), part)
        return PartedLog(self.directory, (*full, *written), self.rows + len(new))

    def with_table(self, table: pa.Table) -> "PartedLog":
        """Put other values in the same rows. No file is written, and each part keeps its size."""
        starts = accumulate(map(len, self.parts), initial=0)
        parts = (
            table.slice(start, len(part)) for start, part in zip(starts, self.parts, strict=False)
        )
        return replace(self, parts=tuple(parts))

    def drop_uncommitted(self) -> None:
        self.directory.mkdir(exist_ok=True)
        last = _part(self.directory, len(self.parts) - 1)
        for part in self.directory.glob(_PART_NAMES):
            if part.name > last.name:
                part.unlink()
        write_parquet(last, self.parts[-1])

    def rewrite(self) -> None:
        for number, part in enumerate(self.parts):
            write_parquet(_part(self.directory, number), part)


def refuse_strays(directory: Path) -> None:
    """Refuse other files in a log's directory, which Parquet readers would take for parts."""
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


def _part(directory: Path, number: int) -> Path:
    return directory / f"part-{number:06}.parquet"
