"""What the second release (commit a1d213c) stored must open, whole, in every later one.

That release wrote all of `2/runs.tar.xz`. Never write it anew: add another folder. The prices are
synthetic, and a stand-in gave the replies, which `cache.sqlite` holds.

- `half/` has runs, rehearsals and a sweep that stopped on their second day, some with a position
  open or a plan waiting for its `--delay`. The model's have re-asks and an invalid tick.
- `finished/` has the same ones as that release finished them, and `forward`, a live run on a
  stand-in for Kite, with a missed tick and recorded futures.
"""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.results import load_run
from tests.stored.releases import assert_signals_of_the_release
from tests.support.markets import QUICK, files_in, metrics, run
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

END = "2024-01-01"
REPLAY = "--model stand-in --cache cache.sqlite --replay"
CUSTOM = "--decider crossover:Crossover"
RUNS = {
    "model": REPLAY,
    "blind": f"{REPLAY} --blind --independent-days",
    "rules": "--decider rules",
    "custom": f"{CUSTOM} --every 15m --delay 2 --param fast=2 --param slow=6",
    "options": f"{REPLAY} --trade option --risk 40000",
}
REHEARSALS = {
    "rehearsal_model": REPLAY,
    "rehearsal_rules": "--decider rules",
    "rehearsal_custom": f"{CUSTOM} --param fast=2 --param slow=3",
}


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("second_release")
    subprocess.run(["tar", "-xf", ROOT / "tests/stored/2/runs.tar.xz", "-C", folder], check=True)
    return folder


@pytest.fixture(autouse=True)
def stored(unpacked, in_an_empty_folder):
    subprocess.run(["cp", "-R", f"{unpacked}/.", "."], check=True)  # far quicker than copytree


def verify(out_dir):
    consent = CUSTOM.split() if out_dir.endswith("custom") else []
    return main(["paper", "verify", out_dir, *consent])


@pytest.mark.parametrize("name", RUNS)
def test_half_done_run_resumes_to_the_result_of_the_release(name):
    assert run(f"half/{name}", *RUNS[name].split(), data_dir="data", end=END) == 0
    assert_signals_of_the_release(f"half/{name}", f"finished/{name}")


def test_cache_replays_a_new_run_with_no_server():
    assert run("again", *REPLAY.split(), data_dir="data", end=END) == 0
    assert_signals_of_the_release("again", "finished/model")


@pytest.mark.parametrize("name", [*RUNS, *REHEARSALS, "forward"])
def test_finished_run_opens_whole_and_reading_changes_nothing(name):
    out_dir = f"finished/{name}"
    before, judged = files_in(out_dir), metrics(out_dir)
    stored = load_run(out_dir)
    assert len(stored.trade_log) == judged["ticks"]
    assert len(stored.trades) == judged["signals"]["total"] - (stored.open_position is not None)
    assert len(stored.calls) == (judged["model_bill"] or {"calls": 0})["calls"]
    assert files_in(out_dir) == before


@pytest.mark.parametrize("name", ["options", "forward"])
def test_record_is_judged_again_with_its_own_settings_and_contract_bars(name, unpacked):
    shutil.rmtree("data")
    assert main(["report", f"finished/{name}"]) == 0
    assert_signals_of_the_release(f"finished/{name}", unpacked / "finished" / name)


@pytest.mark.parametrize("name", [*REHEARSALS, "forward"])
def test_journal_verifies(name):
    assert verify(f"finished/{name}") == 0


@pytest.mark.parametrize(
    "name",
    [
        "rehearsal_model",
        pytest.param("rehearsal_rules", marks=pytest.mark.long),
        pytest.param("rehearsal_custom", marks=pytest.mark.long),
    ],
)
def test_half_done_journal_resumes_to_the_result_of_the_release_and_verifies(name):
    period = ["--start", "2023-12-28", "--end", "2023-12-29 11:15"]
    flags = ["--data-dir", "data", "--out-dir", f"half/{name}", *REHEARSALS[name].split()]
    assert main(["paper", "--rehearse", *period, *flags, *QUICK]) == 0
    assert_signals_of_the_release(f"half/{name}", f"finished/{name}")
    assert verify(f"half/{name}") == 0


def test_half_done_sweep_resumes_in_its_own_cells_to_the_result_of_the_release():
    cells = {path.parent.name for path in Path("finished/sweep").glob("*/metrics.json")}
    assert len(cells) == 3
    assert main(["sweep", "sweep.toml", "--processes", "1"]) == 0
    assert {path.parent.name for path in Path("half/sweep").glob("*/metrics.json")} == cells
    for cell in cells:
        assert_signals_of_the_release(f"half/sweep/{cell}", f"finished/sweep/{cell}")
    assert set(pd.read_parquet("half/sweep/comparison.parquet")["directory"]) == cells
