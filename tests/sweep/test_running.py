"""Sweeps on a Dask cluster inside the test's own process, which starts in a moment."""

import re
import shutil
import socket
from pathlib import Path

import dask.config
import numpy as np
import pandas as pd
import pytest

from app.cli import main
from app.results import load_run
from app.sample.contracts import option_bars
from tests.support.markets import walk, write_data, write_with_contracts
from tests.support.model_server import Raw, coin_flips
from tests.support.paths import ROOT, SAMPLE
from tests.sweep.sweeps import MORNING, cell, metrics_of, result, table, threaded_cluster

pytestmark = pytest.mark.slow

DECIDER = """
import levels
from app.models import TradePlan

class Buyer:
    def decide(self, view):
        return TradePlan.at_market("long", levels.TARGET, 1)
"""
RATES = "format_version = 2\nbrokerage_inr = {}"
MINE = """
from pydantic import BaseModel
from app.models import TradePlan

class Tunable:
    def __init__(self, word, size=1):
        self.reason = f"{word} {size}"

    def decide(self, view):
        return TradePlan.no_trade(self.reason)

class Opinion(BaseModel):
    words: str

class Agent:
    def decide(self, view):
        return TradePlan.no_trade(view.ask(f"It is {view.time}.", Opinion).words)
"""


def replies(path):
    """The replies that all the sweep's cells hold."""
    return sum(len(load_run(record.parent).calls) for record in result(path).glob("*/record"))


def without_the_model(path):
    path.write_text(path.read_text().replace('model = "stand-in"', ""))
    return path


def test_each_cell_is_the_run_that_the_same_flags_give(sweep_file, sweep, server, week):
    path = sweep_file(
        "decider = ['model', 'rules']\ntemperature = [0, 'none']\nseed = [1, 2]",
        "end = 2024-01-01\nlots = 2",
    )
    said = sweep(path)
    assert "Spread over seeds" in said
    assert "Rule-based decider" in said
    assert (result(path) / "comparison.txt").read_text(encoding="utf-8") in said
    assert len(server.requests) == replies(path)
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
    logs = [*first.glob("checkpoint/**/*"), *first.glob("record/*")]
    written = [file.stat().st_mtime_ns for file in logs]

    assert "2, of which 1 are finished" in sweep(sweep_file("seed = [2, 1]"))
    assert len(server.requests) == replies(path)
    assert [file.stat().st_mtime_ns for file in logs] == written

    sweep(sweep_file("seed = [1]", "end = '2024-01-02 09:15'"))
    assert len(server.requests) == replies(path)
    assert len(load_run(first).trade_log) == 9


def test_other_costs_judge_a_finished_cell_again_with_no_call(sweep_file, sweep, server):
    sweep(sweep_file("seed = [1]"))
    sweep(path := sweep_file("seed = [1]", f"{MORNING}\nlots = 3\nreport = false"))
    assert metrics_of(cell(path, "stand-in"))["settings"]["lots"] == 3
    assert len(server.requests) == replies(path)
    assert pd.read_excel(result(path) / "comparison.xlsx", engine="openpyxl")["run"].tolist() == [
        "stand-in"
    ]


def test_edited_rates_judge_a_finished_cell_again(sweep_file, sweep):
    path = sweep_file("seed = [1]", "end = 2024-01-01\nrates = 'rates.toml'")
    costs = []
    for brokerage in (10, 90):
        path.with_name("rates.toml").write_text(RATES.format(brokerage))
        sweep(path)
        costs.append(metrics_of(cell(path, "stand-in"))["costs_inr"])
    assert costs[1] > costs[0]


def test_a_corrected_contract_file_judges_a_finished_cell_again(sweep_file, sweep, week):
    path = sweep_file("seed = [1]", "end = 2024-01-01\ntrade = 'future'\nfutures_1m = 'f.parquet'")
    bars, gross = pd.read_parquet(week / "banknifty_1m.parquet"), []
    for scale in (1, 1.01):
        prices = bars[["open", "high", "low", "close"]] * scale
        contract = {"symbol": "BANKNIFTY", "expiry": "2024-01-25", "volume": 15}
        prices.assign(datetime=bars["datetime"], **contract).to_parquet(path.with_name("f.parquet"))
        sweep(path)
        gross.append(metrics_of(cell(path, "stand-in"))["gross_inr"])
    assert gross[0] != 0
    assert gross[1] == pytest.approx(1.01 * gross[0], abs=1)
    assert table(path)["priced_in"].tolist() == ["BANKNIFTY futures"]


def test_each_models_bill_is_at_its_own_price(sweep_file, sweep):
    prices = "[models.cheap]\nprice_in = 1\n[models.dear]\nprice_in = 1000"
    run = f"{MORNING}\nprice_out = 0\nrupees_per_unit = 80"
    sweep(path := sweep_file("model = ['cheap', 'dear']", run, prices))
    bills = table(path)["net_inr"] - table(path)["net_after_bill_inr"]
    assert bills["dear"] > 500 * bills["cheap"] > 0


def test_a_failed_cell_stops_no_other_and_is_tried_again(sweep_file, sweep, server):
    server.respond = lambda r: Raw({"error": "gone"}, 404) if r["seed"] == 1 else coin_flips(r)
    said = sweep(path := sweep_file("seed = [1, 2]"), expect=3)
    assert "Left out, as it failed: stand-in seed=1. The model server" in said
    assert sorted(table(path)["seed"]) == [2]

    server.respond = coin_flips
    sweep(path)
    assert sorted(table(path)["seed"]) == [1, 2]
    assert len(server.requests) == 1 + replies(path)


def test_a_budget_stops_each_cell_and_raising_it_goes_on(sweep_file, sweep, server):
    said = sweep(path := sweep_file(run=f"{MORNING}\nmax_calls = 3"))
    assert "seed=1: stopped. --max-calls 3 is used up" in said
    assert len(server.requests) == 6
    assert not table(path)["complete"].any()

    sweep(sweep_file(run=f"{MORNING}\nmax_calls = 4"))
    assert len(server.requests) == replies(path)
    assert table(path)["complete"].all()


def test_the_cap_holds_for_the_days_that_a_cell_runs_side_by_side(sweep_file, sweep, server):
    server.delay = 0.03
    sweep(
        sweep_file(
            "seed = [1]",
            "end = 2024-01-03\nindependent_days = true\nworkers = 3",
            "max_in_flight = 2",
        )
    )
    assert server.most_in_flight == 2


def test_a_sweep_is_replayed_from_its_cache_with_no_key_or_call(sweep_file, sweep, server):
    shared = f"{MORNING}\ncache = 'replies.sqlite'"
    sweep(paid := sweep_file(run=shared))
    again = sweep_file(
        run=f"{shared}\nreplay = true", servers="api_key_env = 'UNSET'", name="again"
    )
    sweep(again)
    assert len(server.requests) == replies(paid)
    pd.testing.assert_frame_equal(table(again), table(paid))


def test_a_worker_without_the_key_is_named_before_any_call(sweep_file, sweep, server):
    said = sweep(sweep_file(servers="api_key_env = 'OUR_KEY'"), expect=2)
    assert "The worker at tcp://127.0.0.1" in said
    assert "OUR_KEY, the key of the server ours, is not set" in said
    assert not server.requests


def test_a_worker_runs_a_decider_as_it_is_now_and_a_stored_cell_refuses_it(sweep_file, sweep):
    path = without_the_model(sweep_file("decider = ['buyer:Buyer']"))
    path.with_name("buyer.py").write_text(DECIDER)
    helper = path.with_name("levels.py")
    helper.write_text("TARGET = 90_000")
    sweep(path)
    stored = cell(path, "buyer:Buyer")
    assert "of which 1 are finished" in sweep(path)

    helper.write_text("TARGET = 100_000")
    assert "at 2024-01-01 09:15 the decider now plans" in sweep(path, expect=2)
    shutil.rmtree(stored)
    sweep(path)
    assert load_run(stored).trade_log["target"][0] == 100_000

    shutil.rmtree(stored)
    path.with_name("buyer.py").write_text(
        DECIDER.replace("levels.TARGET", "__import__('sys').exit()")
    )
    assert "SystemExit" in sweep(path, expect=2)
    assert not list(result(path).glob("comparison.*"))
    assert not list(Path.cwd().glob("*-result"))


def test_parameters_reach_the_class_and_the_table(sweep_file, sweep):
    grid = "decider = ['mine:Tunable', 'rules']\nparams.word = ['up', 3]"
    path = without_the_model(sweep_file(grid, f"{MORNING}\nparams.size = 2"))
    path.with_name("mine.py").write_text(MINE)
    sweep(path)
    assert table(path)["params.word"].dropna().to_dict() == {
        "mine:Tunable word=up": "up",
        "mine:Tunable word=3": "3",
    }
    assert load_run(cell(path, "mine:Tunable word=3")).trade_log["brief_reason"][0] == "3 2"


def test_index_tick_spacing_and_delay_are_axes(sweep_file, sweep, week):
    grid = "index = ['BANKNIFTY', 'nifty']\nevery = ['1h', 30]\ndelay = [2]"
    run = f"{MORNING}\nstart = 2024-01-01\nnifty_1m = '{SAMPLE / 'nifty_1m.parquet'}'"
    sweep(path := without_the_model(sweep_file(grid, run)))
    infos = {label: load_run(cell(path, label)).info for label in table(path).index}
    assert {label: (info.index, info.every, info.delay) for label, info in infos.items()} == {
        "rules index=BANKNIFTY every=60": ("BANKNIFTY", 60, 2),
        "rules index=BANKNIFTY every=30": ("BANKNIFTY", 30, 2),
        "rules index=NIFTY every=60": ("NIFTY", 60, 2),
        "rules index=NIFTY every=30": ("NIFTY", 30, 2),
    }
    assert "of which 4 are finished" in sweep(path)


def test_baskets_are_swept_walked_forward_and_compared(sweep):
    index = walk(3)
    low, high = (int(price // 100) for price in (index["low"].min(), index["high"].max()))
    options = option_bars(index, pd.Timestamp("2024-01-10"), np.arange(low - 2, high + 4) * 100)
    write_data(Path("data"), banknifty_1m=index, options_1m=options)
    shutil.copy(ROOT / "examples" / "straddle.py", ".")
    path = Path("baskets.toml")
    path.write_text(
        "[run]\ndecider = 'straddle:Straddle'\ntrade = 'basket'\nevery = 5\nexcel = false\n"
        "report = false\n[grid]\nparams.stop_pct = [5, 90]\n"
        "[validate]\ntrain = '1 day'\ntest = '1 day'\nhold_out = 2024-01-03"
    )
    said = sweep(path, "--confirm")
    assert "Choosing as you went" in said
    assert "On the days kept back" in said
    nets = {label: metrics_of(cell(path, label))["net_inr"] for label in table(path).index}
    assert table(path)["net_inr"].to_dict() == nets
    assert len(set(nets.values())) == 2
    assert table(path)["trades"].tolist() == [2, 2]

    assert main(["compare", *(str(cell(path, label)) for label in nets), "--out-dir", "two"]) == 0
    assert "sell 1 CE offset 0, stop 90%" in Path("two/index.html").read_text(encoding="utf-8")


HOLDS_A_SPREAD = """
from app.models import BasketPlan, Leg

class Spread:
    every, trade = "60m", "basket"

    def __init__(self, kind):
        self.legs = [Leg(side="buy", type=kind, lots=2), Leg(side="sell", type=kind, offset=1)]

    def decide(self, view):
        is_first = (view.time.day, view.time.hour) == (1, 10)
        return BasketPlan(legs=self.legs, reason="It holds on.") if is_first else BasketPlan.keep()
"""


def test_a_walk_pays_to_open_every_leg_of_a_basket_that_it_takes_over(sweep):
    index = walk(2)
    low, high = (int(price // 100) for price in (index["low"].min(), index["high"].max()))
    options = option_bars(index, pd.Timestamp("2024-01-10"), np.arange(low - 2, high + 4) * 100)
    write_data(Path("data"), banknifty_1m=index, options_1m=options)
    Path("spread.py").write_text(HOLDS_A_SPREAD)
    path = Path("spread.toml")
    path.write_text(
        "[run]\ndecider = 'spread:Spread'\nexcel = false\nreport = false\n"
        "params.kind = 'CE'\n[validate]\ntrain = '1 day'\ntest = '1 day'"
    )
    paid = int(re.search(r"₹(\d+) for switching", sweep(path))[1])
    # The same three lots, at the close's premiums and not the morning's.
    own = metrics_of(cell(path, table(path).index[0]))
    assert paid == pytest.approx(own["costs_inr"], rel=0.15)


def test_an_agent_gets_the_server_its_key_and_its_cap(sweep_file, sweep, server, monkeypatch):
    monkeypatch.setenv("OUR_KEY", "the-key")
    server.respond, server.delay = lambda request: {"words": f"seed {request['seed']}"}, 0.02
    run = "end = '2024-01-03 09:15'\ndecider = 'mine:Agent'\nindependent_days = true\nworkers = 3"
    path = sweep_file("seed = [1, 2]", run, "max_in_flight = 2\napi_key_env = 'OUR_KEY'")
    path.with_name("mine.py").write_text(MINE)
    sweep(path)
    assert (
        load_run(cell(path, "mine:Agent stand-in seed=2")).trade_log["brief_reason"][0] == "seed 2"
    )
    assert {headers["Authorization"] for headers in server.headers} == {"Bearer the-key"}
    assert server.most_in_flight == 2


def test_an_agent_that_is_not_listed_is_told_how_to_get_the_model(sweep_file, sweep):
    path = sweep_file("decider = ['model', 'mine:Agent']")
    path.with_name("mine.py").write_text(MINE)
    assert 'agents = ["module:Class"]' in sweep(path, expect=2)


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


def test_the_example_sweeps_a_strategys_parameters(sweep, week):
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(week, "data")
    path = Path("examples/crossover_sweep.toml")
    path.write_text(
        path.read_text().replace("end = 2024-01-31", "end = 2024-01-03\nreport = false")
    )
    sweep(path)
    rows = pd.read_parquet("result/crossover-sweep/comparison.parquet")
    assert len(rows.groupby(["params.fast", "params.slow", "params.stop"])) == 4
    assert rows["net_inr"].nunique() == 4


def test_new_cells_do_not_get_another_delay_than_the_earlier_ones(sweep, sweep_file, tmp_path):
    options = next(write_with_contracts(tmp_path / "data", until="2024-01-02").glob("options_1m*"))
    run = f"{MORNING}\ntrade = 'basket'\noptions_1m = '{options}'"
    sweep(sweep_file("seed = [1]", f"{run}\ndelay = 0"))
    assert "Add delay = 0" in sweep(sweep_file("seed = [1, 2]", run), expect=2)
