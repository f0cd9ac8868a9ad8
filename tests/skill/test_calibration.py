"""How often each finding comes, for stand-ins whose true skill is known. All draws are seeded."""

from collections import Counter

import numpy as np
import pytest

from app.backtest.setup import RunSetup
from app.config import AppConfig, Paths, VerdictSettings
from app.findings.direction import round_trips, score
from app.skill.direction import move_after
from app.skill.looks import allowance
from app.skill.sampling import all_moments

pytestmark = pytest.mark.slow

TRIALS = 1000


@pytest.fixture(scope="module")
def real(nse_2024):
    """The moves of the sampled moments, in their order, and the cost of a round trip at each."""
    setup = RunSetup.load(AppConfig(Paths(nse_2024), decider="rules"))
    moments = all_moments(setup.ticks, 60)
    days = np.array([moment.tick.time for moment in moments], "datetime64[D]")
    prices = np.array([setup.market.last_price(moment.tick) for moment in moments])
    moves = np.array([move_after(setup, moment) for moment in moments])
    return moves, round_trips("BANKNIFTY", days, prices, VerdictSettings())


def rates(moves, costs, moments, calls):
    """In percent of the trials: each finding, and "beats chance"."""
    mean_move, moves, costs = np.abs(moves).mean(), moves[:moments], costs[:moments]
    dice, seen = np.random.default_rng(0), Counter()
    for _ in range(TRIALS):
        result = score(calls(dice, moves), moves, costs, mean_move=mean_move)
        seen[result.finding] += 100 / TRIALS
        seen["beats chance"] += 100 / TRIALS * (result.p_value < 0.05)
    return seen


def right(share):
    return lambda dice, moves: (moves > 0) == (dice.random(len(moves)) < share)


def leaning_up(share):
    return lambda dice, moves: dice.random(len(moves)) < share


def test_on_real_bars_it_takes_55_percent_to_pay(real):
    moves, costs = real
    assert score(moves > 0, moves, costs).break_even_pct == pytest.approx(55, abs=1)


@pytest.mark.parametrize(
    ("share", "moments", "what", "expected"),
    [
        (0.5, 200, "beats chance", pytest.approx(3, abs=2)),
        (0.5, 400, "beats chance", pytest.approx(3.5, abs=1.5)),
        # It would be about 70 if 55% paid. With slippage 56% does, which is easier to rule out.
        (0.5, 400, "none_that_pays", pytest.approx(75, abs=5)),
        (0.6, 200, "beats chance", pytest.approx(82, abs=5)),
        (0.6, 400, "beats chance", pytest.approx(99, abs=1)),
        (0.6, 400, "none_that_pays", pytest.approx(0, abs=0.5)),
    ],
)
def test_rates_on_real_bars(real, share, moments, what, expected):
    assert rates(*real, moments, right(share))[what] == expected


@pytest.mark.parametrize("rise", [0, 60], ids=["as it was", "rising"])
@pytest.mark.parametrize("lean", [1.0, 0.8, 0.2])
def test_leaning_one_way_is_seldom_taken_for_skill(real, lean, rise):
    moves, costs = real
    assert rates(moves + rise, costs, 400, leaning_up(lean))["skill"] <= 5


def test_asking_for_more_until_it_looks_good_seldom_succeeds():
    dice, costs, lucky, unguarded = np.random.default_rng(0), np.zeros(800), 0, 0
    for _ in range(TRIALS):
        said_up, moves = dice.random(800) < 0.5, dice.normal(0, 150, 800)
        plain = [score(said_up[:n], moves[:n], costs[:n]).p_value for n in (100, 200, 400, 800)]
        lucky += any(p * allowance(look) < 0.05 for look, p in enumerate(plain, start=1))
        unguarded += min(plain) < 0.05
    assert lucky <= 0.05 * TRIALS
    assert unguarded > 0.08 * TRIALS
