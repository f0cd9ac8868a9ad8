"""The headline never claims more than the two tests and the account allow."""

from dataclasses import replace

import pytest

from app.dataio import load_data
from app.deciders import RuleDecider
from app.models import Decision
from app.verdict import VerdictSettings, publish
from app.verdict.compare import compare_runs
from tests.verdict.runs import (
    Coin,
    Oracle,
    Script,
    World,
    billed,
    bracket,
    coin_run,
    oracle_run,
    random_walk,
    steps,
)
from tests.verdict.styles import Tipped

WORLD = random_walk(20)


def verdict_on(run, **settings):
    return publish(run, VerdictSettings(**settings), excel=False, report=False)


def text_of(verdict):
    return "\n".join(verdict.lines)


@pytest.fixture(scope="module")
def oracle():
    return oracle_run(blind=True)


@pytest.fixture(scope="module")
def plain(oracle, tmp_path_factory):
    """The oracle's verdict with the default settings."""
    return verdict_on(replace(oracle, out_dir=tmp_path_factory.mktemp("plain")))


@pytest.mark.slow
def test_the_rules_profit_on_real_prices_is_not_established(nse_2024):
    run = World(load_data(nse_2024).df_bn_1m).run(RuleDecider(), decider="rules", baseline=False)
    verdict = verdict_on(run)
    metrics = verdict.metrics
    assert metrics["net_inr"] > 0
    assert metrics["p_profit"] > 0.1
    assert metrics["headline"]["tone"] == "doubt"
    assert "but the profit is not established" in verdict.sentence
    assert {part["kind"] for part in metrics["rests_on"]} >= {"trade", "overnight", "old_rates"}
    assert "more trading days" in text_of(verdict)
    assert metrics["jumped_entries"] == {"entries": 4, "net_inr": -9133.13}


def test_green_needs_both_tests(plain):
    metrics = plain.metrics
    assert (metrics["headline"]["finding"], metrics["headline"]["tone"]) == ("profit", "gain")
    assert metrics["days_needed"] is None


@pytest.mark.slow
def test_beating_coin_flips_with_a_thin_profit_is_not_green(oracle, plain):
    slippage = plain.metrics["breakeven_slippage"] * 0.97
    verdict = verdict_on(oracle, slippage=slippage)
    assert verdict.metrics["headline"]["finding"] == "not_established"
    assert "though it is better than coin flips" in verdict.sentence
    assert verdict.metrics["days_needed"] > 100


@pytest.mark.slow
def test_a_steady_profit_that_either_side_would_have_made_is_not_green():
    moves = {f"{hour}:{minute}": price for hour in range(10, 15) for minute, price in SWING}
    days = (f"2024-01-{day:02}" for day in (*range(1, 6), *range(8, 13), *range(15, 20)))
    world = steps(*((day, {"09:15": 48_000, **moves}) for day in days))
    run = world.run(Script(*[bracket("long", 48_000, 50, 70)] * len(world.ticks)), blind=True)
    verdict = verdict_on(run)
    assert verdict.metrics["p_profit"] < 0.01
    assert verdict.metrics["headline"]["tone"] == "doubt"
    assert "yet not distinguishable from coin flips" in verdict.sentence


SWING = (("20", 48_060), ("30", 47_940), ("40", 48_000))


def test_a_profit_over_a_few_days_is_too_early_to_tell():
    verdict = verdict_on(WORLD.run(Oracle(WORLD), slice(9 * 8), blind=True))
    assert "too few days to tell skill from luck (9 days, 10 needed)" in verdict.sentence
    assert verdict.metrics["days_needed"] >= 1


@pytest.mark.slow
def test_trying_many_variants_raises_the_bar():
    world = random_walk(60)
    run = world.run(Tipped(world, told=0.45), blind=True, baseline=False)
    once, often = verdict_on(run), verdict_on(run, tried=100_000)
    assert once.metrics["headline"]["finding"] == "profit"
    assert often.metrics["headline"]["finding"] == "not_established"
    assert often.metrics["p_profit"] == once.metrics["p_profit"]
    assert often.metrics["p_value"] == once.metrics["p_value"]
    assert "allowing for 100,000 variants tried" in often.sentence


def test_overwhelming_skill_survives_more_variants_than_the_draws_could_allow_for(oracle):
    assert verdict_on(oracle, tried=1000).metrics["p_value_corrected"] < 0.001


def test_a_bill_without_a_rate_is_named_in_the_headline(oracle):
    verdict = verdict_on(billed(oracle, 10_000_000))
    assert "(before a model's bill of 1,600.00 in your prices' currency)" in verdict.sentence
    assert verdict.metrics["net_after_bill_inr"] == verdict.metrics["net_inr"]


@pytest.mark.slow
def test_a_bill_with_a_rate_is_taken_off_the_headline_and_the_test(oracle, plain):
    verdict = verdict_on(billed(oracle, 10_000_000), rupees_per_unit=1000)
    metrics = verdict.metrics
    assert metrics["net_inr"] == plain.metrics["net_inr"]
    assert metrics["net_after_bill_inr"] == pytest.approx(metrics["net_inr"] - 1_600_000)
    assert metrics["p_profit"] > 0.5
    assert verdict.sentence.startswith("Lost ")
    assert "after costs and a model's bill of ₹16,00,000" in verdict.sentence


def test_the_bill_says_how_many_calls_the_server_did_not_count(oracle):
    run = billed(oracle, 1000)
    run.calls[0] = replace(run.calls[0], prompt_tokens=None)
    assert "159,000 tokens in and 0 out (1 call not counted)" in text_of(verdict_on(run))


def test_a_rate_without_prices_says_that_nothing_was_taken_off(oracle):
    unpriced = replace(billed(oracle, 1000), info=oracle.info)
    assert "bill is unknown" in verdict_on(unpriced, rupees_per_unit=85).lines[0]


def test_a_bill_whose_replies_are_lost_is_called_incomplete(oracle):
    run = billed(oracle, 1000)
    verdict = verdict_on(replace(run, calls=run.calls[3:]))
    assert "incomplete: the stored replies of 3 ticks are lost" in text_of(verdict)


def test_ruin_leads_even_when_the_run_ends_in_profit():
    world = steps(
        ("2024-01-15", {"09:15": 48_000, "09:45": 47_800, "11:00": 48_900}),
    )
    plans = bracket("long", 48_000, 900, 200), bracket("long", 47_800, 1000, 200)
    verdict = verdict_on(world.run(Script(*plans)), lots=50, capital=100_000)
    assert verdict.metrics["net_inr"] > 0
    assert verdict.metrics["ruin"]["day"] == "2024-01-15"
    assert verdict.sentence.startswith("Ruined: equity fell from ₹1,00,000 to −₹")
    assert verdict.lines[0].startswith("WARNING: The losses passed the whole capital")
    assert "% of capital" not in text_of(verdict)


def test_a_fall_that_the_capital_covers_is_no_ruin():
    assert verdict_on(coin_run()).metrics["ruin"] is None


@pytest.mark.slow
def test_a_forward_run_needs_more_than_a_backtest_of_the_same_days(oracle, plain):
    backtest = plain.metrics
    forward = verdict_on(replace(oracle, info=replace(oracle.info, mode="forward"))).metrics
    assert backtest["e_value"] is None
    assert forward["p_profit"] == pytest.approx(1 / forward["e_value"])
    assert forward["p_profit"] > backtest["p_profit"]


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "tone"), [("forward", "gain"), ("rehearsal", "doubt")])
def test_a_rehearsal_is_never_green(mode, tone):
    world = random_walk(60)
    verdict = verdict_on(world.run(Oracle(world), mode=mode, baseline=False))
    assert verdict.metrics["p_profit"] < 0.01
    assert verdict.metrics["headline"]["tone"] == tone
    assert ("not forward evidence" in verdict.sentence) == (mode == "rehearsal")
    assert ("may remember" in verdict.sentence) == (mode == "rehearsal")


@pytest.mark.slow
@pytest.mark.parametrize(
    "decider", [Coin(), Oracle(WORLD), Script()], ids=["coin", "oracle", "idle"]
)
def test_compare_says_what_the_verdict_says(decider):
    run = WORLD.run(decider)
    comparison, verdict = compare_runs({"a": run}, VerdictSettings()), verdict_on(run)
    assert f"a: {verdict.sentence}" in comparison.lines
    assert comparison.table["answer"].tolist() == [verdict.metrics["headline"]["answer"]]


def test_mended_plans_and_missed_ticks_are_counted_apart_from_invalid_ones():
    plan = bracket("long", 48_000, 100, 100)
    answers = [Decision(plan, mended=True), plan, plan, plan, None]
    answers += [Decision(None, fault="the feed was stale", missed=True)] * 3
    verdict = verdict_on(steps(("2024-01-15", {"09:15": 48_000})).run(Script(*answers)))
    assert "1 of 5 ticks asked (20.0%); 1 of 4 plans to trade (25%) had levels mended" in text_of(
        verdict
    )
    assert "WARNING: 3 of 8 ticks could not be answered in time" in text_of(verdict)


@pytest.mark.parametrize(("ticks_held", "days"), [(9, ["2024-01-16"]), (3, [])])
def test_only_a_position_held_across_a_missing_day_is_warned_of(ticks_held, days):
    world = steps(*((day, {"09:15": 48_000}) for day in ("2024-01-15", "2024-01-17")))
    plans = [bracket("long", 48_000, 100, 100)] * ticks_held
    verdict = verdict_on(world.run(Script(*plans), missing_days=("2024-01-16",)))
    assert verdict.metrics["held_across_missing_days"] == days
    assert ("with no bars (2024-01-16), in trade 1," in verdict.lines[0]) == bool(days)


def test_every_verdict_has_the_direction_line(plain):
    assert plain.metrics["direction"]["hit_rate_pct"] == 100
    assert "100% of 120 plans had the right side" in text_of(plain)
    assert "  Direction  " in text_of(verdict_on(WORLD.run(Script(), slice(8))))


def test_a_warning_about_the_inputs_comes_first():
    warning = "banknifty_1m.csv names NIFTY."
    assert verdict_on(coin_run(warnings=(warning,))).lines[0] == warning


def test_a_notebook_shows_the_verdict_with_users_text_escaped():
    verdict = verdict_on(coin_run(decider="<script>:Mine"))
    page = verdict._repr_html_()
    assert verdict.sentence in page
    assert "&lt;script&gt;:Mine" in page
    assert "<script>" not in page
    assert repr(verdict).endswith(f"{verdict.sentence}>")
