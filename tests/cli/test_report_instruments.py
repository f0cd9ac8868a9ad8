"""One run, judged on the index, in futures and in options."""

import json
import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest

from app.accounting import ContractSource
from app.cli import main
from app.findings.priced_run import price_run
from app.models import TradePlan
from app.results import load_run
from app.verdict import VerdictSettings, earlier_settings
from tests.conftest import real
from tests.support.markets import QUICK, write_with_contracts
from tests.support.model_server import ModelServer

pytestmark = pytest.mark.slow


def command(*words):
    return main([str(word) for word in words])


def metrics(out="out"):
    return json.loads(Path(out, "metrics.json").read_bytes())


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run of the rules on the index, made while its data had no contracts."""
    folder = tmp_path_factory.mktemp("instruments")
    data = write_with_contracts(folder / "data", until="2024-01-05")
    shutil.copytree(data, folder / "bare", ignore=shutil.ignore_patterns("futures*", "options*"))
    assert command("run", "--data-dir", folder / "bare", "--out-dir", folder / "out", *QUICK) == 0
    return folder


@pytest.fixture
def out(finished, tmp_path):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return Path("out")


@pytest.mark.parametrize("instrument", [pytest.param("future", marks=pytest.mark.long), "option"])
def test_report_prices_a_stored_run_in_contracts_and_then_needs_no_data(out, capsys, instrument):
    on_the_index = metrics()
    assert command("report", out, "--trade", instrument, "--data-dir", "data") == 0
    priced = metrics()
    assert f" in {instrument}s after costs" in priced["sentence"]
    assert f"BANKNIFTY {instrument}s, on" in capsys.readouterr().out
    assert priced["gross_inr"] != on_the_index["gross_inr"]
    assert priced["baselines"]["buy_and_hold"] != on_the_index["baselines"]["buy_and_hold"]
    assert list(priced["pricings"]) == ["index", "future", "option"]
    assert priced["pricings"]["index"]["net_inr"] == on_the_index["net_inr"]
    assert priced["pricings"][instrument]["net_inr"] == priced["net_inr"]
    fills = pd.read_parquet(out / "fills.parquet")
    paid = fills["charges_inr"].sum() + fills["slippage"].sum()
    assert paid == pytest.approx(priced["costs_inr"], abs=1)

    shutil.rmtree("data")
    assert command("report", out) == 0
    assert metrics() == priced
    assert command("report", out, "--model-cutoff", priced["first_day"], "--slippage", 0) == 0
    assert metrics()["cost_items_inr"]["slippage"] == 0
    assert metrics()["settings"]["slippage"] is None  # the index keeps its own


def test_report_moves_an_expiry_by_the_calendar_that_it_is_given(out, capsys):
    Path("mine.toml").write_text('[days]\n2024-01-10 = "closed"\n')
    flags = "--trade", "option", "--data-dir", "data", "--calendar", "mine.toml"
    assert command("report", out, *flags) == 0
    assert "that expiry is 2024-01-09" in capsys.readouterr().out


def test_the_other_side_of_a_call_is_a_put(out):
    priced = price_run(load_run(out), VerdictSettings(trade="option"), ContractSource(Path("data")))
    other = priced.account.price(priced.signals.replayed, limits=False).trades
    both = priced.trades.merge(other, on="trade_id", suffixes=("", "_other"))
    kinds = zip(both["contract"].str[-2:], both["contract_other"].str[-2:], strict=True)
    assert set(kinds) <= {("CE", "PE"), ("PE", "CE")}
    assert both["opposite_inr"].tolist() == both["net_inr_other"].tolist() != []


@pytest.mark.parametrize("flags", [[], ["--data-dir", "bare"], ["--data-dir", "nowhere"]])
def test_missing_contracts_are_refused_and_nothing_is_lost(out, capsys, flags):
    files = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    assert command("report", out, "--trade", "option", *flags) == 2
    assert "--data-dir" in capsys.readouterr().err
    assert files == {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}


def test_missing_contracts_are_refused_before_a_model_is_asked(out, capsys):
    with ModelServer() as server:
        flags = "--data-dir", "bare", "--out-dir", "new", "--trade", "future", *server.flags
        assert command("run", *flags) == 2
        assert not server.requests
    assert "futures_1m" in capsys.readouterr().err


def test_a_bad_file_of_an_instrument_that_was_not_asked_for_stops_nothing(out, capsys):
    Path("bare/options_1m.csv").write_text("not,bars\n1,2\n")
    assert command("report", out, "--data-dir", "bare") == 0
    assert "Not priced in options: " in capsys.readouterr().out


def test_the_verdict_leads_with_missing_prices(out):
    (futures,) = Path("data").glob("futures_1m*")
    bars = pd.read_parquet(futures)
    entered = load_run(out).trades["entry_time"].dt.date
    bars[bars["datetime"].dt.date != entered.iloc[-1]].to_parquet("holed.parquet")
    assert command("report", out, "--trade", "future", "--futures-1m", "holed.parquet") == 0
    assert metrics()["sentence"].startswith("Prices are missing for ")
    assert metrics()["headline"]["tone"] == "doubt"


def test_declined_signals_are_counted_and_left_out_of_the_trades(out, capsys):
    every = metrics()["signals"]["total"]
    assert command("report", out, "--margin", 15, "--capital", 1000) == 0
    assert metrics()["signals"]["declined"] == {"equity": every}
    assert pd.read_parquet(out / "trades.parquet").empty
    assert f"({every} signals declined)" in capsys.readouterr().out


def test_compare_says_which_instrument_it_priced(out, capsys):
    shutil.copytree(out, "again")
    assert command("compare", out, "again", "--trade", "option", "--data-dir", "data") == 0
    assert "1 lot in at-the-money BANKNIFTY options, with 0.5 points" in capsys.readouterr().out
    assert metrics()["instrument"] == "index"


class LongUntilThe29th:
    def decide(self, view):
        if view.time >= datetime(2022, 11, 29):
            return TradePlan.no_trade("Done.")
        price = view.last_price
        levels = {"entry_at": price, "target": price * 1.5, "stoploss": price / 2}
        return TradePlan(status="Trade", brief_reason="Hold.", type="long", **levels)


def gross_by_instrument():
    return {kind: figures["gross_inr"] for kind, figures in metrics()["pricings"].items()}


def run_november(decider, *flags):
    data = "--data-dir", real("data/nse-2022-11")
    assert (
        command("run", *data, "--out-dir", "out", "--decider", decider, "--no-excel", *flags) == 0
    )


def test_november_2022_gives_the_known_figures_for_the_rules():
    run_november("rules", "--trade", "option")
    assert gross_by_instrument() == {"index": 510, "future": 2672.5, "option": -2027.5}


def test_november_2022_gives_the_known_figures_for_holding_through_rolls():
    run_november(f"{__name__}:LongUntilThe29th", "--trade", "option")
    assert pd.read_parquet("out/trades.parquet")["rolls"].tolist() == [4]
    on_the_index = (43_086.75 - 41_502.75) * 25  # the opens of 09:16 on the 1st and the 29th
    assert gross_by_instrument() == {"index": on_the_index, "future": 34_765, "option": 4_348.75}
    kept = replace(earlier_settings(Path("out")), trade="future")
    assert price_run(load_run("out"), kept).statement.trades["rolls"].tolist() == [1]
