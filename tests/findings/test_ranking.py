"""Choosing among variants: the correction, the chance of overfitting and the walk forward."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from app.findings.metrics import narrowed
from app.findings.out_of_sample import walk_forward
from app.findings.profit import p_profit
from app.findings.ranking import Entry, chance_of_overfitting, max_t, rank
from app.findings.track_record import TrackRecord
from app.verdict import VerdictSettings
from tests.verdict.runs import Coin, random_walk

MOVE = 5_000  # rupees: the standard deviation of a day
DAYS = pd.bdate_range("2024-01-01", periods=180).to_numpy().astype("datetime64[D]")
SWEPT = 120  # days; the rest are held out


def crossovers(random, days=SWEPT):
    """The daily P&L, with no costs, of 50 moving-average rules on one random walk."""
    moves = random.normal(0, MOVE, days + 50).round(2)
    price = pd.Series(moves.cumsum())
    means = {n: price.rolling(n).mean().to_numpy() for n in (1, 2, 3, 4, 5, *range(6, 46, 4))}
    pairs = product(range(1, 6), range(6, 46, 4))
    sides = np.column_stack([np.sign(means[fast] - means[slow]) for fast, slow in pairs])
    return (sides[:-1] * moves[1:, None])[-days:]


@cache
def some_entry():
    return Entry.of("", random_walk(3).run(Coin(), decider="mine:Coin"), VerdictSettings())


def entry(name, pnl, days=DAYS):
    """A run with one trade a day."""
    days = days[: len(pnl)]
    times = days + np.timedelta64(10, "h")
    trades = pd.DataFrame(
        {"entry_time": times, "exit_time": times, "opposite_exit_time": times, "side": "long"}
        | {
            "stale": False,
            "exit_reason": "flip",
            "net_inr": pnl,
            "opposite_inr": -pnl,
            "mirrored_inr": -pnl,
        }
    )
    record = TrackRecord(trades, days, pnl, 0 * pnl, 0 * pnl + MOVE, False)
    metrics = narrowed(some_entry().metrics, record)
    return replace(some_entry(), name=name, metrics=metrics, record=record)


def ranked(daily):
    (ranking,) = rank([entry(f"{n:02}", pnl) for n, pnl in enumerate(daily.T)])
    return ranking


def windows(train, test, days):
    starts = range(train, days, test)
    return [(DAYS[at - train].item(), DAYS[at].item(), DAYS[at + test].item()) for at in starts]


def test_copies_count_as_one_try_and_unrelated_variants_in_full():
    daily, p = np.random.default_rng(0).normal(size=(400, 10)), np.full(10, 0.02)
    assert max_t(p, daily[:, [0] * 10]) == pytest.approx(0.02, abs=0.004)
    assert max_t(p, daily) == pytest.approx(1 - 0.98**10, abs=0.01)


def test_a_variant_that_is_absent_counts_in_full_and_an_untested_one_stays_untested():
    daily = np.random.default_rng(0).normal(size=(30, 2))
    corrected = max_t(np.array([np.nan, 1e-9]), daily, absent=8)
    assert np.isnan(corrected[0])
    assert corrected[1] == pytest.approx(1e-8)


@pytest.mark.slow
def test_the_correction_is_neither_lax_nor_as_harsh_as_counting_each_variant():
    """With exact p-values, so that the correction alone decides."""
    random = np.random.default_rng(0)
    like = crossovers(random, 60)
    scores = random.normal(size=(5000, 60)) @ (like / np.linalg.norm(like, axis=0))
    line = np.quantile(ndtr(-scores.max(axis=1)), 0.05)  # luck gives a smaller p 5% of the time
    assert max_t(np.full(50, line), like)[0] == pytest.approx(0.05, abs=0.012)
    assert line * 50 > 0.15


@pytest.mark.slow
def test_on_a_random_walk_the_best_of_50_seldom_has_a_profit_beyond_chance():
    random, passed = np.random.default_rng(0), 0
    for _ in range(40):
        daily = crossovers(random, 60)
        p = np.array([p_profit(pnl, 0 * pnl + MOVE) for pnl in daily.T])
        passed += max_t(p, daily).min() < 0.05
    assert passed <= 2


SIZES = [pytest.param(1, marks=pytest.mark.slow), pytest.param(100, marks=pytest.mark.long)]


@pytest.mark.parametrize("sweeps", SIZES)
def test_on_a_random_walk_50_variants_end_in_established_at_most_5_percent_of_the_time(sweeps):
    random, in_the_table, walking = np.random.default_rng(1), 0, 0
    for _ in range(sweeps):
        ranking = ranked(crossovers(random))
        in_the_table += any(row.headline.finding == "profit" for row in ranking.rows)
        walking += walk_forward(ranking, windows(40, 20, SWEPT)).headline.finding == "profit"
    print(f"established: {in_the_table} in the table and {walking} walking, of {sweeps}")
    assert in_the_table <= 0.05 * sweeps
    assert walking <= 0.05 * sweeps


@pytest.mark.parametrize("sweeps", SIZES)
def test_a_planted_edge_is_chosen_and_confirmed_at_least_80_percent_of_the_time(sweeps):
    random, confirmed = np.random.default_rng(2), 0
    for _ in range(sweeps):
        daily = crossovers(random, len(DAYS))
        daily[:, 17] = random.normal(0.6 * MOVE, MOVE, len(DAYS)).round(2)
        chosen = int(ranked(daily[:SWEPT]).best.name)
        (held_out,) = rank([entry("held out", daily[SWEPT:, chosen], DAYS[SWEPT:])])
        confirmed += chosen == 17 and held_out.best.headline.finding == "profit"
    print(f"chosen and confirmed: {confirmed} of {sweeps}")
    assert confirmed >= 0.8 * sweeps


def test_the_chance_of_overfitting_is_0_for_an_edge_and_1_where_each_gain_is_given_back():
    noise = np.random.default_rng(0).normal(0, MOVE, (160, 8))
    assert chance_of_overfitting(noise + 2 * MOVE * np.eye(8)[0]) == 0
    assert chance_of_overfitting(noise - noise.mean(axis=0)) == 1


@pytest.mark.slow
def test_the_chance_of_overfitting_averages_a_half_on_noise():
    noise = np.random.default_rng(0).normal(0, MOVE, (40, 32, 9))
    assert np.mean([*map(chance_of_overfitting, noise)]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("daily", [np.ones((40, 3)), np.ones((40, 1)), np.eye(15)])
def test_with_nothing_to_choose_on_there_is_no_chance_of_overfitting(daily):
    assert chance_of_overfitting(daily) is None


@pytest.mark.slow
@pytest.mark.parametrize("changed", range(4))
@pytest.mark.look_ahead
def test_a_choice_depends_on_no_later_day(changed):
    random = np.random.default_rng(changed)
    daily = random.normal(0, MOVE, (50, 4)).round(2)
    daily[:10] = 0  # the first choice is a tie
    before = walk_forward(ranked(daily), windows(10, 10, 50)).steps
    favoured = (int(before[changed].chosen.name) + 1) % 4
    daily[10 * (changed + 1) :, favoured] += 9 * MOVE
    after = walk_forward(ranked(daily), windows(10, 10, 50)).steps
    kept = [step.chosen.name for step in before[: changed + 1]]
    assert [int(step.chosen.name) for step in after] == [
        *map(int, kept),
        *[favoured] * (3 - changed),
    ]


def test_the_gap_between_two_runs_allows_for_the_variants_that_they_were_picked_from():
    daily = np.random.default_rng(0).normal([0.6 * MOVE, 0], MOVE, (SWEPT, 2))
    entries = [entry(str(n), pnl) for n, pnl in enumerate(daily.T)]
    (alone,), (of_twelve,) = rank(entries), rank(entries, tried=12)
    assert of_twelve.rows[1].p_vs_best == pytest.approx(66 * alone.rows[1].p_vs_best)


def test_the_best_in_hindsight_is_the_best_on_the_walks_own_days():
    walk = walk_forward(ranked(np.array([[90.0, 0], [1, 2], [1, 3]])), windows(1, 1, 3))
    assert (walk.best_in_hindsight, walk.hindsight.tolist()) == ("01", [2, 3])


def test_the_walk_allows_for_other_walks_and_for_variants_that_it_cannot_choose():
    daily = np.random.default_rng(0).normal([0.6 * MOVE, 0], MOVE, (SWEPT, 2))
    entries = [entry(str(n), pnl) for n, pnl in enumerate(daily.T)]
    alone = walk_forward(*rank(entries), windows(40, 20, SWEPT))
    assert (alone.metrics.tried, alone.headline.tone) == (1, "gain")
    among_many = walk_forward(*rank(entries, tried=10**6), windows(40, 20, SWEPT), walks=3)
    assert (among_many.metrics.tried, among_many.headline.tone) == (10**6 + 1, "doubt")


def test_the_walk_joins_its_test_windows_beside_the_best_in_hindsight():
    daily = np.array([[9.0, 0], [-5, 2], [1, -3], [7, 1]])
    walk = walk_forward(ranked(daily), windows(1, 1, 4))
    assert [(step.chosen.name, step.net, step.place) for step in walk.steps] == [
        ("00", -5, 2),
        ("01", -3, 2),
        ("00", 7, 1),
    ]
    assert (walk.metrics.net_inr, walk.metrics.trades) == (-1, 3)
    assert walk.hindsight.tolist() == [-5, 1, 7]
