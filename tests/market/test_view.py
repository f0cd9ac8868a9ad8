"""What the as-of view hands out, and when."""

from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from app.dataio import assemble
from app.dataio.readers import Table
from app.errors import InputError
from app.market import View
from app.market.clock import ticks_of
from app.models import Book
from app.news import summaries_between
from tests.market.odd_days import bars_over
from tests.support.markets import at, view_at, walk

BARS = walk(3, first="2024-01-05")  # Friday, Monday, Tuesday


def texts(time_column, text_column, *times):
    return pd.DataFrame({time_column: list(map(pd.Timestamp, times)), text_column: times})


NEWS = texts(
    "datetime_ist",
    "Article_summary",
    "2024-01-05 15:30",
    "2024-01-06 12:00",
    "2024-01-08",
    "2024-01-08 09:15",
    "2024-01-08 10:14:59",
    "2024-01-08 10:15",
)


@pytest.mark.parametrize(
    ("time", "news"),
    [
        ("2024-01-05 15:30", []),
        ("2024-01-08 09:15", ["2024-01-05 15:30", "2024-01-06 12:00"]),
        ("2024-01-08 10:15", ["2024-01-08 09:15", "2024-01-08 10:14:59"]),
        ("2024-01-08 11:15", ["2024-01-08 10:15"]),
        ("2024-01-09 09:15", ["2024-01-08"]),
    ],
)
def test_news_shows_once_at_the_tick_after_it_and_undated_hours_wait_for_the_morning(time, news):
    view = view_at(time, banknifty_1m=BARS, news=NEWS)
    assert view.news() == summaries_between(NEWS, view.since, view.time) == news


@pytest.mark.parametrize(
    ("time", "seen"),
    [
        ("2024-01-05 15:30", 0),
        ("2024-01-08 09:15", 1),
        ("2024-01-08 11:15", 2),
        ("2024-01-09 09:15", 0),
    ],
)
def test_transcript_shows_on_its_day_and_not_before_its_time(time, seen):
    transcript = texts("prediction_for", "Transcript", "2024-01-08", "2024-01-08 11:00")
    view = view_at(time, banknifty_1m=BARS, transcript=transcript)
    assert view.transcripts() == list(transcript["Transcript"][:seen])


def test_morning_sees_the_open_and_no_bar_of_today():
    view = view_at("2024-01-08 09:15", banknifty_1m=BARS)
    assert view.last_price == view.day_open == BARS["open"][375]
    assert view.minutes(1000).time[-1] == at("2024-01-05 15:29")


def test_minute_bars_lead_to_no_later_ones():
    bars = view_at("2024-01-05 10:15", banknifty_1m=BARS).minutes(1000)
    assert len(bars) == 60
    assert all(column.base is None for column in (bars.time, bars.open, bars.high, bars.close))


def test_daily_rows_are_of_earlier_days_even_at_the_close():
    view = view_at("2024-01-08 15:30", banknifty_1m=BARS, nifty_1m=BARS)
    assert [row.time for row in (*view.daily(9), *view.nifty_daily(9))] == [at("2024-01-05")] * 2


def test_absent_text_is_none_and_not_an_empty_list():
    view = view_at("2024-01-08 09:15", banknifty_1m=BARS)
    assert (view.news(), view.sentiment(), view.transcripts()) == (None, None, None)


def test_hours_are_those_of_the_day():
    bars = bars_over(("2024-11-01 18:00", "18:59"))
    hours = view_with("2024-11-01 18:00", bars).hours
    assert (hours.open, hours.close) == (at("2024-11-01 18:00"), at("2024-11-01 19:00"))


def test_nifty_today_is_the_previous_close_and_the_last_finished_bars():
    frames = {"banknifty_1m": BARS, "nifty_1m": walk(3, seed=2, first="2024-01-05")}
    closes = frames["nifty_1m"]["close"]
    assert view_at("2024-01-08 09:15", **frames).nifty_today() is None
    assert view_at("2024-01-08 10:15", **frames).nifty_today() == (closes[374], closes[375 + 59])


@pytest.mark.slow
@pytest.mark.parametrize("nifty", [None, BARS[:375], BARS[375:]], ids=["absent", "ended", "new"])
def test_nifty_today_needs_an_earlier_day_and_a_bar_of_today(nifty):
    frames = {} if nifty is None else {"nifty_1m": nifty}
    assert view_at("2024-01-08 10:15", banknifty_1m=BARS, **frames).nifty_today() is None


def view_with(time, bars=BARS, **settings):
    market = assemble({"banknifty_1m": Table(bars, Path("bars"))}, **settings).market()
    ticks = ticks_of(market.minutes.time, market.calendar)
    return View(market, next(tick for tick in ticks if tick.time == at(time)), Book())


@pytest.mark.parametrize(
    ("time", "values"),
    [
        ("2024-01-05 15:30", []),
        ("2024-01-08 09:15", [1]),
        ("2024-01-08 10:15", [1, 3]),
        ("2024-01-08 15:30", [3, 4]),
        ("2024-01-09 09:15", [4, 2]),
    ],
)
def test_series_shows_a_timed_value_after_its_time_and_a_daily_one_the_next_morning(time, values):
    times = map(at, ["2024-01-05", "2024-01-08", "2024-01-08 10:14", "2024-01-08 10:15"])
    table = Table(pd.DataFrame({"datetime": times, "value": [1, 2, 3, 4]}), Path("oi.csv"))
    points = view_with(time, series={"OI": table}).series("oi", 2)
    assert [point.value for point in points] == values


def test_unknown_series_is_refused_with_the_cure():
    with pytest.raises(InputError, match=r"no series called 'vix' \(given: none\).*series/vix"):
        view_with("2024-01-08 09:15").series("vix", 1)


@pytest.mark.parametrize(
    ("time", "days"),
    [
        ("2024-01-05 09:15", None),
        ("2024-01-05 10:15", 20),
        ("2024-01-08 10:15", 0),
        ("2024-01-09 09:15", 16),
    ],
)
def test_days_to_expiry_count_only_contracts_seen_before_the_tick(time, days):
    seen = {date(2024, 1, 25): at("2024-01-05 09:15"), date(2024, 1, 8): at("2024-01-05 10:15")}
    assert view_with(time, expiries=lambda: seen).days_to_expiry == days


@pytest.mark.parametrize(
    ("time", "hours"), [("11:15", "09:15 to 15:30"), ("16:15", "09:15 to 11:40 and 15:45 to 17:00")]
)
def test_hours_do_not_foretell_a_halt(time, hours):
    bars = bars_over(("2021-02-24 09:15", "11:39"), ("2021-02-24 15:45", "16:59"))
    assert str(view_at(f"2021-02-24 {time}", banknifty_1m=bars).hours) == hours
