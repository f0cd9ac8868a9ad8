import pandas as pd
import pytest

from app.findings.priced_run import price_run
from app.models import TradePlan
from app.verdict import VerdictSettings
from tests.verdict.runs import Script, bracket, steps

EXIT = ["exit_time", "exit_price", "exit_reason"]


def opposites(run):
    return price_run(run, VerdictSettings()).signals.replayed


def test_a_replay_runs_on_for_days_and_fills_in_a_gap_as_a_real_trade_would():
    world = steps(
        ("2024-01-15", {"09:15": 48_000, "09:20": 48_020}),
        ("2024-01-16", {"09:15": 48_020}),
        ("2024-01-17", {"09:15": 48_700}),
    )
    run = world.run(Script(bracket("long", 48_000, 10, 500)))
    assert opposites(run)[EXIT].values.tolist() == [
        [pd.Timestamp("2024-01-17 09:15"), 48_700, "stoploss"]
    ]


def test_the_other_side_follows_the_order_rule_too():
    world = steps(("2024-01-15", {"09:15": 48_000, "09:20": 47_950, "09:40": 47_800}))
    run = world.run(Script(bracket("long", 47_980, 100, 100)))
    exact, slipping = (price_run(run, VerdictSettings(slippage=points)) for points in (0, 5))
    assert opposites(run)["exit_reason"].tolist() == ["target"]
    # It sells at 09:21 for 47,950 and buys at 09:41 for 47,800, as the real one does the reverse.
    (real,), (slipped,) = exact.trades.itertuples(), slipping.trades["opposite_inr"]
    assert real.gross_inr == -150 * 15
    assert real.opposite_inr == pytest.approx(150 * 15 - real.costs_inr, abs=0.5)
    assert slipped == pytest.approx(real.opposite_inr - 2 * 5 * 15)


def test_both_sides_of_a_near_target_can_win():
    world = steps(("2024-01-15", {"09:15": 48_000, "09:20": 48_020, "09:40": 47_980}))
    run = world.run(Script(bracket("long", 48_000, 10, 500)))
    assert run.trades["exit_reason"].tolist() == ["target"]
    assert opposites(run)[EXIT].values.tolist() == [
        [pd.Timestamp("2024-01-15 09:40"), 47_990, "target"]
    ]


WIDE, NEAR = bracket("long", 48_000, 900, 900), bracket("long", 48_000, 10, 900)
FLAT = TradePlan.no_trade("enough")


@pytest.mark.parametrize(
    ("plans", "independent", "ends"),
    [
        ([WIDE, None, FLAT], False, ["15 11:15"]),
        ([WIDE, WIDE, FLAT, NEAR], False, ["15 11:15", "15 14:15"]),
        ([WIDE, FLAT, FLAT, NEAR], False, ["15 10:15", "15 13:15"]),
        ([FLAT, FLAT, FLAT, NEAR], False, ["16 15:30"]),
        ([FLAT, FLAT, FLAT, NEAR], True, ["15 15:30"]),
    ],
    ids=["with the real one", "two ticks", "one tick", "never closes", "independent days"],
)
def test_the_other_side_is_held_as_long_as_this_decider_holds(plans, independent, ends):
    world = steps(
        ("2024-01-15", {"09:15": 48_000, "12:30": 48_020}), ("2024-01-16", {"09:15": 48_020})
    )
    run = world.run(Script(*plans), independent_days=independent)
    assert opposites(run)["exit_time"].dt.strftime("%d %H:%M").tolist() == ends


def test_the_other_side_is_squared_off_too():
    world = steps(("2024-01-15", {"09:15": 48_000, "09:20": 48_020, "14:00": 48_050}))
    run = world.run(Script(NEAR), square_off="14:30")
    assert opposites(run)[EXIT].values.tolist() == [
        [pd.Timestamp("2024-01-15 14:30"), 48_050, "square_off"]
    ]
