"""Limits on paid calls, counted over a run's whole life and not from each resume."""

import contextlib
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from app.config import LLMConfig
from app.errors import BudgetReached, InputError
from app.llm.request import Request
from app.llm.store import StoredReply
from app.llm.tokens import Usage, cost_of, estimate_prompt_tokens, estimate_tokens
from app.threads import NAP

LONGEST_REPLY = 128_000  # tokens that a reply is taken to reach when nothing limits it


class Budget:
    """The limits of one run. However many threads share them, at most one call overshoots."""

    def __init__(self, config: LLMConfig, stored: Iterable[StoredReply]) -> None:
        self._config = config
        self._changed = threading.Condition()
        self._calls, self._spent = 0, 0.0
        self._dearest = defaultdict[str, float](float)  # each model's dearest call so far
        self._held: list[float] = []  # the most that each unanswered call can cost
        self._calls_by_tag = Counter[str]()
        if config.has_budget:
            for reply in stored:
                if not reply.cached:
                    self.charge(reply)

    @contextlib.contextmanager
    def reserve(self, request: Request, tag: str) -> Iterator[None]:
        """Hold the cost of one call until it is answered, or raise BudgetReached."""
        config, model = self._config, request["model"]
        if not config.has_budget:
            yield
            return
        if config.max_cost is not None and not config.has_prices_for(model):
            raise InputError(
                f"--max-cost needs the prices of {model}, which the decider asks at {tag}. "
                f"Pass --model-price {model}=IN,OUT (a million tokens)."
            )
        sent = estimate_prompt_tokens(request)
        at_first = cost_at(config, Usage(sent, config.reply_limit or 0), model)
        at_most = cost_at(config, Usage(sent, config.reply_limit or LONGEST_REPLY, 0, sent), model)
        with self._changed:
            # Unanswered calls may cost less than is held for them, so wait before refusing.
            while reason := self._refusal(self._dearest[model] or at_first):
                if not self._held:
                    raise BudgetReached(f"{reason} Raise it and run again to go on.")
                self._changed.wait(NAP)
            worst = max(self._dearest[model], at_most)
            self._held.append(worst)
            self._calls_by_tag[tag] += 1
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(worst)
                self._changed.notify_all()

    def charge(self, reply: StoredReply) -> None:
        request, completion = reply.sent, reply.completion
        model, to_cache = request["model"], completion.usage.cache_write_tokens
        # A server that counts no tokens must not make the limit unreachable.
        sent = reply.prompt_tokens or estimate_prompt_tokens(request)
        written = reply.completion_tokens or estimate_tokens(completion.text)
        cost = cost_at(self._config, Usage(sent, written, reply.cached_tokens, to_cache), model)
        # The next prompt may miss the server's cache, and be written to it whole.
        uncached = cost_at(self._config, Usage(sent, written, 0, sent if to_cache else 0), model)
        with self._changed:
            self._calls += 1
            self._spent += cost
            self._dearest[model] = max(self._dearest[model], uncached)

    def affords(self, ticks: int) -> bool:
        """Whether so many more ticks would fit, even if each took many costly calls."""
        config = self._config
        if not config.has_budget:
            return True
        with self._changed:
            if not self._calls:  # nothing shows yet what a tick takes
                return False
            calls = ticks * max([2 + config.reasks, *self._calls_by_tag.values()])
            if config.max_calls is not None and self._calls + calls > config.max_calls:
                return False
            dearest = max(self._dearest.values())
            return config.max_cost is None or self._spent + calls * dearest <= config.max_cost

    def _refusal(self, expected: float) -> str | None:
        max_calls, max_cost = self._config.max_calls, self._config.max_cost
        if max_calls is not None and self._calls + len(self._held) >= max_calls:
            return f"--max-calls {max_calls} is used up."
        if max_cost is not None and self._spent + sum(self._held) + expected > max_cost:
            return (
                f"{self._spent:.4g} is spent, and another call could pass --max-cost {max_cost:g}."
            )
        return None


def cost_at(config: LLMConfig, usage: Usage, model: str | None = None) -> float:
    """Price `usage` at the model's own prices, or else at the run's. With neither, it costs 0."""
    if model and model in config.model_prices:
        return cost_of(usage, *config.model_prices[model])
    return cost_of(usage, config.price_in or 0, config.price_out or 0, config.price_cached)
