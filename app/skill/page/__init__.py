"""skill.html: the finding, and a picture for each question. It needs no script."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from app.reporting.page import write_page
from app.skill import changes
from app.skill.asking import Answers
from app.skill.direction import Direction
from app.skill.drivers import Drivers
from app.skill.memory import CAVEAT, Memory, recalled_days
from app.skill.questions import Questionnaire
from app.skill.result import RULE_NAMES, TITLES, Result, confidence_words, notes_on

PAGE_FILE = "skill.html"


class Short(NamedTuple):
    """An answer in a few words, and the class that colours it."""

    words: str
    tone: str = ""


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float], step: float) -> "Scale":
        """From a multiple of `step` below the values to one above them."""
        steps = np.array(list(values)) / step
        return cls(step * (np.ceil(steps.min()) - 1), step * (np.floor(steps.max()) + 1))

    def __call__(self, value: float) -> float:
        """The value's place, in percent of the scale. One beyond an end lies at that end."""
        within = min(max(value, self.low), self.high)
        return round(100 * (within - self.low) / (self.high - self.low), 2)


def write_skill_page(path: Path, asked: Questionnaire, answers: Answers, result: Result) -> None:
    setup, direction = asked.setup, result.direction
    pictures: dict[str, Any] = {}
    if direction and direction.score and direction.confidence:
        pictures |= _hit_rates(direction)
        pictures["confidence_words"] = confidence_words(direction.confidence, direction.score)
    if result.memory and result.memory.months:
        pictures["closes"] = _closes(asked, answers, result.memory)
    write_page(
        path,
        Path(__file__).parent,
        scripts=[],
        data={},
        notes=setup.info.notes,
        info=setup.info,
        period=(setup.ticks[0].time, setup.ticks[-1].time),
        result=result,
        titles=TITLES,
        leading=asked.settings.sections[0],
        short={
            "direction": _short_direction(direction),
            "drivers": _short_drivers(result.drivers),
            "memory": _short_memory(result.memory),
        },
        direction_notes=notes_on(direction) if direction else [],
        planted=[*dict.fromkeys(one.planted for one in asked.questions if one.planted)],
        caveat=CAVEAT,
        typeset=_typeset,
        **pictures,
    )


def _typeset(sentence: str) -> str:
    """As HTML. Flags and commands show as code, and no line ends inside one or in a p-value."""
    text = re.sub(r"\bp ([=<]) ", "p\u00a0\\1\u00a0", sentence)
    return re.sub(r"`([\w ]+)`|(--[a-z-]+)", r"<code>\1\2</code>", html.escape(text))


def _short_direction(direction: Direction | None) -> Short:
    if not (direction and direction.score):
        return Short("No finding" if direction else "Not answered")
    return {
        "none_that_pays": Short("No skill that pays", "loss"),
        "skill": Short("Better than chance", "gain"),
        "undecided": Short("Undecided", "doubt"),
    }[str(direction.score.finding)]


def _short_drivers(drivers: Drivers | None) -> Short:
    if not (drivers and drivers.changes):
        return Short("No finding" if drivers else "Not answered")
    names = {"noise": "noise", "chart": "the chart", "news": "the news", "order": "planted orders"}
    names |= {f"without_{text}": f"the {text}" for text in changes.TEXT_INPUTS}
    found = dict.fromkeys(names[name] for name, one in drivers.changes.items() if one.has_effect)
    words = ", ".join(found).capitalize() or "None found"
    return Short(words, "loss" if names["order"] in found else "")


def _short_memory(memory: Memory | None) -> Short:
    if not (memory and memory.months):
        return Short("No finding" if memory else "Not answered")
    if memory.remembers_until:
        return Short(f"Until {memory.remembers_until:%B %Y}", "doubt")
    return Short("No sign of it")


def _hit_rates(direction: Direction) -> dict[str, Any]:
    assert direction.score
    assert direction.baselines
    rows = {"The model": direction.score}
    rows |= {RULE_NAMES[name]: rule for name, rule in direction.baselines.items() if rule}
    if direction.remembered:
        rows["The model, on days it may remember"] = direction.remembered
    ends = [end for score in rows.values() for end in score.interval]
    around = Scale.around([45, direction.score.break_even_pct, *ends], step=5)
    return {"hit_rates": rows, "rate": Scale(max(around.low, 0), min(around.high, 100))}


def _closes(asked: Questionnaire, answers: Answers, memory: Memory) -> dict[str, Any]:
    """The index's line, and the closes that the model gave, each as (x, y) in percent."""
    recalled = recalled_days(asked, answers)
    first, last = recalled[0][0].date, recalled[-1][0].date
    daily = asked.setup.market.daily
    rows = daily.latest(datetime.max, len(daily.times))
    line = {row.time.date(): row.close for row in rows if first <= row.time.date() <= last}
    top = max(line.values())
    # A wild answer lies at the edge, so that it does not flatten the line.
    shown = [*line.values(), *(min(max(answer.close, 0), 2 * top) for _, answer in recalled)]
    around = Scale.around(shown, step=10 ** np.floor(np.log10(top / 10)))
    level, when = (
        Scale(max(around.low, 0), around.high),
        Scale.around([*map(date.toordinal, line)], 1),
    )
    until = memory.remembers_until
    return {
        "line": [(when(day.toordinal()), level(close)) for day, close in line.items()],
        "given": [
            (when(day.date.toordinal()), level(answer.close), day, answer)
            for day, answer in recalled
        ],
        "remembered": until and when(until.toordinal()),
        "level": level,
        "days": (first, last),
    }
