import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from app.dataio.options import DEFAULTS
from app.dataio.readers import read_text, sheet
from app.dataio.readers.bars import LAYOUT
from app.dataio.readers.containers import each_sheet
from app.dataio.readers.table import parse_sheets
from app.errors import InputError
from tests.dataio.readers.saving import bars, refusal, save, zipped

CLEAN = bars(minutes=range(20))
TEXT = CLEAN.to_csv(index=False)
LONG_TEXT, REPEATS = "word " * 6_000, 20_000  # 30 KB, and so 600 MB in all


def test_a_file_past_the_size_limit_is_refused_unread():
    with Path("huge.csv").open("wb") as file:
        file.truncate(sheet.MAX_BYTES + 1)
    assert "past the limit for one input: 1,024 MB" in refusal(Path("huge.csv"))


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"a.csv": data})])
def test_an_archive_is_limited_by_its_unpacked_size(pack, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_BYTES", sheet.MB)
    assert "1 MB, packed or unpacked" in refusal(pack((TEXT * 1000).encode()))


@pytest.mark.slow
def test_rows_files_columns_and_line_length_are_limited(monkeypatch):
    assert "line 42: the line is past the limit of 16 MB" in refusal(TEXT + "9" * 17 * sheet.MB)
    assert "2,000 columns" in refusal("a," * 3000)
    monkeypatch.setattr(sheet, "MAX_FILES", 1)
    assert "1 files" in refusal(zipped({"a.csv": TEXT, "b.csv": TEXT}))
    monkeypatch.setattr(sheet, "MAX_ROWS", 30)
    CLEAN.to_parquet("bars.parquet")
    CLEAN.to_feather("bars.feather")
    CLEAN.to_excel("bars.xlsx")
    for content in (TEXT, Path("bars.parquet"), Path("bars.feather"), Path("bars.xlsx")):
        assert "30 rows" in refusal(content)


def parquet_of_one_text():
    texts = pa.DictionaryArray.from_arrays(np.zeros(REPEATS, "int32"), [LONG_TEXT])
    table = pa.table({"date": ["2024-01-15"] * REPEATS, "summary": texts})
    pq.write_table(table, "news.parquet", store_schema=False)  # so it reads back as plain text
    return Path("news.parquet")


def workbook_of_one_text():
    """As Excel stores it: each text once, in a table to which the cells point."""
    empty = io.BytesIO()
    pd.DataFrame(columns=["date", "summary"]).to_excel(empty, index=False)
    with zipfile.ZipFile(empty) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    texts = "".join(f"<si><t>{text}</t></si>" for text in ("date", "summary", LONG_TEXT))
    parts["xl/sharedStrings.xml"] = f'<sst xmlns="{SHEET_MAIN_NS}">{texts}</sst>'
    entry = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/>'
    types = "[Content_Types].xml"
    parts[types] = parts[types].replace("</Types>", f"{entry}</Types>")
    row = '<row><c><v>45306</v></c><c t="s"><v>2</v></c></row>'
    page = "xl/worksheets/sheet1.xml"
    parts[page] = parts[page].replace("</sheetData>", row * REPEATS + "</sheetData>")
    return save(zipped(parts), "news.xlsx")


@pytest.mark.slow
@pytest.mark.parametrize("write", [parquet_of_one_text, workbook_of_one_text])
def test_a_small_file_that_repeats_a_long_text_is_refused_before_it_grows(write, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_BYTES", 32 * sheet.MB)
    path = write()
    assert path.stat().st_size < sheet.MB
    arrow_before = pa.default_memory_pool().max_memory()
    with pytest.raises(InputError, match="past the limit for one input: 32 MB"):
        read_text(path, "news")
    assert pa.default_memory_pool().max_memory() < arrow_before + 100 * sheet.MB


@pytest.mark.parametrize("gap", [" ", "\n"])
def test_a_quoted_cell_of_five_megabytes_is_read(gap):
    text = f"{'word, ' * 170}{gap}" * 5_200 + "end"
    path = save(f'date,summary\n2024-01-15,"{text}"\n2024-01-16,next\n')
    assert list(read_text(path, "news").frame["Article_summary"]) == [text, "next"]


def test_a_large_input_comes_in_sheets_whose_rows_keep_their_numbers(monkeypatch):
    monkeypatch.setattr("app.dataio.readers.columnar.BATCH_ROWS", 30)
    monkeypatch.setattr(sheet, "MAX_ROWS", 35)
    CLEAN.assign(datetime=[*CLEAN["datetime"][:-1].astype(str), "soon"]).to_parquet("bars.parquet")
    first, second = each_sheet(Path("bars.parquet"), LAYOUT)
    assert len(first.rows) == 30
    with pytest.raises(InputError, match="row 40: datetime is 'soon'"):
        parse_sheets(Path("bars.parquet"), [second.take([2, 9])], LAYOUT, DEFAULTS)


@pytest.mark.parametrize(("group", "sizes"), [(4, [12, 12, 12, 4]), (25, [12, 12, 1, 12, 3])])
def test_small_row_groups_are_joined_and_large_ones_split(group, sizes, monkeypatch):
    monkeypatch.setattr("app.dataio.readers.columnar.BATCH_ROWS", 12)
    CLEAN.assign(symbol="A").to_parquet("bars.parquet", row_group_size=group)
    parts = list(each_sheet(Path("bars.parquet"), LAYOUT))
    assert [len(part.rows) for part in parts] == sizes
    assert parts[3].column("open").to_pylist() == list(CLEAN["open"].iloc[parts[3].rows - 1])


def test_a_parquet_file_with_no_rows_is_called_so():
    assert "no usable bars" in refusal(CLEAN[:0].to_parquet())
