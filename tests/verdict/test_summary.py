import re
from dataclasses import replace
from datetime import date

import pytest

from app.deciders import RuleDecider
from app.reporting import summary
from app.verdict import VerdictSettings, publish
from tests.verdict.runs import Oracle, Script, bracket, coin_run, oracle_run, random_walk, steps

MONEY, WORLD = r"₹[\d,]+", random_walk(20)


def verdict_on(run, **settings):
    return publish(run, VerdictSettings(**settings), excel=False, report=False)


def test_a_coin_is_called_a_coin():
    verdict = verdict_on(coin_run())
    metrics = verdict.metrics
    assert verdict.sentence == (
        f"Lost ₹{-metrics['net_inr']:,.0f} after costs; not distinguishable from coin flips "
        f"(p = {metrics['p_value']:.2f}, {metrics['trades']} trades)."
    )
    assert verdict.lines[-1] == verdict.sentence == metrics["sentence"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("info", "settings", "ending"),
    [
        ({}, {}, "; the model may remember this period"),
        ({}, {"model_cutoff": date(2025, 1, 1)}, "; the model may remember this period"),
        ({}, {"model_cutoff": date(2023, 1, 1)}, ""),
        ({"blind": True}, {}, ""),
        ({"synthetic": True}, {}, ""),
        (
            {},
            {"model_cutoff": date(2024, 1, 10)},
            rf"; past the model's cutoff it made {MONEY} \(\d+ trades, established, p.*\)",
        ),
    ],
)
def test_a_win_carries_a_doubt_while_the_model_could_know_the_days(info, settings, ending):
    assert re.fullmatch(
        rf"Made {MONEY} after costs; a profit that chance does not explain \(p < 0.001\), "
        rf"and better than coin flips \(p < 0.001, \d+ trades\){ending}\.",
        verdict_on(oracle_run(**info), **settings).sentence,
    )


@pytest.mark.slow
def test_skill_that_costs_eat_is_told_from_a_gift_for_being_wrong():
    eaten = verdict_on(oracle_run(blind=True), slippage=500).sentence
    assert re.match(rf"Lost {MONEY} after costs; still better than coin flips", eaten)
    wrong = verdict_on(WORLD.run(Oracle(WORLD, wrong=True))).sentence
    assert "; worse than coin flips (p < 0.001, " in wrong


@pytest.mark.parametrize(
    ("plans", "ticks", "sentence"),
    [
        ([], 0, "No tick has been run, so there is nothing to judge."),
        ([], 8, "No trades in 1 day, so there is nothing to judge."),
        (
            [bracket("long", 48_000, 100, 100)],
            8,
            "Made ₹1,314 after costs; too few trades to tell skill from luck "
            "(1 closed trade, 30 needed).",
        ),
        (
            [bracket("long", 48_000, 100, 100), *[None] * 5],
            8,
            "No verdict: 5 of 8 ticks got no valid reply, so this run says little about trading.",
        ),
    ],
)
def test_with_too_little_to_go_on_the_sentence_says_so(plans, ticks, sentence):
    world = steps(("2024-01-15", {"09:15": 48_000, "09:45": 48_100}))
    assert verdict_on(world.run(Script(*plans), slice(ticks))).sentence == sentence


@pytest.mark.parametrize(("invalid", "loud"), [(16, False), (17, True)])
def test_the_invalid_share_is_loud_above_a_tenth(invalid, loud):
    lines = verdict_on(WORLD.run(Script(*[None] * invalid))).lines
    assert any(re.search(rf"Invalid replies +{invalid} of 160 ticks", line) for line in lines)
    assert lines[0].startswith("WARNING: 11% of ticks got no valid reply") == loud


def test_an_unfinished_run_says_so():
    verdict = verdict_on(coin_run(planned_ticks=2000))
    assert verdict.lines[0] == "WARNING: The run is unfinished: 160 of 2,000 ticks."
    assert "after costs so far;" in verdict.sentence
    assert verdict.metrics["complete"] is False


def test_the_labels_come_first():
    run = WORLD.run(RuleDecider(), synthetic=True, decider="rules")
    verdict = verdict_on(run)
    assert verdict.lines[:2] == verdict.metrics["labels"] == run.info.labels


@pytest.mark.parametrize(
    ("decider", "words"),
    [("model", "no --model-cutoff"), ("rules", "no model was asked"), ("a:B", "cannot know")],
)
def test_the_look_ahead_line_claims_only_what_is_known(decider, words):
    assert words in "\n".join(verdict_on(coin_run(decider=decider)).lines)


def test_gross_less_costs_is_net_as_they_are_printed():
    metrics = verdict_on(coin_run()).figures
    metrics = replace(metrics, gross_inr=-2027.5, costs_inr=1620.55, net_inr=-3648.05)
    assert summary.rows(metrics)["P&L"].startswith("−₹2,028 gross − ₹1,620 costs = −₹3,648 net")
