"""The p-value means what it says, for deciders played through the real engine."""

import numpy as np
import pandas as pd

from app.dataio import load_data
from app.verdict import luck
from app.verdict.settings import VerdictSettings
from app.verdict.study import study_run
from tests.verdict.runs import Coin, Oracle, World, random_walk

HABITS = {
    "even": {},
    "near target": {"target": 15, "stop": 700, "holds": True},
    "near stop": {"target": 400, "stop": 30},
    "waits for a pullback": {"target": 200, "stop": 100, "pullback": 30, "holds": True},
}
TICKS = 20 * 8


def studies(world, seeds, **habit):
    """Each decider trades its own 20 days of the world."""
    days = len(world.ticks) // 8 - 20
    for seed in seeds:
        first = seed * 7 % days * 8
        run = world.run(Coin(seed, **habit), slice(first, first + TICKS), baseline=False)
        yield study_run(run, VerdictSettings())


def p_values(world, each):
    return pd.DataFrame(
        {
            name: [study.flips.p_value for study in studies(world, range(each), **habit)]
            for name, habit in HABITS.items()
        }
    )


def test_about_one_random_decider_in_twenty_gets_p_under_5_percent():
    p = p_values(random_walk(160), each=100)
    assert 0.025 <= (p < 0.05).mean(axis=None) <= 0.075
    assert (p < 0.05).mean().max() <= 0.11
    assert 0.45 <= p.mean(axis=None) <= 0.57


def test_that_holds_on_real_prices_too(nse_2024):
    p = p_values(World(load_data(nse_2024).df_bn_1m), each=50)
    assert 0.015 <= (p < 0.05).mean(axis=None) <= 0.085


def test_a_near_target_would_fool_a_test_that_only_negates_each_trade():
    negated = [
        luck.coin_flips(gross := study.ledger["gross_inr"].to_numpy(), -gross).p_value
        for study in studies(random_walk(160), range(40), **HABITS["near target"])
    ]
    assert np.mean(np.array(negated) < 0.05) > 0.15


def test_a_decider_that_is_handed_the_future_gets_p_under_1_percent():
    for seed in range(3):
        world = random_walk(10, seed=seed)
        assert study_run(world.run(Oracle(world)), VerdictSettings()).flips.p_value < 0.01
