"""Runs ranked on the days that they share, with their tests corrected for one another."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np

from app.accounting import STILL_OPEN, ContractSource, dates
from app.config import VerdictSettings
from app.findings import luck
from app.findings.figures import Metrics
from app.findings.headline import Headline, headline
from app.findings.luck import DRAWS, SEED
from app.findings.metrics import among, as_a_part, measure, narrowed
from app.findings.priced_run import price_run
from app.findings.standing import Standing, Test
from app.findings.track_record import TrackRecord
from app.market.session import Floats, Times
from app.results import Run, RunInfo

BLOCKS = 16  # the days are cut into this many parts, which gives 12,870 ways to halve them
_BATCHES = 10  # to bound the memory that 2,000 variants take


@dataclass(frozen=True)
class Entry:
    """The parts of a run that a comparison needs, so that its bars and prompts can be freed."""

    name: str
    out_dir: Path
    info: RunInfo
    metrics: Metrics  # of the whole run
    record: TrackRecord
    variant: str = ""  # shared by runs that differ only in their period, where that is known
    group: str | None = None  # shared by runs that differ only in their seed
    parameters: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def of(
        cls, name: str, run: Run, settings: VerdictSettings, contracts: ContractSource | None = None
    ) -> "Entry":
        priced, info = price_run(run, settings, contracts), run.info
        parameters = {"every": info.every, "delay": info.delay, **info.params}
        metrics = measure(priced, intervals=False)
        return cls(name, run.out_dir, info, metrics, priced.track_record, parameters=parameters)


@dataclass(frozen=True)
class RankedRun:
    """A run on the shared days."""

    entry: Entry
    record: TrackRecord
    metrics: Metrics
    standing: Standing
    p_vs_best: float | None  # None for the best itself

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def net(self) -> float:
        return self.metrics.net_after_bill_inr

    @property
    def days_left_out(self) -> int:
        return self.entry.metrics.days - self.metrics.days

    @cached_property
    def headline(self) -> Headline:
        return headline(self.metrics)

    def standing_on(self, page: str, sentence: str) -> Standing:
        """Make the standing for the run's own report, which also covers the days not shared."""
        tests = self.standing.tests
        if self.days_left_out and self.headline.finding in ("empty", "no_trades", "too_few"):
            tests = {**tests, "p_profit": (1.0, 1.0)}  # too few shared days to establish a profit
        return replace(self.standing, page=page, sentence=sentence, tests=tests)


@dataclass(frozen=True)
class Ranking:
    """The runs of one period."""

    rows: list[RankedRun]  # the best first
    overfitting: float | None  # see `chance_of_overfitting`

    @property
    def best(self) -> RankedRun:
        return self.rows[0]

    @property
    def days(self) -> Times:
        return self.best.record.days

    @property
    def beaten(self) -> int:
        """The number of other runs that the best one leads by more than chance."""
        return sum(row.p_vs_best < luck.SIGNIFICANT for row in self.rows if row.p_vs_best)


def rank(entries: list[Entry], tried: int = 1) -> list[Ranking]:
    """Rank the runs of each period, allowing for `tried` variants if that is more than it has."""
    periods = _periods(entries)
    tried = max([tried, *(_variants_in(period) for period, _ in periods)])
    return [_ranking(period, days, tried) for period, days in periods]


def _variants_in(period: list[Entry]) -> int:
    return len({entry.variant or entry.name for entry in period})


def _periods(entries: list[Entry]) -> list[tuple[list[Entry], Times]]:
    """Group the runs, and give each group's shared days. Synthetic and real runs stay apart."""
    periods: list[tuple[list[Entry], Times]] = []
    for entry in entries:
        for at, (period, days) in enumerate(periods):
            shared = np.intersect1d(days, entry.record.days)
            if len(shared) and period[0].info.synthetic == entry.info.synthetic:
                periods[at] = [*period, entry], shared
                break
        else:
            periods.append(([entry], entry.record.days))
    return periods


def _ranking(period: list[Entry], days: Times, tried: int) -> Ranking:
    records, metrics = zip(*(_on(days, entry) for entry in period), strict=True)
    daily = np.column_stack([record.after_bill for record in records])
    order = np.argsort(-daily.sum(axis=0), kind="stable")
    present = _variants_in(period)
    absent = tried - present
    # A pair that was picked out of many variants is one of all their pairs.
    more_pairs = max(math.comb(tried, 2), 1) / max(math.comb(present, 2), 1)
    p_vs_best = np.minimum(luck.paired_p_values(daily)[order[0]] * more_pairs, 1)

    smallest: dict[Test, list[float | None]] = {
        "p_profit": [figures.p_profit for figures in metrics],
        "p_value": [record.flips and record.flips.p_finest for record in records],
    }
    corrected = {test: max_t(np.array(p, float), daily, absent) for test, p in smallest.items()}

    rows = []
    for at in order:
        tests = {
            test: (p, max(p, float(corrected[test][at])))
            for test in corrected
            if (p := getattr(metrics[at], test)) is not None
        }
        standing = Standing(period[at].name, tried, tests=tests)
        judged = among(metrics[at], records[at], standing)
        p_lead = None if at == order[0] else float(p_vs_best[at])
        rows.append(RankedRun(period[at], records[at], judged, standing, p_lead))
    return Ranking(rows, chance_of_overfitting(daily))


def _on(days: Times, entry: Entry) -> tuple[TrackRecord, Metrics]:
    if len(days) == len(entry.record.days):
        return entry.record, entry.metrics
    record = entry.record.on(days)
    closes_later = dates(record.trades["exit_time"]) > days[-1]
    reasons = record.trades["exit_reason"].mask(closes_later, STILL_OPEN)
    record = replace(record, trades=record.trades.assign(exit_reason=reasons))
    metrics = narrowed(entry.metrics, record)
    only_here = headline(metrics).says_yes and not headline(entry.metrics).says_yes
    return record, as_a_part(metrics) if only_here else metrics


def max_t(p_values: Floats, daily_pnl: Floats, absent: int = 0) -> Floats:
    """One-sided p-values, each corrected for being one of many. NaN stays NaN.

    A p-value becomes the chance that luck alone gives some variant one as small, among variants
    whose days move together as these do (Westfall and Young's step-down max-T). Copies of one
    variant count as one try, and unrelated ones in full.

    Args:
        p_values: one for each column of `daily_pnl`.
        absent: variants that were tried, but have no column. Each counts in full.
    """
    from scipy.special import ndtri  # slow to import, and a sweep's workers never need it

    if np.isnan(p_values).all():
        return p_values
    order = np.argsort(p_values)
    p, centred = p_values[order], (daily_pnl - daily_pnl.mean(axis=0))[:, order]
    spread = np.linalg.norm(centred, axis=0)
    shapes = centred / np.where(spread > 0, spread, np.inf)

    random, reached = np.random.default_rng(SEED), np.zeros(len(p))
    for _ in range(_BATCHES):
        scores = random.standard_normal((DRAWS // _BATCHES, len(shapes))) @ shapes
        best_of_the_rest = np.maximum.accumulate(scores[:, ::-1], axis=1)[:, ::-1]
        reached += (best_of_the_rest >= -ndtri(p)).sum(axis=0)
    # Holm's bound takes over where the draws are too few to tell.
    share = np.clip((reached + 1) / (DRAWS + 1), p, p * np.arange(len(p), 0, -1))

    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(share + absent * p)
    return np.minimum(corrected, 1.0)


def chance_of_overfitting(daily_pnl: Floats) -> float | None:
    """Measure how often the best variant on half of the days is below the median on the rest.

    This is the probability of backtest overfitting of Bailey, Borwein, López de Prado and Zhu, with
    net P&L as the measure. Landing on the median counts as half. None with too little to choose on.
    """
    if len(daily_pnl) < BLOCKS or not np.ptp(daily_pnl, axis=1).any():
        return None
    blocks = np.array([block.sum(axis=0) for block in np.array_split(daily_pnl, BLOCKS)])
    chosen = np.array([*combinations(range(BLOCKS), BLOCKS // 2)])
    halves = np.eye(BLOCKS)[chosen].sum(axis=1)
    below = 0.0
    for half in np.array_split(halves, _BATCHES):
        trained, tested = (half @ blocks).round(2), ((1 - half) @ blocks).round(2)
        of_the_best = np.take_along_axis(tested, trained.argmax(axis=1)[:, None], axis=1)
        more_above = np.sign(np.sign(tested - of_the_best).sum(axis=1))
        below += ((more_above + 1) / 2).sum()
    return float(below / len(halves))
