"""Which model is asked, how, and what may be spent on it."""

import contextlib
import json
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import BeforeValidator, Field, PositiveInt, WrapValidator
from pydantic.dataclasses import dataclass

from app.errors import InputError
from app.settings.checks import CHECKED, Amount, Count, Settings
from app.settings.flags import Group

MODEL = Group("model", "The key is read from OPENAI_API_KEY.")

RESPONSE_FORMATS = ("json_schema", "json_object", "plain")
_Prices = Annotated[tuple[Amount, ...], Field(min_length=2, max_length=3)]  # in, out, cached
_VARIABLES = {"model": "OPENAI_MODEL", "base_url": "OPENAI_BASE_URL", "api_key": "OPENAI_API_KEY"}


class _DefaultNumber(float):
    """A default, which its class tells apart from the same number typed by the user."""


class _DefaultText(str):
    """A default, which its class tells apart from the same text typed by the user."""


def _is_default(value: object) -> bool:
    return isinstance(value, _DefaultNumber | _DefaultText)


@WrapValidator
def _keep_default(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Let a default keep its class when `dataclasses.replace` passes it in again."""
    return value if _is_default(value) else validate(value)


def environment() -> dict[str, str]:
    """The environment, over the `.env` file of the working directory."""
    try:
        saved = dotenv_values(".env", encoding="utf-8-sig")
    except UnicodeError:
        raise InputError(f"{Path('.env').resolve()} is not UTF-8. Save it as UTF-8.") from None
    return {**{name: value or "" for name, value in saved.items()}, **os.environ}


def _number_or_none(text: str) -> float | None:
    try:
        return None if text.lower() == "none" else float(text)
    except ValueError:
        raise ValueError(f"give a number or none, not {text!r}") from None


def _json_object(text: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise ValueError("give a JSON object, such as '{\"top_k\": 20}'")


def _named_prices(text: str) -> tuple[str, tuple[float, ...]]:
    name, _, prices = text.rpartition("=")
    with contextlib.suppress(ValueError):
        numbers = tuple(map(float, prices.split(",")))
        if name and len(numbers) in (2, 3) and all(0 <= n < math.inf for n in numbers):
            return name, numbers
    raise ValueError(f"give a name and two or three prices, as in big=2,8, not {text!r}")


def _by_name(prices: Any) -> Any:
    return dict(prices) if isinstance(prices, list) else prices  # a repeated flag gives pairs


@dataclass(frozen=True, config=CHECKED)
class LLMConfig(Settings):
    """Which model is asked, and how. `from_env` also reads the environment and `.env`."""

    model: str | None = MODEL.flag(None, "default: OPENAI_MODEL", "NAME")
    base_url: str = MODEL.flag(
        "https://api.openai.com/v1",
        "default: OPENAI_BASE_URL, else OpenAI's",
        "URL",
        repr=False,  # may hold a password
    )
    api_key: str = field(default="EMPTY", repr=False)

    # These shape a reply. None leaves the choice to the server.
    temperature: Annotated[Amount, _keep_default] | None = MODEL.flag(
        _DefaultNumber(0.6),
        "a number, or none to leave it to the server",
        "X",
        parse=_number_or_none,
    )
    top_p: Annotated[Amount, Field(le=1), _keep_default] | None = MODEL.flag(
        _DefaultNumber(0.95),
        "a number, or none to leave it to the server",
        "X",
        parse=_number_or_none,
    )
    seed: int | None = MODEL.flag(None, "the model's sampling seed", "N")
    max_tokens: PositiveInt | None = MODEL.flag(None, "the longest reply", "N")
    response_format: Annotated[str, _keep_default] = MODEL.flag(
        _DefaultText("json_schema"), ", ".join(RESPONSE_FORMATS), "FORMAT"
    )
    extra_body: Mapping[str, Any] = MODEL.flag(
        {}, "more fields for each request", "JSON", parse=_json_object
    )
    reasks: Count = MODEL.flag(2, "more tries after an unusable reply", "N")

    timeout: Annotated[Amount, Field(gt=0)] = MODEL.flag(300.0, "for each request", "SECONDS")
    retries: Count = MODEL.flag(5, "more tries after a server fault", "N")
    cache: Path | None = MODEL.flag(None, "share replies with other runs", "FILE")
    replay: bool = MODEL.flag(False, "use the cache alone, and stop on a miss")
    max_calls: Count | None = MODEL.flag(None, "stop after N paid calls in all", "N")
    max_cost: Amount | None = MODEL.flag(None, "stop before the bill passes X", "X")
    price_in: Amount | None = MODEL.flag(None, "price of a million prompt tokens", "X")
    price_out: Amount | None = MODEL.flag(None, "price of a million reply tokens", "X")
    price_cached: Amount | None = MODEL.flag(
        None,
        "price of a million prompt tokens that the server had cached; default: --price-in",
        "X",
    )
    model_prices: Annotated[Mapping[str, _Prices], BeforeValidator(_by_name)] = MODEL.flag(
        {},
        "prices of another model that an agent asks; a third is for cached tokens",
        "NAME=IN,OUT",
        name="--model-price",
        parse=_named_prices,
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
        if self.model in self.model_prices:
            raise InputError(
                f"--model-price is for other models. Price {self.model} with --price-in and "
                "--price-out."
            )
        if self.max_cost is not None and self.price_in is None:
            raise InputError("--max-cost needs --price-in and --price-out (a million tokens).")

    @property
    def shape(self) -> dict[str, Any]:
        """The settings that can change what the model is taken to have said."""
        names = ("model", "temperature", "top_p", "seed", "max_tokens", "response_format", "reasks")
        return {**{name: getattr(self, name) for name in names}, "extra_body": {**self.extra_body}}

    @property
    def typed(self) -> set[str]:
        """The fields of a request that the user has set. They are sent whatever a server says."""
        names = ("temperature", "top_p", "seed", "max_tokens", "response_format")
        values = {name: getattr(self, name) for name in names}
        own = {name for name, value in values.items() if not (value is None or _is_default(value))}
        return own | set(self.extra_body)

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
