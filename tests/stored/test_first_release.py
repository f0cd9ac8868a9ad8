"""What a release stored must open, whole, in every later one.

tests/stored/1 was written by the first release. Never write it anew: add another folder. All of
it is synthetic, and a stand-in gave the replies.

- `run` is one day with custom prompts, stopped at 13:15 with a position open, and `cache.sqlite`
  holds the whole day.
- `long_runs.tar.xz` holds four half-done runs, their data, a cache for the whole period, and in
  `finished/` the trades that the first release gave for each. The model's run has re-asks, invalid
  ticks and several Parquet parts.
"""

import shutil
import subprocess

import pandas as pd
import pytest

from app.cli import main
from app.results import load_run
from tests.support.markets import files_in, metrics, run
from tests.support.paths import ROOT

STORED = ROOT / "tests/stored/1"
REPLAY = ["--model", "stand-in", "--cache", "cache.sqlite", "--replay"]
LONG_RUNS = {
    "rules": (["--decider", "rules"], "2024-02-16"),
    "custom": (["--decider", "breakout:Breakout"], "2024-02-16"),
}


@pytest.fixture
def one_day(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first_release")
    subprocess.run(["tar", "-xf", STORED / "long_runs.tar.xz", "-C", folder], check=True)
    return folder


@pytest.fixture
def long_runs(unpacked, tmp_path):
    shutil.copytree(unpacked, tmp_path, dirs_exist_ok=True)


def assert_trades_of_the_release(out_dir, name):
    released = pd.read_parquet(f"finished/{name}/trades.parquet")
    # Charges and slippage are the verdict's, and may be corrected. The trades may not change.
    kept = released.columns.drop(["costs_inr", "net_inr"])
    trades = pd.read_parquet(f"{out_dir}/trades.parquet")
    pd.testing.assert_frame_equal(trades[kept], released[kept], check_dtype=False, check_exact=True)


def test_run_opens_whole_and_is_judged_again(one_day):
    earlier, stored = metrics("run"), load_run("run")
    assert (len(stored.trade_log), len(stored.calls), len(stored.bars)) == (5, 6, 240)
    assert (list(stored.trades["exit_reason"]), stored.open_position.side) == (["flip"], "short")
    assert main(["report", "run"]) == 0
    assert metrics("run")["gross_inr"] == earlier["gross_inr"]


@pytest.mark.slow
@pytest.mark.parametrize("name", LONG_RUNS)
def test_half_done_run_resumes_to_the_trades_of_the_release(long_runs, name):
    flags, end = LONG_RUNS[name]
    assert run(name, *flags, data_dir="data", end=end) == 0
    assert_trades_of_the_release(name, name)


@pytest.mark.parametrize("flags", [["model"], ["blind", "--blind"]])
def test_run_on_the_retired_prompts_is_refused_with_the_cure(long_runs, capsys, flags):
    name, before = flags[0], files_in(flags[0])
    assert run(name, *REPLAY, *flags[1:], data_dir="data", end="2024-02-16") == 2
    assert "`banknifty report` still opens it" in capsys.readouterr().err
    assert files_in(name) == before


def test_setting_that_the_first_release_lacked_is_checked_on_its_runs(long_runs, capsys):
    before = files_in("rules")
    assert run("rules", "--delay", 1, data_dir="data", end="2024-02-16") == 2
    assert "delay was 0 and is now 1" in capsys.readouterr().err
    assert files_in("rules") == before


def test_old_record_refuses_another_runs_checkpoint(long_runs, capsys):
    assert main(["export", "model", "--ckpt-dir", "rules/checkpoint"]) == 2
    assert "another run's checkpoint" in capsys.readouterr().err
