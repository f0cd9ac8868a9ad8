"""The whole test: claim its directory, ask what is not stored, and write the results."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from app.accounting import load_rates
from app.backtest import Watcher
from app.checkpoint import REPLIES_FILE
from app.errors import BudgetReached
from app.findings.direction import MIN_FORECASTS
from app.llm import LLMClient
from app.llm.store import ReplyStore
from app.logging_setup import logging_to
from app.skill.asking import Answer, Answers, Unusable, ask_all, stored_answers
from app.skill.looks import Looks
from app.skill.page import PAGE_FILE, write_skill_page
from app.skill.questions import Question, Questionnaire
from app.skill.result import ANSWERS_FILE, JSON_FILE, Result, save_answers
from app.storage.files import claim
from app.wording import count

log = logging.getLogger(__name__)

_UNUSABLE_IN_A_ROW = 10  # at which the user is told, so that no afternoon is wasted


def measure_skill(asked: Questionnaire, watcher: Watcher) -> Result:
    """Run or resume the test. The stored replies are all the state that it has."""
    config = asked.setup.config
    out_dir = config.paths.out_dir
    with ExitStack() as stack:
        stack.enter_context(claim(out_dir))
        looks = checked_looks(asked)
        store = stack.enter_context(ReplyStore(out_dir / REPLIES_FILE))
        client = stack.enter_context(LLMClient(config.llm, store, note=watcher.note))

        # Nothing was refused, so from here on files may change.
        looks.save(out_dir)
        answers = stored_answers(asked.questions, config.llm, store.path)
        stack.enter_context(logging_to(out_dir))
        left = [question for question in asked.wanted if question not in answers]
        stored = len(asked.wanted) - len(left)
        resumed = [f"Stored already: {count(stored, 'answer')}."] if stored else []
        for note in (*notes_before(asked), *resumed):
            log.info("%s", note)
            watcher.note(note)
        try:
            ask_all(client, left, config.workers, _keeper(answers, len(left), watcher))
        except BudgetReached as stop:
            log.info("Stopped: %s", stop)
            watcher.stopped(str(stop))

        result = Result.of(asked, answers, looks)
        looks.save(out_dir)  # before the result can be seen
        save_answers(out_dir / ANSWERS_FILE, asked, answers)
        result.save(out_dir / JSON_FILE, asked)
        write_skill_page(out_dir / PAGE_FILE, asked, answers, result)
        return result


def checked_looks(asked: Questionnaire) -> Looks:
    """The directory's earlier looks. What would spoil the result is refused before any call."""
    config = asked.setup.config
    load_rates(config.verdict.rates).require_index(config.index)
    out_dir = config.paths.out_dir
    return Looks.load(out_dir, asked, _has_replies(out_dir / REPLIES_FILE))


def notes_before(asked: Questionnaire) -> list[str]:
    """What the user should know before paying for the answers."""
    setup, moments = asked.setup, len(asked.moments)
    notes = [*setup.info.labels, *setup.info.notes, *setup.prompt_notes]
    if "direction" in asked.settings.sections:
        if moments < asked.settings.moments:
            notes.append(f"The period has only {count(moments, 'moment')} to ask about.")
        if moments < MIN_FORECASTS:
            notes.append(f"Warning: a finding on direction takes {MIN_FORECASTS} moments or more.")
    return list(dict.fromkeys(notes))


def _has_replies(path: Path) -> bool:
    if not path.exists():
        return False
    with ReplyStore(path) as store:
        return bool(store.tags())


def _keeper(answers: Answers, total: int, watcher: Watcher) -> Callable[[Question, Answer], None]:
    done = unusable = 0

    def keep(question: Question, answer: Answer) -> None:
        nonlocal done, unusable
        answers[question] = answer
        done += 1
        unusable += isinstance(answer, Unusable)
        if isinstance(answer, Unusable) and done == unusable == _UNUSABLE_IN_A_ROW:
            watcher.note(
                f"Warning: none of the first {done} replies could be used ({answer.fault}). "
                "You may want to stop with Ctrl-C, and try another --response-format or model."
            )
        watcher.progress(done, total, question.time)

    return keep
