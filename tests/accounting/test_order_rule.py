"""Every rupee comes from a market order that follows a signal of the real engine."""

from dataclasses import replace
from datetime import time

import pandas as pd
import pytest

from app.backtest import run_backtest
from app.config import AppConfig, Paths, VerdictSettings
from app.findings.priced_run import price_run
from app.llm.store import Call
from app.market.clock import ticks_of
from app.models import TradePlan
from app.results import load_run
from app.verdict import publish
from tests.conftest import real
from tests.verdict.runs import Script, World, bracket, figures_of, steps

DAY, NEXT_DAY, LOT = "2024-01-08", "2024-01-09", 15
LONG = bracket("long", 1000, target=50, stop=50)
FLAT = TradePlan.no_trade("enough")


def a_point_a_minute(day=DAY):
    """Each bar opens at 1,000 plus the minutes since 09:16."""
    minutes = pd.date_range(f"{day} 09:15", periods=375, freq="min")
    return day, {f"{minute:%H:%M}": 1000 + count for count, minute in enumerate(minutes)}


def statement_of(run, **settings):
    return price_run(run, VerdictSettings(**settings)).statement


def fills(run, **settings):
    rows = statement_of(run, **settings).fills
    return list(zip(rows["time"].dt.strftime("%H:%M"), rows["price"], strict=True))


def at_market(side="long"):
    far, near = 5000, 1
    return TradePlan.at_market(side, *((far, near) if side == "long" else (near, far)))


def thought(run, *seconds):
    """Give the run's first ticks calls that took so long. A tuple is several calls."""
    tags = run.trade_log["timestamp"].dt.strftime("%Y-%m-%d %H:%M")
    calls = [
        Call(tag, "TradePlan", 0, [], "{}", 1, 1, each, False)
        for tag, took in zip(tags, seconds, strict=False)
        for each in (took if isinstance(took, tuple) else (took,))
    ]
    return replace(run, calls=calls)


def test_an_order_fills_at_the_open_after_its_signals_minute():
    run = steps(a_point_a_minute()).run(Script(at_market(), FLAT))
    assert fills(run) == [("09:16", 1000), ("10:16", 1060)]
    assert run.trades[["entry_price", "exit_price"]].values.tolist() == [[1000, 1059]]


def test_a_stop_does_not_fill_at_its_level():
    run = steps((DAY, {"09:15": 1000, "09:30": 920})).run(Script(LONG))
    assert run.trades["exit_price"].item() == 950
    assert fills(run)[1] == ("09:31", 920)


@pytest.mark.parametrize(
    ("seconds", "minutes"),
    [((1, 1, 1), 1), ((61, 61, 900), 2), (((70, 70), (70, 70), 5), 3), ((60, 60, 60), 1)],
)
def test_thinking_time_is_the_median_of_each_ticks_calls_rounded_up(seconds, minutes):
    run = thought(steps(a_point_a_minute()).run(Script(at_market(), FLAT)), *seconds)
    assert figures_of(run).timing.thinking_minutes == minutes
    assert [clock for clock, _ in fills(run)] == [f"09:{15 + minutes}", f"10:{15 + minutes}"]
    assert fills(run, thinking_time=7)[0] == ("09:22", 1006)


@pytest.mark.parametrize(("stopped", "leaves"), [("10:14", "10:15"), ("10:15", "10:20")])
def test_not_even_a_stops_order_goes_out_while_the_model_thinks(stopped, leaves):
    run = steps((DAY, {"09:15": 1000, stopped: 920})).run(Script(LONG, LONG))
    assert fills(run, thinking_time=5)[1][0] == leaves


def test_code_that_asks_a_model_thinks_only_at_the_ticks_at_which_it_asks():
    run = steps(a_point_a_minute()).run(Script(at_market(), FLAT), decider="a:B", agent=True)
    assert [clock for clock, _ in fills(thought(run, 170))] == ["09:18", "10:16"]


@pytest.mark.parametrize(("delay", "clock"), [(1, "09:18"), (2, "09:18"), (3, "09:19")])
def test_a_delay_counts_towards_the_thinking_time(delay, clock):
    run = steps(a_point_a_minute()).run(Script(at_market(), FLAT), delay=delay)
    assert fills(run, thinking_time=3)[0][0] == clock


def test_with_no_later_bar_that_day_an_order_fills_at_the_last_close():
    world = steps(a_point_a_minute(), (NEXT_DAY, {"09:15": 1500}))
    assert fills(world.run(Script(*[at_market()] * 7, FLAT)))[1] == ("15:30", 1374)


@pytest.mark.parametrize(("stopped", "trades"), [("09:17", 0), ("09:18", 1)])
def test_a_signal_that_is_over_before_its_order_goes_out_is_listed_and_costs_nothing(
    stopped, trades
):
    run = steps((DAY, {"09:15": 1000, stopped: 920})).run(Script(LONG))
    figures = figures_of(run, thinking_time=3)
    assert (figures.trades, figures.signals.total) == (trades, 1)
    assert figures.signals.declined == ({} if trades else {"too short": 1})
    assert (figures.costs_inr > 0) == bool(trades)
    assert figures.timing.simulated_inr == -50 * LOT


@pytest.mark.parametrize(
    ("mode", "leaves"), [("backtest", ("15:30", 1020)), ("forward", ("09:16", 1040))]
)
def test_a_position_leaves_before_a_day_with_no_bars_unless_it_was_really_held(mode, leaves):
    world = steps((DAY, {"09:15": 1000, "15:29": 1020}), ("2024-01-10", {"09:15": 1040}))
    run = world.run(Script(*[LONG] * 8, FLAT), missing_days=(NEXT_DAY,), mode=mode)
    assert fills(run)[1] == leaves
    assert figures_of(run).trades_across_missing_days.trades == [1]


@pytest.mark.parametrize("delay", [0, 1])
def test_every_order_pays_the_same_slippage_wherever_its_target_has_been(delay):
    moved = bracket("long", 1000, target=30, stop=10)
    world = steps((DAY, {"09:15": 1000, "09:30": 1020, "10:30": 1035}))
    statement = statement_of(world.run(Script(LONG, moved), delay=delay))
    assert statement.trades["exit_reason"].item() == "target"
    assert statement.fills["slippage"].tolist() == [2 * LOT] * 2


def test_each_fill_names_the_tick_whose_plan_caused_it():
    """With an hour's delay, each plan takes effect at the tick after its own."""
    world = steps(a_point_a_minute())
    run = world.run(Script(at_market(), at_market("short"), FLAT), delay=60)
    causes = statement_of(run).fills["plan_time"].dt.strftime("%H:%M")
    assert causes.tolist() == ["09:15", "10:15", "10:15", "11:15"]


@pytest.mark.parametrize(("price", "beyond"), [(1070, 20), (930, -20)])
def test_an_exit_beyond_its_level_is_measured(price, beyond):
    world = steps((DAY, {"09:15": 1000}), (NEXT_DAY, {"09:15": price}))
    assert statement_of(world.run(Script(*[LONG] * 9))).trades["beyond_level"][0] == beyond


def test_the_latest_rates_bring_todays_lot_and_charges():
    run = steps((DAY, {"09:15": 1000})).run(Script(LONG))
    latest = price_run(run, VerdictSettings()).at_latest_rates.trades
    assert latest["units"].item() == 30
    assert latest["stt"].item() == pytest.approx(30 * 1000 * 0.05 / 100)


class MorningShort:
    def decide(self, view):
        if view.time.time() != time(9, 15):
            return FLAT
        return TradePlan.at_market("short", view.last_price * 0.97, view.last_price * 1.03)


class FadeTheGap:
    def decide(self, view):
        if view.time.time() != time(9, 15) or not (days := view.daily(1)):
            return FLAT
        price, gapped_up = view.last_price, view.last_price > days[-1].close
        target, stop = (0.97, 1.03) if gapped_up else (1.03, 0.97)
        return TradePlan.at_market("short" if gapped_up else "long", price * target, price * stop)


def backtest(data, decider, **flags):
    paths = Paths(real(f"data/{data}"), "out")
    return run_backtest(AppConfig(paths, decider=decider, excel=False, report=False, **flags))


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "decider", "simulated", "by_the_rule", "after_3_minutes"),
    [
        ("nse-2024", "rules", 115_800.90, (54_092.25, 253), (60_685.50, 249)),
        ("nse-2022-11", "rules", -6211.00, (510.00, 19), (2576.25, 19)),
        long("nse-2021-2022", "rules", 92_225.75, (17_235.00, 1054), (51_241.25, 1036)),
        long("nse-2021-2022", MorningShort, 397_296.25, (-30_696.25, 515), (-36_948.75, 515)),
    ],
)
def test_real_runs_give_the_figures_of_a_separate_calculation(
    data, decider, simulated, by_the_rule, after_3_minutes
):
    def gross():
        trades = pd.read_parquet("out/trades.parquet")
        return round(trades["gross_inr"].sum(), 2), len(trades)

    verdict = backtest(data, decider, every=60 if decider == "rules" else 5)
    assert verdict.metrics["timing"]["simulated_inr"] == simulated
    assert gross() == by_the_rule
    publish(load_run("out"), VerdictSettings(thinking_time=3), excel=False, report=False)
    assert gross() == after_3_minutes


@pytest.mark.long
@pytest.mark.parametrize(
    ("data", "decider"), [("nse-2021-2022", MorningShort), ("nse-2024", FadeTheGap)]
)
def test_the_opening_value_is_no_source_of_profit(data, decider):
    metrics = backtest(data, decider, every=5).metrics
    assert metrics["timing"]["simulated_inr"] > 100_000
    assert metrics["headline"]["finding"] == "loss"


def test_an_answer_that_has_not_arrived_cancels_no_entry():
    """The model goes long at 09:15. Its change of mind at 09:20 is known only at 09:27."""
    world = steps((DAY, {"09:15": 1000, "09:24": 900}))
    world.ticks = ticks_of(world.market.minutes.time, world.market.calendar, every=5)
    run = world.run(Script(at_market(), FLAT), slice(2), every=5)
    run = replace(run, order_bars=world.bars)
    assert fills(run, thinking_time=7) == [("09:22", 1000), ("09:27", 900)]
    assert figures_of(run, thinking_time=7).timing.too_slow


def test_nothing_fills_at_the_value_with_which_the_index_reopens():
    bars = steps((DAY, {"09:15": 1000, "11:30": 1010})).bars
    minute = bars["datetime"].dt.strftime("%H:%M")
    bars.loc[minute == "11:30", ["open", "high"]] = 1040
    run = World(bars[(minute < "10:00") | (minute >= "11:30")]).run(Script(LONG, FLAT))
    assert fills(run)[1] == ("11:30", 1010)
    assert figures_of(run).signals.missing_prices == 0


class AlwaysLong:
    def decide(self, view):
        return at_market()


class OutTomorrow:
    def decide(self, view):
        return at_market() if view.time.day == 8 else FLAT


@pytest.mark.parametrize(("decider", "closed"), [(OutTomorrow, 1), (AlwaysLong, 0)])
def test_a_run_that_ends_at_a_morning_tick_counts_nothing_at_the_opening_value(
    tmp_path, decider, closed
):
    bars = steps((DAY, {"09:15": 1000}), (NEXT_DAY, {"09:15": 1010})).bars
    bars.loc[375, ["open", "high"]] = 1100
    paths = Paths(tmp_path, files={"banknifty_1m": bars})
    config = AppConfig(paths, decider=decider, end=f"{NEXT_DAY} 09:15", excel=False, report=False)
    metrics = run_backtest(config).metrics
    assert (metrics["trades"], metrics["gross_inr"]) == (closed, 10 * LOT)
