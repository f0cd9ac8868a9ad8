from datetime import datetime, time, timezone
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


@pytest.mark.parametrize(
    "text", ["=1+1", "+91", "@SUM(A1)", "{=1+1}", "#N/A", "http://a.b", "007", "बैंक 📈\nline"]
)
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


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(["2024-01-01 03:45", None], utc=True),
        pd.to_datetime(["2024-01-01 09:15", None]).tz_localize("Asia/Kolkata"),
        [pd.Timestamp("2023-12-31 22:45-05:00"), pd.Timestamp("2024-01-01 09:15+05:30")],
        [datetime(2024, 1, 1, 3, 45, tzinfo=timezone.utc), datetime(2024, 1, 1, 9, 15)],
        pd.Categorical(pd.to_datetime(["2024-01-01 03:45"], utc=True)),
    ],
    ids=["UTC", "India", "two zones", "with and without", "categories"],
)
def test_times_with_a_zone_become_india_time(times):
    assert sheet_of(timestamp=times)["A2"].value == datetime(2024, 1, 1, 9, 15)


def test_a_time_of_day_with_a_zone_is_kept_as_text():
    assert sheet_of(at=[time(3, 45, tzinfo=timezone.utc)])["A2"].value == "03:45:00+00:00"


def test_text_that_looks_like_the_workbooks_own_markup_stays_text():
    assert sheet_of(reason=["<r><t>a & b</r>"])["A2"].value.strip() == "<r><t>a & b</r>"


def test_prose_is_wrapped_and_its_row_is_tall_enough():
    sheet = sheet_of(side=["long"] * 600, reason=["Up."] * 599 + ["The banks look strong. " * 20])
    assert [cell.alignment.wrap_text or False for cell in sheet[601]] == [False, True]
    assert sheet.row_dimensions[601].height >= 8 * 15 > sheet.row_dimensions[2].height
