"""The bars, decisions and prompts of each day, packed for the report's scripts.

Each day is compressed on its own and unpacked only when it is shown, so a long run's page is small
and opens at once.
"""

import base64
import gzip
import json
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from app.findings.priced_run import PricedRun
from app.llm.store import Call
from app.reporting.logs import filled_rows
from app.reporting.page import chart_times, records
from app.reporting.run_page.effects import Effect
from app.results import Run

Row = dict[str, Any]

_DAY = 24 * 60 * 60


def packed_days(priced: PricedRun, effects: dict[int, list[Effect]]) -> list[str]:
    """Pack each day of the run as JSON, gzipped and in base64."""
    run = priced.run
    ticks, index_bars = _ticks_by_day(run, effects), _bars_by_day(run.bars)
    contract_bars = _contract_bars_by_day(priced)
    calls = defaultdict(list)
    for call in run.calls:
        calls[int(pd.Timestamp(call.tag).timestamp())].append(call)
    packed = []
    for day in chart_times(priced.marks.days):
        lines: dict[str, int] = {}
        for tick in ticks[day]:
            tick["calls"] = [_call(call, lines) for call in calls[tick["timestamp"]]]
        contents = {
            "bars": index_bars.get(day),
            "contracts": contract_bars[day],
            "ticks": ticks[day],
            "lines": list(lines),
        }
        text = json.dumps(contents, separators=(",", ":"), allow_nan=False)
        packed.append(base64.b64encode(gzip.compress(text.encode(), 5, mtime=0)).decode())
    return packed


def _bars_by_day(bars: pd.DataFrame) -> dict[int, Row]:
    """Store bars as the steps from one number to the next, which compress far better."""
    times = np.array(chart_times(bars["datetime"].to_numpy()), np.int64)
    paise = np.rint(bars[["open", "high", "low", "close"]].to_numpy(float) * 100).astype(np.int64)
    days, starts, counts = np.unique(times - times % _DAY, return_index=True, return_counts=True)
    return {
        int(day): {
            "time_steps": np.diff(times[start : start + count], prepend=0).tolist(),
            "paise_steps": np.diff(paise[start : start + count].ravel(), prepend=0).tolist(),
        }
        for day, start, count in zip(days, starts, counts, strict=True)
    }


def _contract_bars_by_day(priced: PricedRun) -> dict[int, dict[str, Row]]:
    """The bars of the run's own contracts, without those of its baselines and coin flips."""
    bars, fills = priced.account.bars, priced.statement.fills
    # The account has whole days, but a run may have stopped in the middle of one.
    end = priced.run.prices["timestamp"].max()
    was_reached = (bars["datetime"] < end) | (bars["datetime"] <= fills["time"].max())
    own = bars[was_reached & bars["contract"].isin(fills["contract"])]
    by_day: dict[int, dict[str, Row]] = defaultdict(dict)
    for contract, its_bars in own.groupby("contract", observed=True):
        for day, packed in _bars_by_day(its_bars).items():
            by_day[day][str(contract)] = packed
    return by_day


def _ticks_by_day(run: Run, effects: dict[int, list[Effect]]) -> dict[int, list[Row]]:
    # The rules' summaries only repeat their reasons.
    logs = () if run.info.decider == "rules" else (run.expert_log, run.summary_log)
    summaries = {
        row.pop("timestamp"): row
        for log in logs
        for row in records(filled_rows(log).drop(columns="source"))
    }
    rows, ticks = list(effects), defaultdict(list)
    # The ticks that are left out are counted with the one that they repeat.
    shown = run.trade_log.iloc[rows].assign(repeats=np.diff([*rows, len(run.trade_log)]) - 1)
    for tick, its_effects in zip(records(shown), effects.values(), strict=True):
        time = tick["timestamp"]
        tick["summary"] = summaries.get(time, {})
        tick["effects"] = [effect._asdict() for effect in its_effects]
        ticks[time - time % _DAY].append(tick)
    return ticks


def _call(call: Call, lines: dict[str, int]) -> Row:
    """Store a call with its lines as places in the day's `lines`, as prompts repeat a lot."""

    def numbered(content: object) -> list[int]:
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        return [lines.setdefault(line, len(lines)) for line in text.split("\n")]

    return {
        "schema": call.schema,
        "attempt": call.attempt,
        "messages": [[message["role"], numbered(message["content"])] for message in call.messages],
        "reply": call.text,
    }
