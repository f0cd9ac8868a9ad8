"""The settings of a run and their defaults: the model, what is traded, the verdict and the rest.

Flags win over the environment, and that over `.env`.
"""

import contextlib
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, asdict, field, replace
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import pandas as pd
from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    PositiveInt,
    WrapValidator,
)
from pydantic.dataclasses import dataclass

from app.dataio.contracts.source import ContractSource
from app.dataio.options import CONTRACT_INPUTS, Labels, flag_of, index_symbol
from app.dataio.options import ReadOptions as ReadOptions
from app.errors import InputError
from app.flags import CHECKED, Amount, Count, Group, Settings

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
    """Remove the user, the password and the query, so that `url` may be shown or stored."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def _is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


COSTS = Group("costs")
TRADED = Group("what is traded")
LIMITS = Group("size and risk (each is off unless given)")
VERDICT = Group("the verdict")
BILL = Group("the model's bill", "By default, the prices are those that the run was given.")

Instrument = Literal["index", "future", "option"]
Traded = Literal["index", "future", "option", "basket"]

# A basket's desk obeys these as it runs, so a stored run of baskets keeps them.
STEER_BASKETS = ("capital", "daily_loss", "min_days_to_expiry", "lots")
ONLY_FOR_SIGNALS = ("risk", "margin", "strike_offset")

# Beyond 10^15, sums of rupees lose their paise.
_Number = Annotated[float, Field(ge=0, le=1e15, allow_inf_nan=False, strict=True)]
_Positive = Annotated[_Number, Field(gt=0)]
_Whole = Annotated[int, Field(strict=True)]
# Absolute, because `banknifty report` may read it again from another directory.
_AbsolutePath = Annotated[Path, AfterValidator(Path.absolute)]


@dataclass(frozen=True, config=CHECKED)
class TradingSettings(Settings):
    """What is traded, in what size and at what cost. They change no signal, but steer baskets."""

    lots: Annotated[_Whole, Field(ge=1, le=100_000)] = COSTS.flag(1, "lots a trade", "N")
    capital: Annotated[_Number, Field(ge=1)] = COSTS.flag(
        1_000_000.0, "the base of returns and drawdowns", "RUPEES"
    )
    slippage: _Number | None = COSTS.flag(
        None, "lost on every order; the default suits the index, and is 2 for BANKNIFTY", "POINTS"
    )
    rates: _AbsolutePath | None = COSTS.flag(None, "your own charges or lot sizes, as TOML", "FILE")
    _: KW_ONLY
    thinking_time: Annotated[_Whole, Field(ge=1, le=240)] | None = COSTS.flag(
        None,
        "no order goes out for this long after a decision; default: what the model's calls took",
        "MINUTES",
    )
    trade: Traded = TRADED.flag(
        "index",
        "price the signals on the index itself, in futures or in bought options; or, with basket, "
        "let the decider choose its own contracts",
    )
    min_days_to_expiry: Annotated[_Whole, Field(ge=0, le=365)] = TRADED.flag(
        0, "skip contracts that expire in under N days", "N"
    )
    strike_offset: Annotated[_Whole, Field(ge=-100, le=100)] = TRADED.flag(
        0, "buy N strikes out of the money, or into it if negative", "N"
    )
    future_slippage: _Number | None = TRADED.flag(
        None, "lost on every order in futures; --slippage sets it under --trade future", "POINTS"
    )
    option_slippage: _Number | None = TRADED.flag(
        None,
        "lost on every order in options; --slippage sets it under --trade option or basket",
        "POINTS",
    )

    risk: _Positive | None = LIMITS.flag(
        None,
        "in place of --lots, size each trade so that its first stop, or an option's premium, is "
        "worth this much. It is no cap: a gap, a widened stop or the costs can lose more",
        "RUPEES",
    )
    daily_loss: _Positive | None = LIMITS.flag(
        None, "take no more entries on a day that has lost this much", "RUPEES"
    )
    margin: Annotated[_Positive, Field(le=100)] | None = LIMITS.flag(
        None,
        "decline an entry if equity is below this share of a future's value, or below a premium",
        "PERCENT",
    )


@dataclass(frozen=True, config=CHECKED)
class VerdictSettings(TradingSettings):
    """How a run is judged, together with the `TradingSettings` by which it is priced."""

    model_cutoff: date | None = VERDICT.flag(
        None, "the model's last day of training data; splits the figures there", "DATE"
    )
    price_in: _Number | None = BILL.flag(None, "of a million prompt tokens", "PRICE")
    price_out: _Number | None = BILL.flag(None, "of a million reply tokens", "PRICE")
    price_cached: _Number | None = BILL.flag(None, "of a million cached prompt tokens", "PRICE")
    rupees_per_unit: _Positive | None = VERDICT.flag(
        None, "rupees in one unit of the token prices; takes the model's bill off", "RUPEES"
    )
    tried: Annotated[_Whole, Field(ge=1, le=10**9)] = VERDICT.flag(
        1, "how many variants you have tried in all; the p-values are corrected for them", "N"
    )

    def as_json(self) -> dict[str, Any]:
        return {
            name: str(value) if isinstance(value, Path | date) else value
            for name, value in asdict(self).items()
        }


def refuse_for_baskets(settings: TradingSettings, coded: bool) -> None:
    """Refuse the settings that a run of baskets would ignore."""
    for name in ONLY_FOR_SIGNALS:
        if getattr(settings, name):
            raise InputError(
                f"{flag_of(name)} is for plans on the index, not baskets. Leave it out."
            )
    if coded and settings.lots != TradingSettings.lots:
        raise InputError(
            "--lots does not size a coded basket. Give each Leg its lots, and leave it out."
        )


def fitted_to_run(
    settings: VerdictSettings, ran_with: Mapping[str, Any], mode: str
) -> VerdictSettings:
    """Fill in what a stored run has fixed, and refuse a setting that cannot apply to it."""
    if settings.thinking_time and mode != "backtest":
        raise InputError(
            "--thinking-time is for backtests: a paper run has its real times. Leave it out."
        )
    if not ran_with["baskets"]:
        if settings.trade == "basket":
            raise InputError(
                "This run's plans were on the index, so it has no baskets to price. Give --trade "
                "index, future or option, or start a new run with --trade basket."
            )
        return settings
    if settings.trade not in ("basket", TradingSettings.trade):
        raise InputError(
            f"This run chose its own contracts, so it cannot be priced with --trade "
            f"{settings.trade}. Give --trade basket, or leave the flag out."
        )
    refuse_for_baskets(settings, coded=False)
    changed = (n for n in STEER_BASKETS if getattr(settings, n) != getattr(TradingSettings, n))
    refuse_steering({name: getattr(settings, name) for name in changed}, ran_with)
    return replace(settings, trade="basket", **{name: ran_with[name] for name in STEER_BASKETS})


def refuse_steering(given: Mapping[str, Any], ran_with: Mapping[str, Any]) -> None:
    """Refuse another value for a setting that has already steered a run's baskets."""
    for name in STEER_BASKETS:
        if name in given and given[name] != ran_with.get(name, given[name]):
            raise InputError(
                f"{flag_of(name)} decides which of a basket's orders go out, so it cannot be "
                "changed afterwards. Leave it out, or start a new run with it in another --out-dir."
            )


MARKET = Group("period and market")
DECISIONS = Group("decisions")
SPEED = Group("speed")
OUTPUTS = Group("outputs")

HOURLY = 60  # minutes between ticks, unless the user or their class gives others


def _index_name(given: str) -> str:
    if not re.fullmatch(r"[A-Z0-9]+", name := index_symbol(given)):
        raise ValueError("should be a symbol such as NIFTY, HDFCBANK or M&M")
    return name


def _minutes(given: object) -> object:
    if not isinstance(given, str):
        return given
    found = re.fullmatch(r"(\d+) ?(m|min|h|)", given.strip().lower())
    if not (found and int(found[1])):
        raise ValueError("should be minutes or an hour, as in 15m or 1h")
    return int(found[1]) * (60 if found[2] == "h" else 1)


def _time_of_day(given: object) -> time:
    found = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(given).strip())
    if not found or (at := time(int(found[1]), int(found[2]))) <= time(9, 15):
        raise ValueError("should be a time after 09:15 on the 24-hour clock, as in 15:15")
    return at


def _name_and_value(text: str) -> tuple[str, JsonValue]:
    """The value is read as JSON where it can be, so that numbers and `true` keep their type."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals):
        raise ValueError(f"give NAME=VALUE, as in stop=0.004, not {text!r}")
    try:
        return name, json.loads(value, parse_constant=str)
    except ValueError:
        return name, value


@dataclass(frozen=True, config=CHECKED)
class Paths(Settings):
    """Where a run reads and writes.

    Args:
        data_dir: the folder in which inputs are found by name.
        out_dir: where the results go.
        ckpt_dir: where the logs, state and replies go. By default, `out_dir/checkpoint`.
        files: inputs that lie elsewhere, by name, each a path or a DataFrame.
        series: your own series, likewise.
    """

    data_dir: Path = Path("data")
    out_dir: Path = Path("result")
    ckpt_dir: Path | None = None
    files: Mapping[str, Path | pd.DataFrame] = field(default_factory=dict)
    series: Mapping[str, Path | pd.DataFrame] = field(default_factory=dict)

    @property
    def checkpoint(self) -> Path:
        return Path(self.ckpt_dir or self.out_dir / "checkpoint")


@dataclass(frozen=True, config=CHECKED)
class AppConfig(Settings):
    """The settings of a run. Each plain field is the flag of that name in `banknifty run`.

    Here `decider` may also be a class or an instance of one, and `params` is a mapping.
    """

    paths: Paths = field(default_factory=Paths)
    llm: LLMConfig = field(default_factory=LLMConfig.from_env)
    decider: str | object | None = DECISIONS.flag(
        None,
        "model, rules or package.module:Class; default: model if one is named, else rules",
        "NAME",
    )
    start: str | datetime | date | None = MARKET.flag(
        None, '2024-01-31 or "2024-01-31 10:15"; default: the first bar', "TIME"
    )
    end: str | datetime | date | None = MARKET.flag(
        None, "inclusive, and a date is its whole day; default: the last bar", "TIME"
    )

    read: ReadOptions = field(default_factory=ReadOptions)
    hourly_labels: Labels | None = MARKET.flag(
        None, "whether an hourly row's time is its start or its end; default: find out"
    )

    prompts: Path | None = DECISIONS.flag(
        None, "your own templates: see `banknifty prompts`", "DIR"
    )
    text_budget: Count = DECISIONS.flag(
        6000, "for each of news, sentiment and transcript in a prompt", "CHARS"
    )
    blind: bool = DECISIONS.flag(False, "hide dates, price levels and text from the model")

    independent_days: bool = DECISIONS.flag(False, "flatten and forget at each close")
    workers: PositiveInt = SPEED.flag(1, "independent days to run at once", "N")
    ask_ahead: bool = SPEED.flag(False, "ask for each morning's summary a day early")
    checkpoint_interval: Amount | None = SPEED.flag(
        None,
        "save this often, or at each decision with 0; default: 0 if a model may be asked, else 1",
        "SECONDS",
    )

    verdict: VerdictSettings = field(default_factory=VerdictSettings)
    excel: bool = OUTPUTS.flag(True, "write the workbooks")
    report: bool = OUTPUTS.flag(True, "write report.html")

    index: Annotated[str, AfterValidator(_index_name)] = MARKET.flag(
        "BANKNIFTY", "what to trade", "NAME", parse=_index_name
    )
    every: Annotated[int, Field(ge=0, le=60), BeforeValidator(_minutes)] = MARKET.flag(
        0, "how often to decide, from 1m to 1h; default: your class's, or 1h", "15m", parse=str
    )
    delay: Annotated[int, Field(ge=0, le=60)] | None = DECISIONS.flag(
        None,
        "each plan takes effect this much later; default 0, or 1 for baskets that may ask a model",
        "MINUTES",
    )
    calendar: Path | None = MARKET.flag(None, "your own table of holidays and hours", "FILE")
    params: Mapping[str, JsonValue] = DECISIONS.flag(
        {},
        "an argument for your decider's class; repeat it for more",
        "NAME=VALUE",
        name="--param",
        parse=_name_and_value,
    )
    fill_gaps: bool = DECISIONS.flag(
        False, "an entry that a whole bar jumps over fills at that bar's open"
    )
    square_off: Annotated[time, BeforeValidator(_time_of_day)] | None = DECISIONS.flag(
        None, "close any position at this time of day, and open none after it", "HH:MM"
    )

    def __post_init__(self) -> None:
        if not (self.every or self.is_custom):  # a class may state its own: see `RunSetup`
            object.__setattr__(self, "every", HOURLY)
        if self.workers > 1 and not self.independent_days:
            raise InputError(
                "--workers needs --independent-days: otherwise each day waits for the one before."
            )
        if self.workers > 1 and self.ask_ahead:
            raise InputError("--ask-ahead has no effect beside --workers. Leave it out.")
        if self.decider_name == "model" and not self.llm.model:
            raise InputError("No model is named. Set OPENAI_MODEL in .env, or pass --model NAME.")
        if self.params and not self.is_custom:
            raise InputError(
                f"--param is for your own class, but the decider is {self.decider_name}. "
                "Name one with --decider package.module:Class."
            )
        for_a_model = {
            "--blind": self.blind,
            "--ask-ahead": self.ask_ahead,
            "--prompts": self.prompts and not self.may_ask,  # `view.forecast` uses them too
            "--replay": self.llm.replay and not self.may_ask,
        }
        for flag, given in for_a_model.items():
            if given and self.decider_name != "model":
                raise InputError(
                    f"{flag} is for a model, but the decider is {self.decider_name}. "
                    f"Name a model with --model, or leave {flag} out."
                )
        if self.baskets:
            self._refuse_what_baskets_lack()

    def _refuse_what_baskets_lack(self) -> None:
        if self.decider_name == "rules":
            raise InputError(
                "--trade basket needs a decider that plans baskets, and the rules trade only the "
                "index. Name a model with --model, or your own class with --decider."
            )
        refuse_for_baskets(self.verdict, coded=self.is_custom)
        for_the_index = {
            "--fill-gaps": self.fill_gaps,
            "--ask-ahead": self.ask_ahead,
        }
        for flag, given in for_the_index.items():
            if given:
                raise InputError(f"{flag} is for plans on the index, not baskets. Leave it out.")

    @property
    def decider_name(self) -> str:
        if self.decider is None or isinstance(self.decider, str):
            return self.decider or ("model" if self.llm.model else "rules")
        kind = self.decider if isinstance(self.decider, type) else type(self.decider)
        return f"{kind.__module__}:{kind.__qualname__}"

    @property
    def contracts(self) -> ContractSource:
        files = {}
        for name in self.paths.files.keys() & CONTRACT_INPUTS:
            if not isinstance(path := self.paths.files[name], Path):
                raise InputError(
                    f"{name} cannot be a DataFrame. Save it as Parquet, and name that."
                )
            files[name] = path
        return ContractSource(self.paths.data_dir, files, self.read, self.calendar)

    @property
    def baskets(self) -> bool:
        """Whether the decider plans baskets of contracts, and not trades on the index."""
        return self.verdict.trade == "basket"

    @property
    def is_custom(self) -> bool:
        return self.decider_name not in ("model", "rules")

    @property
    def may_ask(self) -> bool:
        """Whether a model is on offer: as the decider, or to a custom one through `view.ask`."""
        return bool(self.llm.model) and self.decider_name != "rules"

    @property
    def plan_delay(self) -> int:
        """Minutes. A basket's fills feed its decisions, so no thinking can be added afterwards."""
        return int(self.baskets and self.may_ask) if self.delay is None else self.delay

    @property
    def commit_interval(self) -> float:
        """Seconds between commits. By default a run that may ask a model commits every tick."""
        if self.checkpoint_interval is not None:
            return self.checkpoint_interval
        return 0.0 if self.may_ask else 1.0
