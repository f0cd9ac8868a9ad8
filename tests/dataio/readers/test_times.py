from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from app.dataio.readers import read_bars
from tests.dataio.readers import saving
from tests.dataio.readers.saving import PRICES, assert_same, bars, read, refusal, save, shifted

CLEAN = bars()
WEEK = pd.bdate_range("2024-01-15", periods=8)


def daily(*dates):
    return "date,open,high,low,close\n" + "".join(f"{date},2,3,1,2\n" for date in dates)


def dates_of(table):
    return [f"{moment:%Y-%m-%d %H}" for moment in table.frame["datetime"]]


@pytest.mark.parametrize("spelling", saving.TIMES)
def test_each_spelling_of_time_gives_the_clean_bars(spelling):
    table = read(CLEAN.assign(datetime=saving.TIMES[spelling](CLEAN["datetime"])))
    assert_same(table, CLEAN)
    assert table.notes == ()


@pytest.mark.parametrize("clock", ["%H:%M", "%H%M", "%H%M%S", "%I:%M:%S %p", "%F %T", "share"])
def test_date_and_time_may_stand_in_two_columns(clock):
    times = CLEAN["datetime"]
    share = (times - times.dt.normalize()) / pd.Timedelta("1D")
    clocks = share if clock == "share" else times.dt.strftime(clock).str.removeprefix("0")
    assert_same(read(CLEAN[PRICES].assign(Time=clocks, Date=times.dt.strftime("%d-%m-%Y"))), CLEAN)


def test_one_late_date_settles_the_order_of_the_whole_column():
    assert dates_of(read(daily("01/02/2024", "13/02/2024"), "daily"))[0] == "2024-02-01 00"
    assert dates_of(read(daily("01/02/2024", "01/13/2024"), "daily"))[0] == "2024-01-02 00"


def test_dates_that_stay_ambiguous_need_the_flag():
    text = daily("01/01/2024", "01/02/2024")
    message = refusal(text, "daily")
    assert "row 3: '01/02/2024' could be 01 February or 02 January" in message
    assert "--date-order" in message
    assert dates_of(read(text, "daily", date_order="day-first"))[1] == "2024-02-01 00"
    assert dates_of(read(text, "daily", date_order="month-first"))[1] == "2024-01-02 00"


def test_a_flag_meant_for_another_file_does_not_spoil_one_that_is_plain():
    text = CLEAN.to_csv(index=False, date_format="%d/%m/%Y %H:%M")
    flags = {"date_order": "month-first", "timezone": "UTC", "minute_labels": "end"}
    assert_same(read(text, decimal="comma", symbol="OTHER", **flags), CLEAN)


def test_both_orders_in_one_column_are_refused():
    text = daily("13/01/2024", "01/14/2024")
    assert "day-first dates (row 2: '13/01/2024') with month-first ones (row 3" in refusal(
        text, "daily"
    )
    assert "row 3: date is '01/14/2024'" in refusal(text, "daily", date_order="day-first")


def test_dates_that_excel_half_converted_are_refused():
    dates = [datetime(2024, 11, 1), datetime(2024, 12, 1), "15/01/2024"]
    CLEAN[:3].assign(datetime=dates).to_excel("bars.xlsx", index=False)
    assert "swapped day and month" in refusal(Path("bars.xlsx"), "daily")


def test_a_two_digit_year_in_front_is_not_taken_for_the_day():
    assert "year first" in refusal(daily(*WEEK.strftime("%y-%m-%d")), "daily")


@pytest.mark.parametrize(
    "cell",
    [
        "2024-02-30",
        "2024-01-16 25:00",
        "soon",
        "now",
        "Jan 2024",
        "",
        "1970-01-01",
        "9999-12-31",
        "17",
        "2024-01-16 09:15 PST",
    ],
)
def test_what_is_no_time_is_a_bad_row(cell):
    assert "bars.csv, row 3: date is" in refusal(daily("2024-01-15", cell, "2024-01-17"), "daily")


@pytest.mark.parametrize(
    ("shift", "words"),
    [
        ("-5h30min", "times are UTC"),
        ("1min", "labelled by their end"),
        ("59s", "last second"),
        ("-5h29min", "labelled by their end"),
        ("2s", "seconds, which were cut off"),
    ],
)
def test_a_shift_is_undone_and_said(shift, words):
    table = read(shifted(CLEAN, shift))
    assert_same(table, CLEAN)
    assert words in table.notes[-1]
    assert table.notes[-1].startswith("bars.csv: ")


def test_stray_bars_at_the_close_are_no_sign_of_end_labels():
    table = read(bars(minutes=range(376)))
    assert_same(table, bars(minutes=range(376)).drop([375, 751]))
    assert table.notes == (
        "bars.csv: dropped 2 bars outside the session, on 2024-01-12, 2024-01-15.",
    )


def test_the_late_opens_of_2009_are_no_sign_either():
    frame = bars(["2009-06-01", "2009-06-02"], range(40, 376))
    inside = frame.drop([335, 671])
    assert_same(read(frame), inside)
    assert_same(read(shifted(inside, "1min")), inside)


def test_a_missing_first_bar_is_no_sign_either():
    assert_same(read(CLEAN.drop([0, 375])), CLEAN.drop([0, 375]))


def test_the_bars_of_the_closing_auction_are_no_sign_either():
    frame = bars(["2026-12-08"], range(1, 390))
    assert_same(read(frame), frame[:374])
    whole = bars(["2026-12-08"])
    assert_same(read(shifted(whole, "1min")), whole)


def test_a_day_that_ends_with_an_early_close_shows_its_labels_against_the_flag():
    frame = bars(["2026-08-04"], range(360))
    assert_same(read(frame, minute_labels="end"), frame)


def test_fetched_bars_do_not_follow_the_labels_of_the_files_beside_them():
    Path("folder").mkdir()
    shifted(CLEAN[:375], "1min").to_csv("folder/mine.csv", index=False)
    CLEAN[376:].to_csv("folder/fetched.csv", index=False)
    assert_same(read(Path("folder")), CLEAN.drop(375))


def test_labels_that_no_whole_day_shows_need_the_flag():
    morning = shifted(CLEAN[:30], "1min")
    assert "--minute-labels" in refusal(morning)
    assert_same(read(morning, minute_labels="end"), CLEAN[:30])
    assert_same(read(morning, minute_labels="start"), morning)


@pytest.mark.parametrize(("before", "after"), [("0min", "1min"), ("1min", "0min")])
def test_a_file_that_changes_its_labels_midway_is_refused_with_the_day(before, after):
    frame = bars(WEEK)
    message = refusal(pd.concat([shifted(frame[:1500], before), shifted(frame[1500:], after)]))
    assert "4 days labelled by the start of each bar and 4 by its end" in message
    assert "The labels change on 2024-01-19" in message


SPECIAL_DAYS = {
    "2021-02-24": [*range(145), *range(390, 465)],  # reopened after a halt
    "2024-11-01": range(525, 585),  # Muhurat, in the evening
    "2025-10-21": range(270, 330),  # Muhurat, in the afternoon
    "2026-08-03": range(360),  # closed by auction
}


@pytest.mark.parametrize("shift", ["0min", "1min", "-5h30min"])
def test_special_sessions_are_kept_where_the_caller_says_the_market_was_open(shift):
    days = [bars([day], minutes) for day, minutes in SPECIAL_DAYS.items()]
    frame = pd.concat([bars(WEEK), *days]).sort_values("datetime")
    path, was_open = save(shifted(frame, shift)), lambda times: np.isin(times, frame["datetime"])
    assert_same(read_bars(path, "minute", in_session=was_open), frame)


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 374, 375, 376, 379, 740])
def test_a_file_may_end_at_any_minute(rows):
    assert_same(read(CLEAN[:rows]), CLEAN[:rows])


def test_a_day_in_utc_among_india_days_never_passes_for_a_morning():
    frame = bars(WEEK[:3])
    mixed = pd.concat([frame[:750], shifted(frame[750:], "-5h30min")])
    assert "row 752: the bars of 2024-01-17 keep other hours" in refusal(mixed)
    assert_same(read(mixed, drop_bad_rows=True), frame[:750])


@pytest.mark.parametrize(
    "zone", ["Asia/Dubai", "Asia/Singapore", "America/New_York", "Asia/Tokyo", "Europe/London"]
)
def test_another_zone_needs_the_flag(zone):
    frame = bars(["2024-07-15", "2024-07-16", "2024-07-17"])
    there = (
        frame["datetime"].dt.tz_localize("Asia/Kolkata").dt.tz_convert(zone).dt.tz_localize(None)
    )
    assert "--timezone" in refusal(frame.assign(datetime=there))
    assert_same(read(frame.assign(datetime=there), timezone=zone), frame)


def test_a_twelve_hour_clock_without_its_half_is_refused():
    assert "AM and PM" in refusal(CLEAN.to_csv(index=False, date_format="%Y-%m-%d %I:%M"))


def test_india_times_wrongly_marked_as_utc_are_seen_through():
    table = read(CLEAN.to_csv(index=False, date_format="%Y-%m-%dT%H:%M:%SZ"))
    assert_same(table, CLEAN)
    assert "claim to be UTC" in table.notes[0]


def test_hourly_rows_keep_their_labels_and_evening_rows():
    frame = pd.concat([bars(WEEK, [*range(60, 375, 60), 375]), bars(["2024-11-01"], [540])])
    assert_same(read(frame, "hourly"), frame)
    assert_same(read(shifted(frame, "-5h30min"), "hourly"), frame)


@pytest.mark.parametrize(
    "cell",
    ["15-JAN-2024", "20240115", "45306", "15th January 2024", "2024-01-15 15:30", "1705257000",
     "2024-01-15T00:00:00Z", "2024-01-14T18:30:00Z", "2024-01-14 18:30:00"],
)  # fmt: skip
def test_a_daily_bar_lands_on_its_india_date(cell):
    assert dates_of(read(daily(cell), "daily")) == ["2024-01-15 00"]


@pytest.mark.parametrize(
    ("frame", "interval", "words"),
    [
        (bars(minutes=range(0, 375, 5)), "minute", "5-minute bars, not 1-minute bars"),
        (bars(minutes=[n / 4 for n in range(99)]), "minute", "15-second bars"),
        (bars(WEEK, [-555]), "minute", "one bar a day"),
        (bars(WEEK, [0]), "hourly", "one bar a day"),
        (CLEAN, "hourly", "1-minute bars, not hourly bars"),
        (bars(pd.date_range("2024-01-01", periods=8, freq="7D"), [0]), "daily", "every 7 days"),
    ],
)
def test_bars_of_another_interval_are_refused_as_such(frame, interval, words):
    assert words in refusal(frame, interval)


def test_a_day_of_longer_bars_is_refused_in_a_minute_file():
    frame = pd.concat([CLEAN, bars(["2024-01-16"], range(0, 375, 5))])
    assert "row 752: the bars of 2024-01-16 are not 1-minute bars" in refusal(frame)


def test_intraday_bars_in_the_daily_place_are_joined_into_days():
    frame = bars(minutes=range(0, 375, 60)).assign(RSI=50.0)
    table = read(save(frame), "daily")
    day = frame[:7]
    assert table.frame.iloc[0].tolist() == [
        pd.Timestamp("2024-01-12"),
        *(day["open"][0], day["high"].max(), day["low"].min(), day["close"][6]),
    ]
    assert table.notes == ("bars.csv: its 60-minute bars were joined into daily ones.",)


def test_a_daily_bar_is_not_moved_to_the_day_before():
    assert "next day's midnight" in refusal(daily("2024-01-15T00:00+08:00"), "daily")


def test_a_stray_day_labelled_by_start_is_not_moved_back_with_the_rest():
    frame = bars(["2024-01-10", "2024-01-11", "2024-01-12"])
    assert_same(read(pd.concat([shifted(frame[:750], "1min"), frame[750:]])), frame)
