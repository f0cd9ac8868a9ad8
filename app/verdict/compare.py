"""Runs side by side, with the same costs, on the days that they share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from app.accounting import ContractSource
from app.market.session import Times
from app.results import Run, RunInfo
from app.settings.verdict import VerdictSettings
from app.verdict import luck
from app.verdict.compare_text import comparison_lines
from app.verdict.figures import Metrics
from app.verdict.headline import headline
from app.verdict.metrics import measure, narrowed
from app.verdict.priced_run import price_run
from app.verdict.track_record import TrackRecord

_FIGURES = ["net_inr", "return_pct", "sharpe", "max_drawdown_inr", "win_rate_pct", "invalid_pct"]
COLUMNS = ["run", "group", "first_day", "last_day", "days", "days_left_out", "trades", *_FIGURES]
COLUMNS += ["p_value", "p_corrected", "best", "p_vs_best", "complete", "labels"]
COLUMNS += ["priced_in", "net_after_bill_inr", "p_profit", "p_profit_corrected"]
COLUMNS += ["finding", "answer", "sentence"]
_NUMBERS = [*_FIGURES, "net_after_bill_inr", *(name for name in COLUMNS if name.startswith("p_"))]


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame  # a row for each run, with COLUMNS; the best of each period comes first
    lines: list[str]  # for the terminal


@dataclass(frozen=True)
class _Entry:
    """The little of a run that a comparison needs, so that its bars and prompts can be freed."""

    name: str
    info: RunInfo
    record: TrackRecord
    metrics: Metrics  # of the whole run


def compare_runs(
    runs: Mapping[str, Run],
    settings: VerdictSettings,
    groups: Mapping[str, str] | None = None,
    contracts: ContractSource | None = None,
) -> Comparison:
    """Compare runs on the days common to them all. Runs of other periods stand apart.

    Args:
        runs: by the names to show. Each is looked up once, so they may be loaded on demand.
        settings: how every run is priced. `tried` counts if it is more than the runs given.
        groups: one name for the runs that differ only by seed, to show their spread.
        contracts: where to read futures and options. None uses each run's record.
    """
    entries = [_entry(name, runs[name], settings, contracts) for name in runs]
    rows = [row for period in _periods(entries) for row in _rows(period)]
    tried = max(settings.tried, len(rows))
    for test, corrected in (("p_value", "p_corrected"), ("p_profit", "p_profit_corrected")):
        p_values = np.array([row[test] for row in rows], dtype=float)
        for row, p in zip(rows, luck.holm(p_values, tried), strict=True):
            row[corrected] = p
    for row in rows:
        corrected_metrics = replace(
            row["metrics"],
            p_value_corrected=row["p_corrected"],
            p_profit_corrected=row["p_profit_corrected"],
        )
        top = headline(corrected_metrics)
        row.update(finding=top.finding, answer=top.answer, sentence=top.sentence)
        row.update(group=(groups or {}).get(row["run"]), labels=" ".join(row["labels"]))
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(_NUMBERS, float))
    metrics = {entry.name: entry.metrics for entry in entries}
    return Comparison(table, comparison_lines(table, metrics, tried))


def _entry(
    name: str, run: Run, settings: VerdictSettings, contracts: ContractSource | None
) -> _Entry:
    priced = price_run(run, replace(settings, tried=1), contracts)
    return _Entry(name, run.info, priced.track_record, measure(priced, intervals=False))


def _shared_days(period: list[_Entry]) -> Times:
    return reduce(np.intersect1d, (entry.record.days for entry in period))


def _periods(entries: list[_Entry]) -> list[list[_Entry]]:
    """Each run joins the first set with which it has days in common. Made-up days are not real."""
    periods: list[list[_Entry]] = []
    for entry in entries:
        for period in periods:
            alike = period[0].info.synthetic == entry.info.synthetic
            if alike and len(_shared_days([*period, entry])):
                period.append(entry)
                break
        else:
            periods.append([entry])
    return periods


def _rows(period: list[_Entry]) -> list[dict[str, Any]]:
    """Each run's metrics, with those of the shared days in place of its own."""
    days = _shared_days(period)
    shared = [entry.record.on(days) for entry in period]
    daily = np.column_stack([part.daily_pnl - part.daily_bill for part in shared])
    order = np.argsort(-daily.sum(axis=0), kind="stable")
    p_vs_best = luck.paired_p_values(daily)[order[0]]
    rows = []
    for index in order:
        entry = period[index]
        metrics = narrowed(entry.metrics, shared[index])
        rows.append(
            {
                **vars(metrics),
                "metrics": metrics,
                "run": entry.name,
                "days_left_out": entry.metrics.days - len(days),
                "invalid_pct": metrics.invalid_pct,
                "best": period[order[0]].name,
                "p_vs_best": None if index == order[0] else p_vs_best[index],
            }
        )
    return rows
