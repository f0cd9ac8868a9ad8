"""Folders, archives and files, opened into sheets. A file is known by its bytes, not its name."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from app.dataio.readers.columnar import parquet_batches, read_parquet, repeated_text_size
from app.dataio.readers.decoding import as_utf8
from app.dataio.readers.delimited import read_delimited
from app.dataio.readers.finding import data_files, holds_data
from app.dataio.readers.headers import Layout
from app.dataio.readers.json_tables import looks_like_json, read_json
from app.dataio.readers.limits import MB, Allowance
from app.dataio.readers.sheet import Sheet
from app.dataio.readers.workbook import read_workbook
from app.errors import InputError

MAX_NESTING = 3
PARQUET = b"PAR1"
UNPACKERS: dict[bytes, tuple[str, Any]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh": ("bzip2", bz2.open),
    b"\xfd7zXZ": ("xz", lzma.open),
}
RESAVE = "Save it as CSV, XLSX or Parquet."
UNREADABLE = {
    b"\xd0\xcf\x11\xe0": f"an old or password-protected Excel workbook. {RESAVE}",
    b"ARROW1": f"a Feather file. {RESAVE}",
    b"\x80\x04": f"a pickle. {RESAVE}",
    b"\x80\x05": f"a pickle. {RESAVE}",
    b"%PDF": f"a PDF. {RESAVE}",
    b"7z\xbc\xaf": "a 7z archive. Unpack it.",
    b"Rar!": "a RAR archive. Unpack it.",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive. Unpack it.",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`.",
}


def open_sheets(path: Path, layout: Layout) -> list[Sheet]:
    """Every table in a file or folder. The limits count them all together."""
    files, allowance = _files(path), Allowance(path)
    allowance.spend(size=sum(file.stat().st_size for file in files), files=len(files))
    sheets: list[Sheet] = []
    for file in files:
        with file.open("rb") as stream:
            sheets += _open(stream, str(file), layout, allowance)
    if not sheets:
        raise _no_tables(path)
    return sheets


def each_sheet(path: Path, layout: Layout, only: Container[int] | None = None) -> Iterator[Sheet]:
    """For an input too large to hold: one file, or one batch of a Parquet file, at a time.

    `only` gives the positions, within a file, of the sheets that are wanted.
    """
    for file in _files(path):
        with file.open("rb") as stream:
            is_parquet = stream.read(len(PARQUET)) == PARQUET
        if not is_parquet:
            sheets = enumerate(open_sheets(file, layout))
            yield from (sheet for at, sheet in sheets if only is None or at in only)
            continue
        # Arrow reads its own kind of file a quarter faster.
        with _refusing_damage(str(file), "Parquet"), pa.OSFile(bytes(file)) as stream:
            for batch in parquet_batches(stream, str(file), layout, only):
                Allowance(file).spend(size=repeated_text_size(batch))
                yield batch


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    files = data_files(path) if path.is_dir() else [path]
    if not files:
        raise _no_tables(path)
    for file in files:
        if not file.is_file():
            raise InputError(f"{file} is not a regular file. Save the data to one first.")
    return files


def _no_tables(path: Path) -> InputError:
    return InputError(f"{path} holds no CSV, Parquet, XLSX or JSON files. Put the data in it.")


def _open(
    stream: IO[bytes], name: str, layout: Layout, allowance: Allowance, depth: int = 0
) -> list[Sheet]:
    if depth > MAX_NESTING:
        raise InputError(f"{name} is inside more than {MAX_NESTING} archives. Unpack it.")
    start = stream.read(32)
    stream.seek(0)
    for magic, what in UNREADABLE.items():
        if start.startswith(magic):
            raise InputError(f"{name} is {what}")
    for magic, (kind, unpacker) in UNPACKERS.items():
        if start.startswith(magic):
            with _refusing_damage(name, kind), unpacker(stream) as packed:
                while block := packed.read(MB):  # measure first: a small file can fill the memory
                    allowance.spend(size=len(block))
                packed.seek(0)
                inner = io.BytesIO(packed.read())
            return _open(inner, name, layout, allowance, depth + 1)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with _refusing_damage(name, "zip or XLSX"):
            return _open_zip(stream, name, layout, allowance, depth)
    if start.startswith(PARQUET):
        with _refusing_damage(name, "Parquet"):
            return [read_parquet(stream, name, layout, allowance)]
    data, encoding = as_utf8(stream.read(), name)
    read = read_json if looks_like_json(data) else read_delimited
    return [replace(read(data, name, layout, allowance), encoding=encoding)]


def _open_zip(
    stream: IO[bytes], name: str, layout: Layout, allowance: Allowance, depth: int
) -> list[Sheet]:
    with zipfile.ZipFile(stream) as archive:
        entries = {entry.filename: entry for entry in archive.infolist()}
        if "xl/workbook.bin" in entries or "mimetype" in entries:
            raise InputError(f"{name} is an XLSB or OpenDocument workbook. {RESAVE}")
        if "xl/workbook.xml" in entries:
            allowance.spend(size=sum(entry.file_size for entry in entries.values()))
            return read_workbook(stream, name, layout, allowance)
        members = [entries[path] for path in sorted(entries) if holds_data(PurePosixPath(path))]
        allowance.spend(size=sum(member.file_size for member in members), files=len(members))
        sheets: list[Sheet] = []
        for member in members:
            if member.flag_bits & 1:
                raise InputError(f"{name} needs a password. Unpack it.")
            with archive.open(member) as packed:
                inner = io.BytesIO(packed.read(member.file_size + 1))  # no more than was counted
            sheets += _open(inner, f"{name}/{member.filename}", layout, allowance, depth + 1)
        return sheets


@contextmanager
def _refusing_damage(name: str, kind: str) -> Iterator[None]:
    """On damaged bytes, zipfile, openpyxl and Arrow raise nearly every kind of exception."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        detail = re.sub(r"[^!-~]+", " ", str(error))[:120].strip()
        raise InputError(
            f"{name} is a damaged or unfinished {kind} file ({detail or type(error).__name__}). "
            "Download or export it again."
        ) from error
