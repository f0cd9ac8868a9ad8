"""Limits on calls and money hold, over a real socket, with any number of workers."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from app.config import LLMConfig
from app.errors import BudgetReached
from app.llm import LLMClient
from app.llm.store import ReplyStore
from app.models import TradePlan
from tests.llm.questions import GOOD, TEXT, numbered
from tests.support.markets import assert_same_run, metrics, run, run_unjudged
from tests.support.model_server import Raw, coin_flips, completion, tokens

PRICES = ["--price-in", 1, "--price-out", 10]  # the stand-in's calls then cost 0.002 each
MANY = ["--independent-days", "--workers", 16]
END = "2024-01-18"  # 17 days
TWO_DAYS = "2023-12-28"


def ask_side_by_side(server, questions, **settings):
    """Asks from 16 threads, and returns how many questions were answered."""

    def answered(number):
        try:
            return bool(client.ask(numbered(number), TradePlan, tag=str(number)))
        except BudgetReached:
            return False

    config = LLMConfig(model="m", base_url=server.url, price_in=1, price_out=10, **settings)
    with (
        ReplyStore("replies.sqlite") as store,
        LLMClient(config, store) as client,
        ThreadPoolExecutor(16) as pool,
    ):
        return sum(pool.map(answered, range(questions)))


@pytest.mark.slow
def test_budget_stops_a_run_and_raising_it_goes_on(server, capsys):
    flags = [*server.flags, *PRICES, "--independent-days", "--workers", 2]
    for limit in ("--max-calls 10", "--max-cost 0.021"):  # it is the run's, not each attempt's
        assert run("out", *flags, *limit.split(), end=TWO_DAYS) == 0
        assert limit in capsys.readouterr().out
        assert len(server.requests) == 10
    assert metrics("out")["complete"] is False
    assert run("out", *flags, "--max-calls", 30, "--max-cost", 1, end=TWO_DAYS) == 0
    assert metrics("out")["complete"] is True
    paid = len(server.requests)
    run("whole", *flags, end=TWO_DAYS)
    assert len(server.requests) == 2 * paid
    assert_same_run("whole", "out")


@pytest.mark.slow
def test_sixteen_workers_spend_a_small_budget_on_the_first_tick(server):
    usage = tokens(2000, 4000)  # 0.042 a call
    server.respond = lambda request: completion(json.dumps(coin_flips(request)), usage=usage)
    server.delay = 0.02
    assert run("out", *server.flags, *PRICES, *MANY, "--max-cost", 0.1, end=END) == 0
    assert len(server.requests) == 2
    assert metrics("out")["ticks"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "limit",
    [
        ["--max-cost", 0.131, "--max-tokens", 100],
        pytest.param(["--max-calls", 80], marks=pytest.mark.long),
    ],
)
def test_workers_pay_for_the_same_ticks_as_one_would(server, limit):
    run("one", *server.flags, *PRICES, *limit, "--independent-days", end=END)
    alone = sorted(map(json.dumps, server.requests))
    server.requests.clear()
    server.delay = 0.01
    run("many", *server.flags, *PRICES, *limit, *MANY, end=END)
    assert server.most_in_flight > 1
    assert sorted(map(json.dumps, server.requests)) == alone
    assert_same_run("one", "many")


@pytest.mark.slow
def test_asking_ahead_takes_nothing_that_today_needs(server):
    run("out", *server.flags, "--ask-ahead", "--max-calls", 3)
    assert metrics("out")["ticks"] == 2


@pytest.mark.slow
def test_calls_that_suddenly_cost_more_pass_the_limit_by_one_at_most(server):
    arrivals = itertools.count(1)

    def cheap_at_first(request):
        return completion(TEXT, usage=tokens(1000, 100 if next(arrivals) < 5 else 30_000))

    server.respond, server.delay = cheap_at_first, 0.02
    ask_side_by_side(server, 40, max_cost=1)
    spent = 4 * 0.002 + (len(server.requests) - 4) * 0.301
    assert 1 - 0.301 < spent <= 1 + 0.301


@pytest.mark.parametrize(
    "cap", [{"max_tokens": 8000}, {"extra_body": {"max_completion_tokens": 8000}}]
)
def test_limit_on_a_replys_tokens_counts_under_either_name(server, cap):
    assert ask_side_by_side(server, 3, max_cost=0.05, **cap) == 0  # a call could cost 0.08

    together = threading.Barrier(12)

    def all_at_once(request):
        together.wait(60)
        return GOOD

    server.respond = all_at_once
    assert ask_side_by_side(server, 12, max_cost=1, **cap) == 12


USAGES = {
    "thinking in the total alone": ({**tokens(1000, 10), "total_tokens": 2900}, 5),
    "cached tokens": ({**tokens(10_000, 100), "prompt_cache_hit_tokens": 10_000}, 47),
    "tokens written to the cache": (
        {**tokens(10_000, 0), "prompt_tokens_details": {"cache_write_tokens": 10_000}},
        7,
    ),
}


@pytest.mark.parametrize(("usage", "calls"), USAGES.values(), ids=USAGES)
def test_budget_counts_each_kind_of_token_at_its_price(server, usage, calls):
    server.respond = lambda request: completion(TEXT, usage=usage)
    assert ask_side_by_side(server, 60, max_cost=0.1035, price_cached=0.1) == calls


def test_server_that_counts_no_tokens_still_reaches_the_limit(server):
    server.respond = lambda request: Raw({"choices": [{"message": {"content": TEXT}}]})
    assert 0 < ask_side_by_side(server, 30, max_cost=0.005) < 30


@pytest.mark.slow
def test_lost_store_never_resets_the_bill_in_silence(server, capsys):
    run_unjudged("out", *server.flags, "--max-calls", 3)
    Path("out/checkpoint/replies.sqlite").unlink()
    for _ in range(2):
        assert run("out", *server.flags, "--max-calls", 3) == 2
        assert "lacks the replies of 2 finished decisions" in capsys.readouterr().err
    assert len(server.requests) == 3
    assert run("out", *server.flags, end="2023-12-27 11:15") == 0
    assert "The bill and the report leave them out" in capsys.readouterr().out
