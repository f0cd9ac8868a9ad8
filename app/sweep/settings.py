"""The settings of a sweep file: the flags of `banknifty run`, the servers, and [validate]."""

import functools
import re
from dataclasses import dataclass, fields, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, get_args, get_type_hints

import pandas as pd
from pydantic import BaseModel, PositiveInt, field_validator

from app.config import (
    AppConfig,
    LLMConfig,
    Paths,
    VerdictSettings,
    environment,
    without_credentials,
)
from app.dataio.options import CONTRACT_INPUTS, INPUTS, ReadOptions, inputs_of
from app.errors import InputError
from app.market.calendar import Calendar

Settings = dict[str, Any]

PARAM = "params."  # each of a decider's parameters is a setting of its own, such as params.stop
INDEX_FILES = ("index_1m", "index_hourly")  # the bars of whichever index is traded


def _types_of(group: type) -> dict[str, Any]:
    """Give each field's type. A path is left unchecked, as its folder is not yet known."""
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
# Changing one of these makes no new cell: the old one goes on, or its checkpoint refuses.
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
    """Make a run's settings, with no server or key yet. Relative paths start at `home`."""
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
    """Give an axis's default value, which a cell's name leaves out."""
    llm = LLMConfig()
    # A run works these two out for itself, but stored cells are named as if they were fixed.
    fixed = {"delay": 0, "every": 60}
    return fixed.get(axis, getattr(llm if hasattr(llm, axis) else AppConfig(llm=llm), axis))


KEY_CURE = "a key never goes in this file. Name its variable: api_key_env in [servers.NAME]."


class Server(BaseModel, extra="forbid", strict=True, frozen=True):
    """A table [servers.NAME]."""

    base_url: str | None = None
    api_key_env: str | None = None
    max_in_flight: PositiveInt = 8

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("must be a variable's name in capitals, such as MY_KEY")
        return name

    @field_validator("base_url")
    @classmethod
    def _holds_no_secret(cls, url: str) -> str:
        try:
            LLMConfig(base_url=url)
        except InputError:
            raise ValueError("must be an address such as http://localhost:8000/v1") from None
        if without_credentials(url) != url:
            raise ValueError(
                "may not hold a password or a query. Name the key's variable in api_key_env, or "
                "leave base_url out and set OPENAI_BASE_URL for each worker"
            )
        return url


@dataclass(frozen=True)
class Endpoint:
    """A model server as a sweep knows it. It travels to the workers, so it holds no secret."""

    name: str
    address: str  # the server's base_url, or else the command's OPENAI_BASE_URL
    server: Server

    @classmethod
    def of(cls, name: str, server: Server) -> "Endpoint":
        address = server.base_url or without_credentials(LLMConfig.from_env().base_url)
        return cls(name, address, server)

    def connect(self, llm: LLMConfig) -> LLMConfig:
        """Add the server's address to `llm`, and the key from this process's environment."""
        # OPENAI_API_KEY belongs to OPENAI_BASE_URL, and goes elsewhere only where the file says so.
        own = LLMConfig() if self.server.base_url else LLMConfig.from_env()
        url = own.base_url if without_credentials(own.base_url) == self.address else self.address
        variable = self.server.api_key_env
        key = environment().get(variable, "").strip() if variable else own.api_key
        if not key:
            raise InputError(
                f"{variable}, the key of the server {self.name}, is not set. Set it in the "
                "environment of every worker, or in a .env file where the worker is started."
            )
        return replace(llm, base_url=url, api_key=key)


_SPAN = re.compile(r"([1-9]\d{0,2}) ?(day|week|month)s?|([1-9]\d?) ?(year)s?")
DAY = timedelta(days=1)


class Validation(BaseModel, extra="forbid", strict=True, frozen=True):
    """The table [validate]: the windows of a walk forward, and the days that are held out."""

    train: str | None = None  # a span, such as "6 months"
    test: str | None = None
    hold_out: date | None = None  # the first day that no variant sees

    @field_validator("train", "test")
    @classmethod
    def _is_a_span(cls, text: str) -> str:
        if not (found := _SPAN.fullmatch(text.strip().lower())):
            raise ValueError('should be days, weeks, months or years, as in "6 months"')
        size, unit = filter(None, found.groups())
        return f"{size} {unit}{'' if size == '1' else 's'}"

    def windows(self, first: date, last: date) -> list[tuple[date, date, date]]:
        """List each step's first day to choose on, first day to trade, and the day after its last.

        The last step may end after `last`.
        """
        if not (self.train and self.test):
            return []
        windows: list[tuple[date, date, date]] = []
        # Each end is counted from the first start, so that a short month shifts no later one.
        start = origin = _later(first, self.train)
        while start <= last:
            end = _later(origin, self.test, len(windows) + 1)
            windows.append((_later(start, self.train, -1), start, end))
            start = end
        return windows

    def refuse_misfit(self, first: date, last: date, calendar: Calendar) -> None:
        """Raise unless the days from `first` to `last` hold one whole step."""
        if not (self.train and self.test):
            return
        end = _later(_later(first, self.train), self.test)
        if needed := calendar.open_days(last + DAY, end - DAY):
            cure = "move hold_out later" if self.hold_out else "give a longer period"
            raise InputError(
                f"{self.train} of train and {self.test} of test need the days up to {needed[-1]}, "
                f"but the sweep runs from {first} to {last}. Shorten train or test, or {cure}."
            )


def _later(day: date, span: str, times: int = 1) -> date:
    """Move `day` on by `span`. A span in days counts only Monday to Friday."""
    size, unit = span.removesuffix("s").split()
    steps = int(size) * times
    offset = pd.offsets.BDay(steps) if unit == "day" else pd.DateOffset(**{f"{unit}s": steps})  # type: ignore[arg-type]
    return (pd.Timestamp(day) + offset).date()
