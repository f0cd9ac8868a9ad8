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
from tests.support.markets import assert_same_run, files_in, log, metrics, run, run_unjudged
from tests.support.model_server import ModelServer
from tests.support.paths import ROOT

STORED = ROOT / "tests/stored/1"
REPLAY = ["--model", "stand-in", "--cache", "cache.sqlite", "--replay"]
LONG_RUNS = {
    "model": (REPLAY, "2024-02-16"),
    "blind": ([*REPLAY, "--blind"], "2023-12-29"),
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
def test_run_with_custom_prompts_resumes_and_its_cache_replays(one_day):
    for out_dir in ("run", "again"):
        assert run(out_dir, *REPLAY, "--prompts", "prompts", data_dir="data", end="2024-01-01") == 0
    assert_same_run("run", "again")


@pytest.mark.slow
@pytest.mark.parametrize("name", LONG_RUNS)
def test_half_done_run_resumes_to_the_trades_of_the_release(long_runs, name):
    flags, end = LONG_RUNS[name]
    assert run(name, *flags, data_dir="data", end=end) == 0
    assert_trades_of_the_release(name, name)


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param("model", marks=pytest.mark.long), "blind"])
def test_cache_replays_with_the_same_flags_and_no_server(long_runs, name):
    flags, end = LONG_RUNS[name]
    assert run("again", *flags, "--checkpoint-interval", 60, data_dir="data", end=end) == 0
    assert_trades_of_the_release("again", name)


@pytest.mark.slow
def test_resumed_run_says_that_it_keeps_the_first_edition_and_pandas_reads_new_columns(
    long_runs, capsys
):
    assert run_unjudged("model", *REPLAY, data_dir="data", end="2024-02-13 13:15") == 0
    assert "first edition of the prompts" in capsys.readouterr().out
    ticks = log("model", "trade_log")
    assert len(ticks) > 256
    assert ticks["asked"].all()
    assert ticks["effective_at"].equals(ticks["timestamp"])
    assert load_run("model").info.edition == 1


def test_setting_that_the_first_release_lacked_is_checked_on_its_runs(long_runs, capsys):
    before = files_in("rules")
    assert run("rules", "--delay", 1, data_dir="data", end="2024-02-16") == 2
    assert "delay was 0 and is now 1" in capsys.readouterr().err
    assert files_in("rules") == before


def test_old_record_refuses_another_runs_checkpoint(long_runs, capsys):
    assert main(["export", "model", "--ckpt-dir", "rules/checkpoint"]) == 2
    assert "another run's checkpoint" in capsys.readouterr().err


@pytest.mark.slow
def test_old_cache_does_not_hold_a_new_experiment_to_the_first_edition(long_runs):
    with ModelServer() as server:
        flags = [*server.flags, "--cache", "cache.sqlite", "--seed", 7]
        assert run_unjudged("new", *flags, data_dir="data", end="2023-12-27 09:15") == 0
    assert load_run("new").info.edition == 2
