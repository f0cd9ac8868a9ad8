"""The questions for the model, all of which are known before the first call."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import groupby
from typing import Literal, get_args

import numpy as np
import pydantic.dataclasses
from pydantic import PositiveInt

from app.backtest.setup import RunSetup
from app.errors import InputError
from app.findings.direction import round_trips
from app.flags import CHECKED, Count, Group, Settings
from app.llm import Messages
from app.market import Market
from app.market.clock import Tick, stamp
from app.prompts.forecast import Forecast, Recall, SkillPrompts
from app.skill import changes, sampling
from app.skill.sampling import Day, Moment

Section = Literal["direction", "drivers", "memory"]

AS_IT_WAS, RECALL = "as_it_was", "recall"
QUESTIONS = Group("the questions")


@pydantic.dataclasses.dataclass(frozen=True, config=CHECKED)
class SkillSettings(Settings):
    """The settings of `banknifty skill`, beside those of a run."""

    moments: PositiveInt = QUESTIONS.flag(
        400, "how many forecasts to ask for; default: as last time in --out-dir, or 400", "N"
    )
    probes: Count = QUESTIONS.flag(30, "of those, how many to ask with one thing changed", "N")
    only: Section | None = QUESTIONS.flag(None, "ask one of the three questions")

    @property
    def sections(self) -> tuple[Section, ...]:
        return (self.only,) if self.only else get_args(Section)


@dataclass(frozen=True)
class Question:
    time: datetime  # of its moment, or the midnight that starts the day to recall
    kind: str  # AS_IT_WAS, RECALL, or what was changed
    messages: Messages = field(compare=False)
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
    round_trip: float  # its mean cost over the period, in points

    @classmethod
    def of(cls, setup: RunSetup, settings: SkillSettings) -> "Questionnaire":
        prompts, config = _prompts_of(setup), setup.config
        possible = sampling.all_moments(setup.ticks, config.every)
        if not possible:
            raise InputError(
                f"There is too little data: no moment has {config.every} minutes of bars after it. "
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
        dates = np.array([moment.tick.time for moment in possible], "datetime64[D]")
        prices = np.array([setup.market.last_price(moment.tick) for moment in possible])
        cost = float(round_trips(config.index, dates, prices, config.verdict).mean())
        return cls(setup, settings, prompts, moments, possible, days, questions, cost)

    def days_for(self, moments: int) -> int:
        """Count the days of bars that it takes to hold so many moments, going by this period."""
        days = {moment.tick.time.date() for moment in self.every_moment}
        return math.ceil(moments * len(days) / len(self.every_moment))

    def of_section(self, section: Section) -> list[Question]:
        if section == "drivers":
            probed = {one.time for one in self.questions if one.kind not in (AS_IT_WAS, RECALL)}
            return [one for one in self.questions if one.time in probed]
        kind = RECALL if section == "memory" else AS_IT_WAS
        return [one for one in self.questions if one.kind == kind]

    @property
    def wanted(self) -> list[Question]:
        """The questions of the sections that the settings ask for."""
        chosen = {one for section in self.settings.sections for one in self.of_section(section)}
        return [one for one in self.questions if one in chosen]


def midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day)


def prompt_lines(setup: RunSetup, ticks: list[Tick]) -> list[str]:
    """List, for the audit, each line of every possible question about the last of `ticks`."""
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
    """List a day's questions. `probes` numbers the moments to ask again with one thing changed.

    Changes to the end of a prompt come first, so that a server can reuse its start.
    """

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
