"""Sweeps on a Dask cluster inside the test's own process, which starts in a moment."""

import json
import shutil
import socket
from pathlib import Path

import dask.config
import pandas as pd
import pytest
from distributed import LocalCluster

from app.cli import main
from app.results import load_run
from tests.support.model_server import Raw, coin_flips

DECIDER = """
from app.models import TradePlan

class Idle:
    def decide(self, view):
        return TradePlan.no_trade({reason})
"""


def threaded_cluster():
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    quiet = {"scheduler_kwargs": {"dashboard": False}, "memory_limit": 0}
    return LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **private, **quiet)


@pytest.fixture(scope="module")
def cluster():
    with threaded_cluster() as cluster:
        yield cluster


@pytest.fixture
def sweep(cluster, capsys):
    def run(path, expect=0):
        code = main(["sweep", str(path), "--scheduler", cluster.scheduler_address])
        said = "".join(capsys.readouterr())
        assert code == expect, said
        return said

    return run


def result(path):
    return path.with_name(f"{path.stem}-result")


def table(path):
    return pd.read_parquet(result(path) / "comparison.parquet").set_index("run")


def cell(path, label):
    return result(path) / table(path).loc[label, "directory"]


def test_each_cell_is_the_run_that_the_same_flags_give(sweep_file, sweep, server, week):
    path = sweep_file(
        "decider = ['model', 'rules']\ntemperature = [0, 'none']\nseed = [1, 2]",
        "end = 2024-01-01\nlots = 2",
    )
    said = sweep(path)
    assert "Spread over seeds" in said
    assert "Rule-based decider" in said
    assert (result(path) / "comparison.txt").read_text(encoding="utf-8") in said
    assert len(server.requests) == 4 * 9
    assert table(path)["group"].value_counts().to_dict() == {
        "stand-in temperature=0": 2,
        "stand-in temperature=none": 2,
        "rules": 1,
    }

    flags = f"--end 2024-01-01 --temperature 0 --seed 2 --lots 2 --data-dir {week} --no-report"
    assert main(["run", *flags.split(), *server.flags]) == 0
    ours = cell(path, "stand-in temperature=0 seed=2")
    pd.testing.assert_frame_equal(load_run(ours).trade_log, load_run("result").trade_log)
    trades = pd.read_parquet("result/trades.parquet")
    assert len(trades)
    pd.testing.assert_frame_equal(pd.read_parquet(ours / "trades.parquet"), trades)
    row = table(path).loc["stand-in temperature=0 seed=2"]
    assert (row["temperature"], row["seed"]) == (0, 2)
    # Two workers share this process, and so its logger.
    assert {log.read_text().count("Done with") for log in result(path).glob("*/run.log")} == {1}


def test_a_grown_grid_runs_only_what_is_new(sweep_file, sweep, server):
    sweep(path := sweep_file("seed = [1]"))
    first = cell(path, "stand-in")
    written = {file: file.stat().st_mtime_ns for file in first.rglob("*")}

    assert "2, of which 1 are finished" in sweep(sweep_file("seed = [2, 1]"))
    assert [request["seed"] for request in server.requests] == [1] * 9 + [2] * 9
    assert {file: file.stat().st_mtime_ns for file in first.rglob("*")} == written

    sweep(sweep_file("seed = [1]", "end = 2024-01-02"))
    assert len(server.requests) == 27
    assert len(load_run(first).trade_log) == 16


def test_other_costs_judge_a_finished_cell_again_with_no_call(sweep_file, sweep, server):
    sweep(sweep_file("seed = [1]"))
    sweep(path := sweep_file("seed = [1]", "end = 2024-01-01\nlots = 3\nreport = false"))
    metrics = json.loads((cell(path, "stand-in") / "metrics.json").read_text(encoding="utf-8"))
    assert metrics["settings"]["lots"] == 3
    assert len(server.requests) == 9
    assert pd.read_excel(result(path) / "comparison.xlsx")["run"].tolist() == ["stand-in"]


def test_a_failed_cell_stops_no_other_and_is_tried_again(sweep_file, sweep, server):
    server.respond = lambda r: Raw({"error": "gone"}, 404) if r["seed"] == 1 else coin_flips(r)
    said = sweep(path := sweep_file("seed = [1, 2, 3]"), expect=3)
    assert "Left out, as it failed: stand-in seed=1. The model server" in said
    assert sorted(table(path)["seed"]) == [2, 3]

    server.respond = coin_flips
    sweep(path)
    assert sorted(table(path)["seed"]) == [1, 2, 3]
    assert len(server.requests) == 1 + 3 * 9


def test_a_budget_stops_each_cell_and_raising_it_goes_on(sweep_file, sweep, server):
    said = sweep(path := sweep_file(run="end = 2024-01-01\nmax_calls = 4"))
    assert "seed=1: stopped. max_calls 4 is used up" in said
    assert len(server.requests) == 8
    assert not table(path)["complete"].any()

    sweep(sweep_file(run="end = 2024-01-01\nmax_calls = 9"))
    assert len(server.requests) == 18
    assert table(path)["complete"].all()


def test_the_cap_holds_for_the_days_that_a_cell_runs_side_by_side(sweep_file, sweep, server):
    server.delay = 0.03
    sweep(sweep_file("seed = [1]", "independent_days = true\nworkers = 5", "max_in_flight = 2"))
    assert server.most_in_flight == 2


def test_a_sweep_is_replayed_from_its_cache_with_no_key_or_call(sweep_file, sweep, server):
    shared = "end = 2024-01-01\ncache = 'replies.sqlite'"
    sweep(paid := sweep_file(run=shared))
    again = sweep_file(
        run=f"{shared}\nreplay = true", servers="api_key_env = 'UNSET'", name="again"
    )
    sweep(again)
    assert len(server.requests) == 18
    pd.testing.assert_frame_equal(table(again), table(paid))


def test_a_worker_without_the_key_is_named_before_any_call(sweep_file, sweep, server):
    said = sweep(sweep_file(servers="api_key_env = 'OUR_KEY'"), expect=2)
    assert "The worker at tcp://127.0.0.1" in said
    assert "OUR_KEY, the key of the server ours, is not set" in said
    assert not server.requests


def test_a_worker_runs_a_decider_as_it_is_now_and_a_stored_cell_refuses_it(sweep_file, sweep):
    path = sweep_file("decider = ['idle:Idle']")
    path.write_text(path.read_text().replace('model = "stand-in"', ""))
    code = path.with_name("idle.py")
    code.write_text(DECIDER.format(reason="'old'"))
    sweep(path)

    code.write_text(DECIDER.format(reason="'edited'"))
    assert "the code of idle:Idle was" in sweep(path, expect=2)
    shutil.rmtree(cell(path, "idle:Idle"))
    sweep(path)
    assert set(load_run(cell(path, "idle:Idle")).trade_log["brief_reason"]) == {"edited"}

    shutil.rmtree(cell(path, "idle:Idle"))
    code.write_text(DECIDER.format(reason="__import__('sys').exit(1)"))
    assert "SystemExit. See" in sweep(path, expect=2)
    assert not list(result(path).glob("comparison.*"))
    assert not list(Path.cwd().glob("*-result"))


def test_a_scheduler_that_is_not_there_is_named(sweep_file, capsys, monkeypatch):
    monkeypatch.setattr("app.sweep.cluster._CONNECT_WITHIN", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert main(["sweep", str(sweep_file()), "--scheduler", address]) == 3
    assert f"No Dask scheduler answers at {address}" in capsys.readouterr().err


def test_a_scheduler_that_goes_away_ends_the_sweep(sweep_file, server, capsys, monkeypatch):
    monkeypatch.setattr("app.sweep.cluster._CONNECT_WITHIN", 2)
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "2s"})
    with impatient, threaded_cluster() as cluster:

        def close_it(request):
            server.respond = coin_flips
            cluster.loop.add_callback(cluster.scheduler.close)
            return coin_flips(request)

        server.respond = close_it
        assert main(["sweep", str(sweep_file()), "--scheduler", cluster.scheduler_address]) == 3
    assert "The Dask scheduler is gone" in capsys.readouterr().err
