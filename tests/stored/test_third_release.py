"""What release 0.2.0 (commit c93bbfa) stored must open, resume and replay in every later one.

That release wrote all of `3/runs.tar.xz`. Never write it anew: add another folder. The prices are
synthetic, and a stand-in gave the replies, which `cache.sqlite` holds. `half/` has runs that
stopped on their second day, with a plan standing or on its way. `finished/` has them at their end.
"""

import shutil
import subprocess

import pandas as pd
import pytest

from app.cli import main
from app.results import load_run
from tests.stored.releases import assert_signals_of_the_release
from tests.support.markets import files_in, log, metrics, run
from tests.support.model_server import ModelServer
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

END = "2024-01-01"
REPLAY = "--model stand-in --cache cache.sqlite --replay"
RUNS = {
    "model": REPLAY,
    "delayed": f"{REPLAY} --delay 2 --square-off 15:00 --fill-gaps",
    "futures": f"{REPLAY} --trade future --risk 40000",
    "rules": "--decider rules --delay 1",
    "custom": "--decider crossover:Crossover --every 15m --delay 20 --param fast=2 --param slow=6",
}


@pytest.fixture(autouse=True)
def stored(in_an_empty_folder):
    subprocess.run(["tar", "-xf", ROOT / "tests/stored/3/runs.tar.xz"], check=True)


@pytest.mark.parametrize("name", RUNS)
def test_half_done_run_resumes_and_each_fill_gets_the_plan_that_a_new_run_gives_it(name):
    for out_dir in (f"half/{name}", "new"):
        assert run(out_dir, *RUNS[name].split(), data_dir="data", end=END) == 0
        assert_signals_of_the_release(out_dir, f"finished/{name}")
    recorded = log("new", "signal_log")
    pd.testing.assert_frame_equal(log(f"half/{name}", "signal_log"), recorded)
    pd.testing.assert_frame_equal(load_run(f"finished/{name}").signal_log, recorded)


def test_resume_buys_no_reply_twice():
    had, needs = (len(load_run(f"{state}/model").calls) for state in ("half", "finished"))
    with ModelServer() as server:
        assert run("half/model", *server.flags, data_dir="data", end=END) == 0
    assert len(server.requests) == needs - had


def test_reading_a_run_changes_nothing():
    before = files_in("finished")
    for name in RUNS:
        assert len(load_run(f"finished/{name}").trade_log) == metrics(f"finished/{name}")["ticks"]
    assert files_in("finished") == before


def test_runs_are_reported_exported_and_compared_with_no_data():
    shutil.rmtree("data")
    released = metrics("finished/model")["gross_inr"]
    assert main(["report", "finished/futures"]) == main(["export", "finished/model"]) == 0
    assert metrics("finished/futures")["instrument"] == "future"
    assert metrics("finished/model")["timing"]["simulated_inr"] == released
    assert main(["compare", "finished/model", "finished/rules"]) == 0


def test_audit_still_belongs_to_its_run_after_a_resume():
    audited = load_run("finished/rules").inputs_digest
    assert run("finished/rules", *RUNS["rules"].split(), data_dir="data", end=END) == 0
    assert load_run("finished/rules").inputs_digest == audited
