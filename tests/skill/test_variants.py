"""Several models and prompts in one folder."""

from pathlib import Path

import pandas as pd
import pytest

from tests.skill.stand_ins import BARS, ask, at_random, foresees, result

pytestmark = pytest.mark.slow

DIRECTION = "--only", "direction", "--probes", 0


def entrants():
    return result()["variants"]["entrants"]


def test_another_model_gets_the_same_moments_and_is_a_second_try(market):
    ask(market, foresees(BARS), *DIRECTION, "--moments", 42, "--model", "wise")
    alone = result()["direction"]["p_value"]
    assert result()["variants"]["sentence"] is None

    assert len(ask(market, at_random, *DIRECTION, "--model", "dice")) == 42
    times = pd.read_parquet("out/answers.parquet").groupby("variant")["time"].agg(list)
    assert times[1] == times[2]
    assert (result()["variant"], result()["tries"]) == (2, 2)
    assert entrants()[0]["evidence"]["p_value"] == pytest.approx(2 * alone, rel=0.01)
    assert (result()["variants"]["leader"], result()["variants"]["better"]) == (1, True)

    assert ask(market, at_random, *DIRECTION, "--model", "wise", "--tried", 10) == []
    assert (result()["variant"], result()["tries"]) == (1, 10)
    assert result()["direction"]["p_value"] == pytest.approx(10 * alone, rel=0.01)


def test_a_later_variant_needs_stronger_evidence_than_an_earlier_one(market):
    for model in ("first", "second"):
        ask(market, foresees(BARS), *DIRECTION, "--model", model)
    first, second = (one["evidence"]["p_value"] for one in entrants())
    assert second == pytest.approx(4 * first, rel=0.01)


def test_a_cutoff_and_a_count_of_tries_hold_once_they_have_been_given(market):
    ask(market, foresees(BARS), *DIRECTION, "--model-cutoff", "2024-01-02", "--tried", 50)
    ask(market, foresees(BARS), *DIRECTION, "--temperature", 0)
    assert (result()["direction"]["after"], result()["tries"]) == ("2024-01-02", 50)
    ask(market, foresees(BARS), *DIRECTION, "--model", "another")
    assert result()["direction"]["after"] is None


def test_another_question_about_other_days_leaves_the_forecasts_alone(market):
    ask(market, foresees(BARS), *DIRECTION, "--end", "2024-01-08")
    before = entrants()[0]["evidence"]
    ask(market, at_random, "--only", "memory", "--start", "2024-01-09")
    assert entrants()[0]["evidence"] == before
    assert before["all_calls"]["calls"] == 36


def test_edited_prompts_and_other_settings_are_variants_and_luck_makes_none_better(market):
    Path("mine").mkdir()
    for wording in ("Up?", "Down?"):
        Path("mine/skill_forecast.txt").write_text(wording)
        ask(market, at_random, *DIRECTION, "--moments", 30, "--prompts", "mine")
    ask(market, at_random, *DIRECTION, "--temperature", 0)
    assert [one["name"] for one in entrants()] == [
        *["stand-in, prompts mine, temperature 0.6"] * 2,
        "stand-in, temperature 0.0",
    ]
    assert result()["variants"]["better"] is False
    assert result()["variants"]["sentence"].startswith("No variant is better")


def test_a_variant_that_was_stopped_counts_as_a_try_and_shows_no_figures(market):
    ask(market, foresees(BARS), *DIRECTION, "--model", "stopped", "--max-calls", 40)
    ask(market, at_random, *DIRECTION)
    assert result()["tries"] == 2
    assert entrants()[0]["evidence"] is None
    assert result()["variants"]["leader"] is None


def test_each_variant_is_judged_after_its_own_cutoff(market):
    ask(market, foresees(BARS), *DIRECTION, "--model", "old", "--model-cutoff", "2024-01-02")
    ask(market, at_random, *DIRECTION)
    assert [one["evidence"]["all_calls"]["calls"] for one in entrants()] == [36, 48]
    assert entrants()[1]["shared_forecasts"] == 36
