"""--risk, --daily-loss and --margin."""

import pandas as pd
import pytest

from tests.accounting.books import MON, TUE, account_of, bars, level, priced, signal


def at(hour, day=MON, **rest):
    return signal(f"{day} {hour}:00", f"{day} {hour}:30", **rest)


def exits(*prices):
    """The index's price when the orders that close Monday's 10:00, 11:00... fill."""
    return {f"{MON} {hour}:31": price for hour, price in enumerate(prices, 10)}


def hours_taken(statement):
    return statement.trades["entry_time"].dt.hour.tolist()


def test_every_limit_is_off_unless_it_is_asked_for():
    statement = priced([at(10), at(11)], moves=exits(40_000), lots=50, capital=1000)
    assert statement.trades["units"].tolist() == [750, 750]


@pytest.mark.parametrize(("stop", "lots"), [(100, 4), (101, 3), (400, 1)])
def test_risk_takes_the_most_lots_whose_stop_loses_no_more(stop, lots):
    assert priced(at(10, stop=stop), risk=6000).trades["units"].item() == lots * 15


def test_risk_sizes_a_future_by_its_stop_on_the_index():
    statement = priced(at(10), level(48_200, MON, type="FUT"), trade="future", risk=6000)
    assert statement.trades["units"].item() == 60


def test_risk_sizes_an_option_by_the_premium_known_before_its_fill():
    option = bars({f"{MON} 10:00": (50, 100), f"{MON} 10:01": 200, f"{MON} 10:31": 200})
    assert priced(at(10), option, risk=6000).trades["units"].item() == 60


@pytest.mark.parametrize(("entered", "units"), [("10:03", 120), ("10:04", 60)])
def test_a_longer_bars_close_sizes_nothing_before_it_is_known(entered, units):
    times = pd.date_range(f"{MON} 09:15", f"{MON} 11:00", freq="5min")
    option = bars(dict.fromkeys(map(str, times), (50, 100, 600)))
    statement = priced(signal(f"{MON} {entered}", f"{MON} 10:30"), option, risk=6000)
    assert statement.trades["units"].item() == units


def test_a_stop_that_was_widened_or_jumped_loses_more_than_the_risk():
    statement = priced([at(10), at(11), at(12)], moves=exits(47_900, 47_850, 47_800), risk=6000)
    assert statement.losses_over(6000)["gross_inr"].tolist() == [-12_000, -9000]


def test_an_option_with_no_price_yet_cannot_be_sized():
    declined = priced(at(10), bars({f"{MON} 10:01": 200}), risk=6000).declined
    assert "could not be sized" in declined["reason"].item()


def test_risk_declines_a_trade_whose_one_lot_is_too_much():
    declined = priced(at(10, stop=401), risk=6000).declined
    assert declined["cause"].item() == "risk"
    assert declined["reason"].item() == "One lot would risk ₹6,015, over ₹6,000."


def test_daily_loss_takes_no_more_entries_that_day():
    signals = [at(10), at(11), at(12), at(13), at(10, TUE)]
    statement = priced(signals, moves=exits(47_950, 47_950), daily_loss=1500)
    assert hours_taken(statement) == [10, 11, 10]
    assert statement.declined["cause"].tolist() == ["daily loss"] * 2


def test_daily_loss_does_not_know_a_fill_that_is_yet_to_come():
    option = bars(
        {f"{MON} 10:01": 100, f"{MON} 10:29": 100, f"{MON} 10:33": 10, f"{MON} 11:31": 10}
    )
    signals = [at(10), signal(f"{MON} 10:30", f"{MON} 11:30"), at(12)]
    statement = priced(signals, option, level(10, MON, strike=48_100), daily_loss=1000)
    assert hours_taken(statement) == [10, 10]


def test_an_entry_whose_margin_is_more_than_the_equity_is_declined():
    # One lot needs 15% of 48,000 times 15, which is 1,08,000.
    statement = priced([at(10), at(11)], moves=exits(47_800), margin=15, capital=110_000)
    assert hours_taken(statement) == [10]
    assert statement.declined["cause"].item() == "equity"
    assert "needs ₹1,08,000" in statement.declined["reason"].item()


@pytest.mark.parametrize(("capital", "taken"), [(1500, 1), (1499, 0)])
def test_an_option_needs_its_whole_premium(capital, taken):
    assert len(priced(at(10), level(100, MON), margin=15, capital=capital).trades) == taken


def test_without_limits_each_signal_is_still_sized():
    account = account_of(moves=exits(47_000), risk=3000, daily_loss=100, margin=100, capital=1)
    statement = account.price(pd.DataFrame([at(10), at(11)]), limits=False)
    assert statement.trades["units"].tolist() == [30, 30]


def test_buy_and_hold_has_no_stop_and_takes_its_lots():
    account = account_of(risk=1, margin=100, capital=1, lots=3)
    assert account.buy_and_hold().trades["units"].item() == 45


def test_an_order_is_chosen_and_sized_before_any_bar_fills_it():
    held = pd.DataFrame([signal(f"{MON} 10:00", f"{MON} 10:01", "short", exit_reason="open")])
    put = bars({f"{MON} 10:00": (50, 100)}, type="PE")
    order = account_of(put, risk=6000).orders_for(held)[0]
    assert (order.event, order.lots, order.units) == ("order", 4, 60)
    assert order.contract.name == "BANKNIFTY 2024-01-10 48000 PE"
