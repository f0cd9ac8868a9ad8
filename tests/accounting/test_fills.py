"""When, and at what price, an order in a real contract fills."""

import pandas as pd
import pytest

from tests.accounting.books import (
    MON,
    TUE,
    account_of,
    bars,
    level,
    orders,
    priced,
    signal,
)


def monday(prices, **contract):
    return bars({f"{MON} {clock}": price for clock, price in prices.items()}, **contract)


def fills(entered, exited, *contracts):
    """The clock time and price of each order of one long on Monday."""
    statement = priced(signal(f"{MON} {entered}", f"{MON} {exited}"), *contracts)
    return [
        (time.removeprefix(f"{MON} "), price) for time, price in orders(statement, "time", "price")
    ]


def test_an_order_fills_at_the_open_of_the_first_bar_that_starts_after_its_signal():
    option = monday({"10:00": 90, "10:01": (100, 105), "11:00": 110, "11:01": (120, 125)})
    assert fills("10:00", "11:00", option) == [("10:01", 100), ("11:01", 120)]


def test_nothing_fills_on_a_bar_with_no_volume():
    option = monday(
        {"10:00": 90, "10:01": (90, 90, 0), "10:03": 100, "11:01": (100, 100, 0), "11:02": 120}
    )
    assert fills("10:00", "11:00", option) == [("10:03", 100), ("11:02", 120)]


@pytest.mark.parametrize("last_bar", ["15:29", "15:25"])
def test_at_the_close_it_fills_at_the_close_of_the_last_traded_bar(last_bar):
    option = monday({"10:01": 100, last_bar: (110, 115)})
    assert fills("10:00", "15:30", option) == [("10:01", 100), ("15:30", 115)]


def test_a_last_bar_from_over_five_minutes_before_does_not_count():
    option, morning = monday({"10:01": 100, "15:24": 110}), bars({f"{TUE} 09:20": 70})
    assert fills("10:00", "15:30", option, morning) == [("10:01", 100), (f"{TUE} 09:20", 70)]


def test_in_the_middle_of_the_day_an_order_never_takes_an_earlier_price():
    assert fills("10:00", "11:00", monday({"09:59": 100})) == []


def test_an_entry_may_wait_five_minutes():
    option = monday({"09:15": 90, "10:05": 100, "11:01": 120})
    assert fills("10:00", "11:00", option)[0] == ("10:05", 100)


def test_an_entry_that_would_wait_longer_is_not_taken_and_is_listed():
    option = monday({"09:15": 90, "10:06": 100, "11:01": 120})
    statement = priced(signal(f"{MON} 10:00", f"{MON} 11:00"), option)
    assert statement.trades.empty
    assert f"within 5 minutes of {MON} 10:01" in statement.declined["reason"].item()
    assert (statement.missing_prices, statement.signal_count) == (1, 1)


def test_an_exit_waits_however_late_and_is_flagged():
    option = bars({f"{MON} 10:01": 100, f"{TUE} 14:00": 60})
    account = account_of(option)
    statement = account.price(pd.DataFrame([signal(f"{MON} 10:00", f"{MON} 11:00")]))
    assert orders(statement, "time", "price")[1] == (f"{TUE} 14:00", 60)
    assert f"waited until {TUE} 14:00" in statement.trades["price_note"].item()
    assert statement.missing_prices == 1
    assert statement.daily_pnl(account.marks)[1] < -40 * 15


def test_an_exit_that_never_fills_keeps_its_loss_and_invents_no_order():
    statement = priced(
        signal(f"{MON} 10:00", f"{MON} 11:00"), monday({"10:01": 100, "10:30": (9, 5)})
    )
    assert orders(statement, "purpose") == [("entry",)]
    assert statement.trades["gross_inr"].item() == -95 * 15
    assert "no exit was filled" in statement.trades["price_note"].item()


@pytest.mark.parametrize(
    ("trade", "kind", "price", "points"), [("future", "FUT", 48_000, 1), ("option", "CE", 100, 0.5)]
)
def test_every_order_pays_slippage_even_at_a_target(trade, kind, price, points):
    at_target = signal(f"{MON} 10:00", f"{MON} 11:00", exit_reason="target")
    statement = priced(at_target, level(price, MON, type=kind), trade=trade)
    assert orders(statement, "slippage") == [(points * 15,)] * 2
    assert statement.trades["gross_inr"].item() == 0


def test_slippage_takes_no_more_than_a_worthless_option_fetches():
    statement = priced(signal(f"{MON} 10:00", f"{MON} 11:00"), monday({"10:01": 9, "11:01": 0.05}))
    assert statement.fills["slippage"].tolist() == [7.5, 0.75]


def test_each_day_values_what_is_held_at_its_own_last_price():
    option = bars({f"{MON} 10:01": 100, f"{MON} 15:10": (125, 130), f"{TUE} 11:01": 110})
    statement = priced(signal(f"{MON} 10:00", f"{TUE} 11:00"), option, option_slippage=0)
    entry, exit_ = statement.fills["charges_inr"]
    expected = [30 * 15 - entry, -20 * 15 - exit_, 0, 0, 0, 0, 0]
    assert statement.daily_pnl(account_of().marks) == pytest.approx(expected, abs=0.011)


def test_a_position_still_held_has_paid_only_for_its_entry():
    held = signal(f"{MON} 10:00", f"{MON} 11:15", exit_reason="open")
    statement = priced(held, monday({"10:01": 100, "11:14": (105, 110), "11:15": 500}))
    assert orders(statement, "purpose") == [("entry",)]
    assert statement.trades["gross_inr"].item() == 10 * 15
    assert statement.missing_prices == 0


def test_an_order_fills_once_the_contract_has_traded_its_size():
    thin = {f"10:0{minute}": (100 + minute, 100, 15) for minute in range(1, 9)}
    option = monday({**thin, "11:01": (120, 120, 30), "11:02": (130, 130, 15)})
    trade = signal(f"{MON} 10:00", f"{MON} 11:00")
    assert orders(priced(trade, option, lots=3), "price") == [(103,), (130,)]
    assert priced(trade, option, lots=6).declined["cause"].tolist() == ["no price"]


def test_the_last_close_does_not_fill_more_than_the_last_minutes_traded():
    option = monday({"10:01": 100, "15:29": (110, 115, 15)})
    held = signal(f"{MON} 10:00", f"{MON} 15:30")
    assert orders(priced(held, option, bars({f"{TUE} 09:15": 70}), lots=2), "price")[1] == (70,)
