import itertools

import numpy as np
import pytest
from scipy import stats

from app.accounting import performance
from app.findings import luck
from app.findings.resampling import bootstrap_intervals


def test_the_draws_agree_with_counting_every_choice_of_sides():
    actual, opposite = np.random.default_rng(1).normal([[300], [0]], 1000, (2, 11))
    totals = [sum(pick) for pick in itertools.product(*zip(actual, opposite, strict=True))]
    exact = np.mean(np.array(totals) >= actual.sum() - 1e-6)
    flips = luck.coin_flips(actual, opposite)
    assert flips.p_value == pytest.approx(exact, abs=0.012)
    assert flips.p_worse == pytest.approx(1 - exact, abs=0.012)
    assert flips.p_value == luck.coin_flips(actual, opposite).p_value


def test_trades_that_earn_the_same_on_either_side_show_no_skill():
    wins = np.full(50, 100.1)
    assert luck.coin_flips(wins, wins).p_value == 1


def test_a_perfect_record_still_has_a_p_value_above_zero():
    wins = np.full(50, 100.0)
    assert luck.coin_flips(wins, -wins).p_value == 1 / 10_001


def test_the_paired_test_of_two_runs_agrees_with_scipy():
    daily = np.random.default_rng(2).normal([0, 400], 1000, (14, 2))
    exact = stats.permutation_test(
        (daily[:, 0] - daily[:, 1],), np.sum, permutation_type="samples", n_resamples=np.inf
    )
    assert luck.paired_p_values(daily)[0, 1] == pytest.approx(exact.pvalue, abs=0.012)


@pytest.mark.slow
@pytest.mark.parametrize("draws", [60, pytest.param(300, marks=pytest.mark.long)])
def test_among_eight_equal_runs_some_pair_differs_in_about_one_comparison_of_twenty(draws):
    random = np.random.default_rng(3)
    markets = (
        random.standard_t(4, (40, 8)) * random.uniform(1, 3, 8) + random.normal(0, 2, (40, 1))
        for _ in range(draws)
    )
    assert 0.02 <= np.mean([luck.paired_p_values(daily).min() < 0.05 for daily in markets]) <= 0.085


@pytest.mark.slow
@pytest.mark.parametrize("draws", [60, pytest.param(300, marks=pytest.mark.long)])
def test_the_intervals_hold_the_truth_about_95_times_in_100_even_with_streaks(draws):
    random, days, mean, streak = np.random.default_rng(4), 120, 0.1, 0.3
    true_sharpe = mean / np.sqrt(1 + streak**2) * performance.ANNUAL
    held = []
    for _ in range(draws):
        shocks = random.standard_t(5, days + 1) * np.sqrt(3 / 5)
        total, sharpe = bootstrap_intervals(mean + shocks[1:] + streak * shocks[:-1])
        held.append([total[0] <= mean * days <= total[1], sharpe[0] <= true_sharpe <= sharpe[1]])
    assert np.mean(held, axis=0) == pytest.approx([0.95, 0.95], abs=0.035)


def test_the_interval_of_the_total_is_scipys():
    daily = np.random.default_rng(5).normal(100, 1000, 64)
    widened = np.sqrt(16 / 15) * stats.t.ppf(0.975, 15)
    theirs = stats.bootstrap(
        (daily.reshape(16, 4).sum(axis=1),),
        np.sum,
        n_resamples=luck.DRAWS,
        confidence_level=2 * stats.norm.cdf(widened) - 1,
        method="percentile",
        random_state=np.random.default_rng(luck.SEED),
    )
    assert bootstrap_intervals(daily)[0] == pytest.approx(tuple(theirs.confidence_interval))


@pytest.mark.parametrize("daily", [np.arange(19.0), np.zeros(100)])
def test_few_or_idle_days_have_no_interval(daily):
    assert bootstrap_intervals(daily) == (None, None)


@pytest.mark.filterwarnings("error")
def test_one_busy_day_among_idle_ones_has_a_finite_interval():
    total, sharpe = bootstrap_intervals(np.append(np.zeros(59), 500.0))
    assert total[0] == sharpe[0] == 0
    assert np.isfinite([total[1], sharpe[1]]).all()
