"""A sweep file's settings: the flags of `banknifty run`, under the names of their fields."""

import functools
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args, get_type_hints

from app.config import AppConfig, LLMConfig, Paths
from app.settings.reading import CONTRACT_INPUTS, INPUTS, ReadOptions, inputs_of
from app.settings.verdict import VerdictSettings

Settings = dict[str, Any]

PARAM = "params."  # each of a decider's parameters is a setting of its own, such as params.stop
INDEX_FILES = ("index_1m", "index_hourly")  # the bars of whichever index is traded


def _types_of(group: type) -> dict[str, Any]:
    """A path loses its checks, as it is not yet known where it starts."""
    bare, checked = get_type_hints(group), get_type_hints(group, include_extras=True)
    return {
        name: bare[name] if Path in (bare[name], *get_args(bare[name])) else checked[name]
        for name in (field.name for field in fields(group))
        if name not in ("paths", "llm", "read", "verdict", "base_url", "api_key")
    }


TYPES: dict[str, Any] = {
    **_types_of(AppConfig),
    **_types_of(LLMConfig),
    **_types_of(ReadOptions),
    **_types_of(VerdictSettings),
    **dict.fromkeys(("data_dir", *INPUTS, *INDEX_FILES, *CONTRACT_INPUTS), Path),
    "decider": str | None,
}

# Stored cells are named for these settings in this order, so it must not change.
_FIRST_AXES = (
    *("decider", "model", "prompts", "temperature", "top_p", "max_tokens", "response_format"),
    *("extra_body", "reasks", "text_budget", "blind", "independent_days"),
    *("index", "every", "delay", "start", "seed"),
)
# A change in one of these continues a cell, or is refused by its checkpoint.
_NOT_AXES = {"end", "params", "hourly_labels", "calendar", "excel", "report"}
_NOT_AXES |= {"workers", "ask_ahead", "checkpoint_interval"}
# The settings that make a cell a different experiment, and so may vary in a grid.
AXES = (
    *_FIRST_AXES,
    *sorted({*_types_of(AppConfig), *LLMConfig().shape} - {*_FIRST_AXES, *_NOT_AXES}),
)

PROMPT_KEYS = {"prompts", "text_budget", "blind", "ask_ahead"}
REQUEST_KEYS = {*_types_of(LLMConfig), "model_cutoff"}


def config_of(settings: Settings, home: Path, out_dir: Path) -> AppConfig:
    """A run with no server or key yet. Relative paths start at `home`, wherever it is run."""
    given: Settings = {
        name: home / value.expanduser() if isinstance(value, Path) else value
        for name, value in {"data_dir": Paths.data_dir, **settings}.items()
    }

    def part(kind: Any) -> Settings:
        return {field.name: given[field.name] for field in fields(kind) if field.name in given}

    traded = inputs_of(given.get("index", AppConfig.index))
    inputs = {name: name for name in (*INPUTS, *CONTRACT_INPUTS)}
    inputs |= zip(INDEX_FILES, traded[:2], strict=True)
    files = {name: given[key] for key, name in inputs.items() if key in given}
    return AppConfig(
        paths=Paths(given["data_dir"], out_dir, files=files),
        llm=LLMConfig(**part(LLMConfig)),
        read=ReadOptions(**part(ReadOptions)),
        verdict=VerdictSettings(**part(VerdictSettings)),
        params={key.removeprefix(PARAM): given[key] for key in given if key.startswith(PARAM)},
        **part(AppConfig),
    )


@functools.cache
def default_of(axis: str) -> Any:
    llm = LLMConfig()
    return getattr(llm if hasattr(llm, axis) else AppConfig(llm=llm), axis)
