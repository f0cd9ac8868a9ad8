"""The coin flips' p-value means what it says, for deciders played through the real engine."""

from itertools import cycle

import pandas as pd
import pytest

from app.config import VerdictSettings
from app.dataio import load_data
from app.deciders import RuleDecider
from app.findings.priced_run import price_run
from tests.verdict.runs import Coin, Oracle, World, random_walk
from tests.verdict.styles import HABITS, Bull

pytestmark = pytest.mark.slow

TICKS = 15 * 8


def p_values(world, deciders):
    """The deciders take the habits in turn, and each trades its own 15 days of the world."""
    starts, found = len(world.ticks) - TICKS, []
    for seed, habit in zip(range(deciders), cycle(HABITS)):
        first = seed * starts // deciders
        run = world.run(Coin(seed, **HABITS[habit]), slice(first, first + TICKS), baseline=False)
        found.append((habit, price_run(run, VerdictSettings()).flips.p_value))
    table = pd.DataFrame(found, columns=["habit", "p"])
    print(f"p < 0.05 for {(table['p'] < 0.05).sum()} of {deciders} random deciders")
    return table


def test_a_few_random_deciders_seldom_get_p_under_5_percent():
    table = p_values(random_walk(100), deciders=2 * len(HABITS))
    assert (table["p"] < 0.05).sum() <= 2
    assert 0.35 <= table["p"].mean() <= 0.8


@pytest.mark.long
def test_about_one_random_decider_in_twenty_gets_p_under_5_percent():
    table = p_values(random_walk(1000), deciders=400)
    lucky = table["p"] < 0.05
    assert 0.025 <= lucky.mean() <= 0.075
    assert lucky.groupby(table["habit"]).mean().max() <= 0.11
    assert (table["p"] < 0.01).mean() <= 0.02
    # With even levels the two tests agree, so p is uniform. Lopsided ones lean to caution.
    assert 0.44 <= table.loc[table["habit"] == "even", "p"].mean() <= 0.56


@pytest.mark.long
def test_that_holds_on_real_prices_too(nse_2024):
    table = p_values(World(load_data(nse_2024).df_bn_1m), deciders=200)
    assert 0.015 <= (table["p"] < 0.05).mean() <= 0.085


@pytest.mark.parametrize("days", [200, pytest.param(3000, marks=pytest.mark.long)])
@pytest.mark.parametrize("decider", [RuleDecider(), Bull()], ids=["rules", "bull"])
def test_a_habit_of_side_and_a_trailing_stop_are_no_skill_on_a_random_walk(decider, days):
    world, ticks = random_walk(days), 20 * 8
    runs = (
        world.run(decider, slice(first, first + ticks), baseline=False)
        for first in range(0, len(world.ticks), ticks)
    )
    lucky = pd.Series([price_run(run, VerdictSettings()).flips.p_value < 0.05 for run in runs])
    print(f"p < 0.05 for {lucky.sum()} of {len(lucky)} runs")
    assert lucky.sum() <= max(0.075 * len(lucky), 2)  # chance gives over 2 of 10 once in 90


def test_a_decider_that_is_handed_the_future_gets_p_under_1_percent():
    for seed in range(3):
        world = random_walk(10, seed=seed)
        assert price_run(world.run(Oracle(world)), VerdictSettings()).flips.p_value < 0.01
