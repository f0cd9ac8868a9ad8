"""November 2022, on NSE's real options."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from app.backtest import Watcher, walk
from app.backtest.setup import RunSetup
from app.config import AppConfig, LLMConfig, Paths, VerdictSettings
from app.results import load_run

pytestmark = pytest.mark.slow


def fills_of(data_dir, decider, **params):
    paths, verdict = Paths(data_dir, "out"), VerdictSettings(trade="basket")
    config = AppConfig(paths, LLMConfig(), decider, every=5, verdict=verdict, params=params)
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


def test_the_straddle_with_no_stops(nse_2022_11):
    fills = fills_of(nse_2022_11, "examples.straddle:Straddle", stop_pct=None)
    assert gross(fills) == pytest.approx(24_008.75)


def test_the_iron_condor_with_a_limit_on_its_loss(nse_2022_11):
    assert gross(fills_of(nse_2022_11, "tests.desks.strategies:Condor")) == pytest.approx(4402.50)
