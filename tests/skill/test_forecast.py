"""A reply's probability, and `view.forecast()`, which gives it to a coded strategy."""

import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.config import LLMConfig
from app.llm import LLMClient
from app.llm.store import ReplyStore
from app.prompts.forecast import Forecast
from app.results import load_run
from app.verdict import VerdictSettings, publish
from tests.skill.stand_ins import BARS, ask, at_random, foresees, result, with_tokens, words_for
from tests.support.model_server import ModelServer, with_chances
from tests.support.paths import ROOT
from tests.sweep.sweeps import threaded_cluster

REPLY = '{"direction": "down", "confidence": 75}'


def parsed(text, chances):
    with (
        ModelServer(lambda request: with_chances(request, text, chances)) as server,
        ReplyStore("replies.sqlite") as store,
        LLMClient(LLMConfig("stand-in", server.url), store) as model,
    ):
        return model.ask([{"role": "user", "content": "Up or down?"}], Forecast)


@pytest.mark.parametrize("text", [REPLY, f"```json\n{REPLY}\n```", f"<think>\n</think>\n{REPLY}"])
def test_the_spellings_of_each_side_are_added_up_and_other_words_left_out(text):
    chances = {"up": 0.4, " Up": 0.2, "down": 0.15, '"DOWN': 0.05, "under": 0.2}
    assert parsed(text, chances).probability_up == pytest.approx(0.75)


def test_after_thinking_the_stated_confidence_is_used():
    forecast = parsed(f"<think>It will fall.</think>{REPLY}", {"down": 0.999, "up": 0.001})
    assert (forecast.token_probability, forecast.probability_up) == (None, 0.25)


@pytest.mark.slow
def test_the_next_command_trades_the_surest_forecasts_and_makes_no_call(market):
    shutil.copytree(ROOT / "examples", "examples")
    Path("mine").mkdir()
    Path("mine/skill_system.txt").write_text("Forecast $index.")

    def surer_in_the_morning(request):
        right = 0.6 if "11:15 price" in request["messages"][-1]["content"] else 0.9
        return with_tokens(foresees(BARS), right)(request)

    with ModelServer(surer_in_the_morning) as server:
        assert main(words_for(market, server, "--probes", 0, "--prompts", "mine")) == 0
        paid = len(server.requests)
        command = shlex.split(result()["next_step"]["command"])
        assert "threshold=0.9" in command
        assert main([*command[1:], "--no-excel", "--no-report"]) == 0
    assert len(server.requests) == paid

    plans = load_run("out-backtest-1").trade_log.query("status == 'Trade'")
    surest = pd.read_parquet("out/answers.parquet").query("abs(probability_up - 0.5) > 0.3")
    sides = surest.set_index("time")["probability_up"].gt(0.5).map({True: "long", False: "short"})
    assert len(plans) == 16
    assert dict(zip(plans["timestamp"], plans["type"], strict=True)) == sides.to_dict()


@pytest.mark.slow
def test_the_forecast_is_none_in_a_break_and_a_lost_file_does_not_hide_the_model():
    bars = BARS[:375].assign(datetime=BARS["datetime"][:375] + pd.Timedelta(days=61))
    bars = bars.drop(columns="synthetic", errors="ignore")  # 2024-03-02 was a split session
    Path("data").mkdir()
    bars.to_parquet("data/banknifty_1m.parquet")
    shutil.copytree(ROOT / "examples", "examples")
    with ModelServer(at_random) as server:
        flags = "--decider", "examples.forecast:AboveThreshold", "--no-excel", "--no-report"
        assert main(["run", "--out-dir", "out", *flags, *map(str, server.flags)]) == 0
    assert [call.tag for call in load_run("out").calls] == ["2024-03-02 09:15"]

    Path("out/checkpoint/replies.sqlite").unlink()
    assert publish(load_run("out"), VerdictSettings(), report=False).figures.may_remember


@pytest.mark.slow
def test_the_example_sweep_of_thresholds_needs_no_server(market, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(market, "data")
    monkeypatch.setenv("OPENAI_MODEL", "stand-in")
    ask("data", at_random, "--only", "direction", "--probes", 0, out_dir="result/skill")
    path = Path("examples/forecast_sweep.toml")
    path.write_text(path.read_text().replace("excel = false", "excel = false\nreport = false"))
    with threaded_cluster() as cluster:
        assert main(["sweep", str(path), "--scheduler", cluster.scheduler_address]) == 0

    sureness = pd.read_parquet("result/skill/answers.parquet")["confidence"]
    runs = [load_run(path.parent) for path in Path("result").rglob("checkpoint")]
    plans = sorted((run.trade_log["status"] == "Trade").sum() for run in runs)
    assert plans == [(sureness >= least).sum() for least in (80, 70, 60, 51)]
