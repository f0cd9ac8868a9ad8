"""Which contract a signal is traded in."""

import pytest

from tests.accounting.books import (
    FRI,
    MON,
    NEXT_WED,
    THU,
    TUE,
    WED,
    bars,
    level,
    orders,
    priced,
    signal,
    ticks_of,
)


def intraday(day, **rest):
    return signal(f"{day} 10:00", f"{day} 11:00", **rest)


def chosen(one, *contracts, **settings):
    return priced(one, *contracts, **settings).trades["contract"].item().removeprefix("BANKNIFTY ")


def ladder():
    strikes = range(47_800, 48_300, 100)
    return [
        level(100, MON, strike=strike, type=kind) for strike in strikes for kind in ("CE", "PE")
    ]


def two_weeks():
    return level(100, MON, TUE, WED), level(200, MON, TUE, WED, THU, expiry=NEXT_WED)


@pytest.mark.parametrize(("day", "expiry"), [(MON, WED), (WED, WED), (THU, NEXT_WED)])
def test_the_nearest_expiry_on_or_after_the_entry_day(day, expiry):
    assert chosen(intraday(day), *two_weeks()) == f"{expiry} 48000 CE"


@pytest.mark.parametrize(("days", "expiry"), [(2, WED), (3, NEXT_WED)])
def test_min_days_to_expiry_skips_nearer_ones(days, expiry):
    assert chosen(intraday(MON), *two_weeks(), min_days_to_expiry=days) == f"{expiry} 48000 CE"


def test_expiries_come_from_the_data_whatever_their_weekday():
    assert chosen(intraday(MON), level(100, MON, expiry=FRI)) == f"{FRI} 48000 CE"


def test_an_expiry_that_has_shown_no_bar_yet_is_not_chosen():
    later = bars({f"{MON} 14:00": 100})
    assert chosen(intraday(MON), later, level(200, MON, expiry=NEXT_WED)) == f"{NEXT_WED} 48000 CE"


def test_with_no_expiry_left_the_signal_is_declined():
    declined = priced(intraday(THU), level(100, MON)).declined
    assert declined["cause"].item() == "no price"
    assert "no expiry" in declined["reason"].item()


@pytest.mark.parametrize(("side", "kind"), [("long", "CE"), ("short", "PE")])
def test_a_long_buys_a_call_and_a_short_buys_a_put(side, kind):
    name = f"BANKNIFTY {WED} 48000 {kind}"
    statement = priced(intraday(MON, side=side), *ladder())
    assert orders(statement, "contract", "side") == [(name, "buy"), (name, "sell")]


def test_a_short_sells_the_future():
    future = bars({f"{MON} 10:01": 48_200, f"{MON} 11:01": 48_150}, type="FUT")
    statement = priced(intraday(MON, side="short"), future, trade="future")
    assert orders(statement, "side", "price") == [("sell", 48_200), ("buy", 48_150)]
    assert statement.trades["gross_inr"].item() == 50 * 15


@pytest.mark.parametrize(
    ("price", "strike"),
    [(47_950.05, 48_000), (48_050, 48_000), (48_050.05, 48_100), (47_950, 47_900)],
)
def test_the_strike_is_nearest_the_entry_price_and_the_lower_on_a_tie(price, strike):
    assert chosen(intraday(MON, entry=price), *ladder()) == f"{WED} {strike} CE"


@pytest.mark.parametrize(
    ("side", "offset", "option"),
    [
        ("long", 2, "48200 CE"),
        ("short", 2, "47800 PE"),
        ("long", -1, "47900 CE"),
        ("short", -1, "48100 PE"),
    ],
)
def test_strike_offset_moves_out_of_the_money_or_into_it(side, offset, option):
    assert chosen(intraday(MON, side=side), *ladder(), strike_offset=offset) == f"{WED} {option}"


def test_a_strike_that_the_files_lack_is_not_replaced_by_its_neighbour():
    statement = priced(intraday(MON, entry=48_300), *ladder())
    assert "48300 CE did not trade" in statement.declined["reason"].item()


def test_an_option_rolls_at_its_expirys_close_to_the_strike_then_nearest():
    old, new = level(100, TUE, WED), level(250, WED, THU, expiry=NEXT_WED, strike=48_400)
    held = signal(f"{TUE} 10:00", f"{THU} 10:00")
    statement = priced(held, old, new, ticks=ticks_of({WED: 48_380}))
    assert orders(statement, "time", "purpose", "contract", "price") == [
        (f"{TUE} 10:01", "entry", f"BANKNIFTY {WED} 48000 CE", 100),
        (f"{WED} 15:30", "roll out", f"BANKNIFTY {WED} 48000 CE", 100),
        (f"{WED} 15:30", "roll in", f"BANKNIFTY {NEXT_WED} 48400 CE", 250),
        (f"{THU} 10:01", "exit", f"BANKNIFTY {NEXT_WED} 48400 CE", 250),
    ]


def rolled_future(**rest):
    old, new = (
        level(45_000, TUE, WED, type="FUT"),
        level(45_350, WED, THU, expiry=NEXT_WED, type="FUT"),
    )
    return priced(signal(f"{TUE} 10:00", **rest), old, new, trade="future")


def test_the_step_between_two_futures_is_no_profit():
    trade = rolled_future(exited=f"{THU} 10:00").trades.iloc[0]
    assert trade["rolls"] == 1
    assert trade["gross_inr"] == 0


def test_both_orders_of_a_roll_pay_costs():
    statement = rolled_future(exited=f"{THU} 10:00")
    assert orders(statement, "brokerage", "slippage") == [(20, 15)] * 4
    assert statement.trades["brokerage"].item() == 80


def test_a_position_closed_at_its_expirys_close_is_not_rolled():
    assert orders(rolled_future(exited=f"{WED} 15:30"), "purpose") == [("entry",), ("exit",)]


def test_nothing_is_held_to_settlement_even_when_the_run_ends_there():
    statement = rolled_future(exited=f"{WED} 15:30", exit_reason="open")
    assert orders(statement, "purpose") == [("entry",), ("roll out",), ("roll in",)]


def test_with_no_next_expiry_a_position_ends_at_the_roll_and_says_so():
    statement = priced(signal(f"{TUE} 10:00", f"{THU} 10:00"), level(100, TUE, WED))
    assert "was not rolled" in statement.trades["price_note"].item()
    assert statement.missing_prices == 1


def test_a_lot_belongs_to_its_contract_and_not_to_the_day():
    day = "2025-01-20"
    futures = [level(49_000, day, type="FUT", expiry=end) for end in ("2025-01-30", "2025-02-27")]
    settings = {"trade": "future", "ticks": ticks_of(days=[day])}
    near = priced(intraday(day), *futures, **settings)
    far = priced(intraday(day), *futures, min_days_to_expiry=20, **settings)
    assert (near.trades["units"].item(), far.trades["units"].item()) == (15, 30)


def test_the_files_lot_comes_before_the_tables():
    assert priced(intraday(MON), level(100, MON, lot=40), lots=2).trades["units"].item() == 80


def test_nifty_has_its_own_lot_and_strikes():
    option = level(100, MON, strike=21_550, symbol="NIFTY")
    trade = priced(intraday(MON, entry=21_540), option, index="NIFTY").trades.iloc[0]
    assert trade["contract"] == f"NIFTY {WED} 21550 CE"
    assert trade["units"] == 50


def test_another_index_takes_only_two_items_of_a_rates_file(tmp_path):
    rates = tmp_path / "rates.toml"
    rates.write_text("format_version = 2\nlot_finnifty = 40\nstrike_step_finnifty = 50\n")
    option = level(100, MON, strike=21_350, symbol="FINNIFTY")
    trade = priced(intraday(MON, entry=21_360), option, index="FINNIFTY", rates=rates).trades.iloc[
        0
    ]
    assert trade["contract"] == f"FINNIFTY {WED} 21350 CE"
    assert trade["units"] == 40


def test_an_option_that_finds_no_trade_at_its_expiry_is_settled_at_its_payoff():
    deep = bars({f"{WED} 10:01": 100, f"{WED} 12:00": 150})
    last_half_hour = {f"{WED} 15:{minute:02}": 48_600 + minute for minute in range(30)}
    statement = priced(signal(f"{WED} 10:00", f"{THU} 10:00"), deep, moves=last_half_hour)
    assert orders(statement, "reason", "price", "slippage")[1] == ("settlement", 614.5, 0)
