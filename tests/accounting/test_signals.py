"""Slippage follows the kind of order, in trades played by the real engine."""

import pandas as pd
import pytest

from app.accounting import Marks, open_account, signals_of
from app.checkpoint import logs
from app.engine import Engine
from app.market.clock import ticks_of
from app.models import TradePlan
from app.settings.verdict import VerdictSettings
from tests.support.markets import data_of, level_bars, trade_plan

DAY, SLIPPAGE = "2024-01-08", 2 * 15


class Script:
    """Gives the plan listed for each clock time, and No trade at the others."""

    def __init__(self, plans):
        self.plans = plans

    def decide(self, view):
        return self.plans.get(f"{view.time:%H:%M}") or TradePlan.no_trade("none listed")


def played(plans, moves):
    """The logs of a day at 1000, on which each of `moves` is a bar's (open, close) from then on."""
    bars = level_bars(DAY, price=1000.0).set_index("datetime")
    for clock, (open_, close) in moves.items():
        time = pd.Timestamp(f"{DAY} {clock}")
        bars.loc[time:] = float(close)
        bars.loc[time] = [open_, max(open_, close), min(open_, close), close]
    market = data_of(banknifty_1m=bars.reset_index()).market()
    steps = []
    Engine(market, Script(plans)).run(ticks_of(market.minutes.time, market.calendar), steps.append)
    return [
        logs.table_of(log, logs.rows_of(steps)[log], "").to_pandas()
        for log in ("stats_log", "trade_log")
    ]


def account_of(trade_log):
    return open_account(VerdictSettings(), "BANKNIFTY", Marks.of(trade_log))


def statement_of(plans, moves):
    stats_log, trade_log = played(plans, moves)
    return account_of(trade_log).price(signals_of(stats_log, trade_log))


@pytest.mark.parametrize(
    ("side", "entry", "slippage"),
    [
        ("long", 995, 0),
        ("long", 1000, 0),
        ("long", 1005, SLIPPAGE),
        ("short", 1005, 0),
        ("short", 995, SLIPPAGE),
    ],
)
def test_a_buy_above_the_last_price_or_a_sell_below_it_is_a_stop_order(side, entry, slippage):
    sign = 1 if side == "long" else -1
    plan = trade_plan(side, entry, entry + 50 * sign, entry - 50 * sign)
    fills = statement_of({"09:15": plan}, {"09:30": (1000, entry)}).fills
    assert fills["slippage"].tolist() == [slippage, SLIPPAGE]


def test_a_market_entry_pays_slippage_but_not_in_a_baseline_on_the_same_ticks():
    stats_log, trade_log = played({"09:15": TradePlan.at_market("long", 1050, 950)}, {})
    assert signals_of(stats_log, trade_log)["stop_entry"].item()
    assert not signals_of(stats_log, trade_log, own_plans=False)["stop_entry"].item()


@pytest.mark.parametrize(
    ("new_target", "slippage"), [(1010, SLIPPAGE), (1020, SLIPPAGE), (1030, 0)]
)
def test_a_target_moved_past_the_market_pays_slippage(new_target, slippage):
    plans = {
        "09:15": trade_plan("long", 1000, 1050, 950),
        "10:15": trade_plan("long", 1000, new_target, 990),
    }
    statement = statement_of(plans, {"09:30": (1000, 1020), "10:30": (1020, 1035)})
    assert statement.ledger["exit_reason"].item() == "target"
    assert statement.fills["slippage"].tolist() == [0, slippage]
    assert statement.ledger["first_stop"].item() == 950


@pytest.mark.parametrize(
    ("jump", "beyond"), [((1070, 1070), 20), ((930, 930), -20), ((1000, 930), 0)]
)
def test_a_fill_beyond_its_level_is_measured(jump, beyond):
    statement = statement_of({"09:15": trade_plan("long", 1000, 1050, 950)}, {"09:30": jump})
    assert statement.ledger["beyond_level"].item() == beyond


def test_the_latest_rates_bring_todays_lot_and_charges():
    stats_log, trade_log = played({"09:15": trade_plan("long", 1000, 1050, 950)}, {})
    latest = account_of(trade_log).at_latest_rates().price(signals_of(stats_log, trade_log))
    assert latest.ledger["units"].item() == 30
    assert latest.ledger["stt"].item() == pytest.approx(30 * 1000 * 0.05 / 100)
