"""What the rest of a run would ask and cost, with no server and no file written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel

from app.backtest.setup import RunSetup
from app.checkpoint import REPLIES_FILE
from app.config import LLMConfig
from app.deciders.stand_in import StandIn
from app.llm import Messages, NotStored, StoredAsker
from app.llm.budget import cost_at
from app.llm.completion import Schema
from app.llm.tokens import Usage, estimate_prompt_tokens, estimate_tokens
from app.market.clock import by_day
from app.models import Book, Step

MOST_DAYS = 250  # that are searched for the longest question


@dataclass(frozen=True)
class Estimate:
    ticks: int
    calls: int  # to be paid for, as are the tokens
    prompt_tokens: int
    completion_tokens: int
    cost: float | None  # None with no prices
    stored: int  # questions that the run's own replies or the cache already answer


class Unanswered(NamedTuple):
    tag: str
    messages: Messages
    schema: type[BaseModel]
    check: Callable[[Any], str | None] | None
    prompt_tokens: int  # both estimated
    completion_tokens: int
    model: str | None = None  # None is the run's own


def estimate(setup: RunSetup) -> Estimate:
    config, checkpoint = setup.config, setup.checkpoint()
    files = config.paths.checkpoint / REPLIES_FILE, config.llm.cache
    left, book = checkpoint.remaining, checkpoint.book
    if checkpoint.has_old_fills:  # the run will take every tick again
        left, book = setup.ticks, Book()
    with StoredAsker(config.llm, *files) as stored:
        model = _Rehearsal(stored, not (config.baskets or config.square_off))
        if config.decider_name != "rules":
            engine = setup.engine(setup.decider(model))
            engine.run(left, model.allow_for_a_closing_question, book)
    sent = sum(question.prompt_tokens for question in model.unanswered)
    written = sum(question.completion_tokens for question in model.unanswered)
    cost = _cost(config.llm, model.unanswered)
    ticks, calls = len(left), len(model.unanswered)
    return Estimate(ticks, calls, sent, written, cost, model.answered)


def longest_question(setup: RunSetup) -> Unanswered | None:
    """Find the longest question on up to MOST_DAYS days of the period, if any is asked."""
    days = by_day(setup.ticks)
    model = _Rehearsal(StoredAsker(setup.config.llm))
    engine = setup.engine(setup.decider(model))
    for day in days[:: 1 + (len(days) - 1) // MOST_DAYS]:
        engine.run(day, lambda step: None)
    own = [question for question in model.unanswered if question.model is None]
    return max(own or model.unanswered, key=lambda question: question.prompt_tokens, default=None)


def _cost(llm: LLMConfig, questions: list[Unanswered]) -> float | None:
    if llm.price_in is None or not all(llm.has_prices_for(q.model) for q in questions if q.model):
        return None
    usages = ((Usage(one.prompt_tokens, one.completion_tokens), one.model) for one in questions)
    return sum(cost_at(llm, usage, model) for usage, model in usages)


class _Rehearsal:
    """Answers with a stored reply where there is one, and otherwise with a stand-in's."""

    def __init__(self, stored: StoredAsker, closes_are_asked: bool = True) -> None:
        self._stored, self._closes_are_asked = stored, closes_are_asked
        self._last_unanswered: Unanswered | None = None  # None after a stored reply
        self.answered = 0
        self.unanswered: list[Unanswered] = []

    def ask(self, messages: Messages, schema: type[Schema], **options: Any) -> Schema:
        try:
            answer = self._stored.ask(messages, schema, **options)
        except NotStored as miss:
            sent, written = estimate_prompt_tokens(miss.request), 0
        else:
            self.answered += 1
            self._last_unanswered = None
            return answer
        try:
            answer = StandIn().ask(messages, schema, **options)
            written = estimate_tokens(answer.model_dump_json())
            return answer
        finally:  # the question counts even where the stand-in cannot make up a reply
            tag, check = options.get("tag", ""), options.get("check")
            model = options.get("model")
            self._last_unanswered = Unanswered(tag, messages, schema, check, sent, written, model)
            self.unanswered.append(self._last_unanswered)

    def allow_for_a_closing_question(self, step: Step) -> None:
        """Count a closing question where the stand-in is flat, since a model may not be."""
        if not step.decision.asked and self._last_unanswered and self._closes_are_asked:
            self.unanswered.append(self._last_unanswered)
