"""Which model is asked, how, and what may be spent on it."""

import os
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from app.errors import InputError
from app.settings.checks import CHECKED, Amount, Count, Settings

RESPONSE_FORMATS = ("json_schema", "json_object", "plain")
_VARIABLES = {"model": "OPENAI_MODEL", "base_url": "OPENAI_BASE_URL", "api_key": "OPENAI_API_KEY"}


def environment() -> dict[str, str]:
    """The environment, over the `.env` file of the working directory."""
    try:
        saved = dotenv_values(".env", encoding="utf-8-sig")
    except UnicodeError:
        raise InputError(f"{Path('.env').resolve()} is not UTF-8. Save it as UTF-8.") from None
    return {**{name: value or "" for name, value in saved.items()}, **os.environ}


@dataclass(frozen=True, config=CHECKED)
class LLMConfig(Settings):
    model: str | None = None
    base_url: str = field(default="https://api.openai.com/v1", repr=False)  # may hold a password
    api_key: str = field(default="EMPTY", repr=False)

    # These shape a reply. None leaves the choice to the server.
    temperature: Amount | None = 0.6
    top_p: Annotated[Amount, Field(le=1)] | None = 0.95
    seed: int | None = None
    max_tokens: PositiveInt | None = None
    response_format: str = "json_schema"
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    reasks: Count = 2  # after a reply that cannot be used

    timeout: Annotated[Amount, Field(gt=0)] = 300.0  # seconds
    retries: Count = 5  # after a failure of the server
    cache: Path | None = None
    replay: bool = False
    max_calls: Count | None = None
    max_cost: Amount | None = None
    price_in: Amount | None = None  # for a million tokens
    price_out: Amount | None = None
    price_cached: Amount | None = None  # for prompt tokens that the server had read before
    # For other models that an agent asks: the same two or three prices, by the model's name.
    model_prices: Mapping[str, Annotated[tuple[Amount, ...], Field(min_length=2, max_length=3)]] = (
        field(default_factory=dict)
    )

    @classmethod
    def from_env(cls, **settings: Any) -> "LLMConfig":
        """The model, address and key of the environment, unless `settings` give them."""
        env = environment()
        found = {name: env.get(variable, "").strip() for name, variable in _VARIABLES.items()}
        return cls(**{**{name: value for name, value in found.items() if value}, **settings})

    def __post_init__(self) -> None:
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
        if self.price_cached is not None and self.price_in is None:
            raise InputError("--price-cached needs --price-in and --price-out. Give all three.")
        if self.max_cost is not None and self.price_in is None:
            raise InputError("--max-cost needs --price-in and --price-out (a million tokens).")

    @property
    def shape(self) -> dict[str, Any]:
        """The settings that can change what the model is taken to have said."""
        names = ("model", "temperature", "top_p", "seed", "max_tokens", "response_format", "reasks")
        return {**{name: getattr(self, name) for name in names}, "extra_body": {**self.extra_body}}

    def has_prices_for(self, model: str) -> bool:
        is_the_runs_own = model in (self.model, self.extra_body.get("model"))
        return model in self.model_prices or (is_the_runs_own and self.price_in is not None)

    @property
    def has_budget(self) -> bool:
        return self.max_calls is not None or self.max_cost is not None

    @property
    def reply_limit(self) -> int | None:
        """The most tokens that a reply may have, under either name that servers use."""
        sent = {"max_tokens": self.max_tokens, **self.extra_body}
        limits = (sent.get(name) for name in ("max_tokens", "max_completion_tokens"))
        return max((n for n in limits if isinstance(n, int) and n > 0), default=None)


def without_credentials(url: str) -> str:
    """`url` as it may be shown or stored: with no user, password or query."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def _is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
