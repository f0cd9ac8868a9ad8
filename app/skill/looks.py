"""The results that a directory has shown so far. Each new one is another chance for luck."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from app.errors import CheckpointError
from app.skill.questions import Questionnaire
from app.storage import formats
from app.storage.files import write_json

LOOKS_FILE = "looks.json"


def allowance(look: int) -> int:
    """What the p-value of a look is multiplied by, so that asking for more does not breed luck."""
    return look**2


@dataclass
class Looks:
    settings: dict[str, Any]  # all that shapes the answers
    seen: list[str]  # a digest of the forecasts behind each finding

    @classmethod
    def load(cls, out_dir: Path, asked: Questionnaire, has_replies: bool) -> "Looks":
        """Refuses settings other than those that the directory's replies were given under."""
        path, settings = out_dir / LOOKS_FILE, _settings_of(asked)
        if not path.exists():
            return cls(settings, [])
        try:
            document = formats.SKILL.upgraded(path, json.loads(path.read_bytes()))
            stored = TypeAdapter(cls).validate_python(document)
        except (ValueError, LookupError, TypeError):
            raise CheckpointError(
                f"{path} is damaged. Restore it from a copy, or delete it: no reply is lost, but "
                "the p-value will no longer allow for earlier looks."
            ) from None
        differing = [name for name, was in stored.settings.items() if settings.get(name) != was]
        if differing and has_replies:
            raise CheckpointError(
                f"{out_dir} holds answers that were given with other settings "
                f"({', '.join(differing)}). Nothing was changed. Choose another --out-dir."
            )
        return cls(settings, stored.seen)

    def number_of(self, forecasts: list[str]) -> int:
        """From 1. The same forecasts are the same look, however often they are scored."""
        if (digest := _digest(sorted(forecasts))) not in self.seen:
            self.seen.append(digest)
        return self.seen.index(digest) + 1

    def save(self, out_dir: Path) -> None:
        write_json(out_dir / LOOKS_FILE, {"format_version": formats.SKILL.version, **vars(self)})


def _settings_of(asked: Questionnaire) -> dict[str, Any]:
    config = asked.setup.config
    shown = {name: getattr(config, name) for name in ("index", "every", "blind", "text_budget")}
    templates = _digest([asked.prompts.templates, asked.setup.prompts.templates["briefing"]])
    return {**config.llm.shape, **shown, "templates": templates}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
