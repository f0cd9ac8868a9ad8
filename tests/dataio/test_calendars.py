"""NSE's calendar, and a user's table on top of it."""

from datetime import date, time, timedelta
from pathlib import Path

import pandas_market_calendars
import pytest
from dateutil.easter import easter

from app.dataio import calendars, load_calendar
from app.errors import InputError


def hours(calendar, day):
    return str(calendar.hours(date.fromisoformat(day)) or "closed")


def table(text):
    Path("calendar.toml").write_text(text, encoding="utf-8")
    return Path("calendar.toml")


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        ("2024-01-19", "09:15 to 15:30"),
        ("2024-01-20", "09:15 to 15:30"),  # a Saturday session
        ("2024-01-21", "closed"),
        ("2024-01-22", "closed"),  # declared three days before
        ("2024-05-18", "09:15 to 10:00 and 11:30 to 12:30"),
        ("2021-02-24", "09:15 to 11:40 and 15:45 to 17:00"),
        ("2020-03-13", "09:15 to 09:22 and 10:21 to 15:30"),
        ("2020-03-23", "09:15 to 09:59 and 10:57 to 15:30"),
        ("2022-10-24", "18:15 to 19:15"),
        ("2023-11-12", "18:15 to 19:15"),
        ("2009-06-01", "09:55 to 15:30"),
        ("2010-06-01", "09:00 to 15:30"),
        ("2026-07-31", "09:15 to 15:30"),
        ("2026-08-03", "09:15 to 15:15"),
        ("2026-10-02", "closed"),
        ("2026-11-08", "14:20 to 15:15"),
        ("2026-12-07", "09:15 to 15:30"),
        ("2027-01-26", "closed"),
        ("2090-01-02", "09:15 to 15:30"),
    ],
)
def test_each_date_has_its_own_hours(day, expected):
    assert hours(load_calendar(), day) == expected


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        ("2020-03-23", "09:15 to 09:59 and 10:57 to 15:30"),
        ("2026-07-31", "09:15 to 15:30"),
        ("2026-08-03", "09:15 to 15:40"),
        ("2026-10-02", "closed"),
        ("2026-11-08", "14:20 to 15:40"),
        ("2026-12-07", "09:15 to 15:45"),
    ],
)
def test_contracts_trade_on_after_the_index_from_august_2026(day, expected):
    assert hours(load_calendar().for_contracts(), day) == expected


def test_contracts_outlast_a_halted_or_special_day_of_the_users_too():
    text = '[days]\n2027-02-06 = "09:15-15:30"\n[halts]\n2027-03-05 = "11:00-12:00"'
    contracts = load_calendar(table(text)).for_contracts()
    assert hours(contracts, "2027-02-06") == "09:15 to 15:45"
    assert hours(contracts, "2027-03-05") == "09:15 to 11:00 and 12:00 to 15:45"
    assert contracts.for_contracts() == contracts


def test_the_holidays_given_for_2027_are_those_that_nse_keeps_every_year():
    calendar = load_calendar()
    for year in range(2000, 2028):
        good_friday = easter(year) - timedelta(days=2)
        assert not any(map(calendar.is_open, [date(year, 1, 26), good_friday, date(year, 4, 14)]))


def test_every_date_that_the_library_schedules_has_its_hours():
    schedule = pandas_market_calendars.get_calendar("NSE").schedule(
        "2021-01-01", "2022-12-31", tz="Asia/Kolkata"
    )
    theirs = schedule.apply(lambda times: times.dt.tz_localize(None)).to_numpy()
    ours = load_calendar().bounds(schedule.index.to_numpy())
    assert (ours == theirs.T).all()


def test_later_library_that_moves_only_the_close_is_followed(monkeypatch):
    nse = pandas_market_calendars.get_calendar("NSE")
    closes = nse.regular_market_times["market_close"]
    nse.change_time("market_close", (*closes, ("2026-03-02", time(16, 0))))
    monkeypatch.setattr(pandas_market_calendars, "get_calendar", lambda name: nse)
    monkeypatch.setattr(calendars, "_built_in", calendars._built_in.__wrapped__)  # not cached
    calendar = load_calendar()
    assert hours(calendar, "2026-02-27") == "09:15 to 15:30"
    assert hours(calendar, "2026-03-02") == "09:15 to 16:00"


def test_year_with_no_list_of_holidays_is_not_covered():
    assert load_calendar().covers(date(2026, 12, 31))
    assert not load_calendar().covers(date(2090, 1, 2))
    assert load_calendar().knows_holidays_of(2026)
    assert not load_calendar().knows_holidays_of(2090)


def test_users_table_adds_to_the_calendar_and_wins_over_it():
    table(
        "complete_years = [2090]\n"
        '[usual]\n2090-01-01 = "9:00 - 16:00"\n'
        '[days]\n2090-01-26 = "Closed"\n2024-01-22 = "10:00-11:00, 23:00-23:59"\n'
        '[halts]\n2090-01-24 = "11:00-11:45"\n'
        '[contracts]\n2090-01-01 = "9:00-16:30"\n'
    )
    calendar = load_calendar(data_dir=".")
    assert calendar.covers(date(2090, 6, 1))
    assert hours(calendar, "2090-01-25") == "09:00 to 16:00"
    assert hours(calendar, "2090-01-26") == "closed"
    assert hours(calendar, "2090-01-24") == "09:00 to 11:00 and 11:45 to 16:00"
    assert hours(calendar.for_contracts(), "2090-01-25") == "09:00 to 16:30"
    assert hours(calendar, "2024-01-22") == "10:00 to 11:00 and 23:00 to 23:59"
    assert hours(calendar, "2024-01-26") == "closed"
    assert hours(load_calendar(), "2024-01-22") == "closed"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[days]\n26-01-2027 = "closed"', "26-01-2027 = 'closed' is not a date and its hours"),
        ('[days]\n2027-01-26 = "15:30-09:15"', "in time order"),
        ('[days]\n2027-01-26 = "09:15-12:00, 11:00-13:00"', "in time order"),
        ('[days]\n2027-01-26 = "09:15-25:00"', "2027-01-26"),
        ("[days]\n2027-01-26 = true", "2027-01-26"),
        ('2027-01-26 = "closed"', r"under the line \[days\]"),
        ('days = ["2027-01-26"]', "on a line of its own"),
        ('[usual]\n2027-01-26 = "closed"', r"Move it under \[days\]"),
        ('[halts]\n2027-01-27 = "14:00-15:30"', "not within that day's hours, 09:15 to 15:30"),
        ("complete_years = 2027", "complete_years is 2027"),
        ("date,hours", "is not valid TOML"),
        ("format_version = 99", "newer release"),
    ],
)
def test_wrong_table_is_refused_with_the_place_and_the_cure(text, message):
    with pytest.raises(InputError, match=f"calendar.toml.*{message}"):
        load_calendar(table(text))


def test_table_that_is_not_there_is_refused():
    with pytest.raises(InputError, match=r"holidays\.toml: No such file"):
        load_calendar("holidays.toml")
