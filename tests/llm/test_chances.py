"""How likely each token of a reply was, from the server and from stored replies."""

import json
from pathlib import Path
from typing import Literal

import pytest
from pydantic import create_model

from app.config import LLMConfig
from app.llm import StoredAsker
from app.models.replies import Reply, ReplyWithTokens
from tests.llm.questions import MESSAGES
from tests.support.model_server import completion, with_chances

UP, CHANCES = {"side": "up"}, {"down": 0.6, "up": 0.3, "Up": 0.1}
PLAIN_GUESS = create_model("Guess", __base__=Reply, side=(Literal["up", "down"], ...))


class Guess(ReplyWithTokens):
    side: Literal["up", "down"]


def test_live_cached_and_replayed_replies_have_the_same_chances(ask, server):
    server.respond = lambda request: with_chances(request, UP, CHANCES)
    live = ask(schema=Guess, cache="cache.sqlite")
    assert "".join(token.text for token in live.tokens) == json.dumps(UP)
    assert dict(live.tokens)["up"] == pytest.approx(CHANCES)
    cached = ask(schema=Guess, cache="cache.sqlite", store="second.sqlite")
    replayed = ask(schema=Guess, cache="cache.sqlite", store="third.sqlite", replay=True)
    with StoredAsker(LLMConfig(model="m"), Path("replies.sqlite")) as stored:
        assert stored.ask(MESSAGES, Guess).tokens == cached.tokens == replayed.tokens == live.tokens
    assert len(server.requests) == 1


def test_asking_for_chances_adds_two_fields_and_keeps_the_key(ask, server):
    ask(UP, schema=PLAIN_GUESS)
    assert ask(schema=Guess).tokens == ()
    ask(schema=Guess, store="other.sqlite")
    plain, with_tokens = server.requests
    assert with_tokens == {**plain, "logprobs": True, "top_logprobs": 5}
    assert "logprobs" not in plain


@pytest.mark.parametrize(
    "logprobs",
    [None, [], {"content": None}, {"content": [1]}, {"content": [{"token": "up", "logprob": "0"}]}],
)
def test_missing_or_malformed_chances_give_the_reply_with_none(ask, logprobs):
    answer = completion(json.dumps(UP))
    answer.body["choices"][0]["logprobs"] = logprobs
    guess = ask(answer, schema=Guess)
    assert (guess.side, guess.tokens) == ("up", ())


def test_only_the_last_chances_of_long_thinking_are_stored(ask, server):
    text = f"<think>{'so ' * 2000}</think>{json.dumps(UP)}"
    server.respond = lambda request: with_chances(request, text, CHANCES)
    tokens = ask(schema=Guess).tokens
    assert len(tokens) == 256
    assert dict(tokens)["up"] == pytest.approx(CHANCES)
    assert Path("replies.sqlite").stat().st_size < 100_000


def test_reply_with_a_reasoning_field_has_no_chances(ask):
    answer = with_chances({"messages": MESSAGES, "logprobs": True}, UP, CHANCES)
    answer.body["choices"][0]["message"]["reasoning"] = "So it must be up."
    assert ask(answer, schema=Guess).tokens == ()
