import json
from pathlib import Path

import pandas as pd
import pytest

from tests.pairs.markets import DAY
from tests.pairs.pseudocode import literal_trades

HEADER = "bar,nifty_position,banknifty_position\n"


@pytest.fixture
def ours(market):
    return literal_trades(*market)


@pytest.fixture
def grade(pairs, market):
    def run(trades, *words, expected=None):
        text = trades if isinstance(trades, str) else trades.to_csv(index=False)
        Path("mine.csv").write_text(text)
        if expected is not None:
            text = expected if isinstance(expected, str) else json.dumps(expected)
            Path("expected.json").write_text(text)
            words = (*words, "--expected", "expected.json")
        return pairs("grade", "mine.csv", *words)

    return run


@pytest.mark.slow
def test_our_own_files_pass(pairs, market):
    pairs(excel=True)
    for name in ("trades.csv", "trades.parquet", "trades.xlsx"):
        done = pairs("grade", Path("result-pairs", name))
        assert done.code == 0
        assert done.out.endswith("ours on every bar.\n\nPASS: within every tolerance.\n")
    expected = ["--expected", "result-pairs/metrics.json"]
    assert pairs("grade", "result-pairs/trades.csv", *expected).code == 0


def test_no_cooldown_fails_at_the_first_entry_inside_one(grade, market, ours):
    hasty = literal_trades(*market, cooldown=0)
    row = (hasty["bar"][: len(ours)] != ours["bar"]).idxmax()
    exited = ours["bar"][row - 1] - 1
    done = grade(hasty)
    assert done.code == 1
    assert f"part from ours at bar {hasty['bar'][row]}," in done.out
    assert f"exit signal at bar {exited} starts a cooldown" in done.out
    assert f"until bar {exited + 31}." in done.out
    assert "with no cooldown" in done.out
    assert "FAIL: Changes a leg" in done.out


def test_same_bar_execution_fails_at_the_first_signal(grade, market, ours):
    signal = ours["bar"][0] - 1
    done = grade(ours.assign(bar=ours["bar"] - 1))
    assert done.code == 1
    assert f"at bar {signal}, {market[0]['Date'][signal]:%Y-%m-%d %H:%M}" in done.out
    assert "with same-bar execution" in done.out
    assert "FAIL: P&L" in done.out


@pytest.mark.slow
def test_other_usual_slips_are_named(grade, market, ours):
    slips = {
        "execution one bar late": ours.assign(bar=ours["bar"] + 1),
        "long and short swapped": ours * [1, -1, -1],
        "a cooldown of 29 bars": literal_trades(*market, cooldown=29),
        "ddof=0": literal_trades(
            *market, entry_z=2 * (59 / 60) ** 0.5, exit_z=0.5 * (59 / 60) ** 0.5
        ),
    }
    for name, trades in slips.items():
        assert f"ours would be with {name}" in grade(trades).out


def test_no_cause_is_guessed_for_trades_that_match_no_known_slip(grade, market):
    out = grade(literal_trades(*market, entry_z=1.7)).out
    assert "part from ours" in out
    assert "would be with" not in out


def test_a_trade_during_the_warm_up_is_explained(grade):
    assert "the window is warming up" in grade(HEADER + "0,1,-1\n").out


def test_no_trades_fail(grade, ours):
    done = grade(HEADER)
    assert done.code == 1
    assert f"at bar {ours['bar'][0]}," in done.out


def test_an_unhedged_leg_fails_on_exposure_whatever_its_figures(grade):
    done = grade(HEADER + "100,1,0\n110,0,0\n", expected={"total_trades_per_leg": 2})
    assert done.out.endswith("FAIL: Exposure.\n")


def test_rows_that_change_nothing_or_follow_the_last_bar_are_left_out(grade, ours):
    every_bar = ours.set_index("bar").reindex(range(4 * DAY)).ffill().fillna(0).reset_index()
    beyond = every_bar.tail(1).assign(bar=4 * DAY, nifty_position=1, banknifty_position=1)
    done = grade(pd.concat([every_bar, beyond]))
    assert done.code == 0
    assert f"left out {4 * DAY - len(ours):,} rows with no change" in done.out
    assert f"left out the trade at bar {4 * DAY}" in done.out


def test_flags_count_on_either_side_of_the_word_grade(pairs, grade, market):
    assert grade(literal_trades(*market, cooldown=0), "--cooldown", 0).code == 0
    Path("data").rename("moved")
    assert pairs("--cooldown", 0, "--data-dir", "moved", "grade", "mine.csv").code == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("total_trades_per_leg", 0.05),
        ("total_pnl", 0.02),
        ("max_drawdown", 0.02),
        ("annualized_sharpe", 0.05),
    ],
)
def test_each_tolerance_is_a_share_of_the_expected_figure(pairs, grade, ours, name, allowed):
    pairs()
    figure = json.loads(Path("result-pairs/metrics.json").read_bytes())[name]
    for off, code in ((allowed, 0), (-allowed, 0), (allowed + 1e-4, 1), (-allowed - 1e-4, 1)):
        assert grade(ours, expected={name: figure / (1 + off)}).code == code


def test_expected_figures_may_bring_their_own_tolerances(grade, ours):
    truth = {"total_trades_per_leg": len(ours) * 1.25, "total_spread_entries": 1}
    strict = grade(ours, expected={"id": "medium", "ground_truth": truth})
    assert strict.code == 1
    assert "expected figures come from other bars" in strict.out
    lenient = {"ground_truth": truth, "tolerances": {"total_trades_per_leg": 0.3}}
    assert grade(ours, expected=lenient).code == 0


@pytest.mark.parametrize("figure", [0, None])
def test_only_itself_matches_a_figure_that_is_zero_or_undefined(grade, ours, figure):
    assert grade(ours, expected={"total_pnl": figure}).code == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("bar,nifty_position\n70,1\n", "banknifty_position"),
        (HEADER + "70,1,-1\n80,flat,0\n", "row 3: nifty_position is 'flat', not a number"),
        (HEADER + "70,1,\n", "row 2: banknifty_position is empty"),
        (HEADER + "70,1,-0.35\n", "trade 1 of 1: banknifty_position is -0.35. A position is"),
        (HEADER + "70.5,1,-1\n", "bar is 70.5"),
        (HEADER + "-1,1,-1\n", "bar is -1"),
        (HEADER + "70,1,-1\n70,0,0\n", "trade 2 of 2: bar is 70. Give each bar once"),
        (HEADER + "80,1,-1\n70,0,0\n", "rising order"),
        (HEADER + "1501,1,-1\n", "The data ends at bar 1499"),
    ],
)
def test_a_malformed_trades_file_is_refused_with_its_place(grade, text, message):
    done = grade(text)
    assert done.code == 2
    assert "mine.csv" in done.err
    assert message in done.err


@pytest.mark.parametrize(
    ("expected", "message"),
    [
        ("total_pnl = 1", "is not JSON"),
        ([1], "must hold names with their figures"),
        ({"total_spread_entries": 5}, "has none of"),
        ({"total_pnl": 1, "sharpe": 1}, "'sharpe' is not a figure"),
        ({"total_pnl": "1"}, "total_pnl is '1', not a number"),
        ('{"total_pnl": NaN}', "not a number"),
        ({"total_pnl": 1, "tolerances": {"total_pnl": 2}}, "Write 2% as 0.02"),
        ({"total_pnl": 1, "format_version": 99}, "newer"),
        ({"total_pnl": 1, "fill": "next-close"}, "--fill"),
    ],
)
def test_a_malformed_expected_file_is_refused(grade, expected, message):
    done = grade(HEADER, expected=expected)
    assert done.code == 2
    assert "expected.json" in done.err
    assert message in done.err
