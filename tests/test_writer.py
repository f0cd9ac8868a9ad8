from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from app.writer import to_excel_safely


def sheet_of(**columns):
    return openpyxl.load_workbook(to_excel_safely(pd.DataFrame(columns), "book.xlsx")).active


def test_dates_and_numbers_are_real_and_gaps_are_blank():
    when = datetime(2024, 1, 1, 9, 15)
    sheet = sheet_of(timestamp=[when, pd.NaT], price=[48000.05, float("nan")], held=[True, False])
    assert list(sheet.values)[1:] == [(when, 48000.05, True), (None, None, False)]
    assert (sheet.freeze_panes, sheet["A2"].number_format) == ("B2", "yyyy-mm-dd hh:mm")
    assert sheet.column_dimensions["A"].width > len("2024-01-01 09:15")


@pytest.mark.parametrize("text", ["=1+1", "+91", "@SUM(A1)", "#N/A", "007", "बैंक 📈\nline"])
def test_text_stays_text(text):
    cell = sheet_of(reason=[text])["A2"]
    assert (cell.value, cell.data_type) == (text, "s")


def test_control_characters_and_long_cells_are_made_to_fit():
    sheet = sheet_of(reason=["a\x00\x1b\uffffb", "📈" * 20_000])
    assert sheet["A2"].value == "a\ufffd\ufffd\ufffdb"
    assert sheet["A3"].value == "📈" * 16_000 + " [cut to fit Excel]"


def test_empty_log_keeps_its_header():
    assert list(sheet_of(timestamp=[], side=[]).values) == [("timestamp", "side")]


@pytest.mark.parametrize("mark", ["~$book.xlsx", ".~lock.book.xlsx#"])
def test_open_workbook_is_left_alone_and_written_beside(mark):
    Path(mark).touch()
    Path("book.xlsx").write_text("theirs")
    written = to_excel_safely(pd.DataFrame({"a": [1]}), "book.xlsx")
    assert (written.name, Path("book.xlsx").read_text()) == ("book.new.xlsx", "theirs")
    assert list(pd.read_excel(written)["a"]) == [1]
