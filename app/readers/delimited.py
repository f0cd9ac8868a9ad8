"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from app.errors import InputError
from app.readers import limits
from app.readers.headers import HEAD_ROWS, Header, Layout, MissingColumn, Row, find_header
from app.readers.sheet import Sheet, from_rows, places

KINDS = {",": "CSV", ";": "CSV with semicolons", "\t": "CSV with tabs", "|": "CSV with pipes"}


def read_delimited(data: bytes, name: str, layout: Layout, allowance: limits.Allowance) -> Sheet:
    allowance.spend(rows=_count_lines(data))
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_BYTES))
    separator, header = _separator_and_header(data, name, layout)
    if b'"' not in data:  # Arrow is quicker, but it lets an unclosed quote swallow later rows
        first_rows = _head(_lines(data), separator, HEAD_ROWS)[header.rows_above_data :]
        for types in (*filter(None, [_plain_types(first_rows, header, layout)]), {}):
            with suppress(pa.ArrowInvalid):  # a cell of another type, or rows of unequal length
                cells = _read_regular(data, separator, header, types)
                return Sheet(name, KINDS[separator], header, cells, header.rows_above_data + 1)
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


def _count_lines(data: bytes) -> int:
    """Several times as fast as `data.count`."""
    codes = np.frombuffer(data, np.uint8)
    blocks = (codes[start : start + limits.MB] for start in range(0, len(codes), limits.MB))
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _plain_types(rows: Sequence[Row], header: Header, layout: Layout) -> dict[str, Any]:
    """The types that the first rows suggest, for columns that Arrow can parse as it reads."""

    def sample(names: Sequence[str]) -> list[str]:
        spots = [header.positions[name] for name in names if name in header.positions]
        return [row[spot] for row in rows for spot in spots if spot < len(row) and row[spot]]

    types: dict[str, Any] = {}
    numbers = sample(layout.numbers)
    shows_point = any(re.search(r"\.(\d\d?|\d{4,})$", cell) for cell in numbers)  # 1.234 does not
    if shows_point and all(re.fullmatch(r"-?[\d.]+", cell) for cell in numbers):
        types |= dict.fromkeys(layout.numbers, pa.float64())
    if all(re.fullmatch(r"\d{4}-\d\d-\d\d[ T\d:]*", cell) for cell in sample(layout.times)):
        types |= dict.fromkeys(layout.times, pa.timestamp("ns"))
    return {name: kind for name, kind in types.items() if name in header.positions}


def _read_regular(data: bytes, separator: str, header: Header, types: dict[str, Any]) -> Any:
    names = [str(place) for place in range(len(header.titles))]
    used = {names[place]: pa.string() for place in places(header).values()}
    used |= {names[header.positions[name]]: kind for name, kind in types.items()}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            column_names=names,
            skip_rows=header.rows_above_data,
            use_threads=len(data) > 2 * limits.MB,
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=used,
            include_columns=list(used),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return {wanted: table[names[place]] for wanted, place in places(header).items()}
