"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any

from app.dataio.readers.headers import HEAD_ROWS, Layout, MissingColumn, Row, find_header, nearest
from app.dataio.readers.limits import Allowance
from app.dataio.readers.sheet import Kind, Sheet, as_text, from_rows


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
            rows = _rows(page, allowance)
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


def _rows(page: Any, allowance: Allowance) -> Iterator[Row]:
    page.reset_dimensions()  # some programs state a wrong size, which would cut the data short
    for values in page.iter_rows(values_only=True):
        row = [as_text(value).replace("_x000D_", "\r") for value in values]
        while row and not row[-1]:
            row.pop()
        allowance.spend(rows=1, size=sum(map(len, row)) + 8 * len(row))
        yield row
