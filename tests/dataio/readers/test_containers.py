import bz2
import gzip
import json
import lzma
import os
import pickle
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from app.dataio.readers import ReadOptions, find_input
from app.errors import InputError
from tests.dataio.readers.saving import (
    PRICES,
    TIMES,
    assert_same,
    bars,
    read,
    refusal,
    save,
    shifted,
    zipped,
)

CLEAN = bars(minutes=range(20))
TEXT = CLEAN.to_csv(index=False)
HEADER, *LINES = TEXT.splitlines(keepends=True)
BODY = "".join(LINES)
ARRAYS = CLEAN[PRICES].assign(timestamp=TIMES["epoch s"](CLEAN["datetime"])).to_dict("list")
YAHOO = CLEAN.to_csv(
    index=False, header=False, columns=["datetime", "close", "high", "low", "open"]
)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(content, id=name)
        for name, content in {
            "old mac": TEXT.replace("\n", "\r"),
            "doubled cr": TEXT.replace("\n", "\r\r\n"),
            "title": f"NIFTY BANK, 1 minute\n\n,,,,\n{TEXT}",
            "quoted title": f'"NIFTY BANK" export\n{TEXT}',
            "sep line": "sep=;\n" + TEXT.replace(",", ";"),
            "empty rows": HEADER + "\n,,,,\n   \n".join(LINES),
            "total": TEXT + "Total,1,2,3,4\n",
            "footer": TEXT + "\nSource: NSE, 2024\n",
            "units": HEADER + "IST,pts,pts,pts,pts\n" + BODY,
            "comment": HEADER + LINES[0] + "# 1, 2, 3, 4, 5, 6\n" + "".join(LINES[1:]),
            "joined with cat": HEADER + "".join(LINES[:5]) + "\ufeff" + HEADER + "".join(LINES[5:]),
            "trailing separator": HEADER + BODY.replace("\n", ",\n"),
            "counting index": CLEAN.to_csv(),
            "unnamed time index": CLEAN.set_index("datetime").rename_axis(None).to_csv(),
            "units in names": "Date (IST),Open (₹),High (₹),Low (₹),Close (₹)\n" + BODY,
            "yfinance": "Price,Close,High,Low,Open\nTicker"
            + ",^NSEBANK" * 4
            + "\nDatetime,,,,\n"
            + YAHOO,
            "yfinance by ticker": "Ticker,A,A,A,A\nPrice,Close,High,Low,Open\nDate,,,,\n" + YAHOO,
            "no header": BODY,
            "no header, symbol": "".join(
                f"BANKNIFTY,{t:%Y%m%d,%H:%M},{o},{h},{low},{c},0,0\n"
                for t, o, h, low, c in CLEAN.itertuples(index=False)
            ),
            "windows-1252": ("Café export\n" + TEXT).encode("cp1252"),
            "bzip2": bz2.compress(TEXT.encode()),
            "xz": lzma.compress(TEXT.encode()),
            "zip": zipped({"a.csv": TEXT, "README.txt": "Hi"}),
            "parquet in zip": zipped({"a.parquet": CLEAN.to_parquet()}),
            "json lines": CLEAN.to_json(orient="records", lines=True, date_format="iso"),
            "json columns": CLEAN.to_json(date_format="iso"),
            "json arrays": json.dumps(ARRAYS),
            "json arrays with a status": json.dumps({"s": "ok", **ARRAYS}),
            "json arrays, wrapped": json.dumps({"status": "ok", "data": ARRAYS}),
            "json split": CLEAN.to_json(orient="split", date_format="iso"),
            "json split, time index": CLEAN.set_index("datetime").to_json(
                orient="split", date_format="iso"
            ),
            "json with a schema": CLEAN.to_json(orient="table"),
            "json by label": CLEAN.to_json(orient="index", date_format="iso"),
            "json by time": CLEAN.set_index("datetime").to_json(orient="index", date_format="iso"),
            "json columns by time": CLEAN.set_index("datetime").to_json(date_format="iso"),
            "json after a last quote": json.dumps(
                {"quote": CLEAN.iloc[-1].to_dict(), "data": CLEAN.to_dict("records")}, default=str
            ),
            "broker's reply": json.dumps(
                {"status": "success", "data": {"candles": CLEAN.values.tolist()}}, default=str
            ),
        }.items()
    ],
)
def test_an_ordinary_file_gives_the_clean_bars(content):
    assert_same(read(content), CLEAN)


@pytest.mark.parametrize(
    "frame",
    [
        CLEAN,
        CLEAN.set_index("datetime"),
        CLEAN.set_index("datetime").rename_axis(None),
        CLEAN.set_index("datetime").tz_localize("Asia/Kolkata").tz_convert("America/New_York"),
        CLEAN.sample(frac=1, random_state=0),
        CLEAN.astype(dict.fromkeys(PRICES, "float32")),
        CLEAN.astype(str).assign(symbol=pd.Categorical(["BANKNIFTY"] * len(CLEAN))),
        CLEAN[PRICES].assign(date=CLEAN["datetime"].dt.date, time=CLEAN["datetime"].dt.time),
        pd.concat({"^NSEBANK": CLEAN.set_index("datetime")}, axis=1).swaplevel(axis=1),
    ],
)
@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_a_typed_file_gives_the_clean_bars(kind, frame):
    getattr(frame, f"to_{kind}")(f"bars.{kind}")
    table = read(find_input(Path(), "bars"))
    assert_same(table, CLEAN)
    table.frame.loc[0, ["datetime", "open"]] = [pd.Timestamp("2020-01-01"), 1.0]  # not read-only


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_text_is_read_however_it_was_encoded(encoding):
    options = {"use_dictionary": False, "column_encoding": {"datetime": encoding}}
    CLEAN.astype({"datetime": str}).to_parquet("bars.parquet", row_group_size=15, **options)
    assert_same(read(Path("bars.parquet")), CLEAN)


def test_a_workbook_is_read_from_each_visible_sheet_that_has_the_columns():
    book = openpyxl.Workbook()
    book.active.append(["Remarks about this export"])
    for name, rows in (("Friday", CLEAN[:20]), ("Monday", CLEAN[20:]), ("Old", bars(seed=1)[:5])):
        page = book.create_sheet(name)
        page.append(["NIFTY BANK"])
        page.append(["Date", "Time", *PRICES])
        for moment, *prices in rows.itertuples(index=False):
            page.append([moment.date(), moment.time(), *prices, None, "a remark"])
    book["Old"].sheet_state = "hidden"
    book.save("bars.xlsx")
    assert_same(read(Path("bars.xlsx")), CLEAN)
    assert_same(read(zipped({"a.xlsx": Path("bars.xlsx").read_bytes()})), CLEAN)
    book["Monday"]["C5"] = "#REF!"
    book.save("bars.xlsx")
    assert "bars.xlsx (sheet Monday), row 5: open is '#REF!'" in refusal(Path("bars.xlsx"))


def test_a_folder_may_mix_orders_overlaps_and_conventions():
    frame = bars(["2024-01-12", "2024-01-15", "2024-01-16"])
    save(shifted(frame[:750], "-5h30min"), "in/z.csv")
    save(shifted(frame[375:], "1min")[::-1], "in/2024/a.tsv", sep="\t")
    for stray in ("README.txt", ".DS_Store", "~$z.xlsx", "chart.png"):
        save(b"\0", f"in/{stray}")
    save(HEADER, "in/holiday.csv")
    table = read(Path("in"))
    assert_same(table, frame)
    assert "in (z.csv): the times are UTC, so they were converted to India time." in table.notes
    assert "in: dropped 375 duplicate rows." in table.notes


def test_a_file_that_reads_two_ways_follows_its_folder():
    frame = bars(["2024-01-31", "2024-02-01"])[:400]
    for name, rows in (("jan", frame[:375]), ("feb", frame[375:])):
        save(shifted(rows, "1min"), f"in/{name}.csv", date_format="%m/%d/%Y %H:%M")
    table = read(Path("in"))
    assert_same(table, frame)
    assert len(table.notes) == 1
    assert_same(read(Path("in"), date_order="day-first"), frame)  # a flag meant for another input


def test_files_that_disagree_are_both_named():
    save(CLEAN, "in/a.csv")
    save(bars(minutes=range(20), seed=1), "in/b.csv")
    message = refusal(Path("in"))
    assert f"{Path('in/a.csv')}, row 2" in message
    assert "also in row 2 of b.csv" in message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (HEADER, "no usable bars"),
        ("<!DOCTYPE html><title>Not found</title>", "is a web page"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old or password-protected Excel"),
        (zipped({"chart.png": "x"}), "holds no CSV"),
        (zipped({"a.csv": TEXT, "b.zip": zipped({"b.csv": TEXT})}), "b.zip is an archive inside"),
        (zipped({"a.csv.gz": gzip.compress(TEXT.encode())}), "a.csv.gz is an archive inside"),
        (TEXT.encode("utf-16-le"), "as UTF-8"),
        (HEADER + LINES[0] + "\0\0\0", "line 3: there are bytes here that are not text"),
        (HEADER + LINES[0] + '"' + BODY, "row 3: a quote opens a cell"),
        (HEADER + "2024-01-12 09:15,48,000.5,48,001,47,999,48,000\n", "row 2: there are 9 cells"),
        ("Date;Open;High;Low;Last\n", "no column for close. The columns found are: 'Date', 'Open'"),
        ("when,a,b,c,d\n" + BODY, "no column for datetime, open"),
        ('{"date": 1}\n{"date": \n', "line 3: this is not valid JSON"),
        (json.dumps({**ARRAYS, "low": [1]}), "the columns differ in length"),
        (json.dumps({"t": [1], "o": [1], "last": [1]}), "no column for high, low, close"),
        ('{"columns": ["a"], "data": [1]}', "no column for datetime"),
        ("[" * 100_000, "not valid JSON"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_is_no_table_of_bars_is_called_what_it_is(content, words):
    assert words in refusal(content)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_and_not_waited_for():
    os.mkfifo("pipe.csv")
    assert "not a regular file" in refusal(Path("pipe.csv"))


@pytest.mark.parametrize(
    "name", ["news.csv", "News.CSV.gz", "news.jsonl", "news.xls", "news/a.csv"]
)
def test_an_input_is_found_by_its_name_alone(name):
    for other in (name, "news.csv.bak", "news_old.csv", "~$news.xlsx", "news.py"):
        save("", f"data/{other}")
    assert find_input(Path("data"), "news") == Path("data", name.split("/")[0])
    assert find_input(Path("data"), "sentiment") is None


def test_two_candidates_are_refused_with_the_flag_that_chooses():
    save("", "data/nifty_1m.csv")
    save("", "data/nifty_1m.parquet")
    with pytest.raises(InputError, match=r"nifty_1m.csv, nifty_1m.parquet.*--nifty-1m FILE"):
        find_input(Path("data"), "nifty_1m")


def test_options_are_checked_and_can_be_sent_to_a_worker():
    options = ReadOptions(timezone="utc", date_order="day-first")
    assert pickle.loads(pickle.dumps(options)).timezone == "UTC"
    for wrong in ({"timezone": "Mumbai"}, {"text_timezone": "../x"}, {"decimal": ","}):
        with pytest.raises(InputError, match=r"--[a-z-]+ should be"):
            ReadOptions(**wrong)


def test_empty_lines_keep_every_row_and_its_number():
    for end in ("", "\n", "\n\n"):
        assert_same(read(TEXT.replace("\n", "\n\n").strip() + end), CLEAN)
    assert "row 42: low is empty" in refusal(TEXT + "2024-01-15 10:00,2.5,3.5,,2.5")
