"""A folder that the user's own program appends to."""

from itertools import pairwise
from pathlib import Path

import pytest

from app.dataio import load_calendar, load_data
from app.dataio.readers import ReadOptions
from app.models.orders import MINUTE
from app.paper.feed.bars import Arrivals
from app.paper.feed.folder import FolderFeed
from tests.paper.live import DAY, at, entries, journalled_bars, missed, ticks, true_bars

FILE = Path("market/banknifty_1m.csv")


def append(text):
    with FILE.open("a") as file:
        file.write(text)


def line(bar):
    return ",".join(map(str, bar)) + "\n"


@pytest.mark.slow
def test_a_run_follows_the_file_and_never_reads_half_a_line(live):
    text = "".join(map(line, true_bars("09:25")))
    # The program is always stopped three digits short of its next line's end.
    cuts = [0, *(place - 5 for place, letter in enumerate(text) if letter == "\n")]
    append(text[: cuts[1]])
    for minute, (start, end) in enumerate(pairwise(cuts[1:]), 16):
        live.on(f"09:{minute}", lambda piece=text[start:end]: append(piece))
    live.run("--source folder", end=f"{DAY} 09:25")
    assert journalled_bars() == true_bars("09:24")
    assert missed() == []
    # The opening price came with the first finished bar, at 09:16.
    assert ticks().loc["09:15", "effective_at"] == at("09:17")
    assert live.verifies()


@pytest.mark.slow
def test_texts_and_series_added_to_the_data_directory_count_from_when_they_were_seen(live):
    def add():
        Path("market/news.csv").write_text(f"datetime_ist,headline\n{DAY} 07:00,Backdated\n")
        Path("market/sentiment.csv").write_text(
            "predicted_for,proposed_sentiment,reasoning\n"
            f"2024-03-13,bearish,too late\n{DAY},bullish,late\n"
        )
        Path("market/series").mkdir()
        Path("market/series/vix.csv").write_text("date,value\n2024-03-13,14.5\n")
        Path("market/series/flow.csv").write_text(f"datetime_ist,value\n{DAY} 09:16:30,7\n")

    live.on("09:17", add)
    live.run("--source kite", end=f"{DAY} 09:20", results="at the end")
    rows = {entry["input"]: entry["rows"] for entry in entries("rows")}
    assert [row["datetime_ist"] for row in rows["news"]] == [f"{DAY}T09:17:02"]
    assert [row["predicted_for"] for row in rows["sentiment"]] == [f"{DAY}T09:17:02"]
    assert rows["series/flow"] == [{"datetime": f"{DAY}T09:16:30", "value": 7}]
    assert "left out 1 row added too late" in live.out
    assert live.verifies()
    vix = load_data("live/journal").market().series["vix"]
    assert vix.latest(at("09:15"), 1) == []
    assert vix.latest(at("09:20"), 1) == [(at("09:17:02"), 14.5)]


@pytest.mark.slow
def test_a_late_correction_of_an_old_value_does_not_pass_for_the_latest_one(live):
    Path("market/series").mkdir()
    path = Path("market/series/vix.csv")
    path.write_text("date,value\n2024-03-11,11\n2024-03-12,12\n")
    corrected = "date,value\n2024-03-11,10\n2024-03-12,12\n2024-03-13,13\n"
    live.on("09:16", lambda: path.write_text(corrected))
    live.run(end=f"{DAY} 09:16")
    assert [row["value"] for entry in entries("rows") for row in entry["rows"]] == [13]


@pytest.fixture
def read():
    FILE.parent.mkdir()
    FILE.write_text("datetime,open,high,low,close\n")
    feed = FolderFeed(FILE.parent, ReadOptions(), load_calendar())
    return lambda now: feed.read("BANKNIFTY", at("00:00"), at(now))


def test_a_line_written_during_its_minute_gives_only_its_open(read):
    first, second = true_bars("09:16")
    append(line((*first[:4], first[1])))
    assert read("09:15:20").unfinished == first[:2]
    assert read("09:16:02").finished == []
    append(line(first) + line(second))
    assert read("09:16:05").finished == [first]


def test_a_line_from_after_the_close_is_dropped_and_is_no_fault(read):
    bars = true_bars("15:29")[-3:]
    append("".join(map(line, [*bars, (at("15:40"), *bars[-1][1:])])))
    assert read("15:41:02") == Arrivals(bars)


def test_a_session_from_the_users_calendar_is_followed_at_any_hour():
    Path("calendar.toml").write_text(f'[days]\n{DAY} = "23:30-23:50"\n')
    bar = (at("23:30"), *true_bars()[0][1:])
    Path("banknifty_1m.csv").write_text("datetime,open,high,low,close\n" + line(bar))
    feed = FolderFeed(Path(), ReadOptions(), load_calendar("calendar.toml"))
    assert feed.read("BANKNIFTY", at("00:00"), at("23:31:02")) == Arrivals([bar])


def test_a_bad_line_is_named_and_costs_no_other(read):
    bars = true_bars("09:18")
    append(line(bars[0]) + f"{DAY} 09:16:00,oops,1,1,1\n" + line(bars[2]) + line(bars[3]))
    arrivals = read("09:19:02")
    assert arrivals.finished == [bars[0], *bars[2:]]
    assert "oops" in arrivals.problem


@pytest.mark.parametrize("mistyped", ["2024-03-15 09:16", "2042-03-14 09:16", "14:16"])
def test_a_line_with_a_mistyped_later_time_stops_no_later_start(read, mistyped):
    bars = true_bars("10:30")
    append("".join(map(line, [bars[0], (at(mistyped), *bars[1][1:]), *bars[2:]])))
    assert read("10:31:02").finished == [bars[0], *bars[2:]]


def test_a_line_from_a_day_that_has_not_come_is_named_and_finishes_no_other(read):
    first, second = true_bars("09:16")
    append(line((at("2024-03-15 09:15"), *second[1:])) + line(first))
    assert "2024-03-15 09:15, a day that has not come" in read("09:15:20").problem
    assert read("09:16:02").finished == []
    assert read("2024-03-15 09:15:02").unfinished == first[:2]


def test_a_file_that_is_written_anew_is_read_anew(read):
    bars = true_bars("09:18")
    append(line(bars[0]) + line(bars[1]))
    read("09:17:02")
    FILE.write_text("Close;Low;High;Open;Time\n" + line(bars[3][::-1]).replace(",", ";"))
    assert read("09:19:02").finished == [bars[3]]


@pytest.mark.slow
def test_times_that_a_line_alone_would_misread_are_refused_with_the_flag(read):
    append("".join(line((time + MINUTE, *prices)) for time, *prices in true_bars("15:29")))
    arrivals = read("15:31:02")
    assert arrivals.finished == []
    assert "--minute-labels" in arrivals.problem
