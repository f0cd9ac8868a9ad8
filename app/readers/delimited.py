"""CSV and its relatives."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from app.errors import InputError
from app.readers import limits
from app.readers.headers import HEAD_ROWS, Header, Layout, MissingColumn, Row, find_header
from app.readers.sheet import Sheet, from_rows, places

KINDS = {",": "CSV", ";": "CSV with semicolons", "\t": "CSV with tabs", "|": "CSV with pipes"}


def read_delimited(data: bytes, name: str, layout: Layout, allowance: limits.Allowance) -> Sheet:
    allowance.spend(rows=data.count(b"\n"))
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_BYTES))
    separator, header = _separator_and_header(data, name, layout)
    if b'"' not in data:  # Arrow is quicker, but it lets an unclosed quote swallow later rows
        with suppress(pa.ArrowInvalid):  # rows of unequal length, or none
            return _read_regular(data, name, separator, header)
    return from_rows(name, KINDS[separator], header, _body(data, name, separator, header))


def _separator_and_header(data: bytes, name: str, layout: Layout) -> tuple[str, Header]:
    """The separator is the one that reveals the wanted columns."""
    misses = []
    for separator in KINDS:
        head = _head(_lines(data), separator, HEAD_ROWS)
        try:
            return separator, find_header(head, name, layout)
        except MissingColumn as miss:
            misses.append(miss)
    raise max(misses, key=lambda miss: miss.likeness)


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="\n")


def _head(lines: Iterator[str], separator: str, size: int) -> list[Row]:
    """Titles are not held to the rules of CSV."""
    head: list[Row] = []
    with suppress(csv.Error):
        head += islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), size)
    return head


def _body(data: bytes, name: str, separator: str, header: Header) -> Iterator[Row]:
    lines = _lines(data)
    done = len(_head(lines, separator, header.rows_above_data))
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            done += 1
            yield row
    except csv.Error:
        raise InputError(
            f"{name}, row {done + 1}: a quote opens a cell and is not closed at its end. "
            'Close it, and write a quote inside a quoted cell twice ("").'
        ) from None


def _read_regular(data: bytes, name: str, separator: str, header: Header) -> Sheet:
    names = [str(place) for place in range(len(header.titles))]
    used = sorted({names[place] for place in places(header).values()})
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            column_names=names, skip_rows=header.rows_above_data, use_threads=False
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(used, pa.string()),
            include_columns=used,
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    cells = {wanted: table[names[place]] for wanted, place in places(header).items()}
    return Sheet(name, KINDS[separator], header, cells, header.rows_above_data + 1)
