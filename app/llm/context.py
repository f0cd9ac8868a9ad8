"""Find out when a server cut a prompt to fit its context, as Ollama does without a word.

A low count of prompt tokens is only a sign: a tokenizer may be efficient, and some servers leave
out what they had cached. So the prompt is sent again with words added. If the count grows with
them, nothing was cut.

Ollama before September 2026 counts a model's thinking as part of the prompt (ollama/ollama#14957).
So after thinking, both counts come from requests for one token, which leave no room to think.
"""

import secrets
import threading
from collections.abc import Callable

from app.llm.request import Request
from app.llm.store import StoredReply
from app.llm.tokens import estimate_prompt_tokens, estimate_tokens, fewest_prompt_tokens

WORDS_ADDED = 64
_SHORTEST_CUT = 1000  # tokens: half of Ollama's smallest usual context
# A paid server's count is checked when it is below this share of the fewest tokens possible.
_SUSPECT_SHARE = 0.6


class ContextWatch:
    """Checks replies for a cut prompt, on any thread. `send` gives the server's reply."""

    def __init__(self, send: Callable[[Request], StoredReply]) -> None:
        self._send = send
        self._lock = threading.Lock()
        # For each model, the estimated size of the largest prompt that it was shown to read whole.
        self._known_to_fit: dict[str, int] = {}

    def was_cut(self, reply: StoredReply) -> bool:
        if not _looks_cut(reply):
            return False
        request = reply.sent
        with self._lock:
            fits = estimate_prompt_tokens(request) <= self._known_to_fit.get(request["model"], 0)
            return not (fits or self.has_room(reply, WORDS_ADDED))

    def has_room(self, reply: StoredReply, words: int) -> bool:
        """Whether the server reads the prompt of `reply` and so many more words."""
        completion, request = reply.completion, reply.sent
        before = reply.prompt_tokens
        if completion.from_ollama:
            request["max_tokens"] = 1
            if completion.thinking:
                before = self._send(_padded(request, 0)).prompt_tokens
        longer = _padded(request, words)
        after = self._send(longer).prompt_tokens
        # Each word is a token, give or take a few where the words join the prompt.
        if after and after < (before or 0) + words - 8:
            return False
        known = self._known_to_fit.get(request["model"], 0)
        self._known_to_fit[request["model"]] = max(known, estimate_prompt_tokens(longer))
        return True


def _looks_cut(reply: StoredReply) -> bool:
    counted, completion = reply.prompt_tokens, reply.completion
    if not counted:
        return False
    fewest = fewest_prompt_tokens(reply.sent)
    # Ollama drops whole messages, or keeps as many tokens as its context holds, or half as many.
    if completion.from_ollama:
        thinking = estimate_tokens(completion.thinking)
        at_a_limit = counted >= _SHORTEST_CUT and _is_near_a_multiple(counted, 256, 500)
        return at_a_limit or counted - thinking < fewest
    # Elsewhere the second request costs money, so it takes a stronger sign.
    return counted < fewest * (1 if _is_near_a_multiple(counted, 256) else _SUSPECT_SHARE)


def _is_near_a_multiple(count: int, *units: int) -> bool:
    return any((count + 1) % unit <= 4 for unit in units)


def _padded(request: Request, words: int) -> Request:
    messages = [dict(message) for message in request["messages"]]
    # The longest message is the one that a server would drop. A new start defeats a prefix cache.
    longest = max(messages, key=lambda message: len(message["content"]))
    longest["content"] = "and so " * (words // 2) + longest["content"]
    messages[0]["content"] = f"{secrets.token_hex(3)} {messages[0]['content']}"
    return {**request, "messages": messages}
