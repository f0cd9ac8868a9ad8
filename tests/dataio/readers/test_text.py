from pathlib import Path

import pandas as pd
import pytest

from app.dataio.readers import ReadOptions, read_table, read_text
from app.errors import InputError
from tests.dataio.readers.saving import save

HEADER = "datetime_ist,Article_summary\n"


def news(content, **options):
    path = content if isinstance(content, Path) else save(content, "news.csv")
    frame = read_text(path, "news", ReadOptions(**options)).frame
    return [(f"{moment:%d %H:%M}", text) for moment, text in frame.itertuples(index=False)]


def test_text_is_kept_as_written_in_every_container():
    texts = ["007", "N/A", 'बैंक निफ्टी 📈 "up",\nthen; down', "null", "# Total"]
    times = pd.date_range("2024-01-15 10:00", periods=5, freq="h")
    frame = pd.DataFrame({"datetime_ist": times, "Article_summary": texts})
    expected = list(zip(times.strftime("%d %H:%M"), texts, strict=True))
    frame["Article_summary"] = frame["Article_summary"].str.replace("\n", "\r\n")
    frame.to_parquet("n.parquet")
    frame.to_excel("n.xlsx")
    frame.to_json("n.jsonl", orient="records", lines=True, date_format="iso")
    frame.iloc[:, ::-1].to_csv("n.csv", index=False)
    for name in ("n.parquet", "n.xlsx", "n.jsonl", "n.csv"):
        assert news(Path(name)) == expected


def test_rows_of_one_time_are_all_kept_in_an_order_of_their_own():
    rows = ["2024-01-15,b\n", "2024-01-15,a\n", "2024-01-15,b\n", "2024-01-14 09:00,c\n"]
    expected = [("14 09:00", "c"), ("15 00:00", "a"), ("15 00:00", "b")]
    assert news(HEADER + "".join(rows)) == news(HEADER + "".join(rows[::-1])) == expected


@pytest.mark.parametrize(
    ("kind", "header", "columns"),
    [
        ("transcript", "Prediction_for_date,transcript", ["prediction_for", "Transcript"]),
        (
            "sentiment",
            "Reason,Date,Sentiment",
            ["predicted_for", "proposed_sentiment", "reasoning"],
        ),
        ("news", "title,summary,publishedAt", ["datetime_ist", "Article_summary"]),
    ],
)
def test_a_header_alone_is_an_empty_table_with_the_canonical_columns(kind, header, columns):
    frame = read_text(save(header), kind).frame
    assert frame.empty
    assert list(frame) == columns
    assert frame[columns[0]].dtype == "datetime64[ns]"


def test_a_prediction_timed_after_its_own_close_is_named():
    rows = "2024-01-02,bullish\n2024-01-02 15:30,bullish\n2024-01-02 20:00,bearish\n"
    (note,) = read_text(save(f"predicted_for,sentiment\n{rows}"), "sentiment").notes
    assert "no decision sees 1 row timed after that day's close, from row 4" in note


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("news", "published_at,title\n2024-01-08 09:25,a"),
        ("news", '[{"datetime": "2024-01-08 09:25:00", "title": "a"}]'),
        ("news", "Date,Time,title\n2024-01-08,9:25 am,a"),
        ("news", "time,title\n2024-01-08 09:00+05:30,a\n2024-01-08 09:25,b"),
        ("sentiment", "date,sentiment\n2024-01-08 09:25,bearish"),
        ("transcript", "timestamp,text\n2024-01-08 09:25,a"),
    ],
)
def test_a_clock_time_with_no_zone_is_refused_with_both_cures(kind, text):
    with pytest.raises(InputError, match="--text-timezone Asia/Kolkata or --text-timezone UTC"):
        read_text(save(text), kind, ReadOptions(drop_bad_rows=True))
    for zone, clock in (("Asia/Kolkata", "09:25"), ("UTC", "14:55")):
        frame = read_text(save(text), kind, ReadOptions(text_timezone=zone)).frame
        assert frame.iloc[-1, 0] == pd.Timestamp(f"2024-01-08 {clock}")


def test_a_header_that_says_ist_wins_over_a_flag_meant_for_another_input():
    text = "published_ist,title\n2024-01-08 09:25,a"
    assert news(text) == news(text, text_timezone="UTC") == [("08 09:25", "a")]


@pytest.mark.parametrize("rows", ["soon,a\nlater,b\n", "2024-01-15,\n"])
def test_news_with_no_rows_left_is_refused(rows):
    with pytest.raises(InputError, match="no rows left"):
        news(HEADER + rows, drop_bad_rows=True)


def test_utc_news_is_never_seen_early():
    rows = "2024-01-15 04:00,timed\n2024-01-16,dated\n"
    expected = [("15 09:30", "timed"), ("16 00:00", "dated")]
    assert news(HEADER + rows, text_timezone="UTC") == expected
    assert news("Published (UTC),summary\n" + rows) == expected
    assert news(HEADER + rows.replace("04:00", "04:00Z")) == expected


@pytest.mark.parametrize(
    "cell",
    ["2024-01-15T00:00:00Z", "1705276800", "Mon 15 Jan 2024 00:00:00 GMT",
     "2024-01-15T00:00:00-05:00", "2024-01-15T00:00:00+08:00", "2024-01-14T18:30:00Z"],
)  # fmt: skip
def test_a_midnight_is_a_date_whatever_the_other_rows_hold(cell):
    timed = "2024-01-16T06:12:00Z,b\n2024-01-17T06:12:00Z,c\n"
    assert news(f"{HEADER}{cell},a\n{timed}")[:2] == [("15 00:00", "a"), ("16 11:42", "b")]


def test_midnights_that_were_already_moved_to_india_time_are_dates():
    rows = "2024-01-15 05:30+05:30,a\n2024-01-16 05:30+05:30,b\n2024-01-17 11:42+05:30,c\n"
    assert news(HEADER + rows) == [("15 00:00", "a"), ("16 00:00", "b"), ("17 11:42", "c")]


def test_one_item_at_half_past_five_keeps_its_time():
    rows = "2024-01-15 05:30+05:30,a\n2024-01-17 11:42+05:30,c\n"
    assert news(HEADER + rows)[0] == ("15 05:30", "a")


TITLED = """published_at_ist,title,description
2024-01-15 08:00,Title alone,
2024-01-15 08:10,Lender fails,Details are awaited
2024-01-15 08:20,Rates up?,Perhaps
2024-01-15 08:30,Said once,"Said once, and no more"
2024-01-15 08:40,,Text alone
"""


def test_each_news_item_has_its_title():
    assert [text for _, text in news(TITLED)] == [
        "Title alone",
        "Lender fails: Details are awaited",
        "Rates up? Perhaps",
        "Said once, and no more",
        "Text alone",
    ]


def test_a_folder_may_mix_files_with_titles_and_without():
    save(TITLED, "in/a.csv")
    save(HEADER + "2024-01-16,Plain\n", "in/b.csv")
    assert news(Path("in"))[-1] == ("16 00:00", "Plain")


def test_an_empty_time_beside_a_date_is_no_time():
    text = "Date,Time (IST),Summary\n15/01/2024,9:05 pm,a\n16/01/2024,,b\n"
    assert news(text) == [("15 21:05", "a"), ("16 00:00", "b")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["🚀🚀🚀", "📈é“🔥", "₹|%"])
def test_symbols_that_look_nothing_like_prose_are_kept(text, encoding):
    assert news(f"{text}\n{HEADER}2024-01-15,{text}\n".encode(encoding))[0][1] == text


def test_windows_1252_is_read_and_damaged_utf8_is_not_mistaken_for_it():
    assert news((HEADER + "2024-01-15,“Café” €5\n").encode("cp1252"))[0][1] == "“Café” €5"
    with pytest.raises(InputError, match="line 3: there are bytes here"):
        news((HEADER + "2024-01-15,बैंक निफ्टी\n2024-01-16,बैंक").encode()[:-1])


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (",no date\n2024-01-16,b\n", "row 2: datetime_ist is empty"),
        ("2024-01-15,a\nand its second line\n", "row 3: datetime_ist is 'and its second line'"),
        ("2024-01-15,up, then down\n", "row 2: there are 3 cells under 2 column names"),
        ('2024-01-15,"open\n2024-01-16,b\n2024-01-17,"c"\n', "row 2: a quote opens a cell"),
    ],
)
def test_no_news_is_lost_in_silence(rows, words):
    with pytest.raises(InputError, match=words):
        news(HEADER + rows)


def test_any_table_is_read_in_file_order_with_the_same_refusals():
    def trades(text):
        columns = {"entry": ["opened"], "side": [], "pnl": ["profit"], "fee": []}
        kinds = {"numbers": ["pnl", "fee"], "time": "entry", "optional": ["fee"]}
        return read_table(save("Side;Profit;Opened;Fee\n" + text), columns, **kinds).frame

    frame = trades("long;-1.200,5;16/01/2024 10:00;\nshort;3;02/01/2024;1\nTotal;-1197,5;;\n")
    assert frame.fillna(-1).to_numpy().tolist() == [
        [pd.Timestamp("2024-01-16 10:00"), "long", -1200.5, -1],
        [pd.Timestamp("2024-01-02"), "short", 3, 1],
    ]
    for row, words in (
        ("long;;2024-01-16;1", "pnl is empty"),
        ("long;1;2024-01-16;x", "fee is 'x'"),
    ):
        with pytest.raises(InputError, match=f"row 2: {words}"):
            trades(row)


def test_a_bare_label_has_one_spelling_and_other_words_keep_theirs():
    rows = "2024-01-15,BULLISH.,a\xa0b\n2024-01-16,Mildly Bearish,It’s\n"
    frame = read_text(save("date,sentiment,reason\n" + rows), "sentiment").frame
    assert frame.iloc[:, 1:].to_numpy().tolist() == [["bullish", "a b"], ["Mildly Bearish", "It’s"]]


def test_one_json_record_with_a_list_of_tags_is_one_row():
    assert news('{"date": "2024-01-15", "summary": "a", "tags": ["x", "y"]}') == [("15 00:00", "a")]


def test_json_lines_may_have_remarks_and_half_an_emoji():
    text = '// exported today\n{"date": "2024-01-15", "summary": "cut \\ud83d"}\n'
    assert news(text) == [("15 00:00", "cut ?")]
