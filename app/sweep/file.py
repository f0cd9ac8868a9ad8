"""The reader of a sweep file, which lists every mistake in its keys and values at once."""

import contextlib
import difflib
import json
import math
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, create_model
from pydantic_core import ErrorDetails

from app.errors import BankNiftyError, InputError, SettingError
from app.storage.formats import Format, read_toml
from app.sweep.settings import (
    AXES,
    KEY_CURE,
    PARAM,
    PROMPT_KEYS,
    REQUEST_KEYS,
    TYPES,
    Server,
    Validation,
)

FLAGS_ARE_KEYS = "In a sweep file, a flag such as --max-calls is written max_calls."

_MOST_SHOWN = 12


class Mistakes:
    """A list of the mistakes in a sweep, so that one error can name them all."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._places: dict[str, str] = {}  # a mistake that many cells share is told once

    def add(self, place: str, mistake: str) -> None:
        self._places.setdefault(mistake, place)

    @contextlib.contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Note a failure of the block, and go on after it."""
        try:
            yield
        except SettingError as error:
            self.add(place, f"{error.name} {error.problem}")
        except BankNiftyError as error:
            self.add(place, str(error))

    def refuse_any(self) -> None:
        """Raise one error that lists the mistakes, if there are any."""
        lines = [f"{place}: {mistake}" for mistake, place in self._places.items()]
        if len(lines) > _MOST_SHOWN:
            lines = [*lines[:_MOST_SHOWN], f"and {len(lines) - _MOST_SHOWN} more."]
        if lines:
            listed = "\n  ".join([f"{self._path} cannot run. Nothing was asked.", *lines])
            raise InputError(f"{listed}\n{FLAGS_ARE_KEYS}" if " --" in listed else listed)


def unknown(name: str, known: Collection[str], what: str = "key") -> str:
    close = difflib.get_close_matches(name.lower(), known, n=1)
    cure = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(sorted(known))}."
    return f"there is no {what} {name}. {cure}"


_FORMAT = Format(4, error=InputError)
# Keys that format 4 dropped, with the values that they now always have.
_RETIRED = {"prompt_edition": (2, "none"), "news_titles": (True,)}

_STRICT = ConfigDict(extra="forbid", strict=True, protected_namespaces=())
_Day: Any = TYPES["start"]
_GRID = {
    **{axis: TYPES[axis] for axis in (*AXES, "params") if axis != "start"},
    "period": tuple[_Day, _Day],
    "delay": get_args(TYPES["delay"])[0],  # not "none", whose cell would have the name of 0's
}
_MODEL = {key: TYPES[key] for key in {*REQUEST_KEYS, *PROMPT_KEYS, "workers"} - {"model"}}
_MODEL["server"] = str
_BELONGS = {
    **dict.fromkeys(
        _RETIRED,
        "{} is gone, with the first release's prompts. Take it out, and choose a new out_dir.",
    ),
    "api_key": KEY_CURE,
    "base_url": "base_url goes in a table [servers.NAME].",
    "period": "period goes in [grid]. For one period, give start and end in [run].",
    **dict.fromkeys(("out_dir", "agents"), "{} goes at the top of the file, before any table."),
    **dict.fromkeys(Validation.model_fields, "{} goes in [validate]."),
    **dict.fromkeys(TYPES, "{} goes in [run], as it is the same for every cell."),
    **dict.fromkeys(("start", "end"), "{} goes in [run]. To vary it, give period in [grid]."),
}


def _table(name: str, types: dict[str, Any]) -> Any:
    optional: dict[str, Any] = {key: (hint, None) for key, hint in types.items()}
    return create_model(name, __config__=_STRICT, **optional)


def _values(hint: Any) -> Any:
    return Annotated[list[hint], Field(min_length=1)]


_Run: Any = _table("Run", TYPES)
_Model: Any = _table("Model", _MODEL)
_Grid: Any = _table(
    "Grid",
    # The lists of single parameters, such as params.stop, are gathered under one key.
    {**{key: _values(hint) for key, hint in _GRID.items()}, PARAM: dict[str, _values(Any)]},  # type: ignore[misc]
)


class SweepFile(BaseModel):
    model_config = _STRICT

    format_version: PositiveInt = 1
    out_dir: Path | None = None
    agents: list[str] | None = None  # the user's deciders that ask the model
    run: _Run = _Run()
    grid: _Grid = _Grid()
    servers: dict[str, Server] = {}
    models: dict[str, _Model] = {}
    validation: Validation = Field(Validation(), alias="validate")


_KEYS = {"run": TYPES, "grid": _GRID, "models": _MODEL}
_KEYS |= {"servers": Server.model_fields, "validate": Validation.model_fields}
_KEYS[""] = dict.fromkeys([*_KEYS, "format_version", "out_dir", "agents"])


def read_file(path: Path) -> SweepFile:
    document, mistakes = read_toml(path, "docs/reference/sweeps.md"), Mistakes(path)
    if not document:
        raise InputError(
            f"{path} has no settings. Write a [grid], as docs/reference/sweeps.md shows."
        )
    if isinstance(version := document.get("format_version"), int):
        _FORMAT.refuse_newer(path, version)
    _drop_retired_keys(document)
    if isinstance(grid := document.get("grid"), dict):
        single = grid.pop("params") if isinstance(grid.get("params"), dict) else {}
        single |= {
            key.removeprefix(PARAM): grid.pop(key) for key in [*grid] if key.startswith(PARAM)
        }
        grid[PARAM] = single
    # Checked as JSON, where pydantic takes text for a path or a date, but not for a number.
    text = json.dumps(_as_json(document, (), mistakes), default=str)
    try:
        file = SweepFile.model_validate_json(text)
    except ValidationError as error:
        # A value that fits no type of a union has an error for each. The first will do.
        for (table, name, key), errors in groupby(error.errors(), lambda one: _where(one["loc"])):
            mistakes.add(_place(table, name), _problem(table, key, next(errors)))
    mistakes.refuse_any()
    return file


def given_in(table: BaseModel) -> dict[str, Any]:
    return {key: value for key, value in table if key in table.model_fields_set}


def _drop_retired_keys(document: dict[str, Any]) -> None:
    """Drop each retired key that only asked for what every run now does."""
    models = document.get("models")
    for table in (document.get("run"), *(models.values() if isinstance(models, dict) else ())):
        for key, usual in _RETIRED.items():
            if isinstance(table, dict) and table.get(key) in usual:
                del table[key]


def _as_json(value: Any, keys: tuple[str, ...], mistakes: Mistakes) -> Any:
    """Turn "none" into null, which TOML lacks, and note the values that JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _as_json(item, (*keys, key), mistakes) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item, keys, mistakes) for item in value]
    table, name, key = _where(keys)
    kinds = get_args(_Day if key == "period" else TYPES.get(key))
    if isinstance(value, float) and not math.isfinite(value):
        mistakes.add(_place(table, name), f"{key} should be a finite number, not {value}.")
    elif isinstance(value, str) and not value.isprintable() and _is_path(key):  # such as "data\new"
        problem = f"holds a control character: {json.dumps(value)}. Put it in 'single quotes'."
        mistakes.add(_place(table, name), f"{key} {problem}")
    return None if value == "none" and type(None) in kinds else value


def _is_path(key: str) -> bool:
    return key == "out_dir" or Path in (TYPES.get(key), *get_args(TYPES.get(key)))


def _where(keys: tuple[int | str, ...]) -> tuple[str, str, str]:
    """The table, the name of the server or model, and the key that these nested keys lead to."""
    table, *rest = map(str, keys)
    if table not in _KEYS or not rest:
        return "", "", table
    if table in ("servers", "models"):
        return table, rest[0], rest[1] if rest[1:] else f"{table}.NAME"
    return table, "", "".join(rest[:2]) if rest[0] == PARAM else rest[0]


def _place(table: str, name: str) -> str:
    if name:
        return f'[models."{name}"]' if table == "models" else f"[servers.{name}]"
    return f"[{table}]" if table else "at the top"


def _problem(table: str, key: str, error: ErrorDetails) -> str:
    kind, rule = error["type"], error["msg"].removeprefix("Input ").removeprefix("Value error, ")
    if kind == "extra_forbidden":
        return _BELONGS[key].format(key) if key in _BELONGS else unknown(key, _KEYS[table])
    if key.removesuffix(".NAME") in _KEYS:
        return f"a table is wanted here. Head it with a line [{key}]."
    if table == "servers":  # the value is not quoted, as a key may have been pasted there
        return f"{key} {rule}."
    if key == "period":
        return "period must be a list of pairs, such as [[2024-01-01, 2024-03-31]]."
    if table == "grid" and kind in ("list_type", "too_short"):
        return f"{key} must be a list of one value or more, in [ and ]."
    cure = (
        " Lists of values go in [grid]." if isinstance(error["input"], list) and key in AXES else ""
    )
    return f"{key} {rule}, not {json.dumps(error['input'], ensure_ascii=False)}.{cure}"
