"""Baskets on NSE's real bars."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from app.backtest import Watcher, walk
from app.backtest.setup import RunSetup
from app.config import AppConfig, LLMConfig, Paths, VerdictSettings
from app.results import load_run
from tests.conftest import real
from tests.desks.strategies import EXAMPLES
from tests.support.markets import metrics, run, run_unjudged

pytestmark = pytest.mark.slow


def fills_of(data_dir, decider, every=5, **params):
    paths, verdict = Paths(data_dir, "out"), VerdictSettings(trade="basket")
    config = AppConfig(paths, LLMConfig(), decider, every=every, verdict=verdict, params=params)
    with ExitStack() as stack:
        walk(RunSetup.load(config), stack, Watcher())
    log = load_run("out").basket_log
    return log[log["event"] == "fill"]


def gross(fills):
    return (np.where(fills["side"] == "sell", 1, -1) * fills["units"] * fills["price"]).sum()


def test_the_straddle_fills_as_it_does_in_lumibot(nse_2022_11):
    theirs = pd.read_csv(nse_2022_11.parents[1] / "checks/straddle_2022-11_lumibot.csv")
    theirs = theirs.sort_values(["datetime", "right"])

    ours = fills_of(nse_2022_11, "examples.straddle:Straddle").sort_values(["event_time", "type"])

    assert gross(ours) == pytest.approx(-8455.31, abs=0.01)
    assert list(ours["event_time"].astype(str)) == list(theirs["datetime"])
    assert list(ours["expiry"].astype(str)) == list(theirs["expiry"])
    assert list(ours["strike"]) == list(theirs["strike"])
    assert list(ours["type"].str[0]) == list(theirs["right"].str[0])
    assert list(ours["side"]) == list(theirs["side"].str.lower())
    assert list(ours["price"]) == pytest.approx(list(theirs["price"]), abs=0.0051)


@pytest.mark.long
def test_the_straddle_with_no_stops(nse_2022_11):
    fills = fills_of(nse_2022_11, "examples.straddle:Straddle", stop_pct=None)
    assert gross(fills) == pytest.approx(24_008.75)


@pytest.mark.long
def test_the_iron_condor_with_a_limit_on_its_loss(nse_2022_11):
    assert gross(fills_of(nse_2022_11, "tests.desks.strategies:Condor")) == pytest.approx(4402.50)


@pytest.mark.parametrize(
    ("example", "rupees"),
    [
        ("reentry:Reentry", 1565.00),
        pytest.param("wait_and_trade:WaitAndTrade", -11_167.19, marks=pytest.mark.long),
        pytest.param("profit_lock:ProfitLock", 15_292.50, marks=pytest.mark.long),
    ],
)
def test_a_minute_by_minute_example_makes_what_a_separate_calculation_does(
    nse_2022_11, example, rupees
):
    assert gross(fills_of(nse_2022_11, f"examples.{example}", 1)) == pytest.approx(rupees, abs=0.02)


@pytest.mark.long
@pytest.mark.parametrize("example", EXAMPLES)
def test_each_example_trades_niftys_tuesday_expiries_with_no_flag_of_its_own(example):
    flags = "--index", "NIFTY", "--decider", f"examples.{example}"
    assert run_unjudged("out", *flags, data_dir=real("data/nifty-2025-12"), end="2025-12-26") == 0
    log = load_run("out").basket_log
    fills = log[log["event"] == "fill"]
    assert len(fills) > 0
    assert {day.weekday() for day in fills["expiry"].dropna()} <= {1}


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "data"), [("MorningShort", "nse-2021-2022"), ("FadeTheGap", "nse-2024")]
)
def test_a_trade_at_the_indexs_opening_value_is_no_real_profit(name, data):
    flags = "--trade", "basket", "--decider", f"tests.desks.strategies:{name}"
    assert run("out", *flags, data_dir=real(f"data/{data}"), end="2024-08-23") == 0
    figures = metrics("out")
    assert figures["trades"] > 150
    assert figures["net_inr"] < 0
