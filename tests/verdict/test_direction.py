from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.accounting.costs import round_trip_points
from app.config import VerdictSettings
from app.findings.direction import hit_rate_interval, score, score_plans
from app.models import BasketPlan, Leg
from app.results import RunInfo

COST = 13.0


def scored(said_up, moves, tries=1):
    moves = np.asarray(moves, float)
    return score(np.asarray(said_up, bool), moves, np.full(len(moves), COST), tries)


def calls(right, wrong, size=130.0):
    """As many rises as falls, of one size."""
    moves = np.resize([size, -size], right + wrong)
    return (moves > 0) ^ (np.arange(right + wrong) >= right), moves


def trade_log(*rows):
    log = pd.DataFrame(rows, columns=["timestamp", "type", "last_price"])
    status = np.where(log["type"] == "none", "No trade", "Trade")
    return log.assign(timestamp=pd.to_datetime(log["timestamp"]), status=status)


@pytest.mark.slow
def test_the_p_value_and_the_interval_are_those_of_scipy():
    from scipy import stats

    dice = np.random.default_rng(0)
    for size in (3, 30, 400, 5000):
        moves = dice.normal(20, 100, size)
        said_up = (moves > 0) ^ (dice.random(size) < 0.47)
        table = [[sum((said_up == a) & ((moves > 0) == b)) for b in (1, 0)] for a in (1, 0)]
        hits = table[0][0] + table[1][1]
        wilson = stats.binomtest(hits, size).proportion_ci(0.9, "wilson")
        result = scored(said_up, moves)
        assert result.p_value == pytest.approx(stats.fisher_exact(table, "greater").pvalue)
        assert result.interval == pytest.approx([100 * end for end in wilson], abs=1e-5)


def test_an_interval_stays_between_none_and_all():
    assert hit_rate_interval(0, 7)[0] == 0
    assert hit_rate_interval(7, 7)[1] == 100


@pytest.mark.parametrize(
    ("right", "wrong", "finding"),
    [(200, 200, "none_that_pays"), (240, 160, "skill"), (52, 48, "undecided"), (29, 0, None)],
)
def test_each_finding(right, wrong, finding):
    assert scored(*calls(right, wrong)).finding == finding


def test_beating_chance_by_too_little_to_pay_is_not_called_skill():
    result = scored(*calls(5200, 4800))
    assert result.p_value < 0.001
    assert result.finding == "none_that_pays"


def test_always_up_earns_nothing_from_a_rising_market():
    result = scored([True] * 400, [100] * 300 + [-100] * 100)
    assert result.hit_rate_pct == 75
    assert result.p_value == 1
    assert result.finding == "undecided"


def test_a_model_that_is_right_on_small_moves_loses_points():
    result = scored([True] * 4, [10, 10, 10, -490])
    assert result.hit_rate_pct == 75
    assert result.points_per_call == -115
    assert result.break_even_pct == 55


def test_a_move_of_zero_is_left_out():
    assert scored([True, True], [0, 5]).forecasts == 1
    assert scored([True], [0]) is None


def test_other_tries_raise_the_p_value():
    once, four_times = (scored(*calls(60, 40), tries) for tries in (1, 4))
    assert four_times.p_value == pytest.approx(4 * once.p_value)
    assert (once.finding, four_times.finding) == ("skill", "undecided")


def test_only_plans_to_trade_with_a_whole_stretch_after_them_are_scored():
    log = trade_log(
        ("2024-01-02 12:15", "long", 48000),
        ("2024-01-02 13:15", "none", 48100),
        ("2024-01-02 14:15", "short", 47000),
        ("2024-01-02 15:15", "long", 47040),  # a quarter of an hour
        ("2024-01-02 15:30", "long", 47500),  # the night
        ("2024-01-03 09:15", "long", 49000),  # the run ends
    )
    result = score_plans(log, RunInfo("rules"), VerdictSettings(slippage=3))
    charges = round_trip_points("BANKNIFTY", log["timestamp"][0].date(), 47500)
    assert result.forecasts == 2
    assert result.points_per_call == 30
    assert result.round_trip_points == pytest.approx(charges + 2 * 3)
    assert result.hit_rate_pct == 50


@pytest.mark.parametrize(
    ("legs", "points"),
    [
        ([("buy", "CE")], 100),
        ([("sell", "PE"), ("buy", "FUT")], 100),
        ([("buy", "PE"), ("sell", "CE")], -100),
        ([("sell", "CE"), ("sell", "PE")], None),
        ([], None),
    ],
)
def test_a_basket_is_scored_if_all_its_legs_gain_from_the_same_move(legs, points):
    log = trade_log(("2024-01-02 09:15", "in words", 48000), ("2024-01-02 10:15", "none", 48100))
    plan = BasketPlan(legs=[Leg(side=side, type=kind) for side, kind in legs], reason="")
    baskets = log[:1].assign(event="plan", note=plan.model_dump_json())
    result = score_plans(log, RunInfo("mine:Own"), VerdictSettings(), baskets)
    assert (result and result.points_per_call) == points


def test_a_run_with_no_plan_to_trade_has_no_score():
    log = trade_log(("2024-01-02 09:15", "none", 48000), ("2024-01-02 10:15", "none", 48100))
    for rows in (log, log[:0]):
        assert score_plans(rows, RunInfo("rules"), VerdictSettings()) is None


def test_tried_variants_and_the_daily_looks_of_a_forward_run_are_allowed_for():
    rows = []
    for day, (side, move) in enumerate([("long", 50), ("short", -50)] * 5, start=1):
        rows += [
            (f"2024-01-{day} 09:15", side, 48000),
            (f"2024-01-{day} 10:15", "none", 48000 + move),
        ]
    log, info, settings = trade_log(*rows), RunInfo("rules"), VerdictSettings()
    plain = score_plans(log, info, settings).p_value
    assert score_plans(log, info, replace(settings, tried=3)).p_value == pytest.approx(3 * plain)
    assert score_plans(log, replace(info, mode="forward"), settings).p_value == pytest.approx(
        10 * plain
    )
