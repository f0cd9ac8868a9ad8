"""A skill test's folder, which remembers every variant asked there and all their answers.

A variant is a model with its prompts and settings. Each new variant, and each new result of an old
one, is another chance for luck, so both are counted.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import TypeAdapter

from app.errors import CheckpointError
from app.prompts.forecast import Forecast
from app.prompts.own_fields import FILE as FIELDS_FILE
from app.skill.asking import Answer, Answers, Unusable
from app.skill.questions import AS_IT_WAS, Questionnaire, midnight
from app.storage.files import write_json
from app.storage.formats import Document, Format
from app.storage.parquet import read_parquet, write_parquet

LOOKS_FILE, ANSWERS_FILE, JSON_FILE = "looks.json", "answers.parquet", "skill.json"

_ANSWERS = pa.schema(
    {
        "variant": pa.int64(),
        "time": pa.timestamp("us"),
        "question": pa.string(),
        "planted_headline": pa.string(),
        "direction": pa.string(),
        "confidence": pa.int64(),
        "probability_up": pa.float64(),
        "from_tokens": pa.bool_(),
        "close": pa.float64(),
        "fault": pa.string(),
        "true_move": pa.float64(),
        "true_close": pa.float64(),
        "prompt": pa.string(),
        "source": pa.string(),
    }
)


def _looks_1_to_2(looks: Document) -> Document:
    """Format 1 held one variant, whose latest result was only in skill.json."""
    direction = looks["result"].get("direction") or {}
    variant = {**looks, "look": direction.get("look"), "given_cutoff": direction.get("after")}
    return {"variants": [variant], "moments": direction.get("moments")}


FORMAT = Format(2, {1: _looks_1_to_2})


@dataclass
class Variant:
    settings: dict[str, Any]  # all that shapes its answers
    number: int = 1
    prompts: str | None = None  # the name of the folder of its own templates
    seen: list[str] = field(default_factory=list)  # a digest of the forecasts behind each finding
    given_cutoff: date | None = None  # the latest --model-cutoff that was typed for its model
    remembers_until: date | None = None  # the most that any test of its model's memory has found
    # The rest describes its latest result.
    look: int | None = None  # None where there was no finding
    may_remember: bool = True  # nothing rules out that it knows even the later days

    @property
    def cutoff(self) -> date | None:
        """The last day that memory may help it with. A blind prompt gives no day away."""
        return None if self.settings["blind"] else _latest(self.given_cutoff, self.remembers_until)

    def count_look(self, forecasts: pd.DataFrame) -> int:
        """Number a look, from 1. The same forecasts are the same look, however often scored."""
        said = zip(forecasts["time"], forecasts["direction"], strict=True)
        if (digest := _digest(sorted(f"{time} {side}" for time, side in said))) not in self.seen:
            self.seen.append(digest)
        return self.seen.index(digest) + 1


@dataclass
class Looks:
    """The content of looks.json."""

    variants: list[Variant] = field(default_factory=list)
    moments: int | None = None  # as last asked for, so that a new variant gets the same ones
    tried: int = 1  # the most that --tried has said

    @classmethod
    def load(cls, out_dir: Path) -> "Looks":
        path, result = out_dir / LOOKS_FILE, out_dir / JSON_FILE
        if not path.exists():
            return cls()
        try:
            document = json.loads(path.read_bytes())
            if document["format_version"] == 1:
                document["result"] = json.loads(result.read_bytes()) if result.exists() else {}
            return TypeAdapter(cls).validate_python(FORMAT.upgraded(path, document))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise CheckpointError(
                f"{path} is damaged. Restore it from a copy, or delete it and give --tried: no "
                "reply is lost, but the earlier variants and looks are no longer counted."
            ) from None


class SkillFolder:
    """A folder as it was found, with the variant of `asked` added if it is new there."""

    def __init__(self, asked: Questionnaire) -> None:
        self._asked, self.path = asked, asked.setup.config.paths.out_dir
        self._looks = Looks.load(self.path)
        self.variants = self._looks.variants
        self._answers = _read_answers(self.path / ANSWERS_FILE)
        self.current = self._variant_of(asked)
        self._looks.tried = max(self._looks.tried, asked.setup.config.verdict.tried)
        if "direction" in asked.settings.sections:
            self._looks.moments = asked.settings.moments

    @property
    def tries(self) -> int:
        return max(len(self.variants), self._looks.tried)

    def note_memory(self, cutoff: date | None, remembers_until: date | None) -> None:
        """Add to what is known of the model's memory, which holds for all its variants."""
        model = self.current.settings["model"]
        alike = [one for one in self.variants if one.settings["model"] == model]
        cutoff = cutoff or _latest(*(one.given_cutoff for one in alike))
        remembers_until = _latest(remembers_until, *(one.remembers_until for one in alike))
        for variant in alike:
            variant.given_cutoff, variant.remembers_until = cutoff, remembers_until

    def keep(self, answers: Answers, *, forecasts: bool) -> None:
        """Replace the current variant's answers. Without `forecasts`, its earlier ones stay."""

        def is_replaced(question: str) -> bool:
            return forecasts or question != AS_IT_WAS

        asked, number = self._asked, self.current.number
        truths = {
            one.tick.time: {"true_move": one.move(asked.setup.market)} for one in asked.moments
        }
        for day in asked.days:
            move = day.close - day.previous_close
            truths[midnight(day.date)] = {"true_move": move, "true_close": day.close}
        shared = {"variant": number, "source": asked.setup.info.source}
        self._answers = [
            row
            for row in self._answers
            if not (row["variant"] == number and is_replaced(row["question"]))
        ]
        self._answers += [
            {"time": one.time, "question": one.kind, "planted_headline": one.planted}
            | {"prompt": "\n\n".join(message["content"] for message in one.messages)}
            | shared
            | _columns_of(answer)
            | truths[one.time]
            for one in asked.questions
            if (answer := answers.get(one)) and is_replaced(one.kind)
        ]

    def forecasts(self, variant: Variant) -> pd.DataFrame:
        """A variant's usable forecasts that a move followed, in the order of their times."""
        rows = [
            row
            for row in self._answers
            if (row["variant"], row["question"]) == (variant.number, AS_IT_WAS)
            and row.get("direction")
            and row["true_move"]
        ]
        table: pd.DataFrame = pa.Table.from_pylist(rows, _ANSWERS).to_pandas()
        chance = table["probability_up"]
        said_up = (chance > 0.5) | ((chance == 0.5) & (table["direction"] == "up"))
        return table.assign(said_up=said_up).sort_values("time", ignore_index=True)

    def save_looks(self) -> None:
        looks = {"format_version": FORMAT.version, **asdict(self._looks)}
        write_json(self.path / LOOKS_FILE, looks)

    def save_answers(self) -> None:
        schema = _ANSWERS.with_metadata({"format_version": str(FORMAT.version)})
        table = pa.Table.from_pylist(self._answers, schema).sort_by("variant")
        write_parquet(self.path / ANSWERS_FILE, table)

    def _variant_of(self, asked: Questionnaire) -> Variant:
        settings, prompts = _settings_of(asked), asked.setup.config.prompts
        for variant in self.variants:
            differing = {
                name for name, was in variant.settings.items() if settings.get(name) != was
            }
            if other_moments := sorted(differing & {"index", "every"}):
                name = other_moments[0]
                raise CheckpointError(
                    f"{self.path} holds forecasts for --{name} {variant.settings[name]}, which "
                    "cannot be compared with these. Nothing was changed. Choose another --out-dir."
                )
            if not differing:
                break
        else:
            variant = Variant(settings, len(self.variants) + 1)
            self.variants.append(variant)
        variant.settings, variant.prompts = settings, prompts.resolve().name if prompts else None
        return variant


def after_cutoff(forecasts: pd.DataFrame, cutoff: date | None) -> pd.DataFrame:
    return forecasts[forecasts["time"].dt.date > cutoff] if cutoff else forecasts


def _latest(*days: date | None) -> date | None:
    return max(filter(None, days), default=None)


def _columns_of(answer: Answer) -> dict[str, Any]:
    if isinstance(answer, Unusable):
        return answer._asdict()
    columns = answer.model_dump()
    if isinstance(answer, Forecast):
        columns["probability_up"] = answer.probability_up
        columns["from_tokens"] = answer.token_probability is not None
    return columns


def _read_answers(path: Path) -> list[dict[str, Any]]:
    if not path.exists():
        return []
    table = read_parquet(path)
    rows: list[dict[str, Any]] = table.to_pylist()
    if "variant" not in table.column_names:  # format 1 had one variant, and no token probabilities
        for row in rows:
            row["variant"] = 1
            if row["confidence"]:
                row |= _columns_of(Forecast(**row))
    return rows


def _settings_of(asked: Questionnaire) -> dict[str, Any]:
    config, prompts = asked.setup.config, asked.prompts
    shown = {name: getattr(config, name) for name in ("index", "every", "blind", "text_budget")}
    templates = _digest([prompts.templates, prompts.of_a_run.templates["briefing"]])
    code = config.prompts and config.prompts / FIELDS_FILE
    fields = _digest(code.read_bytes().hex()) if code and code.exists() else None
    return {**config.llm.shape, **shown, "templates": templates, "fields": fields}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
