"""The answers to the questions, taken from the stored replies or else from the server."""

import contextlib
import threading
from collections.abc import Callable, Iterable
from itertools import groupby
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

from app.config import LLMConfig
from app.errors import BudgetReached, InvalidReply
from app.llm import Asker, NotStored, StoredAsker
from app.llm.request import build_request
from app.llm.tokens import Usage, estimate_prompt_tokens
from app.prompts.forecast import Forecast, Recall
from app.skill.questions import Question
from app.threads import interruptibly

_REPLY_TOKENS = 20  # a reply is one short line


class Unusable(NamedTuple):
    fault: str


Answer = Forecast | Recall | Unusable
Answers = dict[Question, Answer]


def stored_answers(questions: Iterable[Question], llm: LLMConfig, *files: Path | None) -> Answers:
    """Read the answers that these files of replies hold. Nothing is sent or written."""
    answers = {}
    with StoredAsker(llm, *files) as stored:
        for question in questions:
            with contextlib.suppress(NotStored):
                answers[question] = _answer(stored, question)
    return answers


def ask_all(
    model: Asker,
    questions: list[Question],
    workers: int,
    step: int,
    keep: Callable[[Question, Answer], None],
) -> None:
    """Ask each question, a day to a worker, so that a server can reuse the day's prompt.

    `step` tells these questions from those of other variants in the list of calls.
    After a failure, replies on their way are awaited and stored. Ctrl-C waits for none.
    """
    days = [list(day) for _, day in groupby(questions, lambda question: question.time.date())]
    failures: list[Exception] = []
    stopped, one_at_a_time = threading.Event(), threading.Lock()

    def ask_about(day: list[Question]) -> None:
        try:
            for question in day:
                if stopped.is_set():
                    return
                answer = _answer(model, question, step)
                with one_at_a_time:
                    keep(question, answer)
        except Exception as failure:
            failures.append(failure)
            stopped.set()

    with ThreadPool(max(1, min(workers, len(days)))) as pool:
        try:
            interruptibly(lambda: pool.map(ask_about, days, chunksize=1))
        finally:
            stopped.set()
    if failures:  # a fault matters more than the end of the budget
        raise min(failures, key=lambda failure: isinstance(failure, BudgetReached))


def estimate(questions: list[Question], llm: LLMConfig) -> Usage:
    requests = (build_request(llm, question.messages, question.schema) for question in questions)
    return Usage(sum(map(estimate_prompt_tokens, requests)), _REPLY_TOKENS * len(questions))


def mostly_unusable(answers: Iterable[Answer]) -> str | None:
    """Say why there is no finding, if over half of the answers could not be used."""
    given = list(answers)
    unusable = [answer for answer in given if isinstance(answer, Unusable)]
    if len(unusable) <= len(given) / 2:
        return None
    return (
        f"No finding: {len(unusable):,} of {len(given):,} replies could not be used "
        f"({unusable[0].fault}); try another --response-format, a larger --max-tokens or a "
        "stronger model."
    )


def _answer(model: Asker, question: Question, step: int = 0) -> Answer:
    try:
        return model.ask(question.messages, question.schema, tag=question.tag, step=step)
    except InvalidReply as fault:
        return Unusable(str(fault))
