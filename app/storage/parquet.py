"""The Parquet files that this program keeps: written whole, and read with their checksums."""

import errno
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from app.errors import CheckpointError
from app.storage.files import write_atomic


def write_parquet(path: Path, table: pa.Table) -> None:
    write_atomic(path, as_parquet(table))


def as_parquet(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    pq.write_table(
        table, sink, use_dictionary=False, write_statistics=False, write_page_checksum=True
    )
    return memoryview(sink.getvalue())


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
        "a new directory. With the same settings, and --cache naming the old replies.sqlite, "
        "no reply is bought twice."
    )
