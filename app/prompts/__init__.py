"""Templates: finding them, checking them, and filling them in."""

import difflib
import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from app.errors import InputError
from app.market import View
from app.prompts.basket_fields import BasketFields
from app.prompts.blinding import Blinding
from app.prompts.fields import Context, Fields
from app.prompts.own_fields import FILE, OwnField, load_own_fields

# These templates may be filled in ahead of their tick, so they cannot depend on the position.
_WITHOUT_POSITION = ("system", "briefing", "morning_summary")
# A template's name starts with one of these, unless it is for plans on the index.
BASKET, SKILL = "basket_", "skill_"
_SQUARE_OFF = (
    "\n\nAny position is closed at {:%H:%M}, at the market's price. From then on you are not asked "
    "and none is opened, so nothing is held overnight."
)


def built_in(prefix: str = "") -> dict[str, Path]:
    """Find our templates for plans on the index, or those whose names start with `prefix`."""
    folder = prefix.rstrip("_") or "plans"
    return _templates_in(Path(__file__).with_name("templates") / folder)


@dataclass(frozen=True)
class Prompts:
    templates: dict[str, str]
    context: Context
    own_fields: Mapping[str, OwnField] = field(default_factory=dict)
    kind: type[Fields] = Fields

    @classmethod
    def load(cls, directory: Path | None, context: Context, baskets: bool = False) -> "Prompts":
        """Load the built-in templates, overridden by any in `directory`, and check their fields."""
        kind, prefix = (BasketFields, BASKET) if baskets else (Fields, "")
        paths, own_fields = template_paths(directory, prefix), {}
        if directory is not None:
            taken = (*kind.WITHOUT_POSITION, *kind.WITH_POSITION, "briefing")
            own_fields = load_own_fields(directory, taken)
        prompts = cls({}, context, own_fields, kind)
        for name, path in paths.items():
            name = name.removeprefix(prefix)
            prompts.templates[name] = prompts.read(path, prompts._allowed_in(name))
        return prompts

    def read(self, path: Path, allowed: Collection[str] | None = None) -> str:
        """A template that uses only `allowed` fields: by default, those with no position."""
        return _checked(path, self._allowed_in("system") if allowed is None else allowed)

    def _allowed_in(self, template: str) -> list[str]:
        allowed = [*self.own_fields, *self.kind.WITHOUT_POSITION]
        if template not in _WITHOUT_POSITION:
            allowed += self.kind.WITH_POSITION
        if template != "briefing":
            allowed.append("briefing")
        return allowed

    @property
    def digests(self) -> dict[str, object]:
        """A digest of each template and of all together, for a checkpoint's settings."""
        each = {name: _digest(text) for name, text in self.templates.items()}
        # Stored checkpoints have the 2 in their digest, so it must stay.
        return {"prompts": _digest([2, self.templates]), "templates": each}

    @property
    def fields_used(self) -> set[str]:
        found = (Template.pattern.finditer(text) for text in self.templates.values())
        return {match["named"] or match["braced"] for template in found for match in template}

    def fields(self, view: View, blinding: Blinding) -> Fields:
        return self.kind(
            view, blinding, self.context, self.templates.get("briefing", ""), self.own_fields
        )

    def messages(self, name: str, fields: Fields) -> list[dict[str, str]]:
        system = self.templates["system"]
        if self.context.square_off:
            system += _SQUARE_OFF.format(self.context.square_off)
        return filled_in(system, self.templates[name], fields)


def filled_in(system: str, user: str, fields: Fields) -> list[dict[str, str]]:
    """Make a request's messages from two templates. The last price always ends the request."""
    system, user = (Template(text).substitute(fields) for text in (system, user))
    return [
        {"role": "system", "content": system},
        {"role": "user", "content": f"{user}\nLast price: {fields['last_price']}"},
    ]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _templates_in(directory: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(directory.glob("*.txt"))}


def template_paths(directory: Path | None, prefix: str) -> dict[str, Path]:
    """Find the built-in templates with that prefix, overridden by any in `directory`."""
    known = built_in(prefix)
    if directory is None:
        return known
    found = _templates_in(directory)
    if not found:
        raise InputError(
            f"{directory} holds no template. Write ours there with `banknifty prompts {directory}`."
        )
    prefixes = {name: next(filter(name.startswith, (BASKET, SKILL)), "") for name in found}
    if prefix != SKILL and {*prefixes.values()} - {SKILL} and prefix not in prefixes.values():
        raise InputError(
            f"{directory} holds no template for this kind of run. Those of --trade basket, and "
            f"no others, have names that start with {BASKET}. Use one of: {', '.join(known)}."
        )
    found = {name: path for name, path in found.items() if prefixes[name] == prefix}
    for name, path in found.items():
        if name not in known:
            raise InputError(f"{path} is not the name of a template. {_choices(name, known)}")
    return known | found


def _checked(path: Path, allowed: Collection[str]) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig").rstrip()
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    for found in Template.pattern.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        name = found["named"] or found["braced"]
        if found["invalid"] is not None:
            raise InputError(f"{path}, line {line}: a $ must start a name. Write $$ for a dollar.")
        if name and name not in allowed:
            raise InputError(
                f"{path}, line {line}: ${name} is not a field here. {_choices(name, allowed)} "
                f"For a field of your own, define a function in {path.with_name(FILE)}."
            )
    return text


def _choices(wrong: str, known: Iterable[str]) -> str:
    listed = f"Use one of: {', '.join(known)}."
    close = difflib.get_close_matches(wrong, known, n=1)
    return f"Did you mean {close[0]}? {listed}" if close else listed
