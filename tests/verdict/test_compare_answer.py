"""What a comparison leads with, and when it may say yes."""

from dataclasses import replace

import numpy as np
import pytest

from app.findings.out_of_sample import Confirmation, OutOfSample, walk_forward
from app.findings.ranking import rank
from app.verdict.compare import Comparison
from tests.verdict.test_compare_selection import DAYS, MOVE, SWEPT, entry, windows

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
    assert "does not support trading any" in comparison.answer[0]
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
    assert words in comparison.answer[0]


def test_the_last_lines_give_each_amount_its_period_and_no_statistics():
    comparison = compared(0.8, 0, walks=True, held_edge=-0.2)
    _, held, walked, hindsight, next_step = comparison.lines[-5:]
    assert "₹60,000 from 17 Jun 2024 to 6 Sep 2024" in held
    assert "from 26 Feb 2024 to 14 Jun 2024" in walked
    assert "₹4,80,000 from 1 Jan 2024 to 14 Jun 2024" in hindsight
    assert next_step.startswith("Next")
