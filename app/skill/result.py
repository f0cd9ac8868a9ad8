"""The three findings together, as skill.json, a table of answers and lines for the terminal."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import pyarrow as pa

from app.findings.direction import Score
from app.skill.asking import Answers, Unusable
from app.skill.direction import Confidence, Direction, judge_direction, move_after
from app.skill.drivers import Drivers, judge_drivers
from app.skill.looks import Looks, allowance
from app.skill.memory import CAVEAT, Memory, judge_memory
from app.skill.questions import Questionnaire, midnight
from app.skill.settings import Section
from app.storage import formats
from app.storage.files import write_json
from app.storage.parquet import write_parquet
from app.wording import number, percent

JSON_FILE, ANSWERS_FILE = "skill.json", "answers.parquet"

TITLES = {
    "direction": "Can it call the direction?",
    "drivers": "What drives its answers?",
    "memory": "Does it remember these days?",
}
RULE_NAMES = {
    "always_up": "Always up",
    "last_hour": "Follow the last hour",
    "rules": "The built-in rules",
}

_ANSWERS = pa.schema(
    {
        "time": pa.timestamp("us"),
        "question": pa.string(),
        "planted_headline": pa.string(),
        "direction": pa.string(),
        "confidence": pa.int64(),
        "close": pa.float64(),
        "fault": pa.string(),
        "true_move": pa.float64(),
        "true_close": pa.float64(),
        "source": pa.string(),
    }
)


@dataclass(frozen=True)
class Result:
    """A section is None until all its questions are answered."""

    sentence: str
    labels: list[str]
    direction: Direction | None
    drivers: Drivers | None
    memory: Memory | None

    @classmethod
    def of(cls, asked: Questionnaire, answers: Answers, looks: Looks) -> "Result":
        def is_answered(section: Section) -> bool:
            questions = asked.of_section(section)
            if not questions:
                return section in asked.settings.sections
            return all(question in answers for question in questions)

        config = asked.setup.config
        memory = judge_memory(asked, answers) if is_answered("memory") else None
        drivers = judge_drivers(asked, answers) if is_answered("drivers") else None
        direction = None
        if is_answered("direction"):
            known = [config.verdict.model_cutoff, memory.remembers_until if memory else None]
            # A blind prompt gives no day away, so what the model remembers cannot help it.
            cutoff = None if config.blind else max(filter(None, known), default=None)
            direction = judge_direction(asked, answers, cutoff, looks)

        leading = {"drivers": drivers, "memory": memory}.get(asked.settings.sections[0], direction)
        done = sum(question in answers for question in asked.wanted)
        unfinished = (
            f"No finding yet: {done:,} of {len(asked.wanted):,} questions are answered, and the "
            "same command with a larger budget asks the rest."
        )
        sentence = leading.sentence if leading else unfinished
        labels = _labels(asked)
        memory_is_ruled_out = (
            config.blind or asked.setup.data.synthetic or config.verdict.model_cutoff
        )
        if (
            direction
            and direction.score
            and not (memory_is_ruled_out or (memory and memory.months))
        ):
            labels.append("Its memory was not measured, so the model may know these days.")
        return cls(sentence, labels, direction, drivers, memory)

    @property
    def lines(self) -> list[str]:
        """The terminal summary, which ends with the sentence."""
        said: dict[str, list[str]] = {}
        if self.direction:
            said["direction"] = _direction_lines(self.direction)
        if self.drivers:
            each = [driver.sentence for driver in self.drivers.changes.values()]
            said["drivers"] = each or [self.drivers.sentence]
        if self.memory:
            said["memory"] = [self.memory.sentence, *([CAVEAT] if self.memory.months else [])]
        lines = list(self.labels)
        for section, sentences in said.items():
            if others := [f"  {one}" for one in sentences if one != self.sentence]:
                lines += ["", TITLES[section], *others]
        return [*lines, "", self.sentence]

    def save(self, path: Path, asked: Questionnaire) -> None:
        config, document = asked.setup.config, asdict(self)
        if section := document["direction"]:
            no_score = dict.fromkeys(field.name for field in fields(Score)) | {"forecasts": 0}
            document["direction"] = (section.pop("score") or no_score) | section
        about = {"model": config.llm.model, "index": config.index, "every": config.every}
        write_json(path, {"format_version": formats.SKILL.version, **about, **document})


def save_answers(path: Path, asked: Questionnaire, answers: Answers) -> None:
    setup = asked.setup
    truths: dict[Any, dict[str, float]] = {
        moment.tick.time: {"true_move": move_after(setup, moment)} for moment in asked.moments
    }
    for day in asked.days:
        move = day.close - day.previous_close
        truths[midnight(day.date)] = {"true_move": move, "true_close": day.close}
    source = setup.info.source
    rows = [
        {"time": one.time, "question": one.kind, "planted_headline": one.planted, "source": source}
        | (answer._asdict() if isinstance(answer, Unusable) else answer.model_dump())
        | truths[one.time]
        for one in asked.questions
        if (answer := answers.get(one))
    ]
    version = {"format_version": str(formats.SKILL.version)}
    write_parquet(path, pa.Table.from_pylist(rows, _ANSWERS.with_metadata(version)))


def confidence_words(confidence: Confidence, score: Score) -> str:
    better = "better" if confidence.brier < confidence.brier_of_the_base_rate else "no better"
    return (
        f"It claimed {percent(confidence.mean_pct, 0)} confidence on average, and was right "
        f"{percent(score.hit_rate_pct, 0)} of the time. Its Brier score of "
        f"{number(confidence.brier, 3)} is {better} than the "
        f"{number(confidence.brier_of_the_base_rate, 3)} of always giving the share of rises."
    )


def _direction_lines(direction: Direction) -> list[str]:
    score, lines = direction.score, [direction.sentence]
    if score and direction.baselines and direction.confidence:
        rules = ", ".join(
            f"{RULE_NAMES[name].lower()} {percent(rule.hit_rate_pct if rule else None)}"
            for name, rule in direction.baselines.items()
        )
        lines += [
            f"Hit rate {percent(score.hit_rate_pct)}; for no cost, {rules}.",
            f"A call made {number(score.points_per_call, 1, signed=True)} points on average, and "
            f"a round trip costs {number(score.round_trip_points, 1)}.",
            confidence_words(direction.confidence, score),
        ]
    return [*lines, *notes_on(direction)]


def notes_on(direction: Direction) -> list[str]:
    """What a reader of the direction's figures must also know."""
    notes = []
    if early := direction.remembered:
        notes.append(
            f"Left out, as the model may remember those days: {early.forecasts:,} forecasts up to "
            f"{direction.after}, of which {percent(early.hit_rate_pct)} were right."
        )
    if direction.score and direction.unusable:
        notes.append(
            f"Left out: {direction.unusable:,} of {direction.moments:,} replies that could not be "
            f"used. The faults are in {ANSWERS_FILE}."
        )
    if direction.look and direction.look > 1:
        notes.append(
            f"This is look {direction.look} at this model, so its p-value is multiplied by "
            f"{allowance(direction.look)}."
        )
    return notes


def _labels(asked: Questionnaire) -> list[str]:
    config, labels = asked.setup.config, asked.setup.info.labels
    if config.blind:
        labels.append("Blind: the forecasts saw no dates, price levels or text.")
    if config.prompts:
        labels.append("Asked with your own templates.")
    return labels
