"""`p_profit` and the e-value mean what they say. `benchmarks/verdict.py` draws many more runs."""

from functools import cache

import numpy as np
import pytest

from app.findings import profit
from tests.verdict import styles

ONES = np.ones(1000)


@cache
def played(style):
    return styles.played(style, styles.fat_tailed_world(200, seed=1))


def test_the_exact_chance_agrees_with_drawing_the_weights():
    pnl = np.repeat([5.0, -3, 2, 4, -1, 6, 1, -2, 3], 3)
    blocks = np.append(pnl.reshape(9, 3).sum(axis=1), -80)
    weights = np.random.default_rng(0).dirichlet(np.ones(10), 100_000)
    drawn = np.mean(weights @ blocks <= 0)
    assert profit.p_profit(pnl, np.full(27, 40)) == pytest.approx(drawn, abs=0.005)


def test_unbroken_wins_prove_as_much_as_a_fair_bet_at_their_odds():
    # Nine blocks that each won 3 and could lose 97. A fair bet wins all with chance 0.97 ** 9.
    assert profit.p_profit(ONES[:27], 97 / 2 * ONES[:27]) == pytest.approx(0.97**9)


@pytest.mark.parametrize("pnl", [[], [500.0], [0.0] * 40])
def test_with_nothing_to_test_there_is_no_p_value(pnl):
    assert profit.p_profit(np.array(pnl), ONES[: len(pnl)]) is None


@pytest.mark.parametrize("style", styles.DRAWN)
def test_with_no_true_profit_about_one_run_in_twenty_or_fewer_passes(style):
    passed = [profit.p_profit(*run) < 0.05 for run in styles.drawn(style, runs=400, days=120)]
    assert np.mean(passed) <= 0.07


@pytest.mark.parametrize("style", ["rare losses twice the stop", "a long tail of losses"])
@pytest.mark.parametrize("days", [30, 40, 50, 60])
def test_a_run_too_short_to_have_met_its_rare_loss_seldom_passes(style, days):
    passed = [profit.p_profit(*run) < 0.05 for run in styles.drawn(style, runs=1000, days=days)]
    assert np.mean(passed) <= 0.05


def test_a_real_edge_passes():
    runs = styles.drawn("fat tails", runs=100, days=250, edge=0.6)
    assert np.mean([profit.p_profit(*run) < 0.01 for run in runs]) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("style", ["near target, far stop", styles.SKILLED])
def test_deciders_that_only_break_even_seldom_pass(style):
    runs = styles.cut(styles.breaking_even(played(style)), days=20)
    assert sum(run.significance(tried=1).p_profit < 0.05 for run in runs) <= 2


@pytest.mark.slow
def test_a_decider_with_a_real_edge_gets_p_under_1_percent():
    run = played(styles.SKILLED)
    assert run.significance(tried=1).p_profit < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("style", ["streaks", "rare losses twice the stop"])
@pytest.mark.parametrize("years", [8, pytest.param(40, marks=pytest.mark.long)])
def test_a_look_after_every_day_of_a_year_seldom_finds_a_profit_that_is_not_there(style, years):
    runs = styles.drawn(style, runs=years, days=250)
    assert sum(styles.first_day_called_profitable(*run) is not None for run in runs) <= years / 20


def test_daily_looks_would_fool_the_test_for_a_fixed_period():
    runs = styles.drawn("normal", runs=60, days=250)
    fooled = [
        any(profit.p_profit(pnl[:day], risked[:day]) < 0.05 for day in range(10, 251, 10))
        for pnl, risked in runs
    ]
    assert sum(fooled) > 3


def test_the_e_value_finds_a_real_edge():
    runs = styles.drawn("normal", runs=50, days=250, edge=0.4)
    assert np.median([profit.e_value(*run) for run in runs]) > 100


def test_no_stake_depends_on_the_day_that_it_is_placed_on():
    # So a last day of +3 and one of -3 average out to the wealth before it.
    before = np.array([4.0, -5, 2, -3, 1, -4])
    up, down = (profit.e_value(np.append(before, day), ONES[:7]) for day in (3, -3))
    assert (up + down) / 2 == pytest.approx(profit.e_value(before, ONES[:6]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pnl", [[], [5.0], [0.0, 0.0], [1.0, -1e9, 1.0], [1.0] * 1000 * 5])
def test_the_e_value_is_always_a_finite_number(pnl):
    assert 0 <= profit.e_value(np.array(pnl), np.zeros(len(pnl))) < np.inf


@pytest.mark.parametrize("level", [0.05, 0.005])
def test_repeating_the_days_for_as_long_as_is_said_brings_p_to_the_level(level):
    pnl = np.random.default_rng(3).standard_normal(125)
    pnl += 0.07 - pnl.mean()
    days = len(pnl) + profit.days_needed(pnl, ONES, level)
    longer = np.random.default_rng(4).standard_normal(days)
    longer += 0.07 - longer.mean()
    assert level / 4 < profit.p_profit(longer, ONES) < level * 4
