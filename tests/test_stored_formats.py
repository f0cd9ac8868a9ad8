"""What a release stored must open, whole, in every later one.

Each folder of tests/stored holds a synthetic day, a stand-in's run of it that stopped at 13:15 with
a position open, and the cache of the whole day. Never write one anew: add another.
"""

import shutil

import pytest

from app.cli import main
from app.results import load_run
from tests.support.markets import assert_same_run, metrics, run
from tests.support.paths import ROOT


@pytest.fixture(
    autouse=True, params=sorted((ROOT / "tests/stored").iterdir()), ids=lambda p: p.name
)
def stored(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


def test_run_opens_whole_and_is_judged_again():
    earlier, stored = metrics("run"), load_run("run")
    assert (len(stored.trade_log), len(stored.calls), len(stored.bars)) == (5, 6, 240)
    assert (list(stored.trades["exit_reason"]), stored.open_position.side) == (["flip"], "short")
    assert main(["report", "run"]) == 0
    assert metrics("run")["gross_inr"] == earlier["gross_inr"]


def test_run_resumes_and_its_cache_replays():
    flags = ["--model", "stand-in", "--prompts", "prompts", "--cache", "cache.sqlite", "--replay"]
    for out_dir in ("run", "again"):
        assert run(out_dir, *flags, data_dir="data", end="2024-01-01") == 0
    assert_same_run("run", "again")
