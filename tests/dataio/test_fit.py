"""How the inputs fit the calendar and each other: what is refused, and what is said."""

import re
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from app.dataio import load_data
from app.errors import InputError
from tests.market.odd_days import bars_over, full_days
from tests.support.markets import hourly_of, walk, write_data

BARS = walk(5, first="2024-01-15")


def load(**frames):
    return load_data(write_data(Path("data"), **frames))


def notes_on(bars):
    return " ".join(load(banknifty_1m=bars).notes)


def daily(dates):
    prices = dict.fromkeys(("open", "high", "low", "close"), 500.0)
    return pd.DataFrame({"datetime": pd.to_datetime(dates), **prices})


WEEKDAYS = pd.bdate_range("2023-07-03", "2024-01-19")
A_DAY = pd.Timedelta(days=1)


@pytest.mark.parametrize(
    ("dates", "first"),
    [
        (WEEKDAYS - A_DAY, "2023-07-02"),
        (WEEKDAYS[-5:] - A_DAY, "2024-01-14"),
        (WEEKDAYS[:-15].append(WEEKDAYS[-15:] - A_DAY), "2023-12-31"),
    ],
    ids=["all", "one week", "the last weeks"],
)
def test_daily_rows_dated_a_day_early_are_refused_with_the_cure(dates, first):
    with pytest.raises(InputError, match=rf"nifty_daily.*a day early.*{first}.*Add one day"):
        load(banknifty_1m=BARS, nifty_daily=daily(dates))


@pytest.mark.parametrize(
    "dates",
    [
        WEEKDAYS,
        pd.date_range("2023-07-03", "2024-01-19"),
        WEEKDAYS.drop("2023-11-17").union([pd.Timestamp("2023-11-12")]),
        WEEKDAYS.drop("2023-09-08").union([pd.Timestamp("2023-09-03")]),
    ],
    ids=["holidays filled", "weekends filled", "a Muhurat Sunday", "one stray Sunday"],
)
def test_other_rows_on_closed_days_are_read(dates):
    assert len(load(banknifty_1m=BARS, nifty_daily=daily(dates)).df_nifty_daily) == len(dates)


@pytest.mark.parametrize(
    ("bars", "factor"),
    [(BARS, 0.45), (BARS, 1.05), (walk(5, first="2024-01-08"), 0.45)],
    ids=["far", "near", "only earlier days"],
)
def test_hourly_rows_of_another_series_are_refused(bars, factor):
    hourly = hourly_of(bars, "start")
    hourly[["open", "high", "low", "close"]] *= factor
    with pytest.raises(InputError, match=r"banknifty_hourly\.csv does not hold the same series"):
        load(banknifty_1m=BARS, banknifty_hourly=hourly)


def test_hourly_rows_of_long_ago_may_lie_at_any_level():
    hourly = hourly_of(walk(5, first="2016-01-04"), "start")
    hourly[["open", "high", "low", "close"]] *= 0.3
    assert not load(banknifty_1m=BARS, banknifty_hourly=hourly).df_bn_hourly["derived"][0]


def test_holidays_are_told_from_missing_days():
    data = load(banknifty_1m=bars_over(*full_days("2024-01-19", "2024-01-24", "2024-01-29")))
    assert data.missing_days == (date(2024, 1, 20), date(2024, 1, 23), date(2024, 1, 25))


def test_bars_on_a_holiday_are_traded_with_a_note():
    data = load(banknifty_1m=bars_over(*full_days("2024-01-25", "2024-01-26")))
    assert len(data.df_bn_1m) == 750
    assert "traded as given: 2024-01-26." in " ".join(data.notes)


def test_a_mock_session_at_a_weekend_is_dropped_unless_the_calendar_lists_it():
    bars = bars_over(*full_days("2024-01-12", "2024-01-13", "2024-01-15"))
    assert "dropped 375 bars outside the session, on 2024-01-13" in notes_on(bars)
    Path("data/calendar.toml").write_text('[days]\n2024-01-13 = "09:15-15:30"')
    assert len(load(banknifty_1m=bars).df_bn_1m) == 3 * 375


def test_evening_session_that_the_calendar_lacks_is_traded_with_a_note():
    data = load(banknifty_1m=bars_over(*full_days("2026-07-31"), ("2026-08-01 18:15", "19:40")))
    assert str(data.calendar.hours_of_bars(date(2026, 8, 1))) == "18:15 to 19:15"
    assert len(data.df_bn_1m) == 375 + 60
    assert "traded as given: 2026-08-01." in " ".join(data.notes)


def test_year_that_is_not_covered_is_said_and_has_no_missing_days():
    data = load(banknifty_1m=bars_over(*full_days("2090-01-02", "2090-01-05")))
    assert "does not cover 2090" in " ".join(data.notes)
    assert data.missing_days == ()


def test_the_note_on_such_a_year_gives_a_table_that_works():
    bars = bars_over(*full_days("2090-01-25", "2090-01-30"))
    Path("data/calendar.toml").write_text("\n".join(re.findall("`(.*?)`", notes_on(bars))))
    assert "does not cover" not in notes_on(bars)
    assert load(banknifty_1m=bars).missing_days == (date(2090, 1, 27),)


def test_the_muhurat_session_of_2026_is_traded_and_its_auction_is_not_shown_early():
    bars = bars_over(("2026-11-08 14:20", "15:30"))
    how = {"open": "first", "high": "max", "low": "min", "close": "last"}
    on_the_hour = bars.resample("1h", on="datetime").agg(how).reset_index()
    data = load(banknifty_1m=bars, banknifty_hourly=on_the_hour)
    assert len(data.df_bn_1m) == 55
    assert list(data.df_bn_hourly["datetime"].dt.strftime("%H:%M")) == ["15:00", "15:30"]


def test_day_that_stops_early_is_warned_of_unless_it_is_the_last():
    bars = bars_over(("2024-01-15 09:15", "12:00"), ("2024-01-16 09:15", "12:00"))
    assert "well before the close on 2024-01-15, so" in notes_on(bars)


@pytest.mark.parametrize(("last", "warned"), [("11:03", False), ("11:04", True)])
def test_five_frozen_bars_are_warned_of_on_any_date(last, warned):
    bars = BARS.copy()
    frozen = bars["datetime"].between("2024-01-16 11:00", f"2024-01-16 {last}")
    bars.loc[frozen, ["open", "high", "low", "close"]] = 47_000.0
    assert (f"frozen at 2024-01-16 11:00 to {last}" in notes_on(bars)) == warned


def test_clean_file_gets_no_warning():
    assert "Warning" not in notes_on(BARS)


def test_vendors_row_that_holds_the_auctions_price_is_not_shown_at_the_close():
    bars = bars_over(*full_days("2026-08-03"))
    how = {"open": "first", "high": "max", "low": "min", "close": "last"}
    on_the_hour = bars.resample("1h", on="datetime").agg(how).reset_index()
    hourly = load(banknifty_1m=bars, banknifty_hourly=on_the_hour).df_bn_hourly
    assert list(hourly["datetime"].dt.strftime("%H:%M")[-2:]) == ["15:00", "15:30"]


def test_unknown_key_in_files_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"no input called 'nwes'.*transcript, news"):
        load_data(write_data(Path("data"), banknifty_1m=BARS), {"nwes": Path("news.csv")})


def test_other_index_is_traded_on_its_own_files():
    nifty = walk(5, seed=2, first="2024-01-15")
    frames = {"banknifty_1m": BARS, "nifty_1m": nifty, "nifty_hourly": hourly_of(nifty, "start")}
    data = load_data(write_data(Path("data"), **frames), index="nifty")
    assert list(data.df_bn_1m["close"]) == list(nifty["close"])
    assert not data.df_bn_hourly["derived"].any()
    assert data.market().index == "NIFTY"
    assert "banknifty" not in " ".join(data.notes).lower()


def test_index_with_no_bars_is_refused_by_its_files_name():
    with pytest.raises(InputError, match=r"has no finnifty_1m\.csv.*--index-1m"):
        load_data(write_data(Path("data"), banknifty_1m=BARS), index="FINNIFTY")


def test_series_come_from_their_folder_and_from_frames():
    vix = pd.DataFrame({"date": WEEKDAYS, "close": 13.5})
    write_data(Path("data"), banknifty_1m=BARS)
    write_data(Path("data/series"), VIX=vix)
    data = load_data("data", series={"OI": vix.rename(columns={"close": "oi"})})
    assert {name: len(table.frame) for name, table in data.series.items()} == {
        "vix": 145,
        "oi": 145,
    }


def test_series_dated_a_day_early_is_refused():
    vix = pd.DataFrame({"date": WEEKDAYS - A_DAY, "close": 13.5})
    with pytest.raises(InputError, match=r"vix.*a day early"):
        load_data("nowhere", {"banknifty_1m": BARS}, series={"vix": vix})


@pytest.mark.parametrize("folder", [".", "nowhere"])
def test_an_empty_data_directory_names_both_ways_to_fill_it(folder):
    with pytest.raises(
        InputError, match=rf"`banknifty fetch {folder}`.*`banknifty sample {folder}`"
    ):
        load_data(folder)


@pytest.mark.parametrize(("until", "expected"), [("15:30", 47_200), ("15:25", None)])
def test_the_auctions_price_is_kept_apart_once_it_has_shown(until, expected):
    bars = bars_over(("2026-07-31 15:00", "15:40"), ("2026-08-03 15:00", until))
    for since, price in (("15:15", 47_100.0), ("15:28", 47_200.0)):
        bars.loc[bars["datetime"] >= f"2026-08-03 {since}", ["open", "high", "low", "close"]] = (
            price
        )
    data = load(banknifty_1m=bars)
    assert data.df_bn_1m["datetime"].iloc[-1] == pd.Timestamp("2026-08-03 15:14")
    prices = data.with_tables(data.tables).market().auction_prices
    assert prices == ({date(2026, 8, 3): expected} if expected else {})
