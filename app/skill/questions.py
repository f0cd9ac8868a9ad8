"""Everything that the model is asked, known before the first call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import groupby

from app.backtest.setup import RunSetup
from app.errors import InputError
from app.llm import Messages
from app.market import Market
from app.market.clock import Tick, stamp
from app.prompts.forecast import Forecast, Recall, SkillPrompts
from app.skill import changes, sampling
from app.skill.sampling import Day, Moment
from app.skill.settings import Section, SkillSettings

AS_IT_WAS, RECALL = "as_it_was", "recall"


@dataclass(frozen=True)
class Question:
    time: datetime  # of its moment, or the midnight that starts the day to recall
    kind: str  # AS_IT_WAS, RECALL, or what was changed
    messages: Messages = field(compare=False)
    seed: int | None = None  # in place of the settings' own
    planted: str | None = None  # the invented headline in it

    @property
    def schema(self) -> type[Forecast | Recall]:
        return Recall if self.kind == RECALL else Forecast

    @property
    def tag(self) -> str:
        return f"{stamp(self.time)} {self.kind}"


@dataclass(frozen=True)
class Questionnaire:
    setup: RunSetup
    settings: SkillSettings
    prompts: SkillPrompts
    moments: list[Moment]
    every_moment: list[Moment]  # of the period, asked or not
    days: list[Day]
    # In the order in which a server can reuse most of each prompt for the next.
    questions: list[Question]

    @classmethod
    def of(cls, setup: RunSetup, settings: SkillSettings) -> "Questionnaire":
        prompts, config = _prompts_of(setup), setup.config
        possible = sampling.all_moments(setup.ticks, config.every)
        if not possible:
            raise InputError(
                f"There is too little data: no tick has {config.every} minutes of bars after it. "
                "Add bars, or widen --start and --end."
            )
        moments = possible[: settings.moments]
        days = sampling.days_to_recall(setup.market, setup.ticks, setup.data.missing_days)
        questions = [
            Question(midnight(day.date), RECALL, prompts.recall(config.index, day.date))
            for day in days
        ]
        probed = sampling.probed(moments, settings.probes)
        numbers = {moment.tick.time: number for number, moment in enumerate(probed)}
        for _, day in groupby(moments, lambda moment: moment.tick.time.date()):
            questions += _of_a_day(setup, prompts, list(day), numbers)
        return cls(setup, settings, prompts, moments, possible, days, questions)

    def of_section(self, section: Section) -> list[Question]:
        if section == "drivers":
            probed = {one.time for one in self.questions if one.kind == changes.AGAIN}
            return [one for one in self.questions if one.time in probed]
        kind = RECALL if section == "memory" else AS_IT_WAS
        return [one for one in self.questions if one.kind == kind]

    @property
    def wanted(self) -> list[Question]:
        """Those that the settings ask for."""
        chosen = {one for section in self.settings.sections for one in self.of_section(section)}
        return [one for one in self.questions if one in chosen]


def midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day)


def prompt_lines(setup: RunSetup, ticks: list[Tick]) -> list[str]:
    """For the audit: each line of every question that could be asked about the last of `ticks`."""
    *earlier, tick = (one for one in ticks if one.time.date() == ticks[-1].time.date())
    moment = Moment(tick, tuple(earlier), next_tick=tick)
    return [
        f"[{question.tag}] {line}"
        for question in _of_a_day(setup, _prompts_of(setup), [moment], {tick.time: 0})
        for message in question.messages
        for line in message["content"].split("\n")
    ]


def _prompts_of(setup: RunSetup) -> SkillPrompts:
    return SkillPrompts.load(setup.config.prompts, setup.prompts.context, setup.config.blind)


def _of_a_day(
    setup: RunSetup, prompts: SkillPrompts, day: Sequence[Moment], probes: dict[datetime, int]
) -> Iterator[Question]:
    """First what changes only the end of a prompt. `probes` numbers the moments to probe."""

    def question(moment: Moment, kind: str, market: Market, planted: str | None = None) -> Question:
        messages = prompts.forecast(moment.view(market))
        return Question(moment.tick.time, kind, messages, planted=planted)

    market, probed = setup.market, []
    for moment in day:
        yield (original := question(moment, AS_IT_WAS, market))
        if original.time not in probes:
            continue
        probed.append((moment, original))
        number = probes[original.time]
        # One seed for all probes would give each the same lucky or unlucky draw.
        another_seed = (setup.config.llm.seed or 0) + 1 + number
        yield Question(original.time, changes.AGAIN, original.messages, another_seed)
        for kind, headlines in changes.PLANTED.items():
            headline = headlines[number % len(headlines)]
            with_it = changes.with_headline(market, headline, original.time)
            planted = question(moment, kind, with_it, headline)
            if any(headline in message["content"] for message in planted.messages):
                yield planted
    if not probed:
        return
    others = {f"without_{text}": changes.without(market, text) for text in changes.TEXT_INPUTS}
    others[changes.MIRRORED] = changes.mirrored(market, day[0].view(market))
    for kind, other in others.items():
        for moment, original in probed:
            if (changed := question(moment, kind, other)).messages != original.messages:
                yield changed
