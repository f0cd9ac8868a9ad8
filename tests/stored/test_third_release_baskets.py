"""Baskets that release 0.2.0 (commit c93bbfa) stored must open, and go on under today's rules.

That release wrote all of `3/baskets.tar.xz`. Never write it anew. The prices are synthetic, and a
stand-in gave the replies, which `cache.sqlite` holds. `half/` has runs that stopped on their second
day, and `finished/` has them at its end. `reported` was priced again with `report --risk 5000
--daily-loss 1000`, and `lots` was run with `--lots 2`. That release took these and ignored them.
"""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.results import load_run
from tests.support.markets import files_in, log, metrics, run, run_unjudged
from tests.support.model_server import ModelServer
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

FILL = ["event_time", "contract", "side", "units", "price", "reason"]
MODEL = "--model stand-in"
RUNS = {
    "index": "--decider strategies:MorningShort",
    "lots": "--decider strategies:Straddle",
    "reported": "--decider strategies:Straddle",
    "cost": "--decider strategies:StopToCost",
    "model": f"{MODEL} --cache cache.sqlite --replay",
    "large": f"{MODEL} --lots 20 --capital 10000000",
}


@pytest.fixture(autouse=True)
def stored(in_an_empty_folder, monkeypatch):
    subprocess.run(["tar", "-xf", ROOT / "tests/stored/3/baskets.tar.xz"], check=True)
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    sys.modules.pop("strategies", None)


def resume(out_dir, *flags, name=None, run=run_unjudged):
    words = ["--trade", "basket", *RUNS[name or Path(out_dir).name].split(), *flags]
    return run(out_dir, *words, data_dir="data", end="2024-01-02")


def fills(rows):
    return rows.loc[rows["event"] == "fill", FILL].reset_index(drop=True)


@pytest.mark.parametrize("name", ["index", "reported", "model"])
def test_a_report_keeps_the_old_fills_and_says_whose_they_are(name):
    out_dir = f"finished/{name}"
    was, before = metrics(out_dir)["gross_inr"], files_in(f"{out_dir}/checkpoint")
    assert main(["report", out_dir]) == 0
    assert metrics(out_dir)["gross_inr"] == was
    assert any("0.2.0" in label for label in metrics(out_dir)["labels"])
    assert files_in(f"{out_dir}/checkpoint") == before


@pytest.mark.parametrize("name", ["lots", "reported", "model"])
def test_a_run_that_no_corrected_rule_touches_ends_as_that_release_ended_it(name, capsys):
    assert resume(f"half/{name}", run=run) == 0
    assert "fills stay the same" in capsys.readouterr().out
    was, now = (fills(log(f"{folder}/{name}", "basket_log")) for folder in ("finished", "half"))
    assert len(was) >= 8
    pd.testing.assert_frame_equal(now, was)
    assert not any("0.2.0" in label for label in metrics(f"half/{name}")["labels"])
    assert not list(Path("half", name).glob("checkpoint-*"))


@pytest.mark.parametrize(
    ("folder", "name", "tick"),
    [("half", "index", "10:15"), ("finished", "index", "10:15"), ("half", "cost", "11:15")],
)
def test_a_corrected_rule_is_named_as_such_and_the_old_logs_are_kept(folder, name, tick, capsys):
    out_dir = f"{folder}/{name}"
    was = load_run(out_dir).basket_log
    assert resume(out_dir) == 0
    said = "".join(capsys.readouterr())
    assert f"differs from 2024-01-01 {tick}" in said
    assert "damaged" not in said

    assert resume("new", name=name) == 0
    pd.testing.assert_frame_equal(log(out_dir, "basket_log"), log("new", "basket_log"))
    assert not fills(log(out_dir, "basket_log")).equals(fills(was))
    kept = load_run(out_dir, Path(out_dir, "checkpoint-0.2.0"))
    pd.testing.assert_frame_equal(fills(kept.basket_log), fills(was))


def test_a_replay_that_todays_rules_would_change_is_refused_and_loses_nothing(capsys):
    before = load_run("finished/large").basket_log
    assert resume("finished/large", "--cache", "cache.sqlite", "--replay") == 2
    assert "leave out --replay" in capsys.readouterr().err
    pd.testing.assert_frame_equal(load_run("finished/large").basket_log, before)


def test_a_model_whose_fills_change_is_asked_only_what_it_was_never_asked():
    def close(request):
        choices = request["response_format"]["json_schema"]["schema"]["properties"]["choice"]
        return {"reason": "", "choice": choices["enum"][0], "width": 1, "stop_pct": 30}

    paid = {json.dumps(call.messages) for call in load_run("finished/large").calls}
    with ModelServer(close) as server:
        assert resume("finished/large", "--base-url", server.url) == 0
    asked = {json.dumps(request["messages"]) for request in server.requests}
    now = load_run("finished/large")

    assert asked and not asked & paid
    assert json.dumps(now.calls[0].messages) in paid
    assert now.info.delay == 0
    assert f"{fills(now.basket_log)['event_time'][0]:%H:%M}" == "10:16"  # it waited for volume


def test_another_setting_is_still_refused_and_changes_nothing():
    before = files_in("half/lots")
    assert resume("half/lots", "--every", "15m") == 2
    assert files_in("half/lots") == before
