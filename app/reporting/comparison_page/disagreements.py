"""The ticks at which two runs gave different plans."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pandas as pd

from app.findings.ranking import Ranking
from app.results import load_run
from app.wording import number

_FAULTS = {"invalid": "No valid reply", "missed": "Missed"}


@dataclass(frozen=True)
class Answer:
    call: str  # such as "Long" or "No trade"
    levels: str
    reason: str
    from_the_engine: bool  # the reason tells of a failure, or of a tick that was not asked


@dataclass(frozen=True)
class Disagreements:
    shared_ticks: int
    on_the_call: list[tuple[datetime, Answer, Answer]]
    on_levels: list[tuple[datetime, Answer, Answer]]  # the same call, with other prices or legs


def disagreements(ranking: Ranking) -> Disagreements:
    first, second = (_answers(load_run(row.entry.out_dir).trade_log) for row in ranking.rows)
    both = [(time, first[time], second[time]) for time in first if time in second]
    return Disagreements(
        len(both),
        [(time, a, b) for time, a, b in both if a.call != b.call],
        [(time, a, b) for time, a, b in both if a.call == b.call and a.levels != b.levels],
    )


def _answers(trade_log: pd.DataFrame) -> dict[datetime, Answer]:
    return {tick["timestamp"]: _answer(tick) for tick in trade_log.to_dict("records")}


def _answer(tick: dict[Any, Any]) -> Answer:
    status, reason = tick["status"], "" if pd.isna(tick["brief_reason"]) else tick["brief_reason"]
    if status != "Trade":
        return Answer(
            _FAULTS.get(status, status), "", reason, status in _FAULTS or not tick["asked"]
        )
    if tick["type"] not in ("long", "short"):  # a basket's plan, in words
        return Answer("Basket", tick["type"], reason, False)
    entry = "the market" if tick["order"] == "market" else number(tick["entry_at"])
    levels = f"at {entry}, target {number(tick['target'])}, stop {number(tick['stoploss'])}"
    return Answer(tick["type"].capitalize(), levels, reason, False)
