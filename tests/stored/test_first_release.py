"""What a release stored must open, whole, in every later one.

tests/stored/1 was written by the first release. Never write it anew: add another folder. All of
it is synthetic, and a stand-in gave the replies.

- `run` is one day with custom prompts, stopped at 13:15 with a position open, and `cache.sqlite`
  holds the whole day.
- `long_runs.tar.xz` holds four half-done runs, their data, a cache for the whole period, and in
  `finished/` the trades that the first release gave for each. The model's run has re-asks, invalid
  ticks and several Parquet parts.
"""

import json
import shutil
import subprocess

import pytest

from app.cli import main
from app.results import load_run
from app.verdict import VerdictSettings, earlier_settings
from tests.stored.releases import assert_trades_of_the_release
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


def test_run_opens_whole_and_is_judged_again(one_day):
    earlier, stored = metrics("run"), load_run("run")
    assert (len(stored.trade_log), len(stored.calls), len(stored.bars)) == (5, 6, 240)
    assert (list(stored.trades["exit_reason"]), stored.open_position.side) == (["flip"], "short")
    assert main(["report", "run"]) == 0
    assert metrics("run")["timing"]["simulated_inr"] == earlier["gross_inr"]


@pytest.mark.slow
@pytest.mark.parametrize("name", LONG_RUNS)
def test_half_done_run_resumes_to_the_trades_of_the_release(long_runs, name):
    flags, end = LONG_RUNS[name]
    assert run(name, *flags, data_dir="data", end=end) == 0
    assert_trades_of_the_release(name, f"finished/{name}")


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


def leaves(figures, path=()):
    for key, value in figures.items():
        if isinstance(value, dict):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


@pytest.mark.slow
@pytest.mark.parametrize("name", ["model", "blind"])
def test_run_on_the_retired_prompts_is_reported_with_every_key_that_it_had(long_runs, name):
    released = dict(leaves(metrics(name)))
    assert main(["report", name]) == 0
    now = dict(leaves(metrics(name)))
    assert released.keys() <= now.keys()
    assert now["timing", "simulated_inr"] == released["gross_inr",]
    assert now["model_bill", "calls"] == released["model_bill", "calls"]


def test_metrics_still_give_their_settings(tmp_path):
    released = metrics(STORED / "run")
    released["settings"].update(lots=3, slippage=5.0, model_cutoff="2023-12-31")
    (tmp_path / "metrics.json").write_text(json.dumps(released))
    assert earlier_settings(tmp_path) == VerdictSettings(3, slippage=5, model_cutoff="2023-12-31")


@pytest.mark.slow
def test_run_whose_ticks_no_longer_fit_the_calendar_opens_and_is_refused_with_the_cure(capsys):
    """Its bars have two short days, a Muhurat evening, and days with a closing auction."""
    subprocess.run(["tar", "-xf", STORED / "odd_days.tar.xz"], check=True)
    assert run("finished", "--decider", "rules", data_dir="data", end="2027-01-01") == 2
    assert "start a new run" in capsys.readouterr().err
    assert main(["report", "finished"]) == 0
