"""skill.html: the finding, and a picture for each question. It needs no script."""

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
from app.skill.drivers import SHIFT, Drivers
from app.skill.evidence import Evidence
from app.skill.folder import SkillFolder, Variant, after_cutoff
from app.skill.memory import CAVEAT, Memory, recalled_days
from app.skill.questions import Questionnaire
from app.skill.result import RULE_NAMES, TITLES, Result, notes_on, source_words

PAGE_FILE = "skill.html"

_MISSES = 3  # shown for each variant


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
        """Make a scale from a multiple of `step` below the values to one above them."""
        steps = np.array(list(values)) / step
        return cls(step * (np.ceil(steps.min()) - 1), step * (np.floor(steps.max()) + 1))

    def __call__(self, value: float) -> float:
        """The value's place, in percent of the scale. One beyond an end lies at that end."""
        within = min(max(value, self.low), self.high)
        return round(100 * (within - self.low) / (self.high - self.low), 2)


def write_skill_page(
    path: Path, asked: Questionnaire, answers: Answers, folder: SkillFolder, result: Result
) -> None:
    setup, direction = asked.setup, result.direction
    pictures: dict[str, Any] = {}
    if direction and direction.evidence:
        pictures |= _earnings(direction, direction.evidence, asked.round_trip)
    if result.memory and result.memory.months:
        pictures["closes"] = _closes(asked, answers, result.memory)
    entrants = result.variants.entrants
    findings = {one.number: _short_finding(one.evidence, one.may_remember) for one in entrants}
    write_page(
        path,
        Path(__file__).parent,
        scripts=[],
        data={},
        notes=setup.info.notes,
        info=setup.info,
        period=(setup.ticks[0].time, setup.ticks[-1].time),
        result=result,
        cost=asked.round_trip,
        titles=TITLES,
        leading=asked.settings.sections[0],
        short={
            "direction": findings[result.variant] if direction else Short("Not answered"),
            "drivers": _short_drivers(result.drivers),
            "memory": _short_memory(result.memory),
        },
        findings=findings,
        misses={one.number: _worst_misses(folder, one) for one in folder.variants if one.look},
        direction_notes=notes_on(direction) if direction else [],
        planted=[*dict.fromkeys(one.planted for one in asked.questions if one.planted)],
        caveat=CAVEAT,
        least_shift=SHIFT,
        source_words=source_words,
        **pictures,
    )


def _short_finding(evidence: Evidence | None, may_remember: bool) -> Short:
    if not evidence:
        return Short("No finding")
    if evidence.finding == "skill" and may_remember:
        return Short("Skill, or memory", "doubt")
    return {
        "none_that_pays": Short("No skill that pays", "loss"),
        "skill": Short("Better than chance", "gain"),
        "undecided": Short("Undecided", "doubt"),
    }[evidence.finding]


def _short_drivers(drivers: Drivers | None) -> Short:
    if not (drivers and drivers.changes):
        return Short("No finding" if drivers else "Not answered")
    names = {"chart": "the chart", "news": "the news", "order": "planted orders"}
    names |= {f"without_{text}": f"the {text}" for text in changes.TEXT_INPUTS}
    found = dict.fromkeys(names[name] for name, one in drivers.changes.items() if one.has_effect)
    ruled_out = all(one.finding == "no" for one in drivers.changes.values())
    words = ", ".join(found).capitalize() or ("None found" if ruled_out else "Cannot tell")
    return Short(words, "loss" if names["order"] in found else "")


def _short_memory(memory: Memory | None) -> Short:
    if not (memory and memory.months):
        return Short("No finding" if memory else "Not answered")
    if memory.remembers_until:
        return Short(f"Until {memory.remembers_until:%B %Y}", "doubt")
    return Short("No sign of it")


def _earnings(direction: Direction, evidence: Evidence, cost: float) -> dict[str, Any]:
    rows = {"All its calls": evidence.all_calls, "Its surest third": evidence.surest_third}
    rows |= {RULE_NAMES[name]: rule for name, rule in (direction.baselines or {}).items()}
    if direction.remembered:
        rows["Its calls on days that it may remember"] = direction.remembered
    ends = [end for made in rows.values() for end in made.interval]
    return {"earnings": rows, "points": Scale.around([0, cost, *ends], step=10)}


def _worst_misses(folder: SkillFolder, variant: Variant) -> list[Any]:
    """Find the wrong calls that were the surest and met the largest moves."""
    forecasts = after_cutoff(folder.forecasts(variant), variant.cutoff).fillna({"prompt": ""})
    harm = (0.5 - forecasts["probability_up"]) * forecasts["true_move"]
    return list(forecasts.loc[harm[harm > 0].nlargest(_MISSES).index].itertuples())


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
    level = Scale(max(around.low, 0), around.high)
    when = Scale.around(map(date.toordinal, line), step=1)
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
