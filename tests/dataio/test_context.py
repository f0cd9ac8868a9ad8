"""When sentiment, transcripts and listed expiries reach a decider."""

import pandas as pd
import pytest

from app.dataio import load_data
from app.dataio.readers import ReadOptions
from app.errors import InputError
from app.market import View
from app.market.clock import ticks_of
from app.models import Book
from tests.dataio.readers.saving import save
from tests.support.markets import level_bars

# Wednesday and Thursday, then a holiday and a weekend.
BARS = level_bars("2024-01-24", "2024-01-25", "2024-01-29")


def load(name, text, *args, **settings):
    save(text, f"data/{name}.csv")
    return load_data("data", {"banknifty_1m": BARS}, *args, **settings)


def views(data):
    market = data.market()
    ticks = ticks_of(market.minutes.time, market.calendar)
    return {f"{tick.time:%d %H:%M}": View(market, tick, Book()) for tick in ticks}


def first_shown(data):
    texts = {at: view.sentiment() or view.transcripts() for at, view in views(data).items()}
    return next((at for at, shown in texts.items() if shown), None)


@pytest.mark.parametrize("name", ["sentiment", "transcript"])
@pytest.mark.parametrize(
    ("header", "written", "shown"),
    [
        ("predicted_for", "2024-01-24", "24 09:15"),
        ("Prediction for date", "2024-01-24", "24 09:15"),
        ("date", "2024-01-24", "25 09:15"),
        ("date", "2024-01-25", "29 09:15"),
        ("date", "2024-01-27", "29 09:15"),
        ("timestamp_ist", "2024-01-24T00:00:00Z", "25 09:15"),
        ("timestamp_ist", "2024-01-24 08:30", "24 09:15"),
        ("timestamp_ist", "2024-01-24 11:00", "24 11:15"),
        ("timestamp_ist", "2024-01-24 18:00", "25 09:15"),
    ],
)
def test_only_a_prediction_is_shown_on_the_morning_of_its_date(name, header, written, shown):
    assert first_shown(load(name, f"{header},{name}\n{written},Banks fell\n")) == shown


def test_run_says_that_plain_dates_wait_and_gives_a_flag_that_works():
    text = "date,sentiment\n2024-01-24,bearish\n"
    (note,) = load("sentiment", text).tables["sentiment"].notes
    assert "shown on the next trading morning" in note
    assert note.endswith("--column predicted_for=date.")
    told = load("sentiment", text, ReadOptions(column={"predicted_for": "date"}))
    assert first_shown(told) == "24 09:15"


@pytest.mark.parametrize(
    "text", ["date,mean_tone\n2024-01-24,-0.4", "Date,Articles,Sentiment Score\n2024-01-24,9,-0.4"]
)
def test_score_alone_is_a_sentiment(text):
    assert views(load("sentiment", text))["25 09:15"].sentiment() == ["-0.4"]


def days_left(data):
    return [view.days_to_expiry for view in views(data).values() if view.phase == "morning"]


@pytest.mark.parametrize(
    "text",
    [
        "expiry,kind\n2024-01-17,weekly\n2024-01-25,monthly\n2024-01-31,weekly\n",
        "expiry;kind\n2024-01-25;monthly\n2024-01-31;weekly\n",
        "31-Jan-2024\n25-Jan-2024\n25-Jan-2024\n",
        "Symbol,Expiry Date\nNIFTY,30/01/2024\nNIFTY BANK,25/01/2024\nBANKNIFTY,31/01/2024\n",
    ],
)
def test_list_of_expiries_gives_the_days_to_expiry(text):
    assert days_left(load("expiries", text)) == [1, 0, 2]


def test_days_to_expiry_are_unknown_where_the_list_has_a_hole():
    data = load("expiries", "expiry\n2024-01-25\n2024-06-26\n")
    assert days_left(data) == [1, 0, None]
    assert any("1 day with bars, the first 2024-01-29" in note for note in data.notes)


def test_expiry_on_a_holiday_is_named():
    data = load("expiries", "expiry\n2024-01-26\n2024-01-31\n")
    assert any("the market was closed on 2024-01-26" in note for note in data.notes)


def test_list_of_another_index_is_refused():
    dates = pd.DataFrame({"symbol": ["NIFTY"], "expiry": ["2024-01-25"]})
    with pytest.raises(InputError, match="has no expiry date of BANKNIFTY"):
        load_data(".", {"banknifty_1m": BARS, "expiries": dates})
