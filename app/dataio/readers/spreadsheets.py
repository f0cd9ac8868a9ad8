"""CSV files and Excel workbooks: rows of cells, with a header somewhere near the top."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from app.dataio.readers.headers import (
    HEAD_ROWS,
    Header,
    Layout,
    MissingColumn,
    Row,
    find_header,
    nearest,
)
from app.dataio.readers.sheet import MAX_BYTES, MB, Allowance, Kind, Sheet, as_text, from_rows
from app.errors import InputError

MAX_LINE_BYTES = 16 * MB
KINDS = {",": Kind.COMMAS, ";": Kind.SEMICOLONS, "\t": Kind.TABS, "|": Kind.PIPES}


def read_delimited(data: bytes, name: str, layout: Layout, allowance: Allowance) -> Sheet:
    """Read a CSV file, which must be UTF-8 with plain line ends."""
    allowance.spend(rows=data.count(b"\n"))
    _refuse_long_lines(data, name)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    separator, header = _find_table(data, name, layout)
    # Arrow is quicker, but lets an unclosed quote swallow later rows, and fails on uneven ones.
    if b'"' not in data:
        with suppress(pa.ArrowInvalid):
            return _read_with_arrow(data, name, separator, header)
    return from_rows(name, KINDS[separator], header, _body(data, name, separator, header))


def _refuse_long_lines(data: bytes, name: str) -> None:
    for number, line in enumerate(io.BytesIO(data), 1):
        if len(line) > MAX_LINE_BYTES:
            raise InputError(
                f"{name}, line {number}: the line is past the limit of "
                f"{MAX_LINE_BYTES // MB} MB. Put each row on a line of its own."
            )


def _find_table(data: bytes, name: str, layout: Layout) -> tuple[str, Header]:
    """Find the header, and the separator that reveals the wanted columns in it."""
    misses = []
    for separator in KINDS:
        try:
            return separator, find_header(_head(_lines(data), separator, HEAD_ROWS), name, layout)
        except MissingColumn as miss:
            misses.append(miss)
    raise nearest(misses)


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="\n")


def _head(lines: Iterator[str], separator: str, size: int) -> list[Row]:
    """Read the first rows leniently, since a title need not follow the rules of CSV."""
    return list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), size))


def _read_with_arrow(data: bytes, name: str, separator: str, header: Header) -> Sheet:
    names = [str(position) for position in range(len(header.titles))]
    types = {names[position]: pa.string() for position in header.to_read.values()}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=header.rows_above_data),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    cells = {wanted: table[names[position]] for wanted, position in header.to_read.items()}
    rows = pd.RangeIndex(len(table)) + header.rows_above_data + 1
    return Sheet(name, KINDS[separator], header, cells, rows)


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


def read_workbook(
    stream: IO[bytes], name: str, layout: Layout, allowance: Allowance
) -> list[Sheet]:
    """Every visible sheet that has the wanted columns: a workbook may hold a year on each."""
    import openpyxl  # heavy, and most runs read no workbook

    with zipfile.ZipFile(stream) as archive:
        allowance.spend(size=sum(part.file_size for part in archive.infolist()))
    sheets, misses = [], []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        visible = [page for page in book.worksheets if page.sheet_state == "visible"]
        for page in visible:
            place = f"{name} (sheet {page.title})" if len(visible) > 1 else name
            rows = _rows_of(page, allowance)
            head = list(islice(rows, HEAD_ROWS))
            try:
                header = find_header(head, place, layout)
            except MissingColumn as miss:
                if miss.found >= max(2, len(layout.required) - 1):
                    raise  # data with a fault, not a page of remarks
                misses.append(miss)
                continue
            # Rows share one copy of a repeated text, so count them all before Arrow copies it.
            body = [*head[header.rows_above_data :], *rows]
            sheet = from_rows(place, Kind.XLSX, header, body)
            sheets.append(replace(sheet, overfull={}))  # a remark beside the table shifts no cell
    if misses and not sheets:
        raise nearest(misses)
    return sheets


def _rows_of(page: Any, allowance: Allowance) -> Iterator[Row]:
    page.reset_dimensions()  # some programs state a wrong size, which would cut the data short
    for values in page.iter_rows(values_only=True):
        row = [as_text(value).replace("_x000D_", "\r") for value in values]
        while row and not row[-1]:
            row.pop()
        allowance.spend(rows=1, size=sum(map(len, row)) + 8 * len(row))
        yield row
