"""Results on days that played no part in a choice: a walk forward, and a hold-out."""

from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from app.findings.figures import Metrics
from app.findings.headline import Headline, headline
from app.findings.metrics import narrowed
from app.findings.ranking import Ranking, Row, after_bill
from app.findings.track_record import TrackRecord
from app.market.session import Floats

# The first day to choose on, the first day to trade, and the day after the last.
Window = tuple[date, date, date]


@dataclass(frozen=True)
class WalkStep:
    chosen: Row
    trained_inr: float  # what it made on the days that it was chosen on
    record: TrackRecord  # of the days that it then traded
    place: int  # among all the variants on those days; 1 is the best

    @property
    def net(self) -> float:
        return float(after_bill(self.record).sum())


@dataclass(frozen=True)
class WalkForward:
    steps: list[WalkStep]
    record: TrackRecord  # the steps, joined
    metrics: Metrics
    best_in_hindsight: str  # the variant that made most on the walk's own days
    hindsight: Floats  # its daily P&L on those days
    switching_inr: float = 0.0

    @cached_property
    def headline(self) -> Headline:
        return headline(self.metrics)


@dataclass(frozen=True)
class Confirmation:
    """A variant's run on the held-out days."""

    name: str
    metrics: Metrics
    link: str  # to its report, from the page; empty if it has none
    of_the_best: bool

    @cached_property
    def headline(self) -> Headline:
        return headline(self.metrics)


@dataclass(frozen=True)
class OutOfSample:
    """What a sweep's [validate] asked for, and what came of it."""

    train: str | None = None
    test: str | None = None
    walk: WalkForward | None = None
    hold_out: date | None = None
    confirmations: list[Confirmation] = field(default_factory=list)
    confirmed: int = 0  # the tests ever made on held-out days, even if their runs are gone

    @property
    def of_the_best(self) -> Confirmation | None:
        return next((one for one in self.confirmations if one.of_the_best), None)


def walk_forward(ranking: Ranking, windows: list[Window], walks: int = 1) -> WalkForward | None:
    """In each window, trade the variant that made most on the days before. None if none has days.

    Args:
        walks: how many walks were tried, counting this one. The walk allows for them, and for
            each variant that was tried but is not among those that it chooses from.
    """
    rows = sorted(ranking.rows, key=lambda row: row.name)  # so that hindsight breaks no tie
    days, daily = ranking.days, np.column_stack([after_bill(row.record) for row in rows])
    steps = []
    for window in windows:
        first, start, end = days.searchsorted(np.array(window, days.dtype))
        if first < start < end:
            trained = daily[first:start].sum(axis=0).round(2)
            tested = daily[start:end].sum(axis=0).round(2)
            best = trained.argmax()
            record, place = rows[best].record.on(days[start:end]), (tested > tested[best]).sum() + 1
            steps.append(WalkStep(rows[best], float(trained[best]), record, int(place)))
    if not steps:
        return None
    record = _joined([step.record for step in steps])
    # Ticks and prices are counted by the run, so any chosen run's doubts about them stand for all.
    like = max((step.chosen for step in steps), key=_doubt).metrics
    tried = walks + ranking.best.metrics.tried - len(rows)
    alone = replace(like, standing=None, cutoff=None, settings=replace(like.settings, tried=tried))
    walked = daily[np.isin(days, record.days)]
    best = walked.sum(axis=0).argmax()
    return WalkForward(steps, record, narrowed(alone, record), rows[best].name, walked[:, best])


def _doubt(row: Row) -> tuple[bool, bool]:
    return row.headline.finding in ("invalid", "missing_prices"), bool(row.metrics.model_bill)


def _joined(records: list[TrackRecord]) -> TrackRecord:
    ledgers = [one.ledger for one in records if len(one.ledger)] or [records[0].ledger]
    by_day: dict[str, Any] = {
        name: np.concatenate([getattr(one, name) for one in records])
        for name in ("days", "daily_pnl", "daily_bill", "risked")
    }
    return replace(records[0], ledger=pd.concat(ledgers, ignore_index=True), **by_day)
