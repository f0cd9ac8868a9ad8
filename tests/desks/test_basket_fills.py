from dataclasses import replace
from datetime import time

import pytest

from app.errors import InputError
from app.models import BasketPlan, Leg, TradePlan
from app.models.rules import Limits
from tests.desks.session import CALL, LOT, MONDAY, PUT, TUESDAY, Session, bars_of, market_of, when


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


def test_a_leg_is_closed_at_its_expirys_closing_tick():
    market = market_of({replace(CALL, expiry=MONDAY): bars_of({"15:29": (5, 5, 1, 2)})})
    session = Session({"10:15": basket(call())}, market=market)
    assert session.fills[1:] == [("15:30", "buy", "CE", 2)]
    assert session.reasons == ["expiry"]


def test_a_stale_price_at_expiry_is_flagged():
    market = market_of({replace(CALL, expiry=MONDAY): bars_of(silent=[("14:00", "15:29")])})
    assert "13:59" in Session({"10:15": basket(call())}, market=market).filled[1].note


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
    def same(view):
        return basket(*(held.leg for held in view.basket.legs))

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
        (basket(call(lots=0)), "leg 1 (sell 0 CE offset 0) needs from 1"),
        (basket(Leg(side="buy", type="FUT", strike=1000)), "takes no offset or strike"),
        (basket(call(trail=True)), "no stop to trail"),
        (basket(call(stop_pct=-5)), "stop_pct above 0"),
        (basket(call("buy", stop_pct=150)), "cannot fall below 0"),
        (basket(call(), max_loss=-1000), "max_loss is an amount in rupees above 0"),
    ],
)
def test_an_impossible_basket_is_an_invalid_tick_that_changes_nothing(plan, words):
    session = Session({"09:15": basket(put()), "10:15": plan})
    assert words in session.steps[1].decision.fault
    assert len(session.book.basket.legs) == 1


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (basket(call(), put(offset=7)), "Leg 2, BANKNIFTY 2024-01-04 300 PE, has no bar"),
        (basket(call(), call("buy", strike=1000)), "Leg 2 (buy 1 CE 1000) is BANKNIFTY"),
        (basket(call(expiry=MONDAY.replace(year=2023))), "has expired"),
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
