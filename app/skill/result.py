"""The findings together, with the next command to type: as skill.json and for the terminal."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from app.config import without_credentials
from app.findings.direction import Score
from app.skill.asking import Answers
from app.skill.direction import Direction, judge_direction
from app.skill.drivers import Drivers, judge_drivers
from app.skill.evidence import Earnings, Evidence
from app.skill.folder import ANSWERS_FILE, FORMAT, SkillFolder
from app.skill.memory import CAVEAT, Memory, judge_memory
from app.skill.questions import Questionnaire, Section
from app.skill.variants import Contest, judge_variants
from app.storage.files import write_json
from app.wording import count, number, percent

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

_EXAMPLE = Path("examples/forecast.py")


class NextStep(NamedTuple):
    advice: str
    command: str


@dataclass(frozen=True)
class Result:
    """The findings of a test. A section is None until all its questions are answered."""

    sentence: str
    next_step: NextStep
    labels: list[str]
    direction: Direction | None
    drivers: Drivers | None
    memory: Memory | None
    variant: int  # the number of the one that those sections are about
    tries: int
    variants: Contest

    @classmethod
    def of(
        cls, asked: Questionnaire, answers: Answers, folder: SkillFolder, flags: Sequence[str]
    ) -> "Result":
        """Judge the answers, and note them in `folder`. `flags` are those that the user typed."""

        def is_answered(section: Section) -> bool:
            questions = asked.of_section(section)
            if not questions:
                return section in asked.settings.sections
            return all(question in answers for question in questions)

        config, variant = asked.setup.config, folder.current
        memory = judge_memory(asked, answers) if is_answered("memory") else None
        drivers = judge_drivers(asked, answers) if is_answered("drivers") else None
        folder.note_memory(config.verdict.model_cutoff, memory.remembers_until if memory else None)
        memory_tested, synthetic = bool(memory and memory.months), asked.setup.data.synthetic
        ruled_out = memory_tested or variant.given_cutoff or config.blind or synthetic
        # Another question, asked about other days, must not wipe out the finding on direction.
        on_direction = "direction" in asked.settings.sections or is_answered("direction")
        folder.keep(answers, forecasts=on_direction or not variant.look)
        if on_direction:
            variant.may_remember, variant.look = not ruled_out, None
        direction = judge_direction(asked, answers, folder) if is_answered("direction") else None

        leading = {"drivers": drivers, "memory": memory}.get(asked.settings.sections[0], direction)
        done = sum(question in answers for question in asked.wanted)
        sentence = f"No finding yet: {done:,} of {len(asked.wanted):,} questions are answered."
        if leading:
            sentence = leading.sentence
        if direction and leading is direction and not memory_tested:
            risk = "" if ruled_out else ", so it may simply know these days"
            sentence += f" Its memory was not tested{risk}."
        contest, labels = judge_variants(folder, asked.round_trip), _labels(asked)
        next_step = _next_step(direction, asked, folder, flags, done == len(asked.wanted))
        sections = direction, drivers, memory
        return cls(sentence, next_step, labels, *sections, variant.number, folder.tries, contest)

    @property
    def lines(self) -> list[str]:
        """The terminal's summary, which ends with the answer and the next command."""
        said: dict[str, list[str]] = {}
        if self.direction:
            said[TITLES["direction"]] = _direction_lines(self.direction)
        if self.drivers:
            each = [driver.sentence for driver in self.drivers.changes.values()]
            said[TITLES["drivers"]] = each or [self.drivers.sentence]
        if self.memory:
            caveat = [CAVEAT] if self.memory.months else []
            said[TITLES["memory"]] = [self.memory.sentence, *caveat]
        if self.variants.sentence:
            said[f"This is variant {self.variant}. Is one better?"] = [self.variants.sentence]
        lines = list(self.labels)
        for title, sentences in said.items():
            if others := [f"  {one}" for one in sentences if one not in self.sentence]:
                lines += ["", title, *others]
        return [*lines, "", self.sentence, self.next_step.advice, f"  {self.next_step.command}"]

    def save(self, path: Path, asked: Questionnaire) -> None:
        config, document = asked.setup.config, asdict(self)
        if section := document["direction"]:
            # The evidence comes last, as its finding and p-value replace those of the sides alone.
            parts = (section.pop("score") or {"forecasts": 0}) | (section.pop("evidence") or {})
            blank = dict.fromkeys(one.name for one in (*fields(Score), *fields(Evidence)))
            document["direction"] = blank | parts | section
        document["next_step"] = self.next_step._asdict()
        about = {"model": config.llm.model, "index": config.index, "every": config.every}
        write_json(path, {"format_version": FORMAT.version, **about, **document})


def source_words(from_tokens: int, forecasts: int) -> str:
    """Say where the probabilities came from."""
    if from_tokens == forecasts:
        return "Each probability was read from the model's tokens."
    why = "the server gave no token probabilities, or the model thought before it answered"
    if not from_tokens:
        return f"Each probability is the confidence that the model stated: {why}."
    return (
        f"{from_tokens:,} of {forecasts:,} probabilities were read from the model's tokens. The "
        f"others are the confidence that it stated: {why}."
    )


def _points_words(made: Earnings) -> str:
    low, high = (number(end, 0, signed=True) for end in made.interval)
    pays = {True: "pays", False: "does not pay", None: "may or may not pay"}[made.pays]
    return f"{number(made.points, 1, signed=True)} points a call ({low} to {high}), which {pays}"


def notes_on(direction: Direction) -> list[str]:
    """List the notes that must go with the figures on direction."""
    notes = []
    if early := direction.remembered:
        notes.append(
            f"Left out, as the model may remember those days: {early.calls:,} forecasts up to "
            f"{direction.after}, of which {percent(early.hit_rate_pct)} were right."
        )
    if direction.score and direction.unusable:
        notes.append(
            f"Left out: {direction.unusable:,} of {direction.moments:,} replies that could not be "
            f"used. The faults are in {ANSWERS_FILE}."
        )
    if direction.look and direction.look > 1:
        notes.append(
            f"This is look {direction.look} at this variant. Each look is another chance for "
            "luck, so it takes stronger evidence than the one before."
        )
    return notes


def _direction_lines(direction: Direction) -> list[str]:
    evidence, lines = direction.evidence, [direction.sentence]
    if evidence and direction.baselines:
        rules = ", ".join(
            f"{RULE_NAMES[name].lower()} {percent(rule.hit_rate_pct)}"
            for name, rule in direction.baselines.items()
        )
        every, surest = evidence.all_calls, evidence.surest_third
        lines += [
            source_words(direction.from_tokens or 0, every.calls),
            f"Its likelier side was right {percent(every.hit_rate_pct)} of the time.",
            f"Rules that need no model were right this often: {rules}.",
            f"All {every.calls:,} calls made {_points_words(every)}.",
            f"Its surest {surest.calls:,} made {_points_words(surest)}.",
        ]
    return [*lines, *notes_on(direction)]


def _labels(asked: Questionnaire) -> list[str]:
    config, labels = asked.setup.config, asked.setup.info.labels
    if config.blind:
        labels.append("Blind: the forecasts saw no dates, price levels or text.")
    if config.prompts:
        labels.append("Asked with your own templates.")
    return labels


def _next_step(
    direction: Direction | None,
    asked: Questionnaire,
    folder: SkillFolder,
    flags: Sequence[str],
    finished: bool,
) -> NextStep:
    def again(advice: str, **changes: object) -> NextStep:
        return NextStep(advice, _command("skill", flags, changes))

    possible = len(asked.every_moment)
    if asked.setup.recording:
        return again("Test a model of your own, on your own bars:")
    if not finished:
        return again("Raise the budget in this command, and it asks the rest:")
    if not direction:
        return again("Ask the other questions:", only=None)
    if evidence := direction.evidence:
        if evidence.finding == "skill" and folder.current.may_remember:
            if asked.settings.only:
                return again("Test its memory before you trust this:", only=None)
            return again("Give the last day of its training data:", model_cutoff="DATE")
        if evidence.finding == "skill":
            return _backtest(asked, folder, flags, evidence)
        if direction.more_moments and direction.more_days:
            total = direction.moments + direction.more_moments
            advice = (
                f"About {count(direction.more_days, 'more day')} of bars "
                f"({direction.more_moments:,} moments) would settle it."
            )
            if total > possible:
                lacking = count(asked.days_for(total - possible), "day")
                return again(f"{advice} Add {lacking} to this period, and then run:", moments=total)
            return again(f"{advice} Your data has them:", moments=total)
    elif direction.unusable <= direction.moments / 2:
        if direction.moments < possible and not direction.after:
            return again("Ask about more moments:", moments=max(400, 2 * direction.moments))
        if direction.after:
            first = direction.after + timedelta(days=1)
            return again("Use --blind, or add later bars and run:", start=first, end=None)
        return again("Add more days of bars, and then run:")
    return again("Try another model, or other --prompts, on the same moments:", model="NAME")


def _backtest(
    asked: Questionnaire, folder: SkillFolder, flags: Sequence[str], evidence: Evidence
) -> NextStep:
    changes: dict[str, object] = dict.fromkeys(("moments", "probes", "only", "workers"))
    changes["out_dir"] = f"{folder.path}-backtest-{folder.current.number}"
    changes["model_cutoff"] = folder.current.cutoff
    changes["tried"] = folder.tries if folder.tries > 1 else None
    # Code sees real prices, so it cannot be blind. An installed package has no examples.
    if asked.setup.config.blind or not _EXAMPLE.exists():
        return NextStep("Backtest it:", _command("run", flags, changes))
    changes["decider"] = "examples.forecast:AboveThreshold"
    changes["param"] = f"threshold={int(100 * evidence.surest_from) / 100}"
    changes["cache"] = folder.path / "replies.sqlite"
    advice = "Backtest its surest calls. The forecasts that are stored cost nothing:"
    return NextStep(advice, _command("run", flags, changes))


def _command(name: str, typed: Sequence[str], changes: dict[str, object]) -> str:
    """Write the typed flags with `changes` made. None drops a flag, and no password is shown."""
    changed = {f"--{setting.replace('_', '-')}": value for setting, value in changes.items()}
    words, flag = ["banknifty", name], ""
    for word in typed:
        for part in word.split("=", 1) if word.startswith("--") else [word]:
            flag = part if part.startswith("--") else flag
            if flag not in changed:
                words.append(without_credentials(part) if "://" in part[:8] else part)
    for flag, value in changed.items():
        words += [] if value is None else [flag, str(value)]
    return shlex.join(words)
