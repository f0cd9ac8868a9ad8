"""What a user may choose about `banknifty skill`, beside the settings of a run."""

from typing import Literal, get_args

from pydantic import PositiveInt
from pydantic.dataclasses import dataclass

from app.settings.checks import CHECKED, Count, Settings
from app.settings.flags import Group

Section = Literal["direction", "drivers", "memory"]

QUESTIONS = Group("the questions")


@dataclass(frozen=True, config=CHECKED)
class SkillSettings(Settings):
    moments: PositiveInt = QUESTIONS.flag(400, "ticks at which to ask for the direction", "N")
    probes: Count = QUESTIONS.flag(30, "of those, how many to ask with one thing changed", "N")
    only: Section | None = QUESTIONS.flag(None, "ask one of the three questions")

    @property
    def sections(self) -> tuple[Section, ...]:
        return (self.only,) if self.only else get_args(Section)
