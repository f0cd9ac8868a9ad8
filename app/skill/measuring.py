"""The whole test: claim its folder, ask what is not stored, and write the results."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack

from app.backtest import Watcher
from app.checkpoint import REPLIES_FILE
from app.errors import BudgetReached
from app.findings.direction import MIN_FORECASTS
from app.llm import LLMClient
from app.llm.store import ReplyStore
from app.logging_setup import logging_to
from app.skill.asking import Answer, Answers, Unusable, ask_all, stored_answers
from app.skill.folder import JSON_FILE, SkillFolder
from app.skill.page import PAGE_FILE, write_skill_page
from app.skill.questions import Question, Questionnaire
from app.skill.result import Result
from app.skill.variants import name_of
from app.storage.files import claim
from app.wording import count

log = logging.getLogger(__name__)

_UNUSABLE_IN_A_ROW = 10  # if the first replies all fail, the user is warned after this many


def measure_skill(asked: Questionnaire, watcher: Watcher, flags: Sequence[str] = ()) -> Result:
    """Run or resume the test. `flags` are the command's, from which the next one is made."""
    config = asked.setup.config
    out_dir = config.paths.out_dir
    with ExitStack() as stack:
        stack.enter_context(claim(out_dir))
        folder = SkillFolder(asked)
        store = stack.enter_context(ReplyStore(out_dir / REPLIES_FILE))
        client = stack.enter_context(LLMClient(config.llm, store, note=watcher.note))

        # Nothing was refused, so from here on files may change.
        answers = stored_answers(asked.questions, config.llm, store.path)
        stack.enter_context(logging_to(out_dir))
        left = [question for question in asked.wanted if question not in answers]
        stored = len(asked.wanted) - len(left)
        resumed = [f"Stored already: {count(stored, 'answer')}."] if stored else []
        for note in (*notes_before(asked, folder), *resumed):
            log.info("%s", note)
            watcher.note(note)
        try:
            keeper = _Keeper(answers, len(left), folder, watcher)
            ask_all(client, left, config.workers, folder.current.number - 1, keeper)
        except BudgetReached as stop:
            log.info("Stopped: %s", stop)
            watcher.stopped(str(stop))

        result = Result.of(asked, answers, folder, flags)
        folder.save_looks()  # first, so that no result can be seen without being counted
        folder.save_answers()
        result.save(out_dir / JSON_FILE, asked)
        write_skill_page(out_dir / PAGE_FILE, asked, answers, folder, result)
        return result


def notes_before(asked: Questionnaire, folder: SkillFolder) -> list[str]:
    """List what the user should know before paying for the answers."""
    setup, moments, variant = asked.setup, len(asked.moments), folder.current
    notes = [*setup.info.labels, *setup.info.notes, *setup.prompt_notes]
    if "direction" in asked.settings.sections:
        if moments < asked.settings.moments:
            notes.append(f"The period has only {count(moments, 'moment')} to ask about.")
        if moments < MIN_FORECASTS:
            notes.append(f"Warning: a finding on direction takes {MIN_FORECASTS} moments or more.")
    if len(folder.variants) > 1:
        notes.append(
            f"This is variant {variant.number} of {len(folder.variants)} in {folder.path} "
            f"({name_of(variant, folder.variants)}). Each is another chance for luck, so a "
            "later one needs stronger evidence."
        )
    return list(dict.fromkeys(notes))


class _Keeper:
    """A callback that keeps each new answer, and reports the test's progress."""

    def __init__(self, answers: Answers, total: int, folder: SkillFolder, watcher: Watcher) -> None:
        self._answers, self._total, self._folder, self._watcher = answers, total, folder, watcher
        self._done = self._unusable = 0

    def __call__(self, question: Question, answer: Answer) -> None:
        if not self._done:  # not earlier, or a mistyped name of a model would count as a try
            self._folder.save_looks()
        self._answers[question] = answer
        self._done += 1
        self._unusable += isinstance(answer, Unusable)
        if isinstance(answer, Unusable) and self._done == self._unusable == _UNUSABLE_IN_A_ROW:
            self._watcher.note(
                f"Warning: none of the first {self._done} replies could be used ({answer.fault}). "
                "You may want to stop with Ctrl-C, and try another --response-format or model."
            )
        self._watcher.progress(self._done, self._total, question.time)
