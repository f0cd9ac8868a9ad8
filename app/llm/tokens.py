"""Calls and their tokens: what they cost, and how many a request holds without a tokenizer."""

import re
from dataclasses import dataclass
from typing import Any

from app.llm.request import Request

# Each match stands for a token of a wasteful tokenizer: a piece of a word, or any other
# character. A space is free before a letter, but not before a digit.
_SMALL_PIECE = re.compile(r" ?(?:[A-Z]?[a-z]{1,4}|[A-Z]{1,2})|.", re.DOTALL)
# Each match takes a token even in the most efficient tokenizers.
_LARGE_PIECE = re.compile(r"[^\W\d]+|\d{1,3}|[.,:](?=[ \d])")
_AROUND_A_MESSAGE = 10  # tokens of the chat template

CACHE_WRITE_FACTOR = 1.25  # of the input price, at OpenAI and at Anthropic


@dataclass(frozen=True)
class Usage:
    """A call's tokens. Each count is None where the server gave none."""

    prompt_tokens: int | None
    completion_tokens: int | None  # thinking included
    cached_tokens: int | None = None  # the part of the prompt that the server had read before
    cache_write_tokens: int = 0  # the part that it kept for later prompts


@dataclass(frozen=True)
class Call:
    """One request to the model and its reply."""

    tag: str  # the tick, as "2024-01-01 09:15"
    schema: str
    attempt: int  # 0, then 1 and up for each time it was asked again
    messages: list[dict[str, Any]]
    text: str
    prompt_tokens: int | None  # None where the server did not count
    completion_tokens: int | None  # thinking included
    latency_s: float  # of the one try that was paid for, without the waits between tries
    cached: bool  # another run paid for it
    step: int = 0  # the number of the question within its tick
    cached_tokens: int | None = None  # the part of prompt_tokens that the server had read before
    cache_write_tokens: int = 0  # the part that it kept for later prompts
    model: str | None = None


def cost_of(
    call: Call | Usage, price_in: float, price_out: float, price_cached: float | None = None
) -> float:
    """Work out the cost of one call. Tokens that the server did not count cost nothing here.

    Args:
        call: the call, or only its counts of tokens.
        price_in: the price of a million prompt tokens.
        price_out: the price of a million reply tokens.
        price_cached: the price of a million cached prompt tokens. None means `price_in`.
    """
    cached = call.cached_tokens or 0
    read_anew = (call.prompt_tokens or 0) - cached
    surcharge = min(call.cache_write_tokens, read_anew) * (CACHE_WRITE_FACTOR - 1)
    if price_cached is None:
        price_cached = price_in
    written = call.completion_tokens or 0
    return ((read_anew + surcharge) * price_in + cached * price_cached + written * price_out) / 1e6


def estimate_tokens(text: str) -> int:
    """Estimate the tokens of `text`, erring high so that a budget holds."""
    extra_bytes = len(text.encode(errors="replace")) - len(text)  # rare scripts take a token a byte
    return len(_SMALL_PIECE.findall(text)) + extra_bytes


def estimate_prompt_tokens(request: Request) -> int:
    """Estimate the tokens of a request's messages, erring high."""
    return sum(estimate_tokens(text) + _AROUND_A_MESSAGE for text in _texts(request))


def fewest_prompt_tokens(request: Request) -> int:
    """Estimate the tokens of a request's messages, erring low."""
    return sum(len(_LARGE_PIECE.findall(text)) for text in _texts(request))


def _texts(request: Request) -> list[str]:
    return [str(message.get("content", "")) for message in request["messages"]]
