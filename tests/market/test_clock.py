from collections import Counter
from datetime import date

import numpy as np
import pytest

from app.backtest.period import Period
from app.dataio import load_calendar, load_data
from app.errors import InputError
from app.market.clock import ticks_of
from tests.support.markets import at, minutes

NSE = load_calendar()
NEXT_DAY = ("2024-03-05 09:15", "15:29")
FULL_DAY = ["09:15", "10:15", "11:15", "12:15", "13:15", "14:15", "15:15", "15:30"]
ODD_DAYS = [
    ("2020-03-13 09:15", "09:21"),
    ("2020-03-13 10:21", "15:29"),
    ("2021-02-24 09:15", "11:39"),
    ("2021-02-24 15:45", "16:59"),
    ("2024-03-02 09:15", "09:59"),
    ("2024-03-02 11:30", "12:29"),
    ("2024-03-04 09:15", "11:14"),
    NEXT_DAY,
    ("2024-11-01 18:00", "18:59"),
    ("2026-08-03 09:15", "15:14"),
    ("2027-10-29 18:15", "19:14"),
]


def times_of(ticks):
    return [f"{tick.time:%H:%M}" for tick in ticks if tick.time.date() == ticks[0].time.date()]


def clock_of(*spans, calendar=NSE, **settings):
    """The first day's ticks."""
    return times_of(ticks_of(minutes(*spans), calendar, **settings))


def test_full_day_has_eight_ticks():
    phases = [tick.phase for tick in ticks_of(minutes(NEXT_DAY), NSE)]
    assert clock_of(NEXT_DAY) == FULL_DAY
    assert phases == ["morning", *["intrahour"] * 6, "closing"]


@pytest.mark.parametrize(
    ("day", "times"),
    [
        ("2024-03-02", ["09:15", "10:15", "12:15", "12:30"]),
        ("2021-02-24", ["09:15", "10:15", "11:15", "16:15", "17:00"]),
        ("2020-03-13", ["09:15", *FULL_DAY[2:]]),
        ("2020-03-23", ["09:15", *FULL_DAY[2:]]),
        ("2024-11-01", ["18:00", "19:00"]),
        ("2026-08-03", FULL_DAY[:-1]),
    ],
)
def test_special_day_has_the_ticks_of_its_hours(day, times):
    assert times_of(ticks_of(NSE.hours(date.fromisoformat(day)).minutes(), NSE)) == times


def test_late_open_on_the_hour_is_one_tick():
    assert clock_of(("2024-03-04 14:15", "15:29")) == ["14:15", "15:15", "15:30"]


def test_day_whose_bars_stop_early_closes_when_the_market_did():
    assert clock_of(("2024-03-04 09:15", "10:14"), NEXT_DAY) == ["09:15", "10:15", "15:30"]


@pytest.mark.parametrize(
    ("last", "count"), [("15:13", 6), ("15:14", 7), ("15:28", 7), ("15:29", 8)]
)
def test_tick_is_due_once_the_minute_before_it_is_there(last, count):
    assert clock_of(("2024-03-04 09:15", last)) == FULL_DAY[:count]


def test_clock_brings_a_tick_due_though_its_last_bar_never_came():
    assert clock_of(("2024-03-04 09:15", "15:20"), now=at("2024-03-04 15:30")) == FULL_DAY


def test_finer_ticks_count_from_the_open():
    times = clock_of(NEXT_DAY, every=15)
    assert len(times) == 26
    assert times[:2] + times[-2:] == ["09:15", "09:30", "15:15", "15:30"]


def test_early_closing_question_replaces_the_tick_at_its_time():
    ticks = ticks_of(minutes(NEXT_DAY), NSE, every=5, closing_lead=5)
    assert times_of(ticks)[-2:] == ["15:20", "15:25"]
    assert ticks[-1].phase == "closing"


def test_closing_question_never_comes_before_the_first_bar():
    assert clock_of(("2024-03-04 15:27", "15:29"), closing_lead=5) == ["15:27", "15:30"]


@pytest.mark.parametrize(("every", "lead"), [(60, 0), (15, 0), (7, 5)])
def test_no_tick_depends_on_a_later_bar(every, lead):
    dice = np.random.default_rng(every)
    starts = minutes(*ODD_DAYS)
    starts = starts[dice.random(len(starts)) > 0.1]
    whole = ticks_of(starts, NSE, every, lead)
    for cut in dice.integers(1, len(starts), 60):
        so_far = ticks_of(starts[:cut], NSE, every, lead)
        assert so_far == whole[: len(so_far)]
    for count, tick in enumerate(whole, 1):
        side = "right" if tick.phase == "morning" else "left"
        known = starts[: starts.searchsorted(np.datetime64(tick.time, "ns"), side)]
        assert ticks_of(known, NSE, every, lead, now=tick.time) == whole[:count]


def test_each_tick_knows_the_one_before_and_the_first_looks_back_over_the_weekend():
    ticks = ticks_of(minutes(("2024-03-04 09:15", "15:29"), NEXT_DAY), NSE)
    assert ticks[0].since == at("2024-03-01 15:30")
    assert [tick.since for tick in ticks[1:]] == [tick.time for tick in ticks[:-1]]


def test_real_data_has_1240_ticks_on_156_days_two_of_them_short(nse_2024):
    data = load_data(nse_2024)
    ticks = ticks_of(data.df_bn_1m["datetime"].to_numpy(), data.calendar)
    days = Counter(str(tick.time.date()) for tick in ticks)
    assert (len(ticks), len(days)) == (1240, 156)
    assert {day: n for day, n in days.items() if n != 8} == {"2024-03-02": 4, "2024-05-18": 4}


@pytest.mark.parametrize(
    ("start", "end", "count"),
    [
        ("2024-03-05", "2024-03-05", 8),
        (date(2024, 3, 5), None, 8),
        ("2024-03-05 10:15", "2024-03-05T12:15:00", 3),
        (None, "2024-03-05 9:15", 1),
        ("2024-03-05T09:45Z", None, 2),
    ],
)
def test_period_includes_both_ends_and_a_bare_date_is_its_whole_day(start, end, count):
    assert len(Period.parse(start, end).select(ticks_of(minutes(NEXT_DAY), NSE))) == count


@pytest.mark.parametrize(
    "text", ["01-02-2024", "2024-02-30", "2024-01-01 25:00", "soon", "", "2024"]
)
def test_unclear_date_is_refused(text):
    with pytest.raises(InputError, match=r"--end .* is not a date"):
        Period.parse(None, text)
