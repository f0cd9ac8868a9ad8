"""`view.bars`, `view.expiries` and `view.news(since=...)`."""

import math
import random
from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest

from app.errors import InputError
from app.market import View
from app.market.clock import ticks_of
from app.models import Book
from tests.desks.session import CALL, INDEX, MONDAY, THURSDAY, TUESDAY, bars_of, market_of, when
from tests.desks.test_basket_no_look_ahead import random_bars
from tests.support.markets import data_of, level_bars, walk

TICKS = {tick.time: tick for tick in ticks_of(INDEX.minutes.time, INDEX.calendar, every=1)}
FUTURE = replace(CALL, kind="FUT", strike=0.0)


def view_of(market, time):
    return View(market, TICKS[when(time)], Book())


@pytest.mark.parametrize("seed", range(3))
def test_candles_are_those_that_pandas_makes_of_the_minutes_that_are_over(seed):
    dice, bars = random.Random(seed), random_bars(seed)
    market, minutes = market_of({CALL: bars}), pd.DataFrame(bars)
    how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    day, opening = minutes["time"].dt.normalize(), pd.Timedelta("09:15:00")
    for tick in dice.sample(list(TICKS.values()), 15):
        every, count = dice.choice([1, 5, 7, 60]), dice.choice([0, 1, 4, 500])
        length = pd.Timedelta(minutes=every)
        start = day + opening + (minutes["time"] - day - opening) // length * length
        over = (start + length).clip(upper=day + pd.Timedelta("15:30:00")) <= tick.time
        wanted = minutes[over].groupby(start[over]).agg(how | {"open_interest": "last"})
        found = View(market, tick, Book()).bars(count, f"{every}m", CALL)
        assert [bar[:7] for bar in found] == list(wanted.tail(count).itertuples(name=None))


def test_the_indexs_candles_have_no_volume_and_the_close_finishes_the_last():
    bars = walk(2)
    view = view_of(data_of(banknifty_1m=bars).market(), "Tue 10:14")
    (candle,) = view.bars(1, "1h")
    assert (candle.time, candle.close) == (when("15:15"), bars["close"][374])
    assert math.isnan(candle.volume)


def test_a_contract_is_named_by_a_quote_or_as_the_future():
    view = view_of(market_of({CALL: bars_of(price=70), FUTURE: bars_of(price=1010)}), "10:17")
    (option,), (future,) = view.bars(1, contract=view.chain()[0]), view.bars(1, contract="FUT")
    assert (option.time, option.close, option.volume) == (when("10:10"), 70, 5000)
    assert future.close == 1010


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"contract": "FUT"}, "futures_1m"),
        ({"contract": replace(CALL, expiry=TUESDAY)}, "BANKNIFTY 2024-01-02 1000 CE"),
        ({"contract": "CE"}, "'CE'"),
        ({"every": "1d"}, "'1d'"),
        ({"every": 0}, "not 0"),
    ],
)
def test_what_cannot_be_shown_is_named(asked, words):
    with pytest.raises(InputError, match=words):
        view_of(market_of({CALL: bars_of()}), "10:15").bars(1, **asked)


def test_an_expiry_is_listed_from_its_first_bar_to_its_day():
    later = THURSDAY + timedelta(days=7)
    seen = {later: when("10:15"), THURSDAY: when("09:15"), MONDAY: when("09:15")}
    market = replace(INDEX, expiries=lambda: seen)
    assert view_of(market, "10:15").expiries() == [MONDAY, THURSDAY]
    assert view_of(market, "Tue 09:15").expiries() == [THURSDAY, later]


def test_the_nights_news_can_be_asked_for_after_the_open():
    times = ["15:00", "20:00", "Tue 09:19", "Tue 09:20"]
    news = pd.DataFrame({"datetime_ist": list(map(when, times)), "Article_summary": times})
    market = data_of(banknifty_1m=level_bars(MONDAY, TUESDAY), news=news).market()
    view = view_of(market, "Tue 09:20")
    assert view.news() == ["Tue 09:19"]
    assert view.news(since=when("15:30")) == ["20:00", "Tue 09:19"]
