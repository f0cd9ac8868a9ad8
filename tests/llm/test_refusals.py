"""A server that refuses one of our defaults gets the nearest thing that it accepts."""

import pickle
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import Field

from app.cli import main
from app.config import LLMConfig
from app.errors import InputError, ServerError
from app.llm import LLMClient, StoredAsker
from app.llm.store import ReplyStore
from app.models.replies import ReplyWithTokens
from tests.llm import services
from tests.llm.questions import MESSAGES, numbered, stored_in
from tests.llm.services import format_of, refusing
from tests.paper.rehearsed import rehearse, short_days, write_market
from tests.skill import stand_ins as skill
from tests.support.markets import assert_same_run, log, run, run_unjudged
from tests.support.model_server import (
    answer_with,
    error,
    in_turn,
    last_price,
    plan,
    prompt_of,
    schema_of,
)

FITS = {"maximum": 110}
DEFAULTS = {"temperature", "top_p", "logprobs", "top_logprobs"}


class Level(ReplyWithTokens):
    maximum: int = Field(ge=101, le=120)  # a field may have the name of a bound


SERVICES = {  # what is left out, the format that is taken, and the number of notes
    services.openai_reasoning: (DEFAULTS, "json_schema", 3),
    services.claude: ({"top_p"}, "json_schema", 2),
    services.claude_behind_a_gateway: ({"top_p"}, "json_schema", 2),
    services.deepseek: (set(), "json_object", 1),
    services.gemini: ({"logprobs", "top_logprobs"}, "json_schema", 1),
    services.no_json_mode: (set(), "plain", 1),
}


@pytest.mark.parametrize("service", SERVICES)
def test_only_what_is_refused_is_given_up_and_that_is_learnt_and_said_once(server, notes, service):
    left_out, kind, said = SERVICES[service]
    server.respond = refusing(service, respond=in_turn({"maximum": 5}, FITS))
    config = LLMConfig("m", server.url, max_calls=3)
    with ReplyStore("own") as store, LLMClient(config, store, note=notes.append) as client:
        assert client.ask(MESSAGES, Level).maximum == 110  # the bound is checked here
        learnt = len(server.requests)
        client.ask(numbered(1), Level, tag="next")
        assert store.calls()[-1].messages == server.requests[-1]["messages"]
    (sent,) = server.requests[learnt:]
    assert (DEFAULTS - set(sent), format_of(sent), len(notes)) == (left_out, kind, said)
    assert "120" in str(sent.get("response_format")) + prompt_of(sent)
    assert [reply.sent for reply in stored_in("own")][-1] == sent


@pytest.mark.parametrize("service", SERVICES)
def test_reply_is_found_again_with_no_request(ask, server, notes, service):
    server.respond = refusing(service, respond=in_turn(FITS))
    question = {"schema": Level, "cache": "cache.sqlite"}
    first = ask(**question)
    sent, said = len(server.requests), [*notes]
    for again in ({}, {"store": "cached"}, {"store": "replayed", "replay": True}):
        notes.clear()
        assert (ask(**question, **again), notes) == (first, said)
    with StoredAsker(LLMConfig("m"), None, Path("cache.sqlite")) as stored:
        assert stored.ask(MESSAGES, Level) == first
    assert len(server.requests) == sent


TYPED = [
    (services.openai_reasoning, {"temperature": 0.6}),
    (services.openai_reasoning, {"top_p": 0.95}),
    (services.openai_reasoning, {"extra_body": {"temperature": 0.6}}),
    (services.openai_reasoning, {"extra_body": {"logprobs": True}}),
    (services.gemini, {"extra_body": {"top_logprobs": 3}}),
    (services.gemini, {"seed": 1}),
    (services.deepseek, {"response_format": "json_schema"}),
    (services.no_json_mode, {"response_format": "json_object"}),
]


@pytest.mark.parametrize(("service", "typed"), TYPED)
def test_typed_setting_is_never_dropped_not_even_by_a_cache(ask, server, service, typed):
    server.respond = refusing(service, respond=in_turn(FITS))
    question = {"schema": Level, "cache": "cache.sqlite"}
    ask(**question)
    with pytest.raises(ServerError, match="HTTP 400"):
        ask(**question, **typed, store="typed")
    with pytest.raises(InputError, match="no reply"):
        ask(**question, **typed, store="typed", replay=True)


def test_defaults_give_way_around_typed_settings(ask, server):
    server.respond = refusing(services.claude, respond=in_turn(FITS))
    ask(schema=Level, top_p=0.95, response_format="json_schema")
    sent = server.requests[-1]
    assert (sent["top_p"], format_of(sent), "temperature" in sent) == (0.95, "json_schema", False)


def test_default_stays_a_default_in_a_copy_and_in_another_process():
    config = pickle.loads(pickle.dumps(replace(LLMConfig("m", top_p=0.95), retries=1)))
    assert config.typed == {"top_p"}
    assert replace(config, temperature=0.6).typed == {"top_p", "temperature"}
    assert config.shape == LLMConfig("m", temperature=0.6).shape


def test_server_that_ignores_the_schema_is_told_it_at_the_second_try(ask, server):
    server.respond = lambda request: FITS if '"minimum": 101' in prompt_of(request) else "Buy."
    assert (ask(schema=Level).maximum, len(server.requests)) == (110, 2)


def test_error_that_no_change_cures_is_raised_and_nothing_is_said_or_stored(ask, server, notes):
    with pytest.raises(ServerError, match="HTTP 400"):
        ask(error(400, "Bad request: temperature, top_p, response_format"))
    assert (len(server.requests), notes, stored_in()) == (5, [], [])


def test_prompt_that_is_too_long_changes_no_default(ask, server):
    with pytest.raises(ServerError, match="too long"):
        ask(error(400, "The maximum context length is 8."), schema=Level)
    assert len(server.requests) == 1


@pytest.mark.slow
def test_run_on_claude_has_its_levels_mended(server):
    def upside_down(request):
        price = round(last_price(request))
        if schema_of(request) == "Levels":
            return {"entry_at": price, "target": price + 200, "stoploss": price - 200}
        return answer_with(request, lambda: plan("long", price, price - 200, price + 200))

    server.respond = refusing(services.claude, respond=upside_down)
    assert run_unjudged("out", *server.flags, end="2023-12-27 10:15") == 0
    assert list(log("out", "trade_log")["mended"]) == [True, True]


@pytest.mark.slow
def test_run_with_refused_defaults_resumes_and_replays(server, capsys):
    server.respond = refusing(services.openai_reasoning, services.deepseek)
    day = {"end": "2023-12-27"}
    assert run_unjudged("out", *server.flags, end="2023-12-27 11:15") == 0
    assert capsys.readouterr().out.count("refuses the default temperature") == 1
    assert run("out", *server.flags, **day) == 0
    replies = stored_in("out/checkpoint/replies.sqlite")
    answered = [request for request in server.requests if format_of(request) == "json_object"]
    assert answered == [reply.sent for reply in replies]
    sent, replay = len(server.requests), ["--cache", "out/checkpoint/replies.sqlite", "--replay"]
    assert run("again", *server.flags, *replay, **day) == 0
    assert_same_run("out", "again")
    assert len(server.requests) == sent


@pytest.mark.slow
def test_journal_of_a_paper_run_with_refused_defaults_restores_its_replies_and_verifies(server):
    server.respond = refusing(services.openai_reasoning, services.deepseek)
    market = write_market(Path("market"), short_days(1))
    assert rehearse(market, *server.flags, "--end=2024-01-02 09:21") == 0
    (replies,) = Path("live").rglob("replies.sqlite")
    first = stored_in(replies)
    replies.unlink()
    assert rehearse(market, *server.flags) == 0
    assert stored_in(replies)[: len(first)] == first != []
    answered = [request for request in server.requests if format_of(request) == "json_object"]
    assert answered == [reply.sent for reply in stored_in(replies)]
    assert main(["paper", "verify", "live"]) == 0


@pytest.mark.slow
def test_skill_runs_to_its_end_on_gemini_after_one_refused_request():
    market, gemini = (
        skill.write_market("market"),
        refusing(services.gemini, respond=skill.at_random),
    )
    requests = skill.ask(market, gemini, "--moments", 30, "--probes", 2)
    assert sum(bool(services.gemini(request)) for request in requests) == 1
