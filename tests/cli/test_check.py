import re
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from tests.dataio.readers.saving import bars, save, shifted
from tests.support.paths import SAMPLE


@pytest.fixture
def check(capsys):
    def run(*words):
        code = main(["check", *map(str, words)])
        return code, " ".join(" ".join(capsys.readouterr()).split())

    return run


@pytest.mark.slow
def test_the_faults_of_real_data_fit_on_one_screen(nse_2024, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    assert main(["check", "--data-dir", str(nse_2024)]) == 0
    printed = capsys.readouterr().out
    assert len(printed.splitlines()) <= 36
    for fault in (
        "57,960 rows on 156 days",
        "Dropped 167 bars outside the session, on 2024-01-20",
        "12 holidays: 2024-01-22, 2024-01-26,",
        "5 missing days, when NSE traded: 2024-02-01, 2024-03-04, 2024-04-05, 2024-05-07, "
        "2024-07-10.",
        "2024-03-02 (09:15 to 10:00 and 11:30 to 12:30)",
        "0.9% of bars",
        "labelled by their start",
        "closes agree in 96%, highs in 75%",
        "Ends before the minute bars do, on 2024-04-04",
        "Ends before the minute bars do, on 2024-01-18",
        "1,240 decisions",
    ):
        assert fault in " ".join(printed.split())


@pytest.mark.slow
def test_it_counts_what_a_run_would_ask_and_writes_nothing(check, capsys):
    period = ["--data-dir", str(SAMPLE), "--start", "2024-01-02 11:00", "--end", "2024-01-04"]
    code, said = check(*period)
    assert code == 0 and "Synthetic data" in said and not list(Path().iterdir())
    assert re.search(
        r"22 decisions from 2024-01-02 11:15 to 2024-01-04 15:30, and at most 24 model calls", said
    )
    assert main(["run", "--dry-run", "--model", "any", *period]) == 0
    assert re.search(r"22 decisions to go, and .*24 model calls", capsys.readouterr().out)


def test_it_names_every_file_that_would_stop_a_run(check):
    save(bars(minutes=range(0, 375, 15)), "data/banknifty_1m.csv")
    save("date,summary\n01/02/2024,a\n", "data/news.csv")
    code, said = check()
    assert code == 2 and said.count("error: ") == 2
    assert "15-minute bars" in said and "--date-order" in said


def test_a_period_without_bars_gives_the_span_that_there_is(check):
    code, said = check("--banknifty-1m", save(bars()), "--start", "2025-01-01")
    assert code == 2 and "run from 2024-01-12 09:15 to 2024-01-15 15:30" in said


def test_flags_settle_a_reading_and_shifts_and_drops_are_shown(check):
    frame = shifted(bars(["2024-01-02", "2024-01-03"]), "-89min")
    frame.loc[5, "low"] = 0
    save(frame, "data/banknifty_1m/a.csv", date_format="%d/%m/%Y %H:%M")
    save("date,summary\n2023-05-01,a\n", "data/news.csv")
    save("date,transcript\n", "data/transcript.csv")
    code, said = check("--date-order", "day-first", "--timezone", "Asia/Dubai", "--drop-bad-rows")
    assert code == 0
    for words in (
        "day-first dates",
        "The times are Asia/Dubai",
        "labelled by their end",
        "Dropped 1 bad row (row 7)",
        "1 short day: 2024-01-02 (09:15-09:19 and 09:21-15:29)",
        "No row on 2 of 2 days with minute bars",
        "1 row with no time of day",
        "No rows",
    ):
        assert words in said


def test_long_lists_of_gaps_are_cut_unless_all_are_asked_for(check):
    path = save(bars(pd.to_datetime(["2023-12-01", "2024-01-15"])))
    assert "2024-01-12 and 9 earlier (see --all)" in check("--banknifty-1m", path)[1]
    assert "NSE traded: 2023-12-04, 2023-12-05" in check("--banknifty-1m", path, "--all")[1]


def test_own_calendar_turns_a_missing_day_into_a_holiday(check):
    save(bars(["2024-01-15", "2024-01-17"]), "data/banknifty_1m.csv")
    assert "1 missing day, when NSE traded: 2024-01-16" in check()[1]
    Path("mine.toml").write_text('[days]\n2024-01-16 = "closed"\n')
    assert "1 holiday: 2024-01-16" in check("--calendar", "mine.toml")[1]
    Path("mine.toml").rename("data/calendar.toml")
    assert "1 holiday: 2024-01-16" in check()[1]


def test_frozen_stretch_is_warned_of(check):
    frame = bars(["2024-01-15"])
    frame.loc[360:372, ["open", "high", "low", "close"]] = 47_000.0
    assert "frozen at 2024-01-15 15:15 to 15:27" in check("--banknifty-1m", save(frame))[1]


def test_finer_ticks_are_counted(check):
    path = save(bars(["2024-01-15"]))
    assert "26 decisions" in check("--banknifty-1m", path, "--every", "15m")[1]


def test_series_are_described_and_a_bad_one_is_named(check):
    save(bars(["2024-01-15", "2024-01-16"]), "data/banknifty_1m.csv")
    save("Date,Close\n2024-01-12,13.1\n2024-01-15,13.8\n", "data/series/VIX.csv")
    code, said = check()
    assert code == 0
    assert "series vix: data/series/VIX.csv" in said
    assert "2 rows on 2 days, 2024-01-12 to 2024-01-15" in said
    assert "2 rows with no time of day, shown only the next morning" in said
    save("date,value\n2024-01-12,1\n2024-01-15,high\n", "data/series/oi.csv")
    code, said = check()
    assert code == 2
    assert "oi.csv, row 3" in said
