"""Folders, archives and files, opened into sheets. A file is known by its bytes, not its name."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, Any

import charset_normalizer
import pyarrow as pa

from app.dataio.readers.columnar import (
    parquet_batches,
    read_feather,
    read_parquet,
    repeated_text_size,
)
from app.dataio.readers.finding import data_files, holds_data
from app.dataio.readers.headers import Layout
from app.dataio.readers.json_tables import looks_like_json, read_json
from app.dataio.readers.sheet import MB, Allowance, Sheet
from app.dataio.readers.spreadsheets import read_delimited, read_workbook
from app.errors import InputError

PARQUET, FEATHER, ZIP = b"PAR1", b"ARROW1", (b"PK\x03\x04", b"PK\x05\x06")
ENCODINGS = {"utf_8": None, "utf_16": "UTF-16", "utf_32": "UTF-32", "cp1252": "Windows-1252"}
UNPACKERS: dict[bytes, tuple[str, Any]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh": ("bzip2", bz2.open),
    b"\xfd7zXZ": ("xz", lzma.open),
}
RESAVE = "Save it as CSV, XLSX or Parquet."
UNREADABLE = {
    b"\xd0\xcf\x11\xe0": f"an old or password-protected Excel workbook. {RESAVE}",
    b"FEA1": f"a Feather file of the first version. {RESAVE}",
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
            for name, content in _unpacked(stream, str(file), allowance):
                sheets += _read(content, name, layout, allowance)
    if not sheets:
        raise _no_tables(path)
    return sheets


def each_sheet(path: Path, layout: Layout) -> Iterator[Sheet]:
    """Yield an input that is too large to hold, one file or one Parquet batch at a time."""
    for file in _files(path):
        with file.open("rb") as stream:
            is_parquet = _start_of(stream).startswith(PARQUET)
        if not is_parquet:
            yield from open_sheets(file, layout)
            continue
        # Arrow reads its own kind of file a quarter faster.
        with _refusing_damage(str(file), "Parquet"), pa.OSFile(bytes(file)) as stream:
            for batch in parquet_batches(stream, str(file), layout):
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
    return InputError(
        f"{path} holds no CSV, Parquet, Feather, XLSX or JSON files. Put the data in it."
    )


def _unpacked(
    stream: IO[bytes], name: str, allowance: Allowance
) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield each file in an archive with its name, or else the file itself."""
    start = _start_of(stream)
    for magic, (kind, unpacker) in UNPACKERS.items():
        if start.startswith(magic):
            with _refusing_damage(name, kind), unpacker(stream) as packed:
                while block := packed.read(MB):  # measure first: a small file can fill the memory
                    allowance.spend(size=len(block))
                packed.seek(0)
                yield name, io.BytesIO(packed.read())
            return
    if not start.startswith(ZIP) or _is_workbook(stream, name):
        yield name, stream
        return
    with _refusing_damage(name, "zip"), zipfile.ZipFile(stream) as archive:
        entries = {entry.filename: entry for entry in archive.infolist()}
        members = [entries[path] for path in sorted(entries) if holds_data(PurePosixPath(path))]
        allowance.spend(size=sum(member.file_size for member in members), files=len(members))
        for member in members:
            if member.flag_bits & 1:
                raise InputError(f"{name} needs a password. Unpack it.")
            with archive.open(member) as packed:
                content = packed.read(member.file_size + 1)  # no more than was counted
            yield f"{name}/{member.filename}", io.BytesIO(content)


def _read(stream: IO[bytes], name: str, layout: Layout, allowance: Allowance) -> list[Sheet]:
    start = _start_of(stream)
    for magic, what in UNREADABLE.items():
        if start.startswith(magic):
            raise InputError(f"{name} is {what}")
    if start.startswith(ZIP) and _is_workbook(stream, name):
        with _refusing_damage(name, "XLSX"):
            return read_workbook(stream, name, layout, allowance)
    if start.startswith((*ZIP, *UNPACKERS)):
        raise InputError(f"{name} is an archive inside an archive. Unpack the outer one.")
    if start.startswith(PARQUET):
        with _refusing_damage(name, "Parquet"):
            return [read_parquet(stream, name, layout, allowance)]
    if start.startswith(FEATHER):
        with _refusing_damage(name, "Feather"):
            return [read_feather(stream, name, layout, allowance)]
    data, encoding = _as_utf8(stream.read(), name)
    read = read_json if looks_like_json(data) else read_delimited
    return [replace(read(data, name, layout, allowance), encoding=encoding)]


def _start_of(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(32)
    stream.seek(0)
    return start


def _is_workbook(stream: IO[bytes], name: str) -> bool:
    """Tell an XLSX workbook, which is a zip file too, from an archive."""
    with _refusing_damage(name, "zip or XLSX"), zipfile.ZipFile(stream) as archive:
        parts = archive.namelist()
    if "xl/workbook.bin" in parts or "mimetype" in parts:
        raise InputError(f"{name} is an XLSB or OpenDocument workbook. {RESAVE}")
    return "xl/workbook.xml" in parts


def _as_utf8(data: bytes, name: str) -> tuple[bytes, str | None]:
    """Give the text as UTF-8 with plain line ends, and its encoding if that was another."""
    # The detector's sense of prose misjudges tables and emoji, so it weighs only one character.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, cp_isolation=list(ENCODINGS), preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        line = re.split("[\0\ufffd]", data.decode(errors="replace"), maxsplit=1)[0].count("\n") + 1
        raise InputError(
            f"{name}, line {line}: there are bytes here that are not text (NUL, or a broken "
            "character). The file is damaged or mixes encodings. Export it again as UTF-8."
        )
    # CR CR LF is what Python's csv module writes on Windows.
    text = re.sub(r"\r\r\n|\r\n?", "\n", str(match).replace("\ufeff", ""))
    if not text or text.isspace():
        raise InputError(f"{name} is empty. Download or export it again.")
    if re.match(r"(?i)\s*<(!doctype|html|\?xml)", text):
        raise InputError(f"{name} is a web page or XML, not a table. Download the raw file.")
    return text.encode(), ENCODINGS[match.encoding]


@contextmanager
def _refusing_damage(name: str, kind: str) -> Iterator[None]:
    """Report any exception as damage, since zipfile, openpyxl and Arrow raise every kind."""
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
