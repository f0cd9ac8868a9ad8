"""`view.ask`, over a real socket."""

import hashlib
import json
from pathlib import Path

import pytest

from app.results import load_run
from tests.deciders.asked import asked
from tests.support.markets import assert_same_run, calls, files_in, log, metrics, run, run_unjudged
from tests.support.model_server import ModelServer, Raw, schema_of

DAY = "2023-12-27"
DEBATE = ["--decider", "examples.debate:Debate"]
CATCHES_EVERYTHING = """
from pydantic import BaseModel
from app.models import TradePlan

class Argument(BaseModel):
    argument: str

class Mine:
    def decide(self, view):
        try:
            return TradePlan.no_trade(view.ask(f"Is {view.time} good?", Argument).argument)
        except Exception:
            return TradePlan.no_trade("made up")
"""


def debater(request):
    number = int(hashlib.sha256(json.dumps(request).encode()).hexdigest(), 16)
    if schema_of(request) == "Argument":
        return {"argument": f"argument {number % 1000}"}
    return {"reason": "a ruling", "side": ["long", "short", "flat"][number % 3], "stop_points": 80}


@pytest.fixture
def server():
    with ModelServer(debater) as server:
        yield server


@pytest.mark.slow
def test_agent_trades_and_its_questions_are_stored_in_order(server):
    assert run("out", *DEBATE, *server.flags, end="2023-12-27") == 0
    stored = load_run("out")
    assert [call.schema for call in stored.calls] == ["Argument", "Argument", "Ruling"] * 7
    assert "will rise" in stored.calls[0].messages[0]["content"]
    assert "will fall" in stored.calls[1].messages[0]["content"]
    assert len(stored.trades) > 0
    assert "which asked the model stand-in" in " ".join(stored.info.labels)


@pytest.mark.slow
def test_agent_stopped_by_its_budget_resumes_with_that_model_alone_and_asks_nothing_twice(
    server, capsys
):
    assert run("out", *DEBATE, *server.flags, "--max-calls", 10, end=DAY) == 0
    assert (len(server.requests), metrics("out")["ticks"]) == (10, 3)

    before = files_in("out")
    assert run("out", *DEBATE, *server.flags, "--model", "other") == 2
    assert "at 2023-12-27 09:15 the decider asks a question" in capsys.readouterr().err
    assert files_in("out") == before

    assert run("out", *DEBATE, *server.flags, end=DAY) == 0
    assert len(server.requests) == calls("out") == 21
    replay = ["--model", "stand-in", "--cache", "out/checkpoint/replies.sqlite", "--replay"]
    assert run("again", *DEBATE, *replay, end=DAY) == 0
    assert_same_run("out", "again")


def test_unusable_replies_make_the_tick_invalid():
    (step,) = asked("2023-12-27 09:15", lambda request: "no idea", decider=DEBATE[1]).steps
    assert step.decision.plan is None


def test_failed_server_stops_the_run_even_if_the_code_catches_it():
    Path("mine.py").write_text(CATCHES_EVERYTHING)
    with ModelServer(lambda request: Raw({"error": "no"}, 401)) as server:
        assert run("out", "--decider", "mine:Mine", *server.flags) == 3
    assert log("out", "trade_log").empty


def test_asking_with_no_model_names_the_cure(capsys):
    assert run("out", *DEBATE) == 2
    assert "none is named. Set OPENAI_MODEL" in capsys.readouterr().err


@pytest.mark.slow
def test_code_that_never_asks_is_not_said_to_have_a_model(server):
    run_unjudged(
        "out", "--decider", "examples.crossover:Crossover", *server.flags, end="2023-12-27"
    )
    assert load_run("out").info.model is None


def test_dry_run_counts_an_agents_calls(capsys):
    assert run("out", *DEBATE, "--model", "stand-in", "--dry-run") == 0
    assert "63 model calls" in capsys.readouterr().out


SECOND_OPINION = ["--decider", "examples.second_opinion:SecondOpinion", "--param", "strong=big"]
SMALL, BIG = ["--price-in", 1, "--price-out", 10], ["--model-price", "big=100,1000"]


@pytest.fixture
def two_models():
    """A call costs 0.002 at the small model's prices, and 0.2 at the big one's."""
    with ModelServer(lambda request: {"reason": request["model"], "side": "long"}) as server:
        yield server


@pytest.mark.slow
def test_budget_and_bill_count_each_model_at_its_own_price(two_models):
    flags = [*SECOND_OPINION, *two_models.flags, *SMALL, *BIG, "--max-cost", 0.5]
    for _ in range(2):  # a resume counts them alike
        assert run("out", *flags) == 0
        models = [request["model"] for request in two_models.requests]
        assert models == ["stand-in", "big", "stand-in", "big", "stand-in"]
    assert metrics("out")["model_bill"]["cost"] == pytest.approx(0.406)
    assert list(log("out", "trade_log")["brief_reason"]) == ["big", "big"]
    assert "big" in " ".join(load_run("out").info.labels).rpartition("asked")[2]


@pytest.mark.slow
def test_model_with_no_price_is_never_counted_at_anothers(two_models, capsys):
    flags = [*SECOND_OPINION, *two_models.flags, *SMALL]
    assert run("out", *flags, "--max-cost", 1) == 2
    assert "Pass --model-price big=IN,OUT" in capsys.readouterr().err
    assert len(two_models.requests) == 1
    assert run("out", *flags, end="2023-12-27 09:15") == 0
    assert metrics("out")["model_bill"]["cost"] is None
