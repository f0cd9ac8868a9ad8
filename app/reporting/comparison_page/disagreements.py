"""The decisions at which two runs gave different plans, and whose side the market then took."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from app.findings.ranking import Ranking
from app.results import load_run
from app.wording import number

_FAULTS = {"invalid": "No valid reply", "missed": "Missed"}


@dataclass(frozen=True)
class Stance:
    """One run's plan at one decision."""

    call: str  # such as "Long" or "No trade"
    side: int | None  # 1 is long, -1 short and 0 flat. A basket or a failure has no side
    levels: str
    reason: str
    from_the_engine: bool = False  # the reason tells of a failure, or of a decision not asked for


@dataclass(frozen=True)
class Disagreement:
    time: datetime
    first: Stance
    second: Stance
    move: float  # of the index, in points, up to the next decision; 0 where that is not known

    @property
    def is_opposite(self) -> bool:
        return {self.first.side, self.second.side} == {1, -1}

    @property
    def right(self) -> int | None:
        """The run whose side did better from `move`: 0 for the first, and 1 for the second."""
        if self.first.side is None or self.second.side is None:
            return None
        lead = (self.first.side - self.second.side) * self.move
        return int(lead < 0) if lead else None


@dataclass(frozen=True)
class Disagreements:
    shared: int  # decisions
    on_the_call: list[Disagreement]
    on_levels: list[Disagreement]  # the same call, with other prices or legs


def disagreements(ranking: Ranking) -> Disagreements:
    one, other = (load_run(row.entry.out_dir) for row in ranking.rows)
    first, second = _stances(one.trade_log), _stances(other.trade_log)
    times = [time for time in first if time in second]
    moves = _moves(one.bars, times) if one.info.index == other.info.index else [0.0] * len(times)
    both = [
        Disagreement(time, first[time], second[time], move)
        for time, move in zip(times, moves, strict=True)
    ]
    other_call = [at for at in both if at.first.call != at.second.call]
    same_call = [at for at in both if at.first.call == at.second.call]
    other_levels = [at for at in same_call if at.first.levels != at.second.levels]
    return Disagreements(len(both), other_call, other_levels)


def _moves(bars: pd.DataFrame, times: list[datetime]) -> list[float]:
    """Measure each move from the end of the decision's minute, when its order could go out."""
    rows = bars["datetime"].searchsorted(times, side="right") - 1
    prices = bars["close"].to_numpy()[np.maximum(rows, 0)] if len(bars) else np.zeros(len(times))
    return list(np.diff(prices, append=prices[-1:]).round(2).tolist())


def _stances(trade_log: pd.DataFrame) -> dict[datetime, Stance]:
    return {tick["timestamp"]: _stance(tick) for tick in trade_log.to_dict("records")}


def _stance(tick: dict[Any, Any]) -> Stance:
    status, reason = tick["status"], "" if pd.isna(tick["brief_reason"]) else tick["brief_reason"]
    if status in _FAULTS or not tick["asked"]:
        return Stance(_FAULTS.get(status, status), None, "", reason, from_the_engine=True)
    if status != "Trade":
        return Stance(status, 0, "", reason)
    if tick["type"] not in ("long", "short"):  # a basket's plan, in words
        return Stance("Basket", None, tick["type"], reason)
    entry = "the market" if tick["order"] == "market" else number(tick["entry_at"])
    levels = f"at {entry}, target {number(tick['target'])}, stop {number(tick['stoploss'])}"
    return Stance(tick["type"].capitalize(), 1 if tick["type"] == "long" else -1, levels, reason)
