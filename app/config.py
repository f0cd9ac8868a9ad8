"""Settings and their defaults. Flags win over the environment, and that over `.env`."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from app.errors import InputError
from app.readers.options import ReadOptions
from app.verdict.settings import VerdictSettings

RESPONSE_FORMATS = ("json_schema", "json_object", "plain")
_VARIABLES = {"model": "OPENAI_MODEL", "base_url": "OPENAI_BASE_URL", "api_key": "OPENAI_API_KEY"}


def environment() -> dict[str, str]:
    """The environment, over the `.env` file of the working directory."""
    from dotenv import dotenv_values

    try:
        saved = dotenv_values(".env", encoding="utf-8-sig")
    except UnicodeError:
        raise InputError(f"{Path('.env').resolve()} is not UTF-8. Save it as UTF-8.") from None
    return {**{name: value or "" for name, value in saved.items()}, **os.environ}


@dataclass(frozen=True)
class LLMConfig:
    model: str | None = None
    base_url: str = field(default="https://api.openai.com/v1", repr=False)  # may hold a password
    api_key: str = field(default="EMPTY", repr=False)

    # These shape a reply. None leaves the choice to the server.
    temperature: float | None = 0.6
    top_p: float | None = 0.95
    seed: int | None = None
    max_tokens: int | None = None
    response_format: str = "json_schema"
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    reasks: int = 2  # after a reply that cannot be used

    timeout: float = 300.0  # seconds
    retries: int = 5  # after a failure that may pass
    cache: Path | None = None
    replay: bool = False
    max_calls: int | None = None
    max_cost: float | None = None
    price_in: float | None = None  # for a million tokens
    price_out: float | None = None

    @classmethod
    def from_env(cls, **settings: Any) -> "LLMConfig":
        """The model, address and key of the environment, unless `settings` give them."""
        env = environment()
        found = {name: env.get(variable, "").strip() for name, variable in _VARIABLES.items()}
        return cls(**{**{name: value for name, value in found.items() if value}, **settings})

    def __post_init__(self) -> None:
        _at_least(0, self, "temperature", "top_p", "reasks", "retries", "max_calls", "max_cost")
        _at_least(0, self, "price_in", "price_out")
        _at_least(1, self, "max_tokens")
        _at_least(0.001, self, "timeout")
        if self.top_p is not None and self.top_p > 1:
            raise InputError(f"--top-p must lie between 0 and 1, not {self.top_p}.")
        if self.response_format not in RESPONSE_FORMATS:
            raise InputError(f"--response-format must be one of {', '.join(RESPONSE_FORMATS)}.")
        if not _is_web_address(self.base_url):
            raise InputError(
                "--base-url (OPENAI_BASE_URL) must be an address such as http://localhost:8000/v1."
            )
        if not (self.api_key.isascii() and self.api_key.isprintable()):
            raise InputError("OPENAI_API_KEY holds a character that no key has. Copy it again.")
        if self.replay and self.cache is None:
            raise InputError("--replay needs --cache FILE: the replies to play again.")
        if (self.price_in is None) != (self.price_out is None):
            raise InputError("--price-in and --price-out go together. Give both.")
        if self.max_cost is not None and self.price_in is None:
            raise InputError("--max-cost needs --price-in and --price-out (a million tokens).")

    @property
    def shape(self) -> dict[str, Any]:
        """The settings that can change what the model is taken to have said."""
        names = ("model", "temperature", "top_p", "seed", "max_tokens", "response_format", "reasks")
        return {**{name: getattr(self, name) for name in names}, "extra_body": {**self.extra_body}}

    def cost(self, prompt_tokens: float, completion_tokens: float) -> float:
        prices = self.price_in or 0, self.price_out or 0
        return (prompt_tokens * prices[0] + completion_tokens * prices[1]) / 1e6


@dataclass(frozen=True)
class Paths:
    data_dir: Path = Path("data")
    out_dir: Path = Path("result")
    ckpt_dir: Path | None = None
    files: Mapping[str, Path] = field(default_factory=dict)  # inputs that have other names

    def __post_init__(self) -> None:
        object.__setattr__(self, "data_dir", Path(self.data_dir))
        object.__setattr__(self, "out_dir", Path(self.out_dir))

    @property
    def checkpoint(self) -> Path:
        return Path(self.ckpt_dir or self.out_dir / "checkpoint")


@dataclass(frozen=True)
class AppConfig:
    paths: Paths = field(default_factory=Paths)
    llm: LLMConfig = field(default_factory=LLMConfig.from_env)
    decider: str | None = None  # "model", "rules" or "package.module:Class"
    start: str | datetime | None = None
    end: str | datetime | None = None

    read: ReadOptions = field(default_factory=ReadOptions)
    hourly_labels: str | None = None  # "start" or "end"; None finds out

    prompts: Path | None = None
    text_budget: int = 6000  # characters each of news, sentiment and transcript in a prompt
    blind: bool = False

    independent_days: bool = False
    workers: int = 1
    ask_ahead: bool = False
    checkpoint_interval: float = 0.0  # seconds; 0 commits every tick

    verdict: VerdictSettings = field(default_factory=VerdictSettings)
    excel: bool = True
    report: bool = True

    def __post_init__(self) -> None:
        _at_least(0, self, "text_budget", "checkpoint_interval")
        _at_least(1, self, "workers")
        if self.hourly_labels not in (None, "start", "end"):
            raise InputError(f"--hourly-labels must be start or end, not {self.hourly_labels}.")
        if self.workers > 1 and not self.independent_days:
            raise InputError(
                "--workers needs --independent-days: otherwise each day waits for the one before."
            )
        if self.decider_name == "model" and not self.llm.model:
            raise InputError("No model is named. Set OPENAI_MODEL in .env, or pass --model NAME.")
        for_a_model = {
            "--blind": self.blind,
            "--prompts": self.prompts,
            "--replay": self.llm.replay,
        }
        for flag, given in for_a_model.items():
            if given and self.decider_name != "model":
                raise InputError(
                    f"{flag} is for a model, but the decider is {self.decider_name}. "
                    f"Name a model with --model, or leave {flag} out."
                )

    @property
    def decider_name(self) -> str:
        return self.decider or ("model" if self.llm.model else "rules")


def _at_least(least: float, config: object, *names: str) -> None:
    for name in names:
        value = getattr(config, name)
        if value is not None and not least <= value < math.inf:
            raise InputError(f"--{name.replace('_', '-')} must be {least} or more, not {value}.")


def _is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
