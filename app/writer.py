"""Excel workbooks that read well and cannot be made to run a formula."""

import contextlib
import io
import re
from collections.abc import Mapping
from datetime import datetime, time
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd
from xlsxwriter import Workbook  # type: ignore[import-untyped]

from app.market.session import TIMEZONE
from app.storage.files import write_atomic

INDENT = "_W"  # ends a number format with a blank, so that a number lines up with its heading
_DAY_ZERO = pd.Timestamp("1899-12-30")  # Excel stores a time as the days since then
_LONGEST_CELL = 32_000  # UTF-16 units; Excel's limit is 32,767
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_WIDEST = 60  # characters; longer text is wrapped
_TALLEST = 409  # points; Excel's limit for a row


class Look(NamedTuple):
    """The format of a table's column."""

    number_format: str
    width: int  # in characters
    side: Literal["left", "right"]
    wrap: bool = False


def to_excel_safely(df: pd.DataFrame, path: str | Path) -> Path:
    """Write a table as a workbook of one sheet, and return where it went.

    Args:
        df: its text stays text, and its times with a zone become India time.
        path: if that file is open elsewhere, the workbook goes beside it, as NAME.new.xlsx.
    """
    path, book = Path(path), new_book()
    add_table(book, re.sub(r"\W", "_", path.stem)[:31], df)
    return save(book, path)


def write_workbook(df: pd.DataFrame, path: Path) -> list[str]:
    """Write `df`, and return what the user must be told of it, if anything."""
    return lock_notes(path, to_excel_safely(df, path))


def lock_notes(path: Path, written: Path) -> list[str]:
    return [] if written == path else [f"{path} is locked, so its rows went to {written}."]


def new_book() -> Any:
    return Workbook(io.BytesIO(), {"in_memory": True, "nan_inf_to_errors": True})


def save(book: Any, path: Path) -> Path:
    """Save a `new_book` to `path`, or beside it if that is open elsewhere, and return which."""
    book.close()
    content = book.filename.getvalue()
    # Windows refuses the write. Elsewhere, Excel and LibreOffice only leave these marks.
    marks = path.with_name(f"~${path.name}"), path.with_name(f".~lock.{path.name}#")
    if not any(mark.exists() for mark in marks):
        with contextlib.suppress(PermissionError, IsADirectoryError):
            write_atomic(path, content)
            return path
    beside = path.with_suffix(".new.xlsx")
    write_atomic(beside, content)
    return beside


def add_sheet(book: Any, title: str) -> Any:
    """Add an empty sheet that prints one page wide."""
    sheet = book.add_worksheet(title)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    return sheet


def add_table(
    book: Any, title: str, df: pd.DataFrame, looks: Mapping[str, Look] | None = None
) -> Any:
    """Add `df` as a sheet. A column that is not in `looks` gets a look that suits its values."""
    sheet = add_sheet(book, title)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(df), max(df.shape[1] - 1, 0))
    heights: dict[int, float] = {}
    for place, (label, column) in enumerate(df.reset_index(drop=True).items()):
        name, values = str(label), column.dropna()
        look = (looks or {}).get(name) or _look(name, values)
        style = {"num_format": look.number_format, "align": look.side, "text_wrap": look.wrap}
        width = max(look.width, len(name) + 3) + 3
        cell_format = book.add_format(style | {"valign": "top"})
        sheet.set_column(place, place, width, cell_format)
        # The indent keeps a heading clear of its filter button.
        indent = 2 if look.side == "right" else 0
        heading = {"align": look.side, "indent": indent, "bold": True, "bg_color": "#E8ECF2"}
        sheet.write_string(0, place, excel_text(name), book.add_format(heading))
        _write_column(sheet, place, values, cell_format)
        if look.wrap:
            for row, text in zip(values.index + 1, values.tolist(), strict=True):
                heights[row] = max(heights.get(row, 0), height_of(str(text), look.width))
    for row, height in heights.items():
        sheet.set_row(row, height)
    return sheet


def height_of(text: str, width: int, font_size: float = 11) -> float:
    """Estimate the points that a row needs for wrapped text, as not every program fits it."""
    lines = sum(len(line) // width + 1 for line in text.split("\n"))
    return min(lines * font_size * 1.4, _TALLEST)


def excel_text(value: str) -> str:
    """Replace the characters that a workbook cannot hold, and cut the text to fit a cell."""
    text = _NOT_IN_XML.sub("\ufffd", value)
    if len(units := text.encode("utf-16-le")) > 2 * _LONGEST_CELL:
        text = units[: 2 * _LONGEST_CELL].decode("utf-16-le", "ignore") + " [cut to fit Excel]"
    # XlsxWriter would take <r>...</r> for its own markup, and write it unescaped.
    return f"{text} " if text.endswith("</r>") else text


def _write_column(sheet: Any, place: int, values: "pd.Series[Any]", cell_format: Any) -> None:
    """Write each value under the heading, in the row that its index gives."""
    if pd.api.types.is_datetime64_dtype(values):
        values = (values - _DAY_ZERO) / pd.Timedelta(days=1)
    for row, value in zip((values.index + 1).tolist(), values.tolist(), strict=True):
        if isinstance(value, float):
            sheet.write_number(row, place, value, cell_format)
        elif isinstance(value, str):  # `write` would make a formula of "=1+1"
            sheet.write_string(row, place, excel_text(value), cell_format)
        else:
            sheet.write(row, place, _without_zone(value), cell_format)


def _without_zone(value: object) -> object:
    """Excel's times have no zone."""
    if isinstance(value, datetime) and value.tzinfo:
        return pd.Timestamp(value).tz_convert(TIMEZONE).tz_localize(None)
    return value.isoformat() if isinstance(value, time) else value


def _look(name: str, values: "pd.Series[Any]") -> Look:
    kind = pd.api.types.infer_dtype(values.astype(object) if values.dtype == "category" else values)
    if kind in ("datetime64", "datetime"):
        return Look("yyyy-mm-dd hh:mm", 16, "left")
    if kind == "date":
        return Look("yyyy-mm-dd", 10, "left")
    if kind == "boolean":  # LibreOffice would show 1 and 0
        return Look('"TRUE";"TRUE";"FALSE"', 5, "left")
    if kind == "integer":
        return Look(f"#,##0{INDENT}", 8, "right")
    if kind in ("floating", "mixed-integer-float"):
        return Look(("0.000" if name.endswith("_pct") else "#,##0.00") + INDENT, 11, "right")
    longest = max(map(len, map(str, values.tolist())), default=0)
    return Look("General", min(longest, _WIDEST), "left", wrap=longest > _WIDEST)
