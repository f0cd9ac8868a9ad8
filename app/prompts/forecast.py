"""The questions of `banknifty skill` and `view.forecast()`, and the replies that they ask for.

Both enter cache keys, so neither changes once released. A reply's docstring would enter its schema.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass
from datetime import date
from itertools import accumulate
from pathlib import Path
from string import Template
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from app.llm import Messages
from app.market import View
from app.models.replies import ReplyWithTokens
from app.prompts import SKILL, Prompts, filled_in, template_paths
from app.prompts.blinding import Blinding
from app.prompts.fields import Context

# A reply up to the word that gives its direction, with no thinking before it.
_UP_TO_THE_DIRECTION = re.compile(r'(?:\s|```(?:json)?|</?think>)*\{[^{}]*?"direction"\s*:\s*"')


class Forecast(ReplyWithTokens):
    model_config = ConfigDict(extra="ignore")

    direction: Literal["up", "down"]
    confidence: int = Field(ge=50, le=100)

    @property
    def probability_up(self) -> float:
        """The chance of a rise, from the tokens if they give one, and otherwise as stated."""
        from_tokens = self.token_probability
        return self.stated_probability if from_tokens is None else from_tokens

    @property
    def stated_probability(self) -> float:
        return (self.confidence if self.direction == "up" else 100 - self.confidence) / 100

    @property
    def token_probability(self) -> float | None:
        """The chance of "up" against that of "down", at the token that gives the direction.

        None if the server gave no chances, or if the model thought first: its tokens then only
        repeat what its thinking concluded.
        """
        before = _UP_TO_THE_DIRECTION.match("".join(token.text for token in self.tokens))
        ends = list(accumulate(len(token.text) for token in self.tokens))
        if not before or before.end() == ends[-1]:
            return None
        chances = self.tokens[bisect_right(ends, before.end())].chances
        up, down = (
            sum(chance for spelling, chance in chances.items() if _spells(spelling, word))
            for word in ("up", "down")
        )
        return up / (up + down) if up + down else None


class Recall(BaseModel):
    close: float = Field(allow_inf_nan=False)
    direction: Literal["up", "down"]


def _spells(token: str, word: str) -> bool:
    """Whether the token is the word or its start, in any case and with any marks around it."""
    letters = "".join(filter(str.isalpha, token)).lower()
    return bool(letters) and word.startswith(letters)


@dataclass(frozen=True)
class SkillPrompts:
    templates: dict[str, str]
    of_a_run: Prompts  # gives the fields, and the briefing that a run shows
    blind: bool

    @classmethod
    def load(cls, directory: Path | None, context: Context, blind: bool = False) -> "SkillPrompts":
        """Load the built-in templates, overridden by any in `directory`."""
        of_a_run = Prompts.load(directory, context)
        templates = {
            name: of_a_run.read(path, ("index", "day") if name == "skill_recall" else None)
            for name, path in template_paths(directory, SKILL).items()
        }
        return cls(templates, of_a_run, blind)

    def forecast(self, view: View) -> Messages:
        fields = self.of_a_run.fields(view, Blinding.blind(view) if self.blind else Blinding())
        return filled_in(self.templates["skill_system"], self.templates["skill_forecast"], fields)

    def recall(self, index: str, day: date) -> Messages:
        text = Template(self.templates["skill_recall"]).substitute(index=index, day=day.isoformat())
        return [{"role": "user", "content": text}]
