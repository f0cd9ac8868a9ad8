import math
from dataclasses import replace
from statistics import NormalDist

import pytest

from app.errors import InputError
from app.market import View
from app.models import Book
from tests.desks.session import CALL, INDEX, PUT, THURSDAY, TICKS, bars_of, market_of, when


def chain_at(time, contracts, strikes=5):
    (tick,) = (tick for tick in TICKS if tick.time == when(time))
    return View(market_of(contracts), tick, Book()).chain(strikes)


def test_a_quote_is_the_last_trade_before_the_tick_with_its_age():
    bars = bars_of({"10:11": 104, "10:15": 999}, silent=[("10:12", "10:14")])
    (quote,) = chain_at("10:15", {CALL: bars})
    assert (quote.strike, quote.type, quote.expiry) == (1000, "CE", THURSDAY)
    assert (quote.price, quote.age) == (104, 3)
    assert (quote.volume, quote.open_interest) == (57_000, 1056)
    assert quote.oi_change is None  # the day before is not known


def test_the_morning_shows_the_last_trades_of_the_day_before():
    (quote,) = chain_at("Tue 09:15", {CALL: bars_of({"15:29": 90, "Tue 09:15": 999})})
    assert (quote.price, quote.age, quote.volume) == (90, 17 * 60 + 45, 0)


def test_open_interest_changes_from_the_end_of_the_day_before():
    assert chain_at("Tue 10:15", {CALL: bars_of()})[0].oi_change == 60


def test_open_interest_that_is_given_only_now_and_then_stays_known():
    def every_third(bars):
        unknown = (bar._replace(open_interest=math.nan) for bar in bars)
        return [bars[at] if at % 3 == 1 else bar for at, bar in enumerate(unknown)]

    never = [bar._replace(open_interest=math.nan) for bar in bars_of()]
    market = market_of({CALL: every_third(bars_of()), PUT: never})
    view = View(market, TICKS[1], Book())
    call, put = view.chain(expiry=str(THURSDAY))
    assert (call.open_interest, put.open_interest) == (1058, None)
    assert view.bars(1, "5m", call)[0].open_interest == 1058


def test_the_nearest_strikes_come_in_order_with_a_legs_offsets():
    contracts = {
        replace(option, strike=strike): bars_of()
        for option in (PUT, CALL)
        for strike in (1200.0, 1100.0, 1000.0, 900.0)
    }
    rows = [(quote.strike, quote.type, quote.offset) for quote in chain_at("10:15", contracts, 1)]
    assert rows[:2] == [(900, "CE", -1), (900, "PE", 1)]
    assert rows[4:] == [(1100, "CE", 1), (1100, "PE", -1)]


def test_volatility_and_delta_are_on_the_forward_that_parity_implies():
    forward, spread = 1010, 0.5 * math.sqrt((3 + 5.25 / 24) / 365)  # 50% a year, to Thursday 15:30
    d1 = math.log(forward / 1000) / spread + spread / 2
    price = forward * NormalDist().cdf(d1) - 1000 * NormalDist().cdf(d1 - spread)
    call, put = chain_at("10:15", {CALL: bars_of(price=price), PUT: bars_of(price=price - 10)})
    assert (call.iv, put.iv) == (50, 50)
    assert call.delta == pytest.approx(NormalDist().cdf(d1), abs=1e-4)
    assert put.delta == pytest.approx(call.delta - 1, abs=1e-4)


def test_volatility_counts_the_time_to_the_contracts_close_and_not_the_indexs():
    spread = 0.5 * math.sqrt((3 + 6.25 / 24) / 365)  # 50% a year, to Thursday 16:30
    price = 1000 * (2 * NormalDist().cdf(spread / 2) - 1)
    calendar = replace(INDEX.calendar, usual_for_contracts={THURSDAY: ((555, 990),)})
    bars = dict.fromkeys((CALL, PUT), bars_of(price=price))
    market = market_of(bars, replace(INDEX, calendar=calendar))
    assert [quote.iv for quote in View(market, TICKS[1], Book()).chain()] == [50, 50]


def test_a_price_that_no_volatility_fits_gets_none():
    under_its_worth = {replace(CALL, strike=800.0): bars_of(price=150)}
    quote = chain_at("10:15", {CALL: bars_of(), PUT: bars_of(), **under_its_worth})[0]
    assert (quote.price, quote.iv, quote.delta) == (150, None, None)


def test_the_chain_outside_a_run_of_baskets_names_the_cure():
    with pytest.raises(InputError, match="--trade basket"):
        View(INDEX, TICKS[1], Book()).chain()
