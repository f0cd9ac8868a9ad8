"""Settings and their defaults. Flags win over the environment, and that over `.env`."""

import json
import re
from collections.abc import Mapping
from dataclasses import field
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import BeforeValidator, Field, JsonValue, PositiveInt, StringConstraints
from pydantic.dataclasses import dataclass

from app.dataio.contracts import ContractSource
from app.errors import InputError
from app.settings.checks import CHECKED, Amount, Count, Settings
from app.settings.flags import Group
from app.settings.llm import LLMConfig
from app.settings.reading import CONTRACT_INPUTS, Labels, ReadOptions
from app.settings.verdict import VerdictSettings, refuse_for_baskets

__all__ = ["AppConfig", "LLMConfig", "Paths", "ReadOptions", "VerdictSettings"]

MARKET = Group("period and market")
DECISIONS = Group("decisions")
SPEED = Group("speed")
OUTPUTS = Group("outputs")

HOURLY = 60  # minutes between ticks, unless the user or their class gives others

_IndexName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9]+$", to_upper=True)]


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
        "commit this often, or at every tick with 0; default: 0 if a model may be asked, else 1",
        "SECONDS",
    )

    verdict: VerdictSettings = field(default_factory=VerdictSettings)
    excel: bool = OUTPUTS.flag(True, "write the workbooks")
    report: bool = OUTPUTS.flag(True, "write report.html")

    index: _IndexName = MARKET.flag("BANKNIFTY", "what to trade", "NAME")
    every: Annotated[int, Field(ge=0, le=60), BeforeValidator(_minutes)] = MARKET.flag(
        0, "the time between ticks, from 1m to 1h; default: your class's, or 1h", "15m", parse=str
    )
    delay: Annotated[int, Field(ge=0, le=60)] | None = DECISIONS.flag(
        None,
        "a plan takes effect this long after its tick; default 0, or 1 for baskets that may ask "
        "a model",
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
