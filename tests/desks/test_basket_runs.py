"""Baskets through the command, on three synthetic days whose options trade thinly."""

import random
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from app.checkpoint import read_checkpoint
from app.models import BasketPlan
from app.results import load_run
from app.sample.contracts import option_bars
from tests.desks.strategies import EXAMPLES
from tests.support import doomed
from tests.support.markets import QUICK, files_in, log, run, run_unjudged, walk, write_data
from tests.support.once import read_once

pytestmark = pytest.mark.slow

END, OPTIONS = "2024-01-03", "options_1m.parquet"
OVERNIGHT = "tests.desks.strategies:Overnight"


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    index = walk(3)
    low, high = (int(price // 100) for price in (index["low"].min(), index["high"].max()))
    options = option_bars(index, pd.Timestamp("2024-01-10"), np.arange(low - 2, high + 4) * 100)
    # Puts trade in every third minute, so a tick can find a basket half entered.
    options = options[(options["type"] == "CE") | (options["datetime"].dt.minute % 3 == 1)]
    folder = tmp_path_factory.mktemp("market")
    options.to_parquet(folder / OPTIONS, index=False)
    return read_once(write_data(folder, banknifty_1m=index))


def flags(decider=OVERNIGHT):
    return ["--trade", "basket", "--decider", decider, "--every", "15m", "--delay", 14]


@pytest.fixture(scope="module")
def whole(market, tmp_path_factory):
    out_dir = tmp_path_factory.mktemp("whole")
    assert run(out_dir, *flags(), data_dir=market, end=END) == 0
    return out_dir


def assert_same(one, other):
    for name in ("basket_log", "trade_log"):
        pd.testing.assert_frame_equal(log(one, name), log(other, name), check_exact=True)
    pd.testing.assert_frame_equal(load_run(one).trades, load_run(other).trades)


def test_a_run_resumes_with_a_basket_half_entered_open_and_held_overnight(market, whole, tmp_path):
    found = []
    for end in ("2024-01-01 10:15", "2024-01-01 12:00", "2024-01-01"):
        assert run_unjudged("parts", *flags(), data_dir=market, end=end) == 0
        basket = read_checkpoint(tmp_path / "parts/checkpoint").book.basket
        found.append((len(basket.legs), len(basket.orders)))
    assert run("parts", *flags(), data_dir=market, end=END) == 0

    assert found == [(1, 1), (2, 0), (1, 0)]  # one leg is stopped before the night
    assert_same(whole, "parts")


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.long)])
def test_sigkill_changes_no_fill(market, whole, kills):
    dice = random.Random(kills)
    words = ["run", "--data-dir", market, "--out-dir", "broken", *QUICK, *flags()]
    for _ in range(kills):
        child = doomed.start([*words, "--checkpoint-interval", 0], dice.randint(1, 1500 // kills))
        child.join(120)
        assert child.exitcode == -signal.SIGKILL
    assert run("broken", *flags(), data_dir=market, end=END) == 0
    assert_same(whole, "broken")


def test_a_killed_run_of_one_minute_ticks_resumes_to_the_same_fills(market):
    reentry, end = ["--decider", "examples.reentry:Reentry", "--param", "stop_pct=3"], "2024-01-01"
    words = ["run", "--data-dir", market, "--out-dir", "broken", "--end", end, *QUICK, *reentry]
    child = doomed.start([*words, "--checkpoint-interval", 0], 150)
    child.join(120)
    assert child.exitcode == -signal.SIGKILL
    assert 5 < len(load_run("broken").trade_log) < 376
    for out_dir in ("broken", "unbroken"):
        assert run(out_dir, *reentry, data_dir=market, end=end) == 0

    assert_same("unbroken", "broken")
    assert (log("broken", "basket_log")["reason"] == "stoploss").sum() > 1


@pytest.mark.parametrize(("changed_at", "code"), [("2024-01-01 09:31", 2), ("2024-01-02 09:16", 0)])
def test_only_a_change_to_a_past_option_bar_refuses_a_resume(market, changed_at, code, capsys):
    data = shutil.copytree(market, Path("data"))
    assert run_unjudged("out", *flags(), data_dir=data, end="2024-01-01") == 0
    options = pd.read_parquet(data / OPTIONS)
    options.loc[options.index[options["datetime"] == f"{changed_at}:00"][0], "volume"] += 1
    options.to_parquet(data / OPTIONS)
    before = files_in("out")

    assert run_unjudged("out", *flags(), data_dir=data, end="2024-01-02") == code

    assert ("contract data up to then has changed" in capsys.readouterr().err) == bool(code)
    assert (files_in("out") == before) == bool(code)


def test_missing_options_stop_the_run_and_it_goes_on_once_they_are_there(market, capsys):
    shutil.copytree(market, "data", ignore=shutil.ignore_patterns("options*"))
    straddle = ["--trade", "basket", "--decider", "examples.straddle:Straddle", "--every", "5m"]
    assert run("out", *straddle, data_dir="data", end="2024-01-01") == 2
    assert "Leg 1 (sell 1 CE offset 0, stop 25%)" in capsys.readouterr().err

    shutil.copy(market / OPTIONS, "data")
    assert run("out", *straddle, data_dir="data", end="2024-01-01") == 0
    assert len(load_run("out").trades) == 1
    assert load_run("out").baseline_log is None  # it is its own baseline


def test_the_baseline_enters_the_most_used_basket_every_day_at_its_usual_time(whole):
    habit = load_run(whole).baseline_log
    plans = habit[habit["event"] == "plan"]
    legs = BasketPlan.model_validate_json(plans["note"].iloc[0]).legs
    assert list(plans["timestamp"].dt.strftime("%d %H:%M")) == ["01 10:00", "02 10:00", "03 10:00"]
    assert [(leg.side, leg.type) for leg in legs] == [("sell", "CE"), ("sell", "PE")]


def test_the_breakout_example_trails_and_exits_in_parts_on_index_bars_alone(tmp_path):
    data = write_data(tmp_path / "data", banknifty_1m=walk(8))
    words = ["--trade", "basket", "--decider", "examples.breakout:Breakout", "--every", "5m"]
    assert run_unjudged("out", *words, data_dir=data, end="2024-01-31") == 0
    rows = log("out", "basket_log")
    exits = rows[(rows["event"] == "fill") & rows["opens"].eq(False)]
    assert {("plan", 1), ("stoploss", 1)} <= set(zip(exits["reason"], exits["lots"], strict=True))


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_example_trades_with_no_flag_of_its_own(market, example):
    flags = "--decider", f"examples.{example}"
    assert run_unjudged("out", *flags, data_dir=market, end="2024-01-01 12:00") == 0
    assert (log("out", "basket_log")["event"] == "fill").any()


def test_a_basket_without_the_flag_names_it(capsys):
    assert run("out", "--decider", OVERNIGHT) == 2
    assert "Run it with --trade basket" in capsys.readouterr().err


def test_a_class_states_its_ticks_and_its_trade_and_a_flag_wins():
    breakout = "--decider", "examples.breakout:Breakout"
    for out_dir, flags, every in (("own", (), 5), ("given", ("--every", "1h"), 60)):
        assert run_unjudged(out_dir, *breakout, *flags, end="2023-12-27") == 0
        assert (load_run(out_dir).info.every, load_run(out_dir).info.baskets) == (every, True)
