import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from app.cli import main
from app.pairs.pnl import PLACES
from app.storage.files import claim
from tests.conftest import real
from tests.pairs.markets import DAY, frames, walks, write_market
from tests.pairs.pseudocode import literal_trades
from tests.support.paths import ROOT

OUT = Path("result-pairs")


def metrics(folder=OUT):
    return json.loads((folder / "metrics.json").read_text(encoding="utf-8"))


def written_trades():
    return pd.read_parquet(OUT / "trades.parquet").iloc[:, :3]


def contents(folder):
    return {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.slow
def test_real_data_gives_the_figures_of_an_independent_implementation(pairs, nse_2024):
    done = pairs("--data-dir", nse_2024)
    found = metrics()
    assert {
        fill: [round(figures[name], places) for name, places in PLACES.items()]
        for fill, figures in found["fills"].items()
    } == {
        "signal-close": [1376, 688, 661.60, 3498.55, 0.3094],
        "next-close": [1376, 688, -50.95, 3884.05, -0.0244],
    }
    assert (found["bars"], found["total_pnl"]) == (57_960, 661.60)
    assert round(found["max_exposure_ratio"], 2) == 0.38
    assert "167 bars outside the session" in done.out
    assert "Synthetic" not in done.out
    assert "On average a trade made 0.96 points, and paid 24.32 in costs." in done.out
    assert "5 missing days" in done.out


@pytest.mark.slow
def test_a_checkout_runs_on_the_sample_and_says_that_it_is_synthetic(pairs, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    done = pairs("--out-dir", tmp_path, "--end", "2023-12-29")
    assert done.code == 0
    assert "Synthetic data" in done.out
    assert "Synthetic data" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert metrics(tmp_path)["synthetic"] is True
    assert pd.read_csv(tmp_path / "trades.csv")["synthetic"].tolist()[:1] == [True]


def test_fill_chooses_the_figures_at_the_top(pairs, market):
    pairs("--fill", "next-close")
    found = metrics()
    assert found["total_pnl"] == found["fills"]["next-close"]["total_pnl"]
    assert found["total_pnl"] != found["fills"]["signal-close"]["total_pnl"]


def test_flags_set_the_strategy_and_the_period(pairs, market):
    strategy = {"hedge_ratio": 0.5, "window": 20, "entry_z": 1.5, "exit_z": 0.2, "cooldown": 3}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in strategy.items()]
    pairs(*flags, "--start", "2024-01-02", "--end", "2024-01-03")
    two_days = [frame[DAY : 3 * DAY].reset_index(drop=True) for frame in market]
    assert_frame_equal(written_trades(), literal_trades(*two_days, **strategy))


@pytest.mark.slow
def test_cost_flags_change_only_what_is_left_after_costs(pairs, market):
    pairs()
    before = metrics()
    pairs("--slippage", 0)
    after = metrics()
    saved = after["after_costs"]["total_pnl"] - before["after_costs"]["total_pnl"]
    assert saved == pytest.approx((1 + 2) * before["total_trades_per_leg"])
    assert after["total_pnl"] == before["total_pnl"]


@pytest.mark.slow
def test_one_basis_point_on_real_data_gives_the_shape_of_the_original_figures(pairs):
    pairs("--data-dir", real("data/nse-2021-2022"), "--cost-bps", 1)
    found = metrics()
    assert round(found["annualized_sharpe"], 2) == -2.80
    assert round(found["max_drawdown"] / -found["total_pnl"], 3) == 1.014
    assert round(found["before_costs"]["annualized_sharpe"], 2) == 0.72


@pytest.mark.slow
def test_cost_bps_enters_the_graded_figures_and_is_not_added_to_the_real_charges(pairs, market):
    pairs()
    free = metrics()
    pairs("--cost-bps", 1.5)
    paid, fills = metrics(), pd.read_csv(OUT / "trades.csv")[["nifty_price", "banknifty_price"]]
    assert free["total_pnl"] - paid["total_pnl"] == pytest.approx(fills.to_numpy().sum() * 1.5e-4)
    assert (paid["before_costs"], paid["after_costs"]) == (
        free["before_costs"],
        free["after_costs"],
    )

    Path("figures.json").write_text(json.dumps({name: paid[name] for name in PLACES}))
    grading = ["grade", OUT / "trades.csv", "--expected"]
    assert pairs(*grading, "figures.json").code == 1
    assert pairs(*grading, "figures.json", "--cost-bps", 1.5).code == 0
    assert pairs("--cost-bps", 1.5, *grading, OUT / "metrics.json").code == 0
    assert "--cost-bps" in pairs(*grading, OUT / "metrics.json").err


@pytest.mark.parametrize("cost", ["-1", "nan", "1bp", "1e9"])
def test_a_cost_that_is_no_number_of_basis_points_is_refused(pairs, cost):
    done = pairs(f"--cost-bps={cost}")
    assert done.code == 2 and "10,000" in done.err


def test_minutes_that_one_file_lacks_are_left_out_and_reported(pairs, market):
    nifty, bank = market
    write_market(Path("data"), nifty.drop([100, 101, 900]), bank.drop([500]))
    out = pairs().out
    assert "banknifty_1m.csv: left out 3 bars that the other file lacks, on 2 days" in out
    assert "\nnifty_1m.csv: left out 1 bar that the other file lacks, on 1 day, first at " in out
    shared = [frame.drop([100, 101, 500, 900]).reset_index(drop=True) for frame in market]
    assert_frame_equal(written_trades(), literal_trades(*shared))


def test_a_breach_of_exposure_is_reported(pairs):
    nifty, bank = walks(DAY)
    write_market(Path("data"), *frames(nifty, bank * 10))
    assert "BREACHES the limit of 0.80" in pairs().out
    assert metrics()["exposure_breaches"] > 0
    assert "limit was breached" in (OUT / "report.html").read_text(encoding="utf-8")


def test_no_trades_leaves_undefined_figures_null(pairs, market):
    assert "No trades" in pairs("--entry-z", 9).out
    found = metrics()
    assert found["total_pnl"] == 0
    assert found["annualized_sharpe"] is found["max_exposure_ratio"] is None
    assert pairs("grade", OUT / "trades.csv", "--entry-z", 9).code == 0


def test_swapped_files_get_a_warning(pairs, market):
    write_market(Path("data"), *market[::-1])
    assert "not swapped" in pairs().out


def test_a_file_that_names_another_index_gets_a_warning(pairs, market):
    write_market(Path("data"), market[0], market[1].assign(stock_code="FINNIFTY"))
    assert "would be read as BANKNIFTY" in pairs().err


def test_files_that_do_not_overlap_are_refused_with_both_spans(pairs, market):
    write_market(Path("data"), market[0][:DAY], market[1][2 * DAY :])
    done = pairs()
    assert done.code == 2
    assert "no minute in common" in done.err
    assert "2024-01-01 09:15 to 2024-01-01 15:29" in done.err
    assert "2024-01-03 09:15 to 2024-01-04 15:29" in done.err
    assert not OUT.exists()


def test_too_few_bars_are_refused_and_just_enough_can_trade(pairs):
    nifty = 22_000 + np.resize([1.0, -1.0], 62)
    nifty[60] += 9
    pair = frames(nifty, np.full(62, 48_000.0))
    write_market(Path("data"), *(frame[:61] for frame in pair))
    done = pairs()
    assert done.code == 2
    assert "share 61 minutes. A trade needs 62" in done.err
    write_market(Path("data"), *pair)
    assert "short spread, marked at the last close" in pairs("--fill", "next-close").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--start", "2025-01-01"], "overlap runs from 2024-01-01 09:15 to 2024-01-04 15:29"),
        (["--data-dir", "nowhere"], "nowhere is not a directory"),
        (["--data-dir", "."], "has no nifty_1m.csv"),
        (["--nifty-1m", "data/banknifty_1m.csv"], "hold the same closes"),
        (["--window", "1"], "--window should be greater than or equal to 2"),
        (["--slippage", "-1"], "--slippage should be"),
        (["grade"], "TRADES"),
    ],
)
def test_bad_flags_get_one_clear_message(pairs, market, words, message):
    done = pairs(*words)
    assert done.code == 2
    assert message in done.err


@pytest.mark.slow
def test_an_engine_run_in_the_same_directory_is_left_as_it_is(pairs, market):
    assert main(["run", "--out-dir", "both", "--end", "2024-01-01", "--no-excel"]) == 0
    before = contents(Path("both"))
    assert {"metrics.json", "report.html", "trades.parquet"} <= {path.name for path in before}
    for _ in range(2):
        assert str(Path("both/pairs/report.html")) in pairs("--out-dir", "both").out
    assert contents(Path("both")) == before
    assert metrics(Path("both/pairs"))["kind"] == "pairs"


@pytest.mark.parametrize("name", ["trades.csv", "metrics.json", "record"])
def test_a_file_that_is_not_ours_is_never_replaced(pairs, market, name):
    (OUT / "pairs").mkdir(parents=True)
    for folder in (OUT, OUT / "pairs"):
        (folder / name).write_text("mine")
    assert "Choose another --out-dir" in pairs().err
    assert contents(OUT) == {OUT / name: b"mine"}


@pytest.mark.slow
def test_an_open_workbook_is_kept_and_a_stale_one_is_not(pairs, market):
    pairs(excel=True)
    workbook, mark = (OUT / "trades.xlsx").read_bytes(), OUT / "~$trades.xlsx"
    mark.touch()
    assert "trades.new.xlsx" in pairs("--cooldown", 0, excel=True).out
    assert (OUT / "trades.xlsx").read_bytes() == workbook
    mark.unlink()
    pairs("--no-excel")
    assert not (OUT / "trades.xlsx").exists()


def test_results_of_a_newer_release_are_refused(pairs, market):
    OUT.mkdir()
    (OUT / "metrics.json").write_text('{"kind": "pairs", "format_version": 99}')
    assert "newer" in pairs().err


def test_a_directory_in_use_is_refused(pairs, market):
    with claim(OUT):
        assert "in use by another process" in pairs().err
