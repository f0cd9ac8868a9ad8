"""The estimate of a basket's margin."""

import random
from datetime import date

import pytest

from app.accounting import load_rates
from app.accounting.margin import Margin, limits_for
from app.config import TradingSettings
from app.models.instruments import Contract
from app.models.orders import payoff

DAY, EXPIRY = date(2025, 1, 6), date(2025, 1, 30)


def estimate(index_price, *legs, day=DAY, expiry=EXPIRY):
    """A leg is its units, type, strike and price."""
    held = [
        (Contract("X", expiry, kind, strike), units, price) for units, kind, strike, price in legs
    ]
    return Margin(load_rates())(held, index_price, day)


@pytest.mark.parametrize("premium", [300, 600])  # the broker's page does not give it
def test_a_sold_call_is_near_a_brokers_figure(premium):
    assert estimate(24_000, (-65, "CE", 23_700, premium)) == pytest.approx(173_159, rel=0.15)


def test_a_condor_on_an_expiry_day_before_the_extra_margin_is_near_a_brokers_figure():
    bought = (15, "CE", 51_500, 32), (15, "PE", 51_100, 15.05)
    sold = (-15, "CE", 51_700, 14.30), (-15, "PE", 50_900, 7.35)
    day = date(2024, 11, 13)
    found = estimate(51_365.70, *bought, *sold, day=day, expiry=day)
    assert found == pytest.approx(31_522, rel=0.02)


def test_a_sold_option_needs_two_per_cent_more_on_its_expiry_day():
    put = (-10, "PE", 50_000, 100)
    assert estimate(50_000, put, day=EXPIRY) - estimate(50_000, put) == 10_000


def test_a_bought_straddle_needs_its_premium_though_a_large_move_would_pay():
    assert estimate(50_000, (10, "CE", 50_000, 300), (10, "PE", 50_000, 200)) == 5000


@pytest.mark.parametrize(("units", "kind"), [(10, "FUT"), (-10, "FUT"), (10, "INDEX")])
def test_a_future_needs_the_same_on_either_side(units, kind):
    assert estimate(50_000, (units, kind, 0, 50_200)) == 56_500


def test_a_hedge_lowers_the_margin_to_the_spreads_width_and_the_exposure():
    spread = (-10, "CE", 50_000, 300), (10, "CE", 50_500, 100)
    assert estimate(50_000, *spread) == 3000 + 10_000


def test_a_sold_option_over_ten_per_cent_out_of_the_money_needs_three_per_cent():
    assert estimate(50_000, (-10, "CE", 54_900, 1)) == 10_000
    assert estimate(50_000, (-10, "CE", 55_100, 1)) == 15_000
    assert estimate(50_000, (-10, "PE", 44_900, 1)) == 15_000


NEAR, FAR = date(2026, 1, 27), date(2026, 2, 24)


def calendar_spread(day, kind="FUT", strike=0, near=NEAR):
    held = [
        (Contract("X", expiry, kind, strike), units, 100)
        for expiry, units in ((near, 65), (FAR, -65))
    ]
    return Margin(load_rates())(held, 26_000, day)


def test_a_calendar_of_futures_pays_the_spread_charge_and_a_third_of_one_exposure():
    value = 65 * 26_000
    assert calendar_spread(date(2026, 1, 23)) == round(value * (0.0175 + 0.02 / 3), 2)


def test_a_calendar_of_options_pays_the_spread_charge_on_its_delta():
    assert calendar_spread(date(2026, 1, 23), "CE", 26_000) == 65 * 26_000 * (0.0175 / 2 + 0.02)


def test_a_contract_hedges_no_other_expiry_on_its_last_day_since_february_2025():
    assert calendar_spread(NEAR) == 381_940
    assert calendar_spread(EXPIRY, near=EXPIRY) == calendar_spread(DAY)


def test_no_basket_needs_more_than_the_bound_below_which_the_desk_skips_the_estimate():
    limits, dice = limits_for("NIFTY", TradingSettings()), random.Random(0)
    for _ in range(300):
        held = []
        for kind in dice.choices(["CE", "PE", "FUT"], k=dice.randint(1, 4)):
            strike = 0 if kind == "FUT" else dice.randrange(22_000, 30_000, 50)
            contract = Contract("NIFTY", dice.choice([NEAR, FAR]), kind, strike)
            held.append((contract, dice.choice([-130, -65, 65]), payoff(contract, 26_000) + 1))
        most = sum(abs(units) * (price + 26_000 * limits.most_margin) for _, units, price in held)
        assert limits.margin(held, 26_000, NEAR) <= most
