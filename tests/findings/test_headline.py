"""The headline never claims more than the two tests and the account allow."""

import html
from dataclasses import replace
from datetime import date

import pytest

from app.dataio import load_data
from app.deciders import RuleDecider
from app.findings.headline import next_step
from app.models import Decision
from app.reporting import summary
from app.verdict import VerdictSettings, publish
from app.verdict.compare import compare_runs
from tests.verdict.runs import (
    Coin,
    Oracle,
    Remembers,
    Script,
    World,
    billed,
    bracket,
    coin_run,
    oracle_run,
    random_walk,
    steps,
    verdict_on,
)
from tests.verdict.styles import Tipped

WORLD = random_walk(20)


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
def test_the_rules_on_real_prices_lose_once_orders_follow_their_signals(nse_2024):
    data = load_data(nse_2024)
    missing = ("2024-02-01", "2024-03-04", "2024-04-05", "2024-05-07", "2024-07-10")
    verdict = verdict_on(
        World(data.df_bn_1m).run(RuleDecider(), decider="rules", missing_days=missing)
    )
    metrics = verdict.metrics
    assert metrics["net_inr"] < 0 < metrics["gross_inr"] < metrics["timing"]["simulated_inr"]
    assert (metrics["headline"]["finding"], metrics["headline"]["tone"]) == ("loss", "loss")


def test_green_needs_both_tests(plain):
    metrics = plain.metrics
    assert (metrics["headline"]["finding"], metrics["headline"]["tone"]) == ("profit", "gain")
    assert metrics["days_needed"] is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("info", "cutoff", "finding"),
    [
        ({}, None, "may_remember"),
        ({}, date(2025, 1, 1), "may_remember"),
        ({}, date(2024, 1, 24), "too_few"),
        ({}, date(2024, 1, 3), "profit"),
        ({}, date(2023, 1, 1), "profit"),
        ({"synthetic": True}, None, "profit"),
        ({"decider": "mine:Code"}, None, "profit"),
    ],
)
def test_green_needs_days_that_the_model_cannot_remember(info, cutoff, finding):
    verdict = verdict_on(oracle_run(**info), model_cutoff=cutoff)
    top = verdict.metrics["headline"]
    assert (top["finding"], top["tone"] == "gain") == (finding, finding == "profit")
    assert ("banknifty skill" in verdict.sentence) == (finding == "may_remember")


def test_code_that_asks_a_model_may_remember_too_and_is_not_told_to_run_blind():
    top = verdict_on(billed(oracle_run(decider="mine:Agent"), 1)).metrics["headline"]
    assert top["finding"] == "may_remember"
    assert "--model-cutoff" in top["next_step"]
    assert "--blind" not in top["next_step"]


@pytest.mark.slow
def test_with_a_cutoff_all_that_is_said_of_luck_is_of_the_days_after_it():
    world, cutoff = random_walk(), date(2024, 1, 26)
    run = world.run(Remembers(world, cutoff))
    split = verdict_on(run, model_cutoff=cutoff).figures
    later = publish(run, VerdictSettings(), start=date(2024, 1, 27), excel=False, report=False)
    assert split.tested.p_profit == later.figures.p_profit > 0.05
    assert split.p_value < 0.05 < split.tested.p_value == later.figures.p_value
    rows, alone = summary.rows(split), summary.rows(later.figures)
    assert "20 days after" in rows["Tested on"]
    for name in ("Luck", "Coin flips", "Direction"):
        assert rows[name] == alone[name]
    assert next_step(split) == next_step(later.figures)


@pytest.mark.slow
@pytest.mark.parametrize("told", [0.45, 0.55])
def test_a_lone_run_survives_just_the_tries_that_it_says(told):
    world = random_walk(60)
    run = world.run(Tipped(world, told=told), blind=True)
    alone = verdict_on(run)
    tries = alone.metrics["tries_survived"]
    assert alone.metrics["headline"]["answer"] == "Probably, if a first try"
    assert (f"up to {tries:,} tries" if tries <= 1000 else "over 1,000 tries") in alone.sentence
    last, failed = (verdict_on(run, tried=n) for n in (tries, tries + 1))
    assert last.metrics["headline"]["answer"] == "Probably"
    assert failed.metrics["headline"]["finding"] == "not_established"
    assert f"{tries + 1:,} variants" in failed.sentence
    for test in ("p_profit", "p_value"):
        assert failed.metrics[test] == alone.metrics[test]


@pytest.mark.slow
def test_beating_coin_flips_with_a_thin_profit_is_not_green(oracle, plain):
    slippage = plain.metrics["breakeven_slippage"] * 0.97
    verdict = verdict_on(oracle, slippage=slippage)
    assert verdict.metrics["headline"]["finding"] == "not_established"
    assert verdict.metrics["p_value"] < 0.05
    assert "more trading days" in verdict.lines[-1] or "century" in verdict.lines[-1]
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
    assert "a coin" in verdict.sentence


SWING = (("20", 48_060), ("30", 47_940), ("40", 48_000))


def test_a_profit_over_a_few_days_is_too_early_to_tell():
    verdict = verdict_on(WORLD.run(Oracle(WORLD), slice(9 * 8), blind=True))
    assert "too few days to tell skill from luck (9 days, 10 needed)" in verdict.sentence
    assert verdict.metrics["days_needed"] >= 1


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
    assert "incomplete: the stored replies of 3 decisions are lost" in text_of(verdict)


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
    assert ("memory" in verdict.sentence) == (mode == "rehearsal")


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
    counts = [verdict.metrics[f"{kind}_ticks"] for kind in ("asked", "invalid", "mended", "missed")]
    assert counts == [5, 1, 1, 3]
    assert "1 of 4 plans" in summary.replies(verdict.figures)
    assert verdict.lines[1].startswith("WARNING: 3 of 8")


@pytest.mark.parametrize(("ticks_held", "days"), [(9, ["2024-01-16"]), (3, [])])
def test_only_a_position_held_across_a_missing_day_is_warned_of(ticks_held, days):
    world = steps(*((day, {"09:15": 48_000}) for day in ("2024-01-15", "2024-01-17")))
    plans = [bracket("long", 48_000, 100, 100)] * ticks_held
    verdict = verdict_on(world.run(Script(*plans), missing_days=("2024-01-16",)))
    assert verdict.metrics["held_across_missing_days"] == days
    assert ("with no bars (2024-01-16), in trade 1," in verdict.lines[0]) == bool(days)


def test_every_verdict_has_the_direction_line(plain):
    assert plain.metrics["direction"]["hit_rate_pct"] == 100
    assert "100% of 120 plans" in text_of(plain)
    assert "  Direction  " in text_of(verdict_on(WORLD.run(Script(), slice(8))))


def test_a_warning_about_the_inputs_comes_first():
    warning = "banknifty_1m.csv names NIFTY."
    assert verdict_on(coin_run(warnings=(warning,))).lines[0] == warning


def test_a_notebook_shows_the_verdict_with_users_text_escaped():
    verdict = verdict_on(coin_run(decider="<script>:Mine"))
    page = verdict._repr_html_()
    assert html.escape(verdict.sentence) in page
    assert "&lt;script&gt;:Mine" in page
    assert "<script>" not in page
    assert repr(verdict).endswith(f"{verdict.sentence}>")
