"""The templates of the questions, and the replies that they ask for.

Both enter cache keys, so neither changes once released. A reply's docstring would enter its schema.
"""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from string import Template
from typing import Literal

from pydantic import BaseModel, Field

from app.backtest.setup import RunSetup
from app.llm import Messages
from app.market import View
from app.prompts import Prompts, own_templates
from app.prompts.blinding import Blinding


class Forecast(BaseModel):
    direction: Literal["up", "down"]
    confidence: int = Field(ge=50, le=100)


class Recall(BaseModel):
    close: float = Field(allow_inf_nan=False)
    direction: Literal["up", "down"]


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("templates").glob("*.txt"))}


@dataclass(frozen=True)
class SkillPrompts:
    templates: dict[str, str]
    of_a_run: Prompts  # gives the fields, and the briefing that a run shows
    blind: bool

    @classmethod
    def load(cls, setup: RunSetup) -> "SkillPrompts":
        paths = built_in()
        if directory := setup.config.prompts:
            paths |= own_templates(directory, paths, for_skill=True)
        templates = {
            name: setup.prompts.read(path, ("index", "day") if name == "skill_recall" else None)
            for name, path in paths.items()
        }
        return cls(templates, setup.prompts, setup.config.blind)

    def forecast(self, view: View) -> Messages:
        fields = self.of_a_run.fields(view, Blinding.blind(view) if self.blind else Blinding())
        system, user = (
            Template(self.templates[name]).substitute(fields)
            for name in ("skill_system", "skill_forecast")
        )
        return [
            {"role": "system", "content": system},
            {"role": "user", "content": f"{user}\nLast price: {fields['last_price']}"},
        ]

    def recall(self, index: str, day: date) -> Messages:
        text = Template(self.templates["skill_recall"]).substitute(index=index, day=day.isoformat())
        return [{"role": "user", "content": text}]
