import re
from dataclasses import replace

import pytest

from app.deciders import RuleDecider
from app.findings.figures import Subtotal
from app.reporting import summary
from tests.verdict.runs import (
    Oracle,
    Script,
    billed,
    bracket,
    coin_run,
    figures_of,
    oracle_run,
    random_walk,
    steps,
    verdict_on,
)

WORLD = random_walk(20)


def test_the_last_lines_give_the_answer_and_what_to_do_next():
    verdict = verdict_on(coin_run())
    metrics = verdict.metrics
    assert verdict.sentence.startswith(f"Lost ₹{-metrics['net_inr']:,.0f} after costs")
    assert "no better than a coin" in verdict.sentence
    assert verdict.lines[-2] == verdict.sentence == metrics["sentence"]
    assert verdict.lines[-1].startswith("What next: Do not trade")
    assert verdict.lines[-1].endswith(metrics["headline"]["next_step"])


@pytest.mark.parametrize("run", [coin_run, oracle_run])
def test_the_summary_has_no_statisticians_words(run):
    words = " ".join(verdict_on(billed(run(), 1), tried=3).lines)
    assert "times in 100" in words or "in 100 times" in words
    assert not re.search(r"\bp [=<]|p-value|\bticks?\b|mended|habit", words)


@pytest.mark.slow
def test_skill_that_costs_eat_is_told_from_a_gift_for_being_wrong():
    eaten = verdict_on(oracle_run(blind=True), slippage=500, capital=1e7).sentence
    assert re.match(r"Lost .* sides better than a coin", eaten)
    assert "worse than a coin" in verdict_on(WORLD.run(Oracle(WORLD, wrong=True))).sentence


@pytest.mark.parametrize(
    ("plans", "ticks", "finding", "words"),
    [
        ([], 0, "empty", "nothing to judge"),
        ([], 8, "no_trades", "every 60 minutes from 09:15 to 15:15"),
        # 100 points on 15 units, less 185.81 of charges and 60 of slippage
        ([bracket("long", 48_000, 100, 100)], 8, "too_few", "Made ₹1,254"),
        ([bracket("long", 48_000, 100, 100), *[None] * 5], 8, "invalid", "5 of 8"),
    ],
)
def test_with_too_little_to_go_on_the_last_lines_say_so(plans, ticks, finding, words):
    world = steps(("2024-01-15", {"09:15": 48_000, "09:45": 48_100}))
    verdict = verdict_on(world.run(Script(*plans), slice(ticks)))
    assert verdict.metrics["headline"]["finding"] == finding
    assert words in " ".join(verdict.lines[-2:])


@pytest.mark.parametrize(("invalid", "loud"), [(16, False), (17, True)])
def test_the_invalid_share_is_loud_above_a_tenth(invalid, loud):
    lines = verdict_on(WORLD.run(Script(*[None] * invalid))).lines
    assert any(re.search(rf"Invalid replies +{invalid} of 160", line) for line in lines)
    assert lines[0].startswith("WARNING: 11%") == loud


def test_a_run_that_asked_no_model_has_no_line_on_replies():
    assert "Invalid replies" not in summary.rows(
        replace(verdict_on(coin_run()).figures, model=None)
    )


@pytest.mark.parametrize(("net", "words"), [(1.0, "profit is gone"), (-1.0, "would break even")])
def test_the_line_on_slippage_speaks_of_a_profit_only_if_there_is_one(net, words):
    figures = replace(verdict_on(coin_run()).figures, net_inr=net, breakeven_slippage=0.2)
    assert summary.slippage(figures).endswith(f"{words} at 0.2")


def test_an_unfinished_run_says_so():
    verdict = verdict_on(coin_run(planned_ticks=2000))
    assert "unfinished: 160 of 2,000" in verdict.lines[0]
    assert "so far" in verdict.sentence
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


def test_no_amount_is_moved_to_make_the_figures_add_up():
    metrics = replace(
        figures_of(coin_run()), gross_inr=-2027.5, costs_inr=1620.55, net_inr=-3648.05
    )
    assert re.findall(r"₹[\d,]*\d", summary.rows(metrics)["P&L"]) == ["₹2,028", "₹1,621", "₹3,648"]


def test_an_instrument_in_which_every_signal_was_declined_has_no_result():
    run = steps(("2024-01-15", {"09:15": 48_000})).run(Script(bracket("long", 48_000, 900, 900)))
    figures = figures_of(run, risk=100)
    figures.pricings["future"] = figures_of(run).pricings["index"]
    assert re.match(r"index not traded .*, future −₹246", summary.rows(figures)["Side by side"])


def test_a_bill_with_no_prices_names_only_the_flags_that_it_lacks():
    figures = figures_of(billed(coin_run(), 1))
    unpriced = replace(figures.model_bill, cost=None)
    alone = summary.bill(replace(figures, model_bill=unpriced))
    assert "--price-in" in alone
    assert "--model-price" not in alone
    unpriced = replace(unpriced, unpriced_models=["big"])
    assert "--model-price for big" in summary.bill(replace(figures, model_bill=unpriced))


@pytest.mark.parametrize("left", [True, False])
@pytest.mark.parametrize(("trades", "words"), [([4], "A position was"), ([4, 9], "2 positions")])
def test_the_warning_on_missing_days_counts_the_positions(trades, words, left):
    figures = replace(
        figures_of(coin_run()),
        held_across_missing_days=["2024-01-16"],
        trades_across_missing_days=Subtotal(trades, 0.0),
        left_before_missing_days=left,
    )
    assert summary.notices(figures)[-1].startswith(f"WARNING: {words}")
