"""Settings and their defaults. Flags win over the environment, and that over `.env`."""

import re
from collections.abc import Mapping
from dataclasses import field
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
from pydantic import BeforeValidator, Field, JsonValue, PositiveInt, StringConstraints
from pydantic.dataclasses import dataclass

from app.dataio.contracts import ContractSource
from app.errors import InputError
from app.settings.checks import CHECKED, Amount, Count, Settings
from app.settings.llm import LLMConfig
from app.settings.reading import CONTRACT_INPUTS, ReadOptions
from app.settings.verdict import VerdictSettings

__all__ = ["AppConfig", "LLMConfig", "Paths", "ReadOptions", "VerdictSettings"]


def _minutes(given: object) -> object:
    if not isinstance(given, str):
        return given
    found = re.fullmatch(r"(\d+) ?(m|min|h|)", given.strip().lower())
    if not found:
        raise ValueError("should be minutes or an hour, as in 15m or 1h")
    return int(found[1]) * (60 if found[2] == "h" else 1)


def _time_of_day(given: object) -> time:
    found = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(given).strip())
    if not found or (at := time(int(found[1]), int(found[2]))) <= time(9, 15):
        raise ValueError("should be a time after 09:15 on the 24-hour clock, as in 15:15")
    return at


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
    """The settings of a run. Each plain field is the flag of that name in `banknifty run`."""

    paths: Paths = field(default_factory=Paths)
    llm: LLMConfig = field(default_factory=LLMConfig.from_env)
    # "model", "rules" or "package.module:Class"; or else a class, or an instance of one.
    decider: str | object | None = None
    start: str | datetime | date | None = None
    end: str | datetime | date | None = None

    read: ReadOptions = field(default_factory=ReadOptions)
    hourly_labels: Literal["start", "end"] | None = None  # None finds out

    prompts: Path | None = None
    text_budget: Count = 6000  # characters each of news, sentiment and transcript in a prompt
    blind: bool = False

    independent_days: bool = False
    workers: PositiveInt = 1
    ask_ahead: bool = False
    checkpoint_interval: Amount | None = 0.0  # see `commit_interval`

    verdict: VerdictSettings = field(default_factory=VerdictSettings)
    excel: bool = True
    report: bool = True

    index: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9]+$", to_upper=True)] = "BANKNIFTY"
    every: Annotated[int, Field(ge=5, le=60), BeforeValidator(_minutes)] = 60  # between ticks
    delay: Annotated[int, Field(ge=0, le=60)] = 0  # minutes that the decider is taken to think
    calendar: Path | None = None  # the user's own table of holidays and hours
    params: Mapping[str, JsonValue] = field(default_factory=dict)  # for the decider's constructor
    prompt_edition: Literal[1, 2] | None = None  # None: that of the checkpoint or cache, else 2
    fill_gaps: bool = False
    square_off: Annotated[time, BeforeValidator(_time_of_day)] | None = None

    def __post_init__(self) -> None:
        if self.workers > 1 and not self.independent_days:
            raise InputError(
                "--workers needs --independent-days: otherwise each day waits for the one before."
            )
        if self.decider_name == "model" and not self.llm.model:
            raise InputError("No model is named. Set OPENAI_MODEL in .env, or pass --model NAME.")
        if self.params and not self.is_custom:
            raise InputError(
                f"--param is for your own class, but the decider is {self.decider_name}. "
                "Name one with --decider package.module:Class."
            )
        for_a_model = {
            "--blind": self.blind,
            "--prompts": self.prompts,
            "--replay": self.llm.replay and not self.may_ask,
        }
        for flag, given in for_a_model.items():
            if given and self.decider_name != "model":
                raise InputError(
                    f"{flag} is for a model, but the decider is {self.decider_name}. "
                    f"Name a model with --model, or leave {flag} out."
                )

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
        return ContractSource(self.paths.data_dir, files, self.read)

    @property
    def is_custom(self) -> bool:
        return self.decider_name not in ("model", "rules")

    @property
    def may_ask(self) -> bool:
        """Whether a model is on offer: as the decider, or to a custom one through `view.ask`."""
        return bool(self.llm.model) and self.decider_name != "rules"

    @property
    def commit_interval(self) -> float:
        """Seconds between commits. By default a run that may ask a model commits every tick."""
        if self.checkpoint_interval is not None:
            return self.checkpoint_interval
        return 0.0 if self.may_ask else 1.0
