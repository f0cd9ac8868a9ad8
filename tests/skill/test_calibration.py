"""How often each finding comes, for stand-ins whose true skill is known. All draws are seeded.

With `-s`, the long tests print the rates that the manual gives.
"""

import math
from collections import Counter
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from app.backtest.setup import RunSetup
from app.config import AppConfig, LLMConfig, Paths
from app.findings.direction import chance_of_at_least
from app.skill.evidence import allowance, earnings, lead_over, p_of, tries_of, weigh
from app.skill.questions import Questionnaire, SkillSettings

pytestmark = pytest.mark.slow

FEW_AND_MANY = pytest.mark.parametrize("trials", [60, pytest.param(1000, marks=pytest.mark.long)])


@pytest.fixture(scope="module")
def real(nse_2024):
    """The hourly moves in the order in which they are sampled, and the cost of a round trip."""
    setup = RunSetup.load(AppConfig(Paths(nse_2024), LLMConfig("stand-in")))
    asked = Questionnaire.of(setup, SkillSettings(moments=1, probes=0))
    moves = pd.Series({one.tick.time: one.move(setup.market) for one in asked.every_moment})
    return moves[moves != 0], asked.round_trip


def judged(scores, moves, cost=15.0, **allowed_for):
    """`scores` are a forecaster's, and above 0 for a rise."""
    return weigh(1 / (1 + np.exp(-scores)), scores > 0, moves, cost, **allowed_for)


def rates(trials, trial):
    """In percent of the trials: each name among those that `trial(dice)` gives."""
    dice = np.random.default_rng(0)
    seen = Counter(name for _ in range(trials) for name in trial(dice))
    print({name: 100 * times / trials for name, times in seen.items()})
    return Counter({name: 100 * times / trials for name, times in seen.items()})


def near(percent, trials):
    """To within three standard errors, and two points."""
    return pytest.approx(percent, abs=2 + 3 * math.sqrt(percent * (100 - percent) / trials))


def is_rare(percent, trials):
    """Whether it could come of a true rate of 5%."""
    return chance_of_at_least(round(percent * trials / 100), trials, 0.05) > 0.05


def forecaster(real, right, moments):
    """Its score is correlated with the move's normal score, and its side is `right` so often."""
    moves, cost = real
    normal = ((moves.rank() - 0.5) / len(moves)).map(NormalDist().inv_cdf)
    normal, moves = (one[:moments].sort_index().to_numpy() for one in (normal, moves))
    link = math.sin(math.pi * (right - 0.5))

    def trial(dice):
        scores = link * normal + math.sqrt(1 - link**2) * dice.normal(size=moments)
        return [judged(scores, moves, cost).finding]

    return trial


@FEW_AND_MANY
@pytest.mark.parametrize(
    ("right", "moments", "found"),
    [(0.56, 100, 54), (0.56, 400, 97), (0.6, 100, 91), (0.6, 400, 100)],
)
def test_skill_on_real_moves_is_found_and_seldom_denied(real, right, moments, found, trials):
    seen = rates(trials, forecaster(real, right, moments))
    assert seen["skill"] == near(found, trials)
    assert is_rare(seen["none_that_pays"], trials)


@FEW_AND_MANY
@pytest.mark.parametrize(("moments", "ruled_out"), [(100, 21), (400, 61)])
def test_no_skill_on_real_moves_is_seldom_found(real, moments, ruled_out, trials):
    seen = rates(trials, forecaster(real, 0.5, moments))
    assert is_rare(seen["skill"], trials)
    assert seen["none_that_pays"] == near(ruled_out, trials)


HABITS = {
    "follows the last hour": lambda earlier, dice: earlier,
    "buys when the price is low": lambda earlier, dice: -earlier.cumsum() / 10,
    "buys when the price is high": lambda earlier, dice: earlier.cumsum() / 100,
    "leans up": lambda earlier, dice: 2 + dice.normal(size=len(earlier)),
}


@FEW_AND_MANY
@pytest.mark.parametrize("rise", [0, 0.3], ids=["flat", "rising"])
@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_on_a_random_walk_is_seldom_taken_for_skill(habit, rise, trials):
    def trial(dice):
        moves = dice.normal(rise, size=401)
        return [judged(HABITS[habit](moves[:-1], dice), 130 * moves[1:], cost=0).finding]

    assert is_rare(rates(trials, trial)["skill"], trials)


@FEW_AND_MANY
def test_the_best_of_ten_with_no_knowledge_is_seldom_found(real, trials):
    moves = real[0][:100].sort_index().to_numpy()

    def trial(dice):
        """The variants are added one by one, and any of them may be the first to pass."""
        tries = (tries_of(number, number) for number in range(1, 11))
        return {judged(dice.normal(size=100), moves, tries=each).finding for each in tries}

    assert is_rare(rates(trials, trial)["skill"], trials)


@FEW_AND_MANY
def test_asking_for_more_until_it_looks_good_seldom_succeeds(trials):
    def trial(dice):
        scores, moves = dice.normal(size=800), dice.normal(0, 130, 800)
        looks = enumerate((100, 200, 400, 800), start=1)
        return {judged(scores[:n], moves[:n], look=look).finding for look, n in looks}

    assert is_rare(rates(trials, trial)["skill"], trials)


@FEW_AND_MANY
@pytest.mark.parametrize("skill", [0, 0.3])
def test_one_of_two_equal_variants_is_seldom_called_better(skill, trials):
    def trial(dice):
        moves = dice.normal(size=200)
        first, second = skill * moves + dice.normal(size=(2, 200))
        lead = abs(lead_over(first, second, moves))
        return ["better"] if p_of(lead, 2 * allowance(1)) < 0.05 else []

    assert is_rare(rates(trials, trial)["better"], trials)


def test_the_correlation_and_the_interval_are_those_of_scipy():
    from scipy import stats

    dice = np.random.default_rng(0)
    scores, moves = dice.normal(size=30).round(), dice.normal(0, 130, 30)
    assert judged(scores, moves).rank_correlation == pytest.approx(
        stats.spearmanr(scores, moves)[0]
    )
    expected = stats.t.interval(0.9, 9, moves[:10].mean(), stats.sem(moves[:10]))
    assert earnings(moves[:10], 15).interval == pytest.approx(expected, abs=0.1)
    of_the_best_of_ten = stats.t.ppf(0.005, 9, moves[:10].mean(), stats.sem(moves[:10]))
    assert earnings(moves[:10], 15, 10).interval[0] == pytest.approx(of_the_best_of_ten, abs=1)


def test_skill_that_pays_only_in_the_surest_calls_is_skill():
    moves = np.resize([40.0, -40, 5, -5, 5, -5], 600)
    evidence = judged(np.resize([2.0, -2, -0.1, 0.1, -0.1, 0.1], 600), moves)
    assert (evidence.all_calls.points, evidence.all_calls.pays) == (10, False)
    assert (evidence.surest_third.points, evidence.surest_third.pays) == (40, True)
    assert evidence.finding == "skill"
    assert judged(np.sign(moves), moves / 4).finding == "none_that_pays"
