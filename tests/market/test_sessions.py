"""Whole runs on days with odd hours, and on files that are still growing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from app.dataio import load_data
from app.engine import Engine
from app.market.clock import ticks_of
from app.models import Rules, TradePlan
from tests.market.odd_days import bars_over, full_days
from tests.support.markets import (
    assert_same_run,
    at,
    hourly_of,
    level_bars,
    minutes,
    run,
    trade_plan,
    walk,
    write_data,
)

RULES = ["--decider", "rules"]


class Scripted:
    """Gives the same plan at every tick from `since` on."""

    def __init__(self, plan, since):
        self.plan, self.since = plan, at(since)

    def decide(self, view):
        return self.plan if view.time >= self.since else TradePlan.no_trade("")


def last_book(bars, decider):
    data = load_data(write_data(Path("data"), banknifty_1m=bars))
    market = data.market()
    return Engine(market, decider).run(ticks_of(market.minutes.time, data.calendar), [].append)


def priced(bars, start, end, price):
    within = bars["datetime"].between(start, end)
    bars.loc[within, ["open", "high", "low", "close"]] = price
    return bars


def test_stop_fills_in_the_session_after_the_halt_of_2021():
    spans = ("2021-02-24 09:15", "11:39"), ("2021-02-24 15:45", "16:59")
    bars = bars_over(*spans, *full_days("2021-02-25"))
    priced(bars, "2021-02-24", "2021-02-24 15:46", 1000.0)
    priced(bars, "2021-02-24 15:47", "2021-02-26", 1040.0)
    bars.loc[bars["datetime"] == "2021-02-24 15:46", ["high", "close"]] = 1012.0
    trade = last_book(bars, Scripted(trade_plan("short", 1000, 900, 1010), "2021-02-24")).last_trade
    assert (trade.exit_time, trade.exit_price) == (at("2021-02-24 15:46"), 1010)


class InAndOut:
    """Buys at one tick and sells at the next."""

    def decide(self, view):
        if view.position:
            return TradePlan.no_trade("")
        return TradePlan.at_market("long", view.last_price * 2, view.last_price / 2, "")


@pytest.mark.parametrize(("every", "delay"), [(60, 0), (5, 0), (7, 0), (5, 3), (60, 15)])
def test_no_tick_or_fill_falls_in_a_halt_though_the_file_has_bars_there(every, delay):
    halts = ("2020-03-13 09:22", "10:20"), ("2020-03-23 09:59", "10:56")
    bars = bars_over(*full_days("2020-03-13", "2020-03-23"))
    market, steps = load_data(".", {"banknifty_1m": bars}).market(), []
    ticks = ticks_of(market.minutes.time, market.calendar, every)
    Engine(market, InAndOut(), Rules(delay=delay)).run(ticks, steps.append)
    fills = [change.time for step in steps for change in step.changes]
    halted = pd.DatetimeIndex(minutes(*halts))
    assert len(fills) >= 10
    assert not halted.isin(fills).any()
    assert not halted.isin([tick.time for tick in ticks]).any()


@pytest.mark.parametrize(("day", "filled"), [("2026-07-31", True), ("2026-08-03", False)])
def test_no_order_fills_while_the_closing_auction_freezes_the_index(day, filled):
    decider = Scripted(trade_plan("long", 100, 105, 95), f"{day} 15:15")
    assert bool(last_book(level_bars(day), decider).position) == filled


def test_no_stop_fills_on_the_jump_that_ends_the_auction():
    bars = priced(level_bars("2026-08-03"), "2026-08-03 15:28", "2026-08-04", 94.0)
    book = last_book(bars, Scripted(trade_plan("long", 100, 105, 95), "2026-08-03"))
    assert book.position.entry_time == at("2026-08-03 09:15")
    assert book.last_trade is None


GROWING = bars_over(
    *full_days("2024-02-29"),
    ("2024-03-01 09:15", "13:02"),
    ("2024-03-02 09:15", "09:59"),
    ("2024-03-02 11:30", "12:29"),
    *full_days("2024-03-04"),
    ("2024-11-01 18:00", "18:59"),
    *full_days("2026-08-03", "2026-08-04"),
)
CUTS = [pd.Timestamp(f"2024-{time}") for time in ("02-29 15:19", "03-01 13:02", "03-02 09:59")]
MORE_CUTS = [
    *(pd.Timestamp(f"2024-{time}") for time in ("02-29 09:15", "02-29 10:14", "03-02 12:29")),
    *GROWING["datetime"].sample(10, random_state=np.random.RandomState(0)),
]


def write_up_to(directory, last_bar):
    """As a download at that moment would: the hourly file's last row is unfinished too."""
    bars = GROWING[GROWING["datetime"] <= last_bar]
    hourly = hourly_of(pd.concat([walk(8), bars]), "start")
    return write_data(directory, banknifty_1m=bars, nifty_1m=bars, banknifty_hourly=hourly)


@pytest.fixture(scope="module")
def whole_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    data_dir = write_up_to(folder / "data", pd.Timestamp.max)
    assert run(folder / "out", *RULES, data_dir=data_dir, end="2027-01-01") == 0
    return folder / "out"


@pytest.mark.slow
@pytest.mark.parametrize(
    "cut", [*CUTS, *(pytest.param(cut, marks=pytest.mark.long) for cut in MORE_CUTS)], ids=str
)
def test_file_cut_at_any_minute_and_then_completed_gives_the_whole_files_run(whole_run, cut):
    for last_bar in (cut, pd.Timestamp.max):
        data_dir = write_up_to(Path("data"), last_bar)
        assert run("out", *RULES, data_dir=data_dir, end="2027-01-01") == 0
    assert_same_run("out", whole_run)
