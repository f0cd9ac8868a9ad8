"""Tokens: how many a request holds when no tokenizer is at hand, and what they cost."""

import re
from dataclasses import dataclass
from typing import Protocol

from app.llm.request import Request

# Each match stands for a token of a wasteful tokenizer: a piece of a word, or any other
# character. A space is free before a letter, but not before a digit.
_SMALL_PIECE = re.compile(r" ?(?:[A-Z]?[a-z]{1,4}|[A-Z]{1,2})|.", re.DOTALL)
# Each match takes a token even in the most efficient tokenizers.
_LARGE_PIECE = re.compile(r"[^\W\d]+|\d{1,3}|[.,:](?=[ \d])")
_AROUND_A_MESSAGE = 10  # tokens of the chat template

CACHE_WRITE_FACTOR = 1.25  # of the input price, at OpenAI and at Anthropic


class Counted(Protocol):
    """A call's tokens. Each count is None where the server gave none."""

    @property
    def prompt_tokens(self) -> int | None: ...
    @property
    def completion_tokens(self) -> int | None: ...
    @property
    def cached_tokens(self) -> int | None: ...
    @property
    def cache_write_tokens(self) -> int: ...


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int | None
    completion_tokens: int | None  # thinking included
    cached_tokens: int | None = None  # the part of the prompt that the server had read before
    cache_write_tokens: int = 0  # the part that it kept for later prompts


def cost_of(
    call: Counted, price_in: float, price_out: float, price_cached: float | None = None
) -> float:
    """What one call costs. Tokens that the server did not count cost nothing here.

    Args:
        call: a `Call`, or anything else with its counts.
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
    """A count that errs high, as suits a budget."""
    extra_bytes = len(text.encode(errors="replace")) - len(text)  # a rare script: a token a byte
    return len(_SMALL_PIECE.findall(text)) + extra_bytes


def estimate_prompt_tokens(request: Request) -> int:
    """A count of a request's messages that errs high."""
    return sum(estimate_tokens(text) + _AROUND_A_MESSAGE for text in _texts(request))


def fewest_prompt_tokens(request: Request) -> int:
    """A count of a request's messages that errs low."""
    return sum(len(_LARGE_PIECE.findall(text)) for text in _texts(request))


def _texts(request: Request) -> list[str]:
    return [str(message.get("content", "")) for message in request["messages"]]
