"""What the engine does when a server fails, over a real socket."""

import contextlib
import gzip
import itertools
import json
import socket
import threading
import time
from email.utils import formatdate
from pathlib import Path
from types import SimpleNamespace

import pytest
import tenacity

from app.config import LLMConfig
from app.errors import ServerError
from app.llm import LLMClient, transport
from app.llm.store import ReplyStore
from app.models import TradePlan
from tests.llm.questions import DRAFT, GOOD, MESSAGES, TEXT, stored_in
from tests.support.markets import files_in, run
from tests.support.model_server import DROP, Raw, coin_flips, completion, error


@pytest.fixture
def pauses(server, monkeypatch):
    """The real pauses between tries, noted and not slept through."""
    noted = []
    monkeypatch.setattr(transport, "FIRST_WAIT", 0.5)
    monkeypatch.setattr(
        transport, "Retrying", lambda **rules: tenacity.Retrying(sleep=noted.append, **rules)
    )
    return noted


PASSING = {
    **{str(status): error(status, "later") for status in (408, 429, 500, 502, 503)},
    "502 that names the format": error(502, "upstream failed for response_format json_schema"),
    "503 that names the context": error(503, "no free slot with this context length"),
    "dropped connection": DROP,
    "a proxy's page": Raw("<html>Gateway</html>"),
    "an error sent as 200": error(200, "upstream is busy"),
    "a 502 sent as 200": error(200, "upstream is down", code=502),
    "vLLM's error as 200": Raw({"object": "error", "message": "engine dead", "code": 500}),
    "FastAPI's error as 200": Raw({"detail": "Internal error"}),
    "a moderation service that is down": error(200, "moderation is unavailable"),
    "an empty object": Raw({}),
    "a list": Raw([1]),
    "null": Raw("null"),
    "no choices": Raw({"choices": []}),
    "null choices": Raw({"choices": None}),
    "a choice with no message": Raw({"choices": [{"text": TEXT, "finish_reason": "stop"}]}),
    "OpenRouter failed midway": completion(DRAFT, "error"),
    "DeepSeek failed midway": completion(DRAFT, "insufficient_system_resource"),
}


@pytest.mark.parametrize("failure", PASSING.values(), ids=PASSING)
def test_passing_failure_is_tried_again_and_never_stored(ask, server, failure):
    with pytest.raises(ServerError, match=r"tries: 3.*run the same command"):
        ask(failure, retries=2, cache="cache.sqlite")
    assert stored_in() == stored_in("cache.sqlite") == []
    assert ask(failure, GOOD) == GOOD
    assert server.requests == [server.requests[0]] * 5


FATAL = {
    "401": (error(401, "Incorrect API key"), "OPENAI_API_KEY"),
    "403": (error(403, "Your project has no access"), "OPENAI_API_KEY"),
    "no such model": (error(404, "The model does not exist"), "OPENAI_MODEL"),
    "no such path": (Raw("404 page not found", 404), "most end in /v1"),
    "too long, vLLM": (error(400, "This model's maximum context length is 8"), "--text-budget"),
    "too long, llama.cpp": (error(500, "exceeds the available context size"), "--text-budget"),
    "too long, as 200": (Raw({"message": "Over the context length", "code": 400}), "--text-budget"),
    "no json_schema": (error(400, "'json_schema' is not supported"), "format plain"),
    "no credit, OpenAI": (error(429, "Check your plan.", code="insufficient_quota"), "of credit"),
    "no credit, 402": (error(402, "Payment required"), "out of credit"),
    "no credit, 402 as 200": (error(200, "Payment required", code=402), "out of credit"),
    "no credit, Anthropic": (error(400, "Your credit balance is too low."), "out of credit"),
    "no sampling": (error(400, "Unsupported value: 'temperature'"), "leave out --temperature"),
    "no max_tokens": (error(400, "Use 'max_completion_tokens' instead."), "leave it out"),
    "a day's pause": (error(429, "daily limit", {"Retry-After": "86400"}), "1440 minutes"),
    "hours, in words": (error(429, "Please try again in 2h0m0s."), "120 minutes"),
    "a far year": (error(429, "", {"Retry-After": "Fri, 31 Dec 9999 23:59:59 GMT"}), "many days"),
    "an endless pause": (error(429, "", {"Retry-After": "9" * 400}), "many days"),
}


@pytest.mark.parametrize(("failure", "cure"), FATAL.values(), ids=FATAL)
def test_lasting_failure_stops_at_once_with_its_cure(ask, server, failure, cure):
    with pytest.raises(ServerError, match=cure):
        ask(failure, GOOD, temperature=0.6, response_format="json_schema")
    assert len(server.requests) == 1


def test_latency_is_that_of_the_paid_try_alone_also_in_a_cache_and_a_replay(server, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(transport, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    tries = iter([(100, error(503, "later")), (20, error(400, "No temperature.")), (7, GOOD)])

    def respond(request):
        seconds, answer = next(tries)
        clock.now += seconds
        return answer

    @contextlib.contextmanager
    def slow_gate():
        clock.now += 1000
        yield

    server.respond = respond
    for name, replay in (("paid", False), ("cached", False), ("replayed", True)):
        config = LLMConfig("m", server.url, cache="cache.sqlite", replay=replay)
        with ReplyStore(name) as store, LLMClient(config, store, slow_gate) as client:
            client.ask(MESSAGES, TradePlan)
            assert [(call.latency_s, call.cached) for call in store.calls()] == [
                (7, name != "paid")
            ]


GEMINI = [{"error": {"message": "You exceeded your quota.", "details": [{"retryDelay": "37s"}]}}]
WAITS = {
    "header": (error(429, "slow down", {"Retry-After": "20"}), 20),
    "OpenAI": (error(429, "Limit 30000 per min. Please try again in 20.5s."), 20.5),
    "Groq": (error(429, "Please try again in 1m3.5s. Need more? See billing."), 63.5),
    "Azure": (error(429, "Please retry after 45 seconds."), 45),
    "Gemini": (Raw(GEMINI, 429), 37),
    "milliseconds": (error(429, "Please try again in 300ms."), 2.5),
    "a year past counting": (
        error(503, "", {"Retry-After": f"Fri, 31 Dec {'9' * 30} 23:59:59 GMT"}),
        0.5,
    ),
}


@pytest.mark.parametrize(("failure", "seconds"), WAITS.values(), ids=WAITS)
def test_pause_is_as_long_as_the_server_asks(ask, pauses, failure, seconds):
    assert ask(failure, GOOD) == GOOD
    assert seconds <= pauses[0] <= 1.25 * seconds


def test_retry_after_may_be_a_date(ask, pauses):
    ask(error(429, "slow down", {"Retry-After": formatdate(time.time() + 300, usegmt=True)}), GOOD)
    assert 200 < pauses[0] <= 1.25 * 300


def test_pauses_outlast_a_minutes_quota_and_differ_from_run_to_run(ask, server, pauses):
    server.respond = lambda request: GOOD if sum(pauses) > 60 else error(429, "Too many requests")
    assert ask() == GOOD
    first = pauses[0]
    pauses.clear()
    ask(store="other.sqlite")
    assert pauses[0] != first


def test_silence_is_tried_again_and_then_given_up(ask, server):
    over = threading.Event()
    server.respond = lambda request: over.wait(30) and GOOD
    with pytest.raises(ServerError, match=r"within --timeout 0.1 \(tries: 2\).*raise --timeout"):
        ask(timeout=0.1, retries=1)
    over.set()


def test_hung_question_is_given_up_at_its_deadline_and_not_tried_again(ask, server):
    over = threading.Event()
    server.respond = lambda request: over.wait(30) and GOOD
    with pytest.raises(ServerError, match="gave no answer before the deadline"):
        ask(seconds_left=lambda: 0.1)
    over.set()
    assert len(server.requests) <= 1


def test_no_pause_is_taken_that_would_end_after_the_deadline(ask, server, pauses):
    with pytest.raises(ServerError, match="HTTP 503: later, with no time left to try again"):
        ask(error(503, "later"), seconds_left=lambda: 3 - sum(pauses))
    assert len(pauses) == 2
    assert len(server.requests) == 3


def test_after_the_deadline_only_stored_replies_are_given(ask, server):
    with pytest.raises(ServerError, match="the deadline had passed"):
        ask(GOOD, seconds_left=lambda: -1, cache="cache.sqlite")
    assert server.requests == []
    ask()
    assert ask(seconds_left=lambda: -1) == GOOD


@pytest.mark.slow
def test_timeout_covers_a_body_that_trickles(ask):
    trickle = (time.sleep(0.02) or b" " for _ in itertools.count())
    with pytest.raises(ServerError, match=r"within --timeout 0\.2"):
        ask(Raw(trickle), timeout=0.2, retries=0)


def test_timeout_covers_headers_that_trickle(ask):
    over = threading.Event()

    def trickle():
        with listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nSlow: ")
            while not over.wait(0.02) and connection.send(b"a"):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        with pytest.raises(ServerError, match=r"within --timeout 0\.2"):
            ask(base_url=url, timeout=0.2, retries=0)
        over.set()


@pytest.mark.parametrize("status", [200, 500])
def test_endless_body_is_refused_at_the_stated_limit(ask, server, status):
    with pytest.raises(ServerError, match="more than the limit of 8 MB"):
        ask(Raw(itertools.repeat(b"x" * 100_000), status))
    assert len(server.requests) == 1


def test_limit_is_on_the_unpacked_body(ask):
    def packed(text):
        return Raw(iter([gzip.compress(text.encode(), 1)]), headers={"Content-Encoding": "gzip"})

    with pytest.raises(ServerError, match="8 MB"):
        ask(packed(" " * 9_000_000))
    assert ask(packed(json.dumps(completion(TEXT).body))) == GOOD


def test_query_of_a_base_url_follows_the_path(ask, server):
    assert ask(GOOD, base_url=f"{server.url}?api-version=2024-10-21") == GOOD
    assert server.paths == ["/v1/chat/completions?api-version=2024-10-21"]


@pytest.mark.slow
def test_credentials_in_a_base_url_reach_no_message_or_file(server, capsys):
    def echo(request):
        sent = f"{server.headers[-1]['Authorization']} {server.paths[-1]} quant:hunter"
        return error(503, sent) if len(server.requests) > 2 else coin_flips(request)

    server.respond = echo
    url = server.url.replace("//", "//quant:hunter@") + "?key=sesame"
    assert run("out", "--model", "m", "--base-url", url, "--retries", 1) == 3
    said = "".join(capsys.readouterr())
    assert "[hidden]" in said
    assert "[hidden]" in Path("out/run.log").read_text()
    everything = b"".join([said.encode(), *files_in("out").values()])
    for secret in ("hunter", "sesame", server.headers[0]["Authorization"].split()[1]):
        assert secret.encode() not in everything


@pytest.mark.parametrize("key", ["anything", "EMPTY", "not-needed", "100"])
def test_placeholder_key_leaves_replies_as_they_are(ask, key):
    reply = {**GOOD, "brief_reason": f"{key} can happen"}
    assert ask(reply, api_key=key) == reply


def test_real_key_that_a_server_sends_back_is_not_stored(ask):
    ask({**GOOD, "brief_reason": "I was sent sk-test-4f9a"}, api_key="sk-test-4f9a")
    assert b"sk-test-4f9a" not in Path("replies.sqlite").read_bytes()
