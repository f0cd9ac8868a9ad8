"""A prompt that the server cut stops the run. A server that only counts few tokens does not."""

import os

import pytest

from app.errors import ServerError
from tests.llm.questions import GOOD, TEXT, stored_in
from tests.support.model_server import Ollama, completion, in_turn, prompt_of, tokens

TABLE = "2024-01-16 10:15, 48012, 48101, 47950, 48077, 55.1\n"


def prompt(rows):
    return [
        {"role": "system", "content": "You trade an index."},
        {"role": "user", "content": f"{TABLE * rows}Last price: 100"},
    ]


def always_good(request):
    return GOOD


CUTTERS = {
    "to a fraction": Ollama(512, always_good),
    "by a little": Ollama(4096, always_good),
    "at a decimal length": Ollama(4000, always_good),
    "to half its context": Ollama(4096, always_good, keeps=2050),
    "behind a proxy": lambda request: completion(TEXT, usage=tokens(700)),
    "by half, behind a proxy": lambda request: completion(TEXT, usage=tokens(1950)),
    "with thinking that hides the low count": Ollama(1024, always_good, thinks=3300),
    "to a context's length, behind a proxy": lambda request: completion(TEXT, usage=tokens(2048)),
}


@pytest.mark.parametrize("cutter", CUTTERS.values(), ids=CUTTERS)
def test_cut_prompt_stops_and_its_reply_is_never_used(ask, server, cutter):
    server.respond = cutter
    with pytest.raises(ServerError, match=r"cut the prompt to .*OLLAMA_CONTEXT_LENGTH"):
        ask(messages=prompt(170), cache="cache.sqlite")
    assert stored_in("cache.sqlite") == []
    longer = {**GOOD, "brief_reason": "read whole"}
    server.respond = Ollama(8192, lambda request: longer)
    assert ask(messages=prompt(170), cache="cache.sqlite") == longer


def test_question_that_is_dropped_from_a_second_try_is_noticed(ask, server):
    server.respond = Ollama(4400, in_turn("no idea " * 50, GOOD))
    with pytest.raises(ServerError, match="cut the prompt"):
        ask(messages=prompt(170))


def test_prompt_that_happens_to_be_as_long_as_a_context_goes_on(ask, server):
    server.respond = Ollama(8192, always_good)
    assert ask(messages=[{"role": "user", "content": "1" * 4096}]) == GOOD
    assert [request.get("max_tokens") for request in server.requests] == [None, 1]


def test_thinking_that_ollama_counts_as_prompt_is_not_taken_for_a_cut(ask, server):
    server.respond = Ollama(8192, always_good, thinks=500)
    assert ask(messages=[{"role": "user", "content": "1" * 3096}]) == GOOD  # counted as 2,048


def test_efficient_tokenizer_costs_no_further_call(ask, server):
    server.respond = lambda request: completion(TEXT, usage=tokens(len(prompt_of(request)) // 3))
    assert ask(messages=prompt(170)) == GOOD
    assert len(server.requests) == 1


def test_cached_tokens_that_are_counted_apart_cost_no_further_call(ask, server):
    usage = {**tokens(12), "prompt_tokens_details": {"cached_tokens": 4000}}
    assert ask(completion(TEXT, usage=usage), messages=prompt(170)) == GOOD
    assert len(server.requests) == 1


def test_server_that_leaves_its_cache_out_of_the_count_goes_on(ask, server):
    def counts_only_what_is_new(request):
        text = prompt_of(request)
        new = len(text) - len(os.path.commonprefix([text, cached.pop()]))  # noqa: RUF071
        cached.append(text)
        return completion(TEXT, usage=tokens(1 + new // 3))

    cached = [prompt_of({"messages": prompt(169)})]  # as after a restart of the run
    server.respond = counts_only_what_is_new
    assert ask(messages=prompt(170)) == GOOD
    assert len(stored_in()) == 2  # the call that showed it is paid for too
