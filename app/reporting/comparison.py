"""A comparison, as a table and as lines for the terminal."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from app.findings.out_of_sample import OutOfSample
from app.findings.ranking import RankedRun, Ranking
from app.reporting import comparison_text as text
from app.reporting.comparison_answer import ComparisonAnswer, answer

_FIGURES = ["net_inr", "return_pct", "sharpe", "max_drawdown_inr", "win_rate_pct", "invalid_pct"]
COLUMNS = ["run", "group", "first_day", "last_day", "days", "days_left_out", "trades", *_FIGURES]
COLUMNS += ["p_value", "p_corrected", "best", "p_vs_best", "complete", "labels"]
COLUMNS += ["priced_in", "net_after_bill_inr", "p_profit", "p_profit_corrected"]
COLUMNS += ["finding", "answer", "sentence", "tried", "chance_of_overfitting"]
_NUMBERS = [*_FIGURES, "net_after_bill_inr", "chance_of_overfitting"]
_NUMBERS += [name for name in COLUMNS if name.startswith("p_")]


@dataclass(frozen=True)
class Comparison:
    rankings: list[Ranking]  # one for each period
    out_of_sample: OutOfSample = field(default_factory=OutOfSample)
    remarks: list[str] = field(default_factory=list)  # such as the cells that a sweep left out

    @property
    def rows(self) -> list[RankedRun]:
        return [row for ranking in self.rankings for row in ranking.rows]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each run, with COLUMNS. The best of each period comes first."""
        rows = [_columns(row, ranking) for ranking in self.rankings for row in ranking.rows]
        return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(_NUMBERS, float))

    @cached_property
    def conclusion(self) -> ComparisonAnswer:
        return answer(self.rankings, self.out_of_sample)

    @property
    def answer(self) -> list[str]:
        """Whether the evidence supports trading the first run, on what grounds, and what next."""
        return self.conclusion.lines

    @cached_property
    def lines(self) -> list[str]:
        """The text for the terminal, which ends with the answer."""
        if not self.rankings:
            return [*self.remarks, "No runs to compare."]
        details = text.details(self.rankings, self.out_of_sample)
        return [*details, *self.remarks, "", *self.answer]


def _columns(row: RankedRun, ranking: Ranking) -> dict[str, object]:
    metrics = row.metrics
    return {
        **vars(metrics),
        **vars(row.headline),
        "run": row.name,
        "group": row.entry.group,
        "days_left_out": row.days_left_out,
        "invalid_pct": metrics.invalid_pct,
        "p_corrected": metrics.p_value_corrected,
        "best": ranking.best.name,
        "p_vs_best": row.p_vs_best,
        "labels": " ".join(metrics.labels),
        "tried": metrics.tried,
        "chance_of_overfitting": ranking.overfitting,
    }
