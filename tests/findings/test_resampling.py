"""A run that skips days of its usual basket is credited only for choosing them well."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from app.findings.resampling import p_against_habit
from tests.desks.session import Session, bars_of
from tests.verdict.baskets import run_of, straddle
from tests.verdict.runs import billed, figures_of

DAYS = 40


def losing_straddle(dice):
    """Small wins and a long tail of losses, with a mean of about -650 rupees a day."""
    return 1000 * (1 - dice.lognormal(0, 1, DAYS))


def credited(runs, chooses):
    dice, passed = np.random.default_rng(0), 0
    for _ in range(runs):
        habit = losing_straddle(dice)
        passed += p_against_habit(chooses(habit, dice), habit) < 0.05
    return passed / runs


COINS = {
    "skips half": lambda habit, dice: np.where(dice.random(DAYS) < 0.5, habit, np.nan),
    "skips most": lambda habit, dice: np.where(dice.random(DAYS) < 0.15, habit, np.nan),
    "also varies its basket": lambda habit, dice: np.where(
        dice.random(DAYS) < 0.5, habit + dice.normal(0, 500, DAYS), np.nan
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("runs", [60, pytest.param(2000, marks=pytest.mark.long)])
@pytest.mark.parametrize("coin", COINS)
def test_coins_that_skip_days_are_credited_once_in_twenty_at_most(coin, runs):
    share = credited(runs, COINS[coin])
    print(f"{coin}: {share:.1%} of {runs}")
    assert share <= 0.05 + 2 * (0.05 * 0.95 / runs) ** 0.5  # with twice the sampling error


def test_foresight_of_the_bad_days_is_found():
    def skips_most_losses(habit, dice):
        return np.where((habit < 0) & (dice.random(DAYS) < 0.9), np.nan, habit)

    assert credited(10, skips_most_losses) >= 0.8


def test_the_one_good_day_of_four_is_chosen_by_luck_once_in_four_unless_a_bill_eats_it():
    habit, own = np.array([-100.0, 300, -200, -50]), np.array([np.nan, 300, np.nan, np.nan])
    assert p_against_habit(own, habit) == pytest.approx(1 / 4, abs=0.01)
    assert p_against_habit(own, habit, bill=400) == pytest.approx(3 / 4, abs=0.01)


def test_a_day_that_the_model_may_remember_earns_no_credit():
    call = bars_of({"11:00": 130.0})  # Monday's straddle is stopped, and Tuesday's loses only costs
    habit = Session({"10:15": straddle(), "Tue 10:15": straddle()}, call)
    run = billed(run_of(Session({"Tue 10:15": straddle()}, call), habit), 1)
    blind = replace(run, info=replace(run.info, blind=True))
    assert figures_of(blind).basket.p_habit == pytest.approx(1 / 2, abs=0.02)
    assert figures_of(run, model_cutoff=date(2024, 1, 1)).basket.p_habit == 1
