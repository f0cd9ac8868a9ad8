from datetime import date

import pytest

from app.dataio import load_calendar
from app.errors import InputError
from app.sweep.settings import Validation


def windows(train, test, first, last):
    found = Validation(train=train, test=test).windows(*map(date.fromisoformat, (first, last)))
    return [" ".join(f"{day:%m-%d}" for day in window) for window in found]


def test_each_test_window_starts_where_its_training_ends_and_the_last_may_be_cut_short():
    assert windows("2 Months", "1month", "2024-01-01", "2024-04-10") == [
        "01-01 03-01 04-01",
        "02-01 04-01 05-01",
    ]


def test_a_short_month_shifts_no_later_window():
    assert windows("1 month", "1 month", "2023-12-31", "2024-03-31") == [
        "12-31 01-31 02-29",
        "01-29 02-29 03-31",
        "02-29 03-31 04-30",
    ]


def test_days_are_weekdays():
    assert windows("5 days", "2 days", "2024-01-04", "2024-01-15") == [
        "01-04 01-11 01-15",
        "01-08 01-15 01-17",
    ]


def test_one_whole_step_must_fit_but_its_holidays_need_no_bars():
    quarter, first = Validation(train="2 months", test="1 month"), date(2024, 1, 1)
    quarter.refuse_misfit(first, date(2024, 3, 28), load_calendar())  # the 29th was Good Friday
    with pytest.raises(InputError, match="need the days up to 2024-03-28"):
        quarter.refuse_misfit(first, date(2024, 3, 27), load_calendar())
