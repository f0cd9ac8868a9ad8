import pytest

from app.errors import InputError
from app.indicators_env import IndicatorsEnv, grade
from tests.indicators_env.support import TERMS, vary


def results(*rows):
    return [dict(zip(("predicted", "ground_truth", "conviction"), r, strict=True)) for r in rows]


MIXED = results(
    ("Bullish", "Bullish", 0.7),
    ("Bearish", "Bearish", 0.69),
    ("Bullish", "Neutral", 0.8),
    ("Bearish", "Bullish", 0.79),
    ("bullish", "BULLISH", 1),
    ("NONE", "N/A", 0),
)


@pytest.mark.parametrize(
    ("task_id", "score"),
    [
        ("short_term_direction", 3 / 5),
        ("medium_term_direction", (1 + 1.5 + 1) / (1 + 1.5 + 1.5 + 1 + 1) * (0.9 + 0.1 * 5 / 6)),
        ("long_term_conviction", ((1 + 0.5 - 0.1 + 0 + 1) / 5 + 0.1) / 1.1),
    ],
)
def test_scores_match_hand_arithmetic(task_id, score):
    graded = grade(task_id, MIXED)
    assert (graded["task_id"], graded["num_episodes"]) == (task_id, 6)
    assert graded["score"] == pytest.approx(score)
    assert graded["breakdown"].items() >= {"graded": 5, "passes": 1, "correct": 3}.items()


@pytest.mark.parametrize("term", TERMS)
def test_scores_are_clamped_and_passing_throughout_scores_least(term):
    assert grade(term, results(("Bearish", "Bearish", 1)))["score"] == 0.999
    assert grade(term, results(("Bullish", "Bearish", 1)))["score"] == 0.001
    assert grade(term, results(("NONE", "NONE", 0)))["score"] == 0.001
    assert grade(term, [])["score"] == 0.001


@pytest.mark.parametrize(
    ("row", "field"),
    [
        ((None, "Bullish", 1), "predicted"),
        (("up", "Bullish", 1), "predicted"),
        (("Bullish", "", 1), "ground_truth"),
        (("Bullish", "Bullish", 70), "conviction"),
    ],
)
def test_a_result_that_makes_no_sense_is_refused_by_its_place(row, field):
    with pytest.raises(InputError, match=rf"episode_results\[6\]: {field}"):
        grade("long", MIXED + results(row))


@pytest.mark.parametrize("term", TERMS)
def test_an_episode_grades_itself_as_its_infos_are_graded(market, term):
    env, infos = IndicatorsEnv(market, term), []
    observation, _ = env.reset(2)
    while not env.done:
        observation, _, _, info = env.step(vary(observation))
        infos.append(info)
    assert env.grade() == grade(term, infos)
