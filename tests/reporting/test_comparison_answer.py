"""What a comparison leads with, and when it may say yes."""

from dataclasses import replace

import numpy as np
import pytest

from app.findings.figures import Cutoff
from app.findings.metrics import narrowed
from app.findings.out_of_sample import Confirmation, OutOfSample, walk_forward
from app.findings.ranking import rank
from app.verdict.compare import Comparison
from tests.findings.test_ranking import DAYS, MOVE, SWEPT, entry, windows

HOLD_OUT = DAYS[SWEPT].item()


def pnl(edge, seed, days=SWEPT):
    noise = np.random.default_rng(seed).normal(0, MOVE, days)
    return (noise - noise.mean() + edge * MOVE).round(2)


def compared(*edges, held_edge=None, walks=False, hold_out=None):
    (ranking,) = rank([entry(f"run{n}", pnl(edge, n)) for n, edge in enumerate(edges)])
    unseen = OutOfSample(hold_out=hold_out)
    if walks:
        unseen = replace(unseen, walk=walk_forward(ranking, windows(40, 20, SWEPT)))
    if held_edge is not None:
        metrics = entry("held", pnl(held_edge, 9, 60), DAYS[SWEPT:]).metrics
        held = Confirmation(ranking.best.name, metrics, "", of_the_best=True)
        unseen = replace(unseen, hold_out=HOLD_OUT, confirmations=[held], confirmed=1)
    return Comparison([ranking], unseen)


def test_a_run_that_only_lost_least_is_not_praised():
    comparison = compared(-0.1, -2, held_edge=0.8)
    assert comparison.rankings[0].beaten == 1
    assert "does not support trading any" in comparison.conclusion.lead
    text = "\n".join(comparison.lines)
    assert "run0 lost least" in text
    assert "did best" not in text
    assert "beats" not in text


@pytest.mark.parametrize(
    ("unseen", "words"),
    [
        ({}, "not been tested"),
        ({"walks": True}, "supports choosing"),
        ({"walks": True, "hold_out": HOLD_OUT}, "does not support"),
        ({"walks": True, "held_edge": -0.2}, "does not support"),
        ({"walks": True, "held_edge": 0.05}, "does not support"),
        ({"walks": True, "held_edge": 0.8}, "supports trading run0"),
    ],
)
def test_the_days_kept_back_outweigh_the_walk_and_the_walk_outweighs_hindsight(unseen, words):
    comparison = compared(0.8, 0, **unseen)
    assert comparison.rankings[0].best.headline.tone == "gain"
    assert words in comparison.conclusion.lead


def by_a_model(one, cutoff=None, blind=False, **doubts):
    own = one.metrics
    timing = replace(own.timing, **doubts)
    cutoff = cutoff and Cutoff(str(DAYS[cutoff]), own, own)
    own = replace(own, decider="model", synthetic=False, blind=blind, cutoff=cutoff, timing=timing)
    return replace(one, metrics=narrowed(own, one.record))


@pytest.mark.parametrize(
    ("facts", "finding", "days_tested"),
    [
        ({}, "may_remember", 80),
        ({"blind": True, "too_slow": True}, "too_slow", 80),
        ({"blind": True, "old_fills": True}, "old_fills", 80),
        ({"cutoff": 99}, "too_few", 20),
        ({"cutoff": 39}, "profit", 80),
        ({"blind": True}, "profit", 80),
    ],
)
def test_a_doubt_about_any_run_that_the_walk_chose_holds_for_the_walk(facts, finding, days_tested):
    early = np.arange(SWEPT) < 60
    coded, model = entry("coded", pnl(1 + early, 0)), entry("model", pnl(2.5 - early * 1.5, 1))
    (ranking,) = rank([coded, by_a_model(model, **facts)])
    walk = walk_forward(ranking, windows(40, 20, SWEPT))
    assert {step.chosen.name for step in walk.steps} == {"coded", "model"}
    assert (walk.headline.finding, walk.metrics.tested.days) == (finding, days_tested)
    assert ranking.best.headline.finding == finding
    for unseen in (OutOfSample(), OutOfSample(walk=walk)):
        lead = Comparison([ranking], unseen).conclusion.lead
        assert ("does not support" in lead) == (finding != "profit")


def test_the_last_lines_give_each_amount_its_period_and_no_statistics():
    comparison = compared(0.8, 0, walks=True, held_edge=-0.2)
    _, held, walked, hindsight, next_step = comparison.lines[-5:]
    assert "₹60,000 from 17 Jun 2024 to 6 Sep 2024" in held
    assert "from 26 Feb 2024 to 14 Jun 2024" in walked
    assert "₹4,80,000 from 1 Jan 2024 to 14 Jun 2024" in hindsight
    assert next_step.startswith("What next")
