"""No reply is paid for twice: the shared cache, and replays."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from app.config import LLMConfig
from app.errors import InvalidReply
from app.llm import LLMClient, NotStored, StoredAsker
from app.llm.request import build_request
from app.llm.store import ReplyStore, StoredReply, Use
from app.models import TradePlan
from tests.llm.questions import GOOD, MESSAGES, numbered, stored_in
from tests.support.markets import assert_same_run, run
from tests.support.model_server import ModelServer, coin_flips, prompt_of


@pytest.mark.slow
def test_replay_with_the_server_off_is_the_same_run_and_stops_on_a_miss(capsys):
    def at_times_unusable(request):
        return "no idea" if len(prompt_of(request)) % 3 == 0 else coin_flips(request)

    with ModelServer(at_times_unusable) as server:
        assert run("first", *server.flags, "--cache", "cache.sqlite", end="2023-12-27") == 0
    assert len(server.requests) > 9
    for out_dir, cache in (("a", "cache.sqlite"), ("b", "first/checkpoint/replies.sqlite")):
        theirs = Path(shutil.copy(cache, f"{out_dir}.sqlite"))
        assert run(out_dir, *server.flags, "--cache", theirs, "--replay") == 2
        assert "no reply for 2023-12-28 09:15" in capsys.readouterr().err
        assert_same_run("first", out_dir)
        assert theirs.read_bytes() == Path(cache).read_bytes()


SHAPES_A_REPLY = {
    **{"model": "b", "seed": 1, "temperature": 0, "top_p": 1, "max_tokens": 500},
    "extra_body": {"top_k": 5},
}


def test_cache_key_holds_what_shapes_a_reply_and_nothing_else(ask, server):
    ask(GOOD)
    ask(timeout=9, api_key="another-key", base_url=f"{server.url}/", price_in=1, price_out=1)
    assert len(server.requests) == 1
    for name, value in SHAPES_A_REPLY.items():
        ask(**{name: value})
    assert len(server.requests) == 1 + len(SHAPES_A_REPLY)


@pytest.mark.slow
def test_runs_that_want_one_reply_at_once_ask_for_it_once(tmp_path):
    together = threading.Barrier(4)

    def ask(number):
        config = LLMConfig(model="m", base_url=server.url, cache=tmp_path / "cache.sqlite")
        with ReplyStore(tmp_path / f"{number}.sqlite") as store, LLMClient(config, store) as client:
            together.wait(60)
            return client.ask([{"role": "user", "content": "Last price: 100"}], TradePlan)

    with ModelServer(delay=0.2) as server, ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(ask, range(4)))) == 1
    assert len(server.requests) == 1


def test_cache_may_be_named_by_a_string(ask, server):
    ask(GOOD, store="c.sqlite")
    assert ask(cache="c.sqlite", replay=True) == GOOD
    assert len(server.requests) == 1


@pytest.mark.parametrize("protected", ["shared/cache.sqlite", "shared"])
def test_read_only_cache_lends_what_it_has_and_is_left_alone(ask, server, notes, protected):
    cache = Path("shared/cache.sqlite")
    ask(GOOD, store=cache)
    before = cache.read_bytes()
    Path(protected).chmod(0o555)
    for messages in ({}, {"messages": numbered(1)}):
        assert ask(cache=cache, **messages) == GOOD
    assert [reply.cached for reply in stored_in()] == [True, False]
    assert list(Path("shared").iterdir()) == [cache]
    assert cache.read_bytes() == before
    assert "cache.sqlite is read-only" in notes[0]


@pytest.mark.slow
def test_run_that_waits_for_a_stalled_one_says_so_and_then_asks_for_itself(
    ask, server, notes, monkeypatch
):
    monkeypatch.setattr("app.llm.client.QUIET_WAIT", 0.05)
    stalled, resumed = threading.Event(), threading.Event()

    def stall_the_first(request):
        if not stalled.is_set():
            stalled.set()
            resumed.wait(60)
        return GOOD

    server.respond = stall_the_first
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(ask, cache="cache.sqlite", store="first.sqlite")
        stalled.wait(60)
        assert ask(cache="cache.sqlite", timeout=0.5) == GOOD
        assert not first.done()
        resumed.set()
    assert first.result() == GOOD
    assert "another run on cache.sqlite" in notes[0]


ENGINE_DEAD = json.dumps({"object": "error", "message": "engine dead", "code": 500})


def store_a_failure(path, use=None):
    """As the second release did."""
    request = build_request(LLMConfig(model="m"), MESSAGES, TradePlan)
    with ReplyStore(path) as store:
        store.put(StoredReply.of(json.dumps(request), ENGINE_DEAD, 1.0), use)


def test_failure_in_a_cache_is_asked_again_and_replaced(ask, server):
    store_a_failure("cache.sqlite")
    dry_run = StoredAsker(LLMConfig(model="m"), None, Path("cache.sqlite"))
    with dry_run, pytest.raises(NotStored):
        dry_run.ask(MESSAGES, TradePlan, reasks=0)
    assert ask(GOOD, cache="cache.sqlite", reasks=0) == GOOD
    assert ask(cache="cache.sqlite", store="next.sqlite", reasks=0, replay=True) == GOOD
    assert len(server.requests) == 1


def test_replay_repeats_a_cached_failure(ask):
    store_a_failure("cache.sqlite")
    with pytest.raises(InvalidReply, match="empty"):
        ask(cache="cache.sqlite", reasks=0, replay=True)


def test_run_that_took_a_failure_for_a_reply_keeps_it_and_says_how_to_ask_again(ask, notes):
    store_a_failure("old.sqlite", Use("", 0, "TradePlan", 0))
    assert ask(GOOD, cache="old.sqlite", reasks=0) == GOOD
    with pytest.raises(InvalidReply, match="empty"):
        ask(store="old.sqlite", cache="cache.sqlite", reasks=0)
    assert "new --out-dir with --cache old.sqlite" in notes[0]
    assert stored_in("cache.sqlite") == []
