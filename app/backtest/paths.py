"""Paths that stay right when the user's own code changes the working directory."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from app.config import AppConfig, Paths

Value = TypeVar("Value")


def with_absolute_paths(config: AppConfig) -> AppConfig:
    if not (config.is_custom or config.prompts):  # no such code runs, so messages stay as typed
        return config
    paths = config.paths
    return replace(
        config,
        paths=Paths(
            paths.data_dir.absolute(),
            paths.out_dir.absolute(),
            paths.checkpoint.absolute(),
            files={name: _absolute(file) for name, file in paths.files.items()},
            series={name: _absolute(file) for name, file in paths.series.items()},
        ),
        llm=replace(config.llm, cache=_absolute(config.llm.cache)),
        prompts=_absolute(config.prompts),
        calendar=_absolute(config.calendar),
    )


def _absolute(value: Value) -> Value:
    return value.absolute() if isinstance(value, Path) else value
