"""A program written against a release keeps working. Add to these tests; never change a call."""

import importlib
import re
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pytest

from tests.support.paths import ROOT, SAMPLE

NINE, TEN = datetime(2023, 12, 27, 9, 15), datetime(2023, 12, 27, 10, 15)


def documented_names():
    """Each module and name in the first two columns of the table in python-api.md."""
    module = None
    for line in (ROOT / "docs/reference/python-api.md").read_text(encoding="utf-8").splitlines():
        if row := re.match(r"\| (?:`(app[\w.]*)` )?\| (`.+?) \|", line):
            module = row[1] or module
            yield from ((module, name) for name in re.findall(r"`(\w+)", row[2]))


@pytest.mark.parametrize(("module", "name"), list(documented_names()))
def test_each_documented_name_imports_and_is_used_below(module, name):
    assert getattr(importlib.import_module(module), name)
    assert re.search(rf"\b{name}\b", Path(__file__).read_text(encoding="utf-8"))


def test_the_briefs_modules_and_classes_import():
    from app.checkpoint import CheckpointManager
    from app.engine import Engine

    assert callable(CheckpointManager)
    assert callable(Engine)
    for name in ("prompts", "llm", "logging_setup"):
        assert importlib.import_module(f"app.{name}")


def test_settings(monkeypatch):
    from app.config import AppConfig, LLMConfig, Paths, ReadOptions, VerdictSettings

    monkeypatch.setenv("OPENAI_MODEL", "named")
    llm = LLMConfig.from_env(temperature=0, seed=1)
    verdict = VerdictSettings(2, 500_000, 1, model_cutoff=date(2024, 1, 1))
    paths, read = Paths("in", "out", "ckpt"), ReadOptions(True, "day-first", "IST")
    config = AppConfig(paths, llm, "model", "2024-01-01", read=read, verdict=verdict)
    assert config.llm.model == "named"
    assert config.read.timezone == "Asia/Kolkata"
    assert config.verdict.capital == 500_000
    assert replace(config, blind=True).blind
    assert LLMConfig("m", "http://localhost:8000/v1", "key", 0.2).temperature == 0.2


@pytest.mark.slow
def test_running_loading_judging_and_comparing():
    from app.backtest import run_backtest
    from app.config import AppConfig, Paths, VerdictSettings
    from app.results import load_run
    from app.verdict import publish
    from app.verdict.compare import compare_runs

    config = AppConfig(Paths(SAMPLE, "out"), decider="rules", end="2024-01-05", excel=False)
    verdict = run_backtest(replace(config, report=False))
    assert verdict.sentence in verdict.lines[-2]

    run = load_run("out")
    assert len(run.trades) == verdict.metrics["trades"]
    assert (run.open_position is None) == (verdict.metrics["open_position"] is None)
    assert len(run.trade_log) == 64
    assert len(run.expert_log) == 8
    assert len(run.summary_log) == 48
    assert (run.stats_log["event"] == "close").sum() == 8
    assert len(run.bars) == 8 * 375
    assert run.calls == []

    doubled = publish(run, VerdictSettings(lots=2))
    assert doubled.metrics["gross_inr"] == pytest.approx(2 * verdict.metrics["gross_inr"])
    comparison = compare_runs({"one": run, "two": run}, VerdictSettings())
    assert set(comparison.table["run"]) == {"one", "two"}
    assert comparison.lines


def test_data_and_its_helpers():
    from app.config import ReadOptions
    from app.dataio import load_data
    from app.news import summaries_between
    from app.simulator import slice_intraday
    from app.utils import hour_passed, hourly_ohlc_dict
    from app.writer import to_excel_safely

    data = load_data(SAMPLE, {"news": SAMPLE / "news.csv"}, ReadOptions(), "end")
    hour = slice_intraday(data.df_bn_1m, NINE, TEN, dt_col="datetime")
    assert len(hour) == 60
    closes = data.df_bn_hourly.set_index("datetime")["close"]
    assert hourly_ohlc_dict(data.df_bn_1m, NINE, TEN)["close"] == closes[TEN]
    assert hour_passed(NINE, TEN)
    assert "RSI" in data.df_nifty_daily
    assert "proposed_sentiment" in data.df_sentiment
    assert "Transcript" in data.df_transcript
    assert isinstance(data.notes, tuple)
    assert len(summaries_between(data.df_news, datetime(2023, 12, 27), datetime(2023, 12, 28))) == 6
    assert len(pd.read_excel(to_excel_safely(hour, "hour.xlsx"))) == 60


def test_schemas_and_the_simulator():
    from app.models import (
        DecisionOutput,
        Position,
        SummaryBankNifty,
        SummaryMorning,
        Trade,
        TradePlan,
    )
    from app.simulator import simulate_trade_from_signal

    plan = TradePlan(
        status="Trade", brief_reason="", type="long", entry_at=100, target=102, stoploss=98
    )
    texts = dict.fromkeys(("major_concern", "reasoning", "trade_strategy", "news_summary"), "")
    summary = SummaryBankNifty(sentiment="bullish", **texts)
    assert DecisionOutput(summary_banknifty=summary, trade=plan).trade == plan
    assert len(SummaryMorning.model_fields) == 6

    prices = {"open": 100.0, "high": [101.0, 103.0], "low": 99.0, "close": 100.0}
    bars = pd.DataFrame({"datetime": [NINE, TEN], **prices})
    held = simulate_trade_from_signal(bars[:1], plan, "datetime", None, None)
    assert held == Position("long", NINE, 100, 102, 98)
    closed = simulate_trade_from_signal(bars[1:], plan.model_dump(), state=held)
    assert closed == Trade(held, TEN, 102, "target")
    assert closed.pnl_pct == 2


DECIDER = """
from app.market import View
from app.models import TradePlan

class ReadsEverything:
    def decide(self, view: View) -> TradePlan:
        rows = [*view.hourly(1), *view.daily(1), *view.nifty_daily(1)]
        seen = [view.time, view.since, view.phase, view.last_price, view.day_open, view.position]
        seen += [view.last_trade, view.memory, view.news(), view.sentiment(), view.transcripts()]
        seen += [view.minutes(5).close, view.minutes(5).to_frame()]
        seen += [(row.time, row.open, row.rsi, row.macd, row.signal, row.derived) for row in rows]
        return TradePlan.no_trade(f"{len(seen)} things")
"""


def test_a_decider_that_reads_the_whole_view():
    from app.backtest import run_backtest
    from app.config import AppConfig, Paths
    from app.results import load_run

    Path("reads_everything.py").write_text(DECIDER)
    decider = "reads_everything:ReadsEverything"
    run_backtest(AppConfig(Paths(SAMPLE, "out"), decider=decider, end="2023-12-27", report=False))
    assert set(load_run("out").trade_log["brief_reason"]) == {"16 things"}


def test_errors():
    from app.errors import BankNiftyError, CheckpointError, InputError, ServerError

    for kind in (InputError, CheckpointError, ServerError):
        assert isinstance(kind("why"), BankNiftyError)


@pytest.mark.slow
def test_strategy_as_an_instance_with_a_market_entry_and_a_series():
    from app.backtest import run_backtest
    from app.config import AppConfig, Paths
    from app.errors import InvalidReply
    from app.models import TradePlan
    from app.results import load_run
    from app.verdict import publish

    class BuysNow:
        def decide(self, view):
            price, vix = view.last_price, view.series("vix", 1)[0]
            seen = f"{view.index} {view.hours.close:%H:%M} {view.days_to_expiry} {vix.value}"
            return TradePlan.at_market("long", price + 9, price - 9, seen)

    vix = pd.DataFrame({"date": ["2023-12-26"], "value": [14.5]})
    paths = Paths(SAMPLE, "out", series={"vix": vix})
    config = AppConfig(paths, decider=BuysNow(), end="2023-12-27", every="30m", delay=1)
    verdict = run_backtest(replace(config, report=False, excel=False))
    run = load_run("out")
    assert set(run.trade_log["brief_reason"]) == {"BANKNIFTY 15:30 None 14.5"}
    again = publish(run, config.verdict, report=False, excel=False, contracts=config.contracts)
    assert again.sentence == verdict.sentence
    assert issubclass(InvalidReply, Exception)


def test_pairs():
    from app.pairs import generate_trades

    times = pd.date_range(NINE, periods=100, freq="min")
    nifty = pd.DataFrame({"Date": times, "Close": [100.0, 101.0] * 49 + [120.0, 100.0]})
    bank = nifty.assign(Close=200.0)
    trades = generate_trades(
        nifty, bank, hedge_ratio=0.35, window=60, entry_z=2.0, exit_z=0.5, cooldown=30
    )
    assert trades["bar"].iloc[0] == 99  # the bar after the jump


def test_indicators_env():
    from app.errors import InputError
    from app.indicators_env import IndicatorsEnv, grade, load_market, synthetic_market
    from app.indicators_env.gym import IndicatorsGym

    market = synthetic_market()
    env = IndicatorsEnv(market, "long")
    observation, _ = env.reset(seed=7, end_date="2021-12-31")
    while not env.done:
        stock = observation["available_stocks"][0]
        observation, *_ = env.step({"stock": stock, "direction": "Bullish", "conviction": 0.7})
    assert 0 <= env.grade()["score"] <= 1
    assert env.state()["dates"]
    assert len(IndicatorsGym(market, "short", end_date="2021-12-31").reset(seed=7)[0]) == 63
    with pytest.raises(InputError):
        grade("no such task", [])
    with pytest.raises(InputError):
        load_market("no such folder")


def test_baskets():
    from app.models import BasketPlan, Leg

    leg = Leg(side="sell", type="CE", lots=2, offset=1, stop_pct=25, target_pct=50, trail=True)
    plan = BasketPlan(legs=[leg], max_loss=1000, take_profit=2000, exit_at=TEN.time(), reason="r")
    assert list(plan.legs) == [leg]
    assert BasketPlan.keep() != BasketPlan.close()
