import json
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from app.deciders import RuleDecider
from app.findings.metrics import measure
from app.findings.priced_run import price_run
from app.findings.stored import metrics_json
from app.llm.store import Call
from app.models import TradePlan
from app.verdict import VerdictSettings, publish
from tests.verdict.runs import (
    Coin,
    Script,
    billed,
    bracket,
    coin_run,
    random_walk,
    steps,
    verdict_on,
)

NO_SLIPPAGE = VerdictSettings(slippage=0)
LONG = bracket("long", 48_000, 100, 100)


def metrics_of(run, settings=NO_SLIPPAGE):
    return metrics_json(measure(price_run(run, settings), intervals=False))


def one_day(end_price, day="2024-01-15"):
    return steps((day, {"09:15": 48_000, "09:45": end_price}))


def test_one_lot_bought_at_48000_and_sold_at_48100_nets_1314_19():
    metrics = metrics_of(one_day(48_100).run(Script(LONG)))
    assert [metrics[f"{name}_inr"] for name in ("gross", "costs", "net")] == [1500, 185.81, 1314.19]
    assert metrics["total_pnl_pct"] == pytest.approx(100 / 48_000 * 100)
    assert metrics["time_in_market_pct"] == metrics["time_long_pct"] == 30 / 375 * 100
    assert (metrics["win_rate_pct"], metrics["expectancy_inr"]) == (100, 1314.19)


def test_a_short_pays_stt_on_its_entry_and_stamp_duty_on_its_exit():
    run = one_day(47_000).run(Script(bracket("short", 48_000, 1000, 100)))
    items = metrics_of(run, replace(NO_SLIPPAGE, lots=2))["cost_items_inr"]
    assert (items["stt"], items["stamp"], items["brokerage"]) == (180, 28.2, 40)


@pytest.mark.parametrize(
    ("price", "exit_reason"), [(48_130, "target"), (47_850, "stoploss"), (48_010, "no_trade")]
)
def test_every_order_slips_and_none_fills_at_its_level(price, exit_reason):
    run = one_day(price).run(Script(LONG))
    assert run.trades["exit_reason"].tolist() == [exit_reason]
    slipping, exact = metrics_of(run, VerdictSettings(slippage=3)), metrics_of(run)
    assert slipping["gross_inr"] == exact["gross_inr"] == (price - 48_000) * 15
    assert slipping["costs_inr"] == pytest.approx(exact["costs_inr"] + 2 * 3 * 15)


@pytest.mark.parametrize(("seconds", "minutes", "entry"), [(1, 1, 48_000), (130, 3, 48_040)])
def test_the_verdict_states_the_thinking_time_that_its_orders_waited(seconds, minutes, entry):
    world = steps(("2024-01-15", {"09:15": 48_000, "09:17": 48_040, "09:45": 48_100}))
    verdict = verdict_on(billed(world.run(Script(LONG)), 1, seconds))
    timing = verdict.metrics["timing"]
    assert (timing["thinking_minutes"], timing["simulated_inr"]) == (minutes, 100 * 15)
    assert verdict.metrics["gross_inr"] == (48_100 - entry) * 15
    assert any(f"{minutes} minute" in line and "thinking" in line for line in verdict.lines)


@pytest.mark.slow
def test_at_the_breakeven_slippage_the_profit_is_gone():
    run = one_day(48_060).run(Script(LONG))
    points = metrics_of(run, VerdictSettings(slippage=5))["breakeven_slippage"]
    assert metrics_of(run, VerdictSettings(slippage=points))["net_inr"] == pytest.approx(
        0, abs=0.01
    )
    assert metrics_of(one_day(47_990).run(Script(LONG)))["breakeven_slippage"] is None


def test_a_trade_keeps_its_lot_size_and_each_order_pays_the_rates_of_its_own_day():
    def held_overnight(*days):
        world = steps(*((day, {"09:15": 48_000}) for day in days))
        return price_run(world.run(Script(*[LONG] * 8)), NO_SLIPPAGE).trades.iloc[0]

    assert held_overnight("2025-01-30", "2025-01-31")["units"] == 15
    assert held_overnight("2024-09-30", "2024-10-01")["stt"] == pytest.approx(144)


def test_an_open_position_is_marked_each_day_and_has_paid_only_its_entry():
    world = steps(
        ("2024-01-15", {"09:15": 48_000, "12:00": 48_040}),
        ("2024-01-16", {"09:15": 47_950, "10:00": 48_020, "10:30": 48_090}),
    )
    priced = price_run(world.run(Script(*[LONG] * 10), slice(10)), VerdictSettings())
    metrics = metrics_json(measure(priced, intervals=False))
    entry_costs = 84.99  # 20 + 13.68 + 0.72 + 14.40, GST of 6.19, and 2 points on 15 units
    assert priced.daily_pnl == pytest.approx([40 * 15 - entry_costs, -20 * 15])
    assert metrics["open_position"]["net_inr"] == metrics["net_inr"] == 215.01
    assert (metrics["trades"], metrics["total_pnl_pct"], metrics["win_rate_pct"]) == (0, 0, None)


@pytest.mark.slow
@pytest.mark.parametrize("ticks", [slice(80), slice(5, 41)])
@pytest.mark.parametrize("coin", [Coin(1), Coin(2, 900, 700, holds=True, flat=0)])
def test_daily_equity_adds_up_to_the_trades_plus_the_open_position(coin, ticks):
    run = random_walk().run(coin, ticks)
    priced = price_run(run, VerdictSettings(lots=3))
    closes = run.trade_log.groupby(run.trade_log["timestamp"].dt.date)["last_price"].last()
    entries = priced.statement.fills.query("purpose == 'entry'").set_index("trade")
    entry_costs = entries["charges_inr"] + entries["slippage"]
    for (day, close), equity in zip(closes.items(), priced.daily_pnl.cumsum(), strict=True):
        expected = 0
        for trade in priced.trades.itertuples():
            if trade.exit_time.date() <= day:
                expected += trade.net_inr
            elif trade.entry_time.date() <= day:
                points = (close - entries["price"][trade.trade]) * (
                    1 if trade.side == "long" else -1
                )
                expected += points * 45 - entry_costs[trade.trade]
        assert equity == pytest.approx(expected, abs=0.02)
    metrics = metrics_json(measure(priced, intervals=False))
    held = metrics["open_position"]["net_inr"] if metrics["open_position"] else 0
    closed = priced.trades.query("exit_reason != 'open'")["net_inr"].sum()
    assert metrics["net_inr"] == pytest.approx(closed + held, abs=0.005)
    assert metrics["net_inr"] == pytest.approx(metrics["gross_inr"] - metrics["costs_inr"])


@pytest.mark.slow
def test_sharpe_sortino_and_drawdown_agree_with_empyrical():
    import empyrical

    priced = price_run(coin_run(), VerdictSettings(capital=400_000))
    metrics, returns = (
        metrics_json(measure(priced, intervals=False)),
        pd.Series(priced.daily_pnl / 400_000),
    )
    equity = 1 + returns.cumsum()
    compounding = equity / equity.shift(fill_value=1) - 1
    assert metrics["sharpe"] == pytest.approx(empyrical.sharpe_ratio(returns))
    assert metrics["sortino"] == pytest.approx(empyrical.sortino_ratio(returns))
    assert metrics["max_drawdown_pct"] == pytest.approx(-100 * empyrical.max_drawdown(compounding))


@pytest.mark.slow
def test_the_baselines_pay_the_same_costs():
    assert metrics_of(one_day(48_100).run(Script()))["baselines"]["buy_and_hold"] == {
        "net_inr": 1314.19,
        "return_pct": pytest.approx(0.131419),
        "sharpe": None,
        "sortino": None,
        "max_drawdown_inr": 0,
        "max_drawdown_pct": 0,
    }
    rules, coin = (
        metrics_of(random_walk().run(one, slice(80), baseline=True))
        for one in (RuleDecider(), Coin())
    )
    assert rules["trades"] > 0
    assert coin["baselines"]["rules"].items() <= rules.items()


def test_buy_and_hold_follows_the_lot_size():
    world = steps(
        ("2025-01-30", {"09:15": 48_000, "12:00": 48_100}),
        ("2025-01-31", {"09:15": 48_200, "12:00": 48_500}),
    )
    held = price_run(world.run(Script()), NO_SLIPPAGE).hold_statement.trades
    assert held["gross_inr"].tolist() == [200 * 15, 300 * 30]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ticks", [0, 1, 8, 160])
def test_an_undefined_figure_is_null(ticks):
    run = random_walk().run(Script(), slice(ticks))
    metrics = metrics_json(measure(price_run(run, NO_SLIPPAGE), intervals=True))
    json.dumps(metrics, allow_nan=False)
    undefined = "sharpe sortino win_rate_pct profit_factor expectancy_inr breakeven_slippage "
    undefined += "p_profit days_needed ruin drawdown "
    undefined += "p_value sharpe_interval return_pct_interval open_position model_bill cutoff"
    assert {metrics[name] for name in undefined.split()} == {None}


@pytest.mark.slow
def test_profit_factor_is_net_wins_over_net_losses():
    priced = price_run(coin_run(), NO_SLIPPAGE)
    net = priced.trades.query("exit_reason != 'open'")["net_inr"]
    wins, losses = net.clip(lower=0).sum(), -net.clip(upper=0).sum()
    assert metrics_json(measure(priced, intervals=False))["profit_factor"] == pytest.approx(
        wins / losses
    )


@pytest.mark.slow
def test_the_cutoff_splits_every_figure_and_the_parts_add_up():
    run = random_walk().run(Coin(2, 900, 700, holds=True, flat=0))
    cutoff = next(t for t in run.trades[3:].itertuples() if t.exit_time.day != t.entry_time.day)
    settings = VerdictSettings(model_cutoff=cutoff.entry_time.date())
    whole = metrics_of(run, settings)
    before, after = whole["cutoff"]["before"], whole["cutoff"]["after"]
    assert before.keys() == after.keys() >= {"p_value", "sharpe", "baselines", "cost_items_inr"}
    for name in ("trades", "gross_inr", "costs_inr", "net_inr", "total_pnl_pct"):
        assert before[name] + after[name] == pytest.approx(whole[name])
    assert before["trades"] == (run.trades["entry_time"].dt.date <= settings.model_cutoff).sum()
    assert after["first_day"] == str(np.busday_offset(settings.model_cutoff, 1))


@pytest.mark.slow
@pytest.mark.parametrize(("year", "empty"), [(2023, "before"), (2025, "after"), (9999, "after")])
def test_a_cutoff_outside_the_run_leaves_one_side_null(year, empty):
    whole = metrics_of(coin_run(), VerdictSettings(model_cutoff=date(year, 1, 1)))
    assert whole["cutoff"][empty] is None
    assert whole["cutoff"]["after" if empty == "before" else "before"].items() <= whole.items()


@pytest.mark.slow
def test_the_bill_counts_what_the_server_counted_at_the_price_given():
    call = Call("2024-01-15 09:15", "TradePlan", 0, [], "{}", 1_000_000, 250_000, 1.0, False)
    calls = [call, replace(call, cached=True), replace(call, prompt_tokens=None)]
    run = one_day(48_000).run(Script(), calls=calls, price_in=1.0, price_out=4.0)
    assert metrics_of(run)["model_bill"] == {
        "calls": 3,
        "cached_calls": 1,
        "uncounted_calls": 1,
        "unpriced_models": [],
        "prompt_tokens": 2_000_000,
        "completion_tokens": 500_000,
        "ticks_without_calls": 7,
        "cost": 4.0,
        "cost_inr": None,
    }
    assert metrics_of(run, VerdictSettings(price_in=0))["model_bill"]["cost"] == 2.0
    uncounted = metrics_of(replace(run, calls=calls[2:]))["model_bill"]
    assert uncounted["cost"] is uncounted["prompt_tokens"] is None


@pytest.mark.slow
def test_cached_tokens_have_their_own_price_until_the_prompt_price_is_changed():
    call = Call("2024-01-15 09:15", "TradePlan", 0, [], "{}", 1_000_000, 0, 1.0, False, 0, 800_000)
    run = one_day(48_000).run(Script(), calls=[call], price_in=1.0, price_out=4.0, price_cached=0.1)

    def cost(**prices):
        return metrics_of(run, VerdictSettings(**prices))["model_bill"]["cost"]

    assert cost() == cost(price_in=1) == pytest.approx(0.28)
    assert cost(price_in=2) == 2
    assert cost(price_in=2, price_cached=0.5) == pytest.approx(0.8)


def test_the_deepest_drawdown_has_its_dates():
    closes = {15: 48_300, 16: 48_100, 17: 47_900, 18: 48_200, 19: 48_400}
    world = steps(*((f"2024-01-{day}", {"09:15": 48_000, "15:00": p}) for day, p in closes.items()))
    run = world.run(Script(*[bracket("long", 48_000, 900, 900)] * 40))
    assert metrics_of(run)["drawdown"] == {
        "peak_day": "2024-01-15",
        "trough_day": "2024-01-17",
        "recovered_day": "2024-01-19",
    }


def test_another_index_is_priced_with_its_own_lot_and_name():
    run = one_day(48_100).run(Script(LONG), index="NIFTY")
    verdict = publish(run, NO_SLIPPAGE, excel=False, report=False)
    assert verdict.metrics["gross_inr"] == 100 * 50
    assert "BANKNIFTY" not in json.dumps(verdict.metrics) + "".join(verdict.lines)


def test_a_trade_that_lost_more_than_the_risk_is_named():
    world = steps(("2024-01-15", {"09:15": 48_000, "10:30": 47_800, "12:30": 47_700}))
    tight, widened = bracket("long", 48_000, 900, 100), bracket("long", 48_000, 900, 200)
    plans = tight, widened, TradePlan.no_trade("flat"), bracket("long", 47_800, 900, 100)
    metrics = metrics_of(world.run(Script(*plans)), VerdictSettings(risk=1500))
    assert metrics["losses_over_risk"] == [{"trade": 1, "gross_inr": -200 * 15}]
    assert "trade 1 (₹3,000)" in metrics["warnings"][0]
