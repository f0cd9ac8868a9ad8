import math
import re
from dataclasses import replace
from datetime import time, timedelta
from statistics import NormalDist

import pytest

from app.errors import InputError
from app.market.chain import Move
from app.market.clock import ticks_of
from app.models import BasketPlan, Decision, Leg, TradePlan
from app.models.state import Limits
from tests.desks.session import (
    CALL,
    INDEX,
    LOT,
    MONDAY,
    PUT,
    TUESDAY,
    Session,
    bars_of,
    market_of,
    when,
)
from tests.support.markets import data_of, level_bars


def call(side="sell", **more):
    return Leg(side=side, type="CE", **more)


def put(side="sell", **more):
    return Leg(side=side, type="PE", **more)


def basket(*legs, **more):
    return BasketPlan(legs=legs, **more)


def test_an_order_fills_at_the_open_of_the_first_traded_bar_from_the_tick():
    bars = bars_of({"10:14": 90, "10:17": (104, 110, 100, 108)}, silent=[("10:15", "10:16")])
    assert Session({"10:15": basket(call())}, bars).fills == [("10:17", "sell", "CE", 104)]


def test_an_order_waits_for_the_delay():
    session = Session({"10:15": basket(call())}, bars_of({"10:18": 103}), delay=3)
    assert session.fills == [("10:18", "sell", "CE", 103)]


def test_exit_at_fills_at_the_first_traded_open_from_that_time():
    bars = bars_of({"14:02": 80}, silent=[("14:00", "14:01")])
    session = Session({"10:15": basket(call(), exit_at=time(14))}, bars)
    assert session.fills[1:] == [("14:02", "buy", "CE", 80)]
    assert session.reasons == ["exit_at"]


def test_an_exit_at_the_close_is_made_in_the_last_minute():
    session = Session({"10:15": basket(call(), exit_at=time(15, 30))})
    assert session.fills[1:] == [("15:29", "buy", "CE", 100)]


def test_a_basket_with_a_leg_that_has_not_traded_for_five_minutes_is_declined():
    session = Session({"10:15": basket(call(), put())}, put=bars_of(silent=[("10:10", "10:14")]))
    assert session.fills == []
    assert f"Leg 2, {PUT.name}, has not traded" in session.views["11:15"].refusal
    assert session.views["12:15"].refusal is None


def test_a_trade_five_minutes_ago_is_recent_enough():
    session = Session({"10:15": basket(put())}, put=bars_of(silent=[("10:11", "10:14")]))
    assert session.fills == [("10:15", "sell", "PE", 100)]


def test_the_morning_tick_needs_no_earlier_trade():
    assert len(Session({"09:15": basket(call(), put())}).fills) == 2


def test_if_a_leg_finds_no_bar_in_five_minutes_the_others_are_closed_at_a_loss():
    plans, silent = {"09:15": basket(call(), put())}, bars_of(silent=[("09:15", "09:19")])
    session = Session(plans, bars_of({"09:20": 112}), silent)
    assert session.fills == [("09:15", "sell", "CE", 100), ("09:20", "buy", "CE", 112)]
    assert session.reasons == ["unfilled"]
    assert session.book.tally.total == -12 * LOT
    assert PUT.name in session.views["10:15"].refusal


@pytest.mark.parametrize(
    ("side", "bar", "price", "worst"),
    [
        ("sell", (110, 130, 105, 110), 125, 130),
        ("sell", (140, 150, 100, 110), 140, 150),
        ("buy", (90, 95, 70, 90), 75, 70),
        ("buy", (60, 95, 55, 90), 60, 55),
    ],
)
def test_a_stop_fills_at_its_level_or_at_a_worse_open(side, bar, price, worst):
    session = Session({"10:15": basket(call(side, stop_pct=25))}, bars_of({"10:30": bar}))
    assert (session.filled[1].price, session.filled[1].worst_price) == (price, worst)
    assert session.reasons == ["stoploss"]


def test_a_stop_is_tested_on_the_entry_bar():
    bars = bars_of({"10:15": (100, 125, 100, 100)})
    session = Session({"10:15": basket(call(stop_pct=25))}, bars)
    assert session.fills[1:] == [("10:15", "buy", "CE", 125)]


def test_a_bar_that_touches_both_stop_and_target_is_a_stop():
    plan, bars = basket(call(stop_pct=25, target_pct=25)), bars_of({"10:30": (100, 130, 70, 70)})
    assert Session({"10:15": plan}, bars).reasons == ["stoploss"]


def test_a_target_fills_at_its_level():
    plan, bars = basket(call(target_pct=25)), bars_of({"10:30": (100, 100, 70, 70)})
    assert Session({"10:15": plan}, bars).fills[1:] == [("10:30", "buy", "CE", 75)]


@pytest.mark.parametrize("exits", [{"stop_pct": 10, "trail": True}, {"stop_pct": 50, "trail": 10}])
def test_a_trailing_stop_follows_only_the_bars_that_have_finished(exits):
    bars = bars_of({"10:30": (100, 150, 100, 145), "10:40": (145, 145, 130, 130)})
    session = Session({"10:15": basket(call("buy", **exits))}, bars)
    assert session.fills[1:] == [("10:40", "sell", "CE", 140)]


def test_max_loss_is_tested_on_closes_and_exits_at_the_next_opens():
    bars = bars_of({"10:20": (100, 190, 100, 100), "10:30": (100, 130, 100, 130), "10:31": 135})
    session = Session({"10:15": basket(call(), put(), max_loss=30 * LOT)}, bars)
    assert session.fills[2:] == [("10:31", "buy", "CE", 135), ("10:31", "buy", "PE", 100)]
    assert session.reasons == ["max_loss", "max_loss"]


def test_take_profit_counts_the_legs_that_are_closed():
    plan = basket(call(stop_pct=20), put(), take_profit=30 * LOT)
    session = Session({"10:15": plan}, bars_of({"10:20": 120}), bars_of({"10:30": 60, "10:40": 50}))
    assert session.fills[3:] == [("10:41", "buy", "PE", 50)]


def index_with(**closes):
    """Monday's index stands at 1,000 until the minute that each name gives, as in at_1515."""
    bars = level_bars(MONDAY, TUESDAY, price=1000.0)
    for name, price in closes.items():
        later = bars["datetime"] >= when(f"{name[3:5]}:{name[5:]}")
        bars.loc[later, ["open", "high", "low", "close"]] = price
    return data_of(banknifty_1m=bars).market()


@pytest.mark.parametrize(
    ("kind", "strike", "price"), [("CE", 1000, 15), ("PE", 1000, 0), ("FUT", 0, 1015)]
)
@pytest.mark.parametrize("closing_lead", [0, 5])
def test_a_leg_settles_on_the_mean_of_the_last_half_hour(kind, strike, price, closing_lead):
    contract = replace(CALL, expiry=MONDAY, kind=kind, strike=strike)
    market = market_of({contract: bars_of(silent=[("14:00", "15:29")])}, index_with(at_1515=1030))
    ticks = ticks_of(market.minutes.time, market.calendar, closing_lead=closing_lead)
    session = Session({"10:15": basket(Leg(side="buy", type=kind))}, market=market, ticks=ticks)
    assert session.fills[1:] == [("15:30", "sell", kind, price)]
    assert session.reasons == ["settlement"]
    assert "estimate" in session.filled[1].note


def test_the_auctions_price_settles_a_leg_once_the_contracts_have_closed():
    calendar = replace(INDEX.calendar, usual_for_contracts={MONDAY: ((555, 940),)})
    index = replace(INDEX, calendar=calendar, auction_prices={MONDAY: 1040.0})
    market = market_of({replace(CALL, expiry=MONDAY): bars_of()}, index)
    session = Session({"10:15": basket(call())}, market=market)
    assert session.views["15:30"].basket
    assert session.fills[1:] == [("15:40", "buy", "CE", 40)]


def test_with_no_index_bars_to_settle_on_a_leg_takes_its_last_price_and_is_flagged():
    bars = level_bars(MONDAY, TUESDAY, price=1000.0)
    index = data_of(banknifty_1m=bars[~bars["datetime"].between(when("14:30"), when("15:30"))])
    option = {replace(CALL, expiry=MONDAY): bars_of(silent=[("14:00", "15:29")])}
    session = Session({"10:15": basket(call())}, market=market_of(option, index.market()))
    assert (session.reasons, session.filled[1].price) == (["expiry"], 100)
    assert "13:59" in session.filled[1].note


def test_a_basket_is_held_overnight_and_its_stop_meets_the_gap():
    session = Session({"10:15": basket(call(stop_pct=25))}, bars_of({"Tue 09:15": 200}))
    assert session.fills[1:] == [("Tue 09:15", "buy", "CE", 200)]


def test_the_engine_trades_the_difference_and_a_leg_that_stays_keeps_its_entry():
    plans = {"10:15": basket(call(lots=3), put()), "11:15": basket(call(lots=1, stop_pct=50))}
    session = Session(plans, bars_of({"11:00": 80}))
    (held,) = session.book.basket.legs
    assert [fill.units for fill in session.filled] == [3 * LOT, LOT, 2 * LOT, LOT]
    assert (held.entry_price, held.stop, held.units) == (100, 150, -LOT)
    assert session.book.basket.pnl == 3 * 20 * LOT


def test_added_lots_average_the_entry():
    plans = {"10:15": basket(call()), "11:15": basket(call(lots=4))}
    assert Session(plans, bars_of({"11:00": 80})).book.basket.legs[0].entry_price == 85


def test_the_open_legs_can_be_stated_again():
    assert len(Session({"10:15": basket(call(), put()), "11:15": same}).fills) == 2


def test_turning_a_leg_round_closes_it_first():
    session = Session({"10:15": basket(call()), "11:15": basket(call("buy"))})
    assert [bool(fill.order.opens) for fill in session.filled] == [True, False, True]
    assert session.book.basket.legs[0].units == LOT


def test_a_trade_runs_from_flat_to_flat():
    plans = {"10:15": basket(call()), "11:15": basket(put()), "12:15": BasketPlan.close()}
    session = Session({**plans, "13:15": basket(call())})
    assert [fill.order.trade[-4:] for fill in session.filled] == ["1015"] * 4 + ["1315"]
    assert len({fill.order.id for fill in session.filled}) == 5


def test_a_slow_plan_does_not_undo_a_stop_that_it_knew_nothing_of():
    plan = basket(call(stop_pct=25), put())
    session = Session({"10:15": plan, "11:15": plan}, bars_of({"11:17": 130}), delay=10)
    assert [held.contract for held in session.book.basket.legs] == [PUT]


def test_the_closing_tick_opens_nothing():
    session = Session({"15:30": basket(call())})
    assert session.fills == []
    assert "too late in the day" in session.views["Tue 09:15"].refusal


def test_a_slow_plan_opens_nothing_the_next_morning():
    session = Session({"15:15": basket(call())}, delay=15)
    assert session.fills == []
    assert "too late in the day" in session.views["Tue 10:15"].refusal


def test_independent_days_end_flat():
    session = Session({"10:15": basket(call())}, bars_of({"15:29": 90}), independent_days=True)
    assert session.fills[1:] == [("15:30", "buy", "CE", 90)]


@pytest.mark.parametrize("square_off", ["14:00", "14:15"])
def test_square_off_closes_a_basket_and_opens_none_after_it(square_off):
    plans = {"10:15": basket(call()), "15:15": basket(put())}
    session = Session(plans, square_off=when(square_off).time())
    assert session.fills[1:] == [(square_off, "buy", "CE", 100)]


def test_an_index_leg_needs_no_contract_bars():
    plan = basket(Leg(side="buy", type="INDEX"))
    assert Session({"10:15": plan}, market=market_of({})).fills == [("10:15", "buy", "INDEX", 1000)]


def test_an_index_leg_neither_fills_nor_is_stopped_in_the_days_first_bar():
    bars = level_bars(MONDAY, TUESDAY, price=1000.0)
    bars.loc[bars["datetime"].dt.time == time(9, 15), ["open", "high"]] = 1100.0
    plan = basket(Leg(side="sell", type="INDEX", stop_pct=1))
    session = Session({"09:15": plan}, market=market_of({}, data_of(banknifty_1m=bars).market()))
    assert session.fills == [("09:16", "sell", "INDEX", 1000)]


def test_the_nearest_expiry_is_the_default_and_min_days_applies():
    contracts = {replace(CALL, expiry=TUESDAY): bars_of(price=50), CALL: bars_of()}
    plans = {"09:15": basket(call())}
    assert Session(plans, market=market_of(contracts)).fills[0][-1] == 50
    assert Session(plans, market=market_of(contracts, min_days_to_expiry=2)).fills[0][-1] == 100


def margin_by_the_lot(holdings, index_price, day):
    return sum(1000 * abs(units) / LOT for _, units, _ in holdings)


def test_margin_is_checked_before_an_order_goes_out():
    plans = {"10:15": basket(call(lots=3)), "11:15": basket(call(lots=2))}
    session = Session(plans, limits=Limits(2500, None, margin_by_the_lot))
    assert "₹3,000 of margin" in session.views["11:15"].refusal
    assert [fill.units for fill in session.filled] == [2 * LOT]


def test_a_leg_that_changes_sides_is_sold_only_after_its_hedge_is_bought():
    plans = {"10:15": basket(call("buy")), "11:15": basket(call(), put("buy"))}
    assert [fill[1:3] for fill in Session(plans).fills[1:]] == [
        ("sell", "CE"),
        ("buy", "PE"),
        ("sell", "CE"),
    ]


def test_the_daily_loss_counts_a_carried_leg_from_the_last_close():
    plans = {"10:15": basket(call()), "Tue 10:15": basket(call(), put())}
    limits = Limits(1e6, 250, margin_by_the_lot)
    gave_back = Session(plans, bars_of({"11:00": 50, "Tue 09:30": 90}), limits=limits)
    assert "the day has lost ₹400" in gave_back.declined[0]
    assert not Session(plans, bars_of({"11:00": 150}), limits=limits).declined


EACH_MINUTE = ticks_of(INDEX.minutes.time[:70], INDEX.calendar, every=1)


def test_restating_the_held_legs_does_not_undo_a_delayed_close():
    def restate(view):
        return basket(*(held.leg for held in view.basket.legs))

    plans = {"10:00": basket(call()), "10:10": BasketPlan.close(), "10:11": restate}
    session = Session(plans, ticks=EACH_MINUTE, delay=1)
    assert [fill[:2] for fill in session.fills] == [("10:01", "sell"), ("10:11", "buy")]
    assert "would undo" in session.views["10:12"].refusal


@pytest.mark.parametrize("second", [basket(call()), basket(call(), put()), BasketPlan.close()])
def test_a_plan_that_undoes_no_delayed_plan_by_mistake_is_taken(second):
    session = Session({"10:00": basket(call()), "10:01": second}, ticks=EACH_MINUTE, delay=1)
    assert not session.declined
    assert len(session.book.basket.legs if session.book.basket else ()) == len(second.legs)


@pytest.mark.parametrize(
    ("between", "again", "reasons"),
    [
        (BasketPlan.keep(), "12:15", ["stoploss", "exit_at"]),
        (BasketPlan.close(), "12:15", ["stoploss"]),
        (BasketPlan.keep(), "15:15", ["stoploss"]),
        (BasketPlan.keep(), "Tue 12:15", ["stoploss"]),
    ],
)
def test_a_new_entry_after_the_last_legs_stop_keeps_the_days_exit_time(between, again, reasons):
    first = basket(call(stop_pct=25), exit_at=time(15))
    plans = {"10:15": first, "11:15": between, again: basket(call())}
    assert Session(plans, bars_of({"10:30": 125})).reasons == reasons


def test_a_declined_plan_leaves_the_limits_that_a_new_entry_keeps():
    plans = {"10:15": basket(call(stop_pct=25), exit_at=time(15)), "12:15": basket(call())}
    plans["11:15"] = basket(call(stop=1), exit_at=None)
    assert Session(plans, bars_of({"10:30": 125})).reasons == ["stoploss", "exit_at"]


@pytest.mark.parametrize("at", ["10:15", "Tue 09:15"])
@pytest.mark.parametrize("leg", [call(stop=25), call(target=2000), call("buy", stop=125)])
def test_a_leg_whose_price_is_already_past_its_level_is_declined(leg, at):
    session = Session({at: basket(leg)})
    assert session.fills == []
    assert "1000 CE, last traded at 100.00" in session.declined[0]


def test_the_daily_loss_stops_entries_for_that_day_alone():
    plan = basket(call(stop_pct=25))
    plans = dict.fromkeys(["10:15", "11:15", "Tue 10:15"], plan)
    limits = Limits(1e6, 250, margin_by_the_lot)
    session = Session(plans, bars_of({"10:30": 125}), limits=limits)
    assert "--daily-loss" in session.views["12:15"].refusal
    assert [fill[0] for fill in session.fills] == ["10:15", "10:30", "Tue 10:15"]


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (basket(call(), put(offset=1, strike=900)), "leg 2 (sell 1 PE 900) has both"),
        (BasketPlan(legs=None, max_loss=100), "must also list the legs"),
        (basket(call(lots=0)), "leg 1 (sell 0 CE offset 0) needs from 1"),
        (basket(Leg(side="buy", type="FUT", strike=1000)), "takes no strike"),
        (basket(call(trail=True)), "no stop to trail"),
        (basket(call(stop_pct=-5)), "stop_pct of 0 or more"),
        (basket(call(premium=100, delta=0.2)), "leg 1 (sell 1 CE premium 100) has both"),
        (basket(call(delta=20)), "leg 1 (sell 1 CE delta 20) needs a delta between"),
        (basket(call(stop=120, stop_pct=0)), "has both stop and stop_pct"),
        (basket(call(stop=80, target=120)), "target below its stop"),
        (basket(call(target=-1)), "target above 0"),
        (basket(call("buy", stop_pct=150)), "cannot fall below 0"),
        (basket(call(), max_loss=-1000), "max_loss is an amount in rupees above 0"),
    ],
)
def test_an_impossible_basket_stops_code_and_is_an_invalid_tick_of_a_model(plan, words):
    with pytest.raises(InputError, match=f"2024-01-01 10:15 is impossible.*{re.escape(words)}"):
        Session({"10:15": plan})
    session = Session({"09:15": basket(put()), "10:15": Decision(plan)})
    assert words in session.steps[1].decision.fault
    assert len(session.book.basket.legs) == 1


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (basket(call(), put(offset=7)), "Leg 2, BANKNIFTY 2024-01-04 300 PE, has no bar"),
        (basket(call(), call("buy", strike=1000)), "Leg 2 (buy 1 CE 1000) is BANKNIFTY"),
        (basket(call(expiry=MONDAY.replace(year=2023))), "has expired"),
        (
            basket(call(premium=5, expiry=TUESDAY)),
            "Leg 1 (sell 1 CE premium 5 of 2024-01-02) has no",
        ),
        (basket(call(), exit_at=time(10)), "exit_at 10:00 has come"),
    ],
)
def test_a_basket_that_cannot_be_traded_is_declined_with_its_leg_named(plan, words):
    session = Session({"10:15": plan})
    assert words in session.views["11:15"].refusal
    assert session.fills == []


def test_a_leg_with_no_contract_files_names_the_file():
    with pytest.raises(InputError, match=r"Leg 1 \(sell 1 CE offset 0\).*options_1m"):
        Session({"10:15": basket(call())}, market=market_of({}))


def test_a_trade_plan_in_a_run_of_baskets_names_the_cure():
    with pytest.raises(InputError, match="Return a BasketPlan, or leave out --trade basket"):
        Session({"10:15": TradePlan.no_trade("flat")})


def test_orders_and_refusals_name_the_tick_of_their_plan_and_a_stop_names_none():
    plans = {"10:15": basket(call(stop_pct=25)), "11:15": basket(put(offset=7))}
    session = Session(plans, bars_of({"10:30": 130}), delay=3)
    ticks = [getattr(event, "order", event).plan_time for event in session.events]
    assert ticks == [when("10:15"), when("10:15"), None, when("11:15")]


def thin(bars, volume=LOT):
    return [bar._replace(volume=volume) for bar in bars]


def test_an_order_fills_on_the_first_bar_by_which_its_size_has_traded():
    session = Session({"10:15": basket(call(lots=3))}, thin(bars_of({"10:17": 104})))
    assert session.fills == [("10:17", "sell", "CE", 104)]


def test_an_entry_that_five_minutes_cannot_cover_is_no_trade():
    session = Session({"10:15": basket(call(lots=6))}, thin(bars_of()))
    assert session.fills == []
    assert "6 lots" in session.declined[0]


def test_an_exit_at_the_days_end_is_flagged_if_its_size_has_not_traded_lately():
    bars = [bar._replace(volume=1) if bar.time > when("15:00") else bar for bar in bars_of()]
    session = Session({"10:15": basket(call())}, bars, independent_days=True)
    assert "5 units" in session.filled[1].note


def test_with_no_volume_in_the_files_any_size_fills():
    session = Session({"10:15": basket(call(lots=600))}, thin(bars_of(), float("nan")))
    assert session.fills == [("10:15", "sell", "CE", 100)]


def test_two_orders_in_one_contract_do_not_share_its_volume():
    session = Session({"10:15": basket(call()), "11:15": basket(call("buy"))}, thin(bars_of()))
    assert [fill[0] for fill in session.fills] == ["10:15", "11:15", "11:16"]


def same(view):
    return basket(*(held.leg for held in view.basket.legs))


def test_a_stop_that_its_bar_cannot_cover_waits_and_no_plan_takes_it_back():
    bars = thin(bars_of({"11:14": (100, 130, 100, 130), "11:16": 150}))
    session = Session({"10:15": basket(call(lots=3, stop_pct=25)), "11:15": same}, bars)
    assert session.fills[1:] == [("11:16", "buy", "CE", 150)]
    assert session.reasons == ["stoploss"]


def stale(bars):
    return [bar._replace(open=bar.close, stale_open=True) for bar in bars]


def test_an_entry_at_a_stale_bars_close_meets_neither_level_in_that_bar():
    bars = stale(bars_of({"10:15": (100, 130, 70, 100), "10:30": (100, 100, 60, 60)}))
    session = Session({"10:15": basket(call(stop_pct=25, target_pct=25, trail=True))}, bars)
    assert session.fills == [("10:15", "sell", "CE", 100), ("10:30", "buy", "CE", 75)]


def test_a_limit_ignores_a_loss_that_only_an_old_price_shows():
    plan = basket(call(), put("buy"), max_loss=30 * LOT)
    hedge = bars_of({"10:30": 140}, silent=[("10:30", "10:34")])
    assert Session({"10:15": plan}, bars_of({"10:30": 140}), hedge).reasons == []


def test_a_limit_acts_on_old_prices_once_it_has_stood_for_five_minutes():
    plan = basket(call(), put("buy"), max_loss=30 * LOT)
    session = Session(
        {"10:15": plan}, bars_of({"10:30": 140}), bars_of(silent=[("10:30", "11:00")])
    )
    assert session.fills[2:] == [("10:36", "buy", "CE", 140), ("11:01", "sell", "PE", 100)]


def test_a_plan_cannot_take_back_the_exits_of_a_limit():
    plans = {"10:15": basket(call(), max_loss=30 * LOT), "11:15": same}
    session = Session(plans, bars_of({"11:14": 140}))
    assert session.fills[1:] == [("11:15", "buy", "CE", 140)]
    assert "being closed" in session.declined[0]


@pytest.mark.parametrize(("added_at", "stop"), [(200, 180), (81, 80)])
@pytest.mark.parametrize("exits", [{"trail": 20}, {"stop_pct": 20, "trail": True}])
def test_adding_lots_does_not_move_a_trailing_stop(added_at, stop, exits):
    plans = {at: basket(call("buy", lots=n, **exits)) for at, n in (("10:15", 1), ("11:15", 9))}
    (held,) = Session(plans, bars_of({"11:00": added_at})).book.basket.legs
    assert (held.leg.lots, held.stop) == (9, stop)


def test_a_stop_of_no_per_cent_is_at_the_entry_price():
    plans = {"10:15": basket(call(stop_pct=25)), "11:15": basket(call(stop_pct=0))}
    session = Session(plans, bars_of({"11:00": 80, "12:00": (90, 110, 90, 110)}))
    assert session.fills[1:] == [("12:00", "buy", "CE", 100)]


@pytest.mark.parametrize(("bar", "price"), [((100, 120, 100, 100), 111), ((100, 100, 50, 100), 77)])
def test_a_stop_and_a_target_may_be_prices(bar, price):
    session = Session({"10:15": basket(call(stop=111, target=77))}, bars_of({"10:30": bar}))
    assert session.fills[1:] == [("10:30", "buy", "CE", price)]


LIMITED = basket(call(), max_loss=500, take_profit=600, exit_at=time(14))


@pytest.mark.parametrize("delay", [0, 60])
@pytest.mark.parametrize("cleared", [(), ("max_loss",), ("take_profit", "exit_at")])
def test_a_plan_keeps_the_limits_that_it_leaves_out_and_clears_those_given_as_none(cleared, delay):
    again = basket(call(stop_pct=50), **dict.fromkeys(cleared))
    again = BasketPlan.model_validate_json(again.model_dump_json())
    held = Session({"10:15": LIMITED, "11:15": again}, delay=delay).views["13:15"].basket
    limits = {"max_loss": 500, "take_profit": 600, "exit_at": when("14:00")}
    assert {name: getattr(held, name) for name in limits} == limits | dict.fromkeys(cleared)
    assert held.legs[0].stop == 150


def test_a_new_trade_takes_no_limit_from_the_one_before():
    assert Session({"10:15": LIMITED, "14:15": basket(put())}).book.basket.max_loss is None


def test_a_basket_is_closed_when_its_loss_takes_equity_below_its_margin():
    limits = Limits(1300, None, margin_by_the_lot)
    session = Session(
        {"10:15": basket(call())}, bars_of({"10:30": 130, "10:40": 131}), limits=limits
    )
    assert session.fills[1:] == [("10:41", "buy", "CE", 131)]
    assert session.reasons == ["margin"]


def priced_chain():
    """Calls and puts at Black's prices for 40% a year. The call of 1,060 trades only early."""
    spread, contracts = 0.4 * (3.2 / 365) ** 0.5, {}
    for strike in range(900, 1101, 20):
        d1 = math.log(1000 / strike) / spread + spread / 2
        worth = 1000 * NormalDist().cdf(d1) - strike * NormalDist().cdf(d1 - spread)
        quiet = [("10:10", "15:29")] if strike == 1060 else []
        contracts[replace(CALL, strike=strike)] = bars_of(price=worth, silent=quiet)
        contracts[replace(PUT, strike=strike)] = bars_of(price=worth - 1000 + strike)
    market = market_of(contracts)
    return replace(market, chain=replace(market.chain, strike_step=lambda day: 20.0))


@pytest.mark.parametrize(
    ("leg", "strike"),
    [
        (call(premium=7), 1020),
        (call(premium=1), 1080),  # the call of 1,060 is nearer, but has not traded lately
        (call(delta=0.15), 1040),
        (put(delta=0.3), 980),
        (put(delta=-0.3), 980),
    ],
)
def test_a_leg_is_chosen_by_premium_or_delta_and_stays_when_it_is_stated_again(leg, strike):
    session = Session({"10:15": basket(leg), "11:15": same}, market=priced_chain())
    assert [fill.contract.strike for fill in session.filled] == [strike]


def test_a_fill_names_its_leg_and_its_reason():
    session = Session({"10:15": basket(call(stop_pct=25))}, bars_of({"10:30": 130}))
    entry, stop = session.views["11:15"].fills
    assert (entry.reason, stop.reason, stop.side) == ("plan", "stoploss", "buy")
    assert stop.leg == entry.leg == call(strike=1000, expiry=CALL.expiry, stop_pct=25)
    assert stop.contract == CALL


def test_a_decider_sees_a_moved_expiry_only_from_the_day_of_the_move():
    stated = CALL.expiry + timedelta(days=1)
    market = market_of({CALL: bars_of()}, moves=[Move("option", stated, CALL.expiry, TUESDAY)])
    plans = {"10:15": basket(call(expiry=stated)), "11:15": same, "Tue 10:15": same}
    session = Session(plans, market=market)

    before, after = session.views["11:15"], session.views["Tue 10:15"]
    shown = before.basket, before.fills, before.chain()
    assert repr(stated) in repr(shown)
    assert repr(CALL.expiry) not in repr(shown)
    assert len(before.bars(3, contract=before.basket.legs[0].contract)) == 3
    assert after.basket.legs[0].leg.expiry == CALL.expiry
    assert len(session.fills) == 1
