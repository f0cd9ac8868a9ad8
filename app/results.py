"""A run as it is stored: all that the verdict needs, with no data directory and no model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from app import logs
from app.models import Position


@dataclass(frozen=True)
class RunInfo:
    decider: str  # "model", "rules" or "package.module:Class"
    model: str | None = None
    synthetic: bool = False
    blind: bool = False
    independent_days: bool = False
    planned_ticks: int = 0  # more than the rows of trade_log while the run is unfinished
    price_in: float | None = None  # for a million tokens
    price_out: float | None = None
    notes: tuple[str, ...] = ()  # how the inputs were read, derived or found absent

    @property
    def labels(self) -> list[str]:
        """What must be said wherever this run's results show."""
        labels = ["Synthetic data: not a real market."] if self.synthetic else []
        if self.decider == "rules":
            labels.append("Rule-based decider: no model decided.")
        elif self.decider != "model":
            labels.append(f"Decided by the custom code {self.decider}.")
        return labels


@dataclass(frozen=True)
class Call:
    """One request to the model and its reply."""

    tag: str  # the tick, as "2024-01-01 09:15"
    schema: str
    attempt: int  # 0, then 1 and up for each time it was asked again
    messages: list[dict[str, Any]]
    text: str
    prompt_tokens: int | None  # None where the server did not count
    completion_tokens: int | None
    latency_s: float
    cached: bool  # another run paid for it


@dataclass(frozen=True)
class Run:
    out_dir: Path
    info: RunInfo
    trade_log: pd.DataFrame
    stats_log: pd.DataFrame
    expert_log: pd.DataFrame
    summary_log: pd.DataFrame
    bars: pd.DataFrame  # the minute bars from the first tick up to the last
    rule_stats_log: pd.DataFrame  # the rule decider's stats_log over the same ticks
    calls: list[Call]

    @property
    def trades(self) -> pd.DataFrame:
        return logs.closed_trades(self.stats_log)

    @property
    def open_position(self) -> Position | None:
        return logs.open_position(self.stats_log)
