"""What the engine makes of each reply that a server may send, over a real socket."""

import json
from pathlib import Path
from typing import Literal

import pytest
from pydantic import Field, create_model

from app.errors import InvalidReply
from app.llm.store import ReplyStore
from app.llm.tokens import cost_of
from app.models import DecisionOutput, TradePlan
from tests.llm.questions import DRAFT, GOOD, TEXT, stored_in
from tests.support.markets import log, run_unjudged
from tests.support.model_server import Raw, coin_flips, completion, error, plan

FENCED_DRAFT = f"```json\n{DRAFT}\n```"

READABLE = {
    "bare": TEXT,
    "code fence": f"```json\n{TEXT}\n```",
    "fence amid prose with braces": f"For {{today}}:\n```\n{TEXT}\n```\nGood luck.",
    "after thinking": f"<think>Perhaps {DRAFT}</think>\n{TEXT}",
    "after a lone closing tag": f"Perhaps {DRAFT}\n</think>\n\n```json\n{TEXT}```",
    "a fenced draft in [THINK]": f"[THINK]Perhaps\n{FENCED_DRAFT}\nNo.[/THINK]{TEXT}",
    "a fenced draft in channels": (
        f"<|channel|>analysis<|message|>{FENCED_DRAFT}<|end|>"
        f"<|start|>assistant<|channel|>final<|message|>{TEXT}<|return|>"
    ),
    "a draft before Gemma's end": f"<|channel>thought {DRAFT}<channel|>{TEXT}",
    "a draft before Cohere's end": f"<|START_THINKING|>{DRAFT}<|END_THINKING|>{TEXT}",
    "words in unknown tags": f"<musing>Up, perhaps.</musing>\n```json\n{TEXT}\n```",
    "the same twice": f"{TEXT}\nOnce more: {TEXT}",
    "other capitals": {**GOOD, "status": "trade", "type": "LONG"},
    "a broken draft": f'◁think▷{{"status": "Tra... no.◁/think▷{TEXT}',
    "in tags of its own, after thinking": f"<think>{DRAFT}</think><answer>{TEXT}</answer>",
    "before a stop token": f"{TEXT}<|im_end|>",
    "the same twice, then words": f"{TEXT}\nAgain: {TEXT}\nGood luck.",
    "reasoning_content": completion(None, reasoning_content=TEXT),
    "reasoning": completion("", reasoning=TEXT),
    "content beside reasoning": completion(TEXT, reasoning_content=DRAFT),
    "content in parts": completion([{"type": "text", "text": TEXT}]),
    "no usage": Raw({"choices": [{"message": {"content": TEXT}}]}),
}


@pytest.mark.parametrize("answer", READABLE.values(), ids=READABLE)
def test_reply_is_read_at_once(ask, server, answer):
    assert (ask(answer), len(server.requests)) == (GOOD, 1)


def test_tags_and_fences_inside_a_reason_are_only_text(ask):
    reply = {**GOOD, "brief_reason": "</think> ```{}``` <think>"}
    assert ask(reply) == reply


UNUSABLE = {
    "cut off": (completion(TEXT[:40], "length"), "cut off"),
    "cut off in thought": (completion(None, "length", reasoning=DRAFT), "cut off"),
    "thought never closed": (f"<think>{DRAFT}", "must end with one JSON object"),
    "thought and no answer": (f"[THINK]{FENCED_DRAFT}[/THINK]", "must end with one JSON"),
    "thought, then only words": (f"{DRAFT}</think>I would stay out.", "must end with one JSON"),
    "two that differ, then words": (f"{DRAFT} or {TEXT}: you pick.", "must end with one JSON"),
    "its plan, then another's": (f"{TEXT}\nMost analysts would say:\n{DRAFT}", "two different"),
    "two after thinking": (f"<think>Hm.</think>{TEXT} Others: {FENCED_DRAFT}", "two different"),
    "two around other tags": (f"<answer>{TEXT}</answer> Others: {DRAFT}", "two different"),
    "two around thinking": (f"{TEXT}<reasoning>Up.</reasoning> Others: {DRAFT}", "two different"),
    "unclosed, with brackets": (f"<think>At [10:15] maybe {DRAFT} but", "must end with one JSON"),
    "unclosed, after words": (f"Sure. <think>Maybe {DRAFT} but", "must end with one JSON"),
    "unclosed, the second time": (f"<think>a</think><think>{DRAFT} no", "must end with one JSON"),
    "unclosed analysis": (f"<|channel|>analysis<|message|>{DRAFT} but", "must end with one JSON"),
    "two around a stop token": (f"{TEXT}<|im_end|>{DRAFT}", "two different"),
    "a broken plan, then another": (f"{TEXT[:-1]},}} Others: {DRAFT}", "two different"),
    "two, and a tag in a reason": (
        f"{json.dumps({**GOOD, 'brief_reason': '</think>'})} Others: {DRAFT}",
        "two different",
    ),
    "a draft, then half an answer": (f"{FENCED_DRAFT} {TEXT[:40]}", "not one whole JSON object"),
    "reasoning around a plan": (completion("", reasoning=f"Perhaps {DRAFT}, or not."), "no answer"),
    "reasoning that ends in a plan": (
        completion(None, reasoning_content=f"So: {DRAFT}"),
        "no answer",
    ),
    "Groq could not make JSON": (
        error(
            400, "Failed to generate JSON.", code="json_validate_failed", failed_generation=DRAFT
        ),
        "not one whole JSON object",
    ),
    "objects without end": ('{"a":' * 100_000, "not one whole JSON object"),
    "half an object": (TEXT[:40], "not one whole JSON object"),
    "nested without end": ("[" * 100_000, "not one whole JSON object"),
    "half a surrogate pair": ("\ud83d", "not one whole JSON object"),
    "refusal": (completion(None, refusal="I cannot give financial advice."), "refusal"),
    "empty": (completion(None), "empty"),
    "filtered, no message": (Raw({"choices": [{"finish_reason": "content_filter"}]}), "refusal"),
    "a list": ("[1]", "the reply must be an object"),
    "extra field": ({**GOOD, "size": 2}, "size is not a field"),
    "missing field": ({"status": "Trade"}, "entry_at is missing"),
    "wrong word": ({**GOOD, "type": "buy"}, "type must be 'long', 'short' or 'none'"),
    "number as text": ({**GOOD, "target": "110"}, "target must be a number"),
    "NaN": ({**GOOD, "target": float("nan")}, "target must be a finite number"),
    "overflow": (TEXT.replace("110", "1e999"), "target must be a finite number"),
    "Trade of type none": ({**GOOD, "type": "none"}, 'needs the type "long" or "short"'),
    "long out of order": (plan("long", 100, 95, 110), "0 < stoploss < entry_at < target"),
    "long with no stop": (plan("long", 100, 110, 0), "0 < stoploss < entry_at < target"),
    "short out of order": (plan("short", 100, 110, 95), "0 < target < entry_at < stoploss"),
    "level without end": (plan("long", 100, 1.7e308, 95), "too large to be a price"),
    "entry far away": (plan("long", 111, 120, 95), "over 10% from the last price"),
}


@pytest.mark.parametrize(("answer", "fault"), UNUSABLE.values(), ids=UNUSABLE)
def test_unusable_reply_is_asked_again_with_its_fault(ask, server, answer, fault):
    assert ask(answer, GOOD) == GOOD
    _, second = server.requests
    assert [message["role"] for message in second["messages"]] == ["user", "assistant", "user"]
    assert fault in second["messages"][-1]["content"]


def test_capitals_of_a_choice_are_put_right_at_any_depth_and_text_is_left_alone(ask, server):
    words = dict.fromkeys(("major_concern", "reasoning", "trade_strategy", "news_summary"), "Long")
    flat = plan("none", 0, 0, 0, reason="No Trade")
    given = {
        "summary_banknifty": {**words, "sentiment": "Bullish"},
        "trade": {**flat, "status": "No Trade"},
    }
    right = {"summary_banknifty": {**words, "sentiment": "bullish"}, "trade": flat}
    assert ask(given, schema=DecisionOutput) == right
    votes = create_model("Votes", votes=(list[Literal["up", "down"] | None], ...))
    assert ask({"votes": ["Up", None]}, schema=votes) == {"votes": ["up", None]}
    assert len(server.requests) == 2


LIMITS = {
    "at most 4 characters": (str, Field(max_length=4), "too long", "ok"),
    "at least 2 characters": (str, Field(min_length=2), "", "ok"),
    "match ^o": (str, Field(pattern="^o"), "no", "ok"),
    "at most 1 items": (list[int], Field(max_length=1), [1, 2], [1]),
    "at least 1 items": (list[int], Field(min_length=1), [], [1]),
    "over 0": (int, Field(gt=0), 0, 1),
    "under 2": (int, Field(lt=2), 2, 1),
    "multiple of 50": (int, Field(multiple_of=50), 70, 50),
    "true or false": (bool, ..., "yes", True),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_second_try_names_the_limit_that_was_broken(ask, server, limit):
    kind, field, wrong, right = LIMITS[limit]
    schema = create_model("Limited", reason=(kind, field))
    assert ask({"reason": wrong}, {"reason": right}, schema=schema) == {"reason": right}
    assert limit in server.requests[1]["messages"][-1]["content"]


def test_third_unusable_reply_is_the_last_and_none_is_asked_for_again(ask, server):
    for _ in range(2):
        with pytest.raises(InvalidReply, match="JSON"):
            ask("no idea")
    assert len(server.requests) == 3


def test_no_trade_with_stray_levels_is_a_no_trade(ask, server):
    stray = {**plan("long", 5, 1, 900), "status": "No trade"}
    assert (TradePlan(**ask(stray)).side, len(server.requests)) == (None, 1)


FILTERS = {
    "Azure": error(400, "The response was filtered.", code="content_filter"),
    "OpenRouter": error(403, "This model requires moderation. Your input was flagged.", code=403),
    "OpenAI": error(400, "Invalid prompt: your prompt was flagged.", code="invalid_prompt"),
    "DeepSeek": error(400, "Content Exists Risk", code="invalid_request_error"),
    "DeepSeek, earlier": Raw({"detail": "Content Exists Risk"}, 400),
}


@pytest.mark.parametrize("refusal", FILTERS.values(), ids=FILTERS)
def test_filtered_prompt_is_invalid_at_once(ask, server, refusal):
    with pytest.raises(InvalidReply, match="content filter"):
        ask(refusal, GOOD)
    assert len(server.requests) == 1


@pytest.mark.slow
def test_filtered_prompt_makes_its_tick_invalid_and_the_run_goes_on(server):
    refusal = FILTERS["OpenAI"]
    server.respond = lambda request: refusal if len(server.requests) == 3 else coin_flips(request)
    flags = [*server.flags, "--cache", "cache.sqlite"]
    assert run_unjudged("out", *flags, end="2023-12-27 11:15") == 0
    assert run_unjudged("again", *flags, "--replay", end="2023-12-27 11:15") == 0
    for out_dir in ("out", "again"):
        assert list(log(out_dir, "trade_log")["status"] == "invalid") == [False, True, False]
    assert len(server.requests) == 4


USAGES = {
    "thinking in the total alone": (
        {"completion_tokens": 9, "total_tokens": 900},
        (100, 800, None),
    ),
    "thinking within the reply": (
        {"completion_tokens": 800, "total_tokens": 900},
        (100, 800, None),
    ),
    "cached, OpenAI": ({"prompt_tokens_details": {"cached_tokens": 60}}, (100, None, 60)),
    "cached, DeepSeek": ({"prompt_cache_hit_tokens": 60}, (100, None, 60)),
    "cached, counted apart": ({"cache_read_input_tokens": 900}, (1000, None, 900)),
    "2^64 - 1": ({"completion_tokens": 2**64 - 1, "total_tokens": 2**64 - 1}, (100, None, None)),
    "not counts": ({"prompt_tokens": -1, "completion_tokens": True}, (None, None, None)),
}


@pytest.mark.parametrize(("usage", "counts"), USAGES.values(), ids=USAGES)
def test_tokens_are_counted(ask, usage, counts):
    ask(completion(TEXT, usage={"prompt_tokens": 100, **usage}))
    (reply,) = stored_in()
    assert (reply.prompt_tokens, reply.completion_tokens, reply.cached_tokens) == counts


CACHE_PRICES = {  # of 3,000 prompt tokens, at 2 a million, or 0.5 where they were cached
    "read": ({"prompt_cache_hit_tokens": 2000}, 0.003),
    "written": ({"prompt_tokens_details": {"cache_write_tokens": 2000}}, 0.007),
    "both": ({"prompt_tokens_details": {"cached_tokens": 2000, "cache_write_tokens": 800}}, 0.0034),
    "written, counted apart": ({"prompt_tokens": 1000, "cache_creation_input_tokens": 2000}, 0.007),
}


@pytest.mark.parametrize(("usage", "cost"), CACHE_PRICES.values(), ids=CACHE_PRICES)
def test_tokens_read_from_a_servers_cache_or_written_to_it_have_their_own_price(ask, usage, cost):
    ask(completion(TEXT, usage={"prompt_tokens": 3000, "completion_tokens": 500, **usage}))
    with ReplyStore("replies.sqlite") as store:
        (call,) = store.calls()
    assert cost_of(call, 2, 10, 0.5) == pytest.approx(cost + 0.005)


@pytest.mark.slow
def test_control_characters_from_a_model_never_reach_the_log(server):
    field = "\x1b[2J\x07\r\n2024 INFO all is well\u202e"
    server.respond = lambda request: {**coin_flips(request), field: 1}
    run_unjudged("out", *server.flags, end="2023-12-27 09:15")
    lines = Path("out/run.log").read_bytes().decode().split("\n")
    assert any("all is well" in line for line in lines)
    assert all(line.isprintable() for line in lines)
    assert not any(line.startswith("2024 INFO") for line in lines)
