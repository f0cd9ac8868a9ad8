"""A comparison's table, and its details in words for the terminal and the page."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import mean, stdev

import pandas as pd

from app.findings.cautions import MANY_INVALID
from app.findings.figures import Metrics
from app.findings.headline import outcome
from app.findings.out_of_sample import OutOfSample, WalkForward
from app.findings.ranking import RankedRun, Ranking
from app.findings.track_record import MIN_TRADES
from app.reporting import summary
from app.reporting.comparison_answer import (
    ComparisonAnswer,
    answer,
    days_between,
    in_hindsight,
    overfitting,
    period_of,
)
from app.reporting.terminal import table_lines
from app.wording import UNDEFINED, count, day_words, how_often, inr, number, percent, points

_MEASURES = ["net_inr", "return_pct", "sharpe", "max_drawdown_inr", "win_rate_pct", "invalid_pct"]
COLUMNS = ["run", "group", "first_day", "last_day", "days", "days_left_out", "trades", *_MEASURES]
COLUMNS += ["p_value", "p_corrected", "best", "p_vs_best", "complete", "labels"]
COLUMNS += ["priced_in", "net_after_bill_inr", "p_profit", "p_profit_corrected"]
COLUMNS += ["finding", "answer", "sentence", "tried", "chance_of_overfitting"]
_NUMBERS = [*_MEASURES, "net_after_bill_inr", "chance_of_overfitting"]
_NUMBERS += [name for name in COLUMNS if name.startswith("p_")]

_FEW = 5  # the most runs that are named, or given a sentence, one by one


def _in_100(p: float | None) -> str:
    """Shorten `how_often` to fit a column."""
    if p is None:
        return UNDEFINED
    return "<1 in 100" if p < 0.01 else how_often(p).replace("once", "1").replace(" times", "")


# The columns of figures: each one's title, its value in a row, and how that is written.
FIGURES: dict[str, tuple[Callable[[RankedRun], float | None], Callable[..., str]]] = {
    "Trades": (lambda row: row.metrics.trades, "{:,}".format),
    "Net P&L": (lambda row: row.net, inr),
    "Sharpe": (lambda row: row.metrics.sharpe, number),
    "Drawdown": (lambda row: row.metrics.max_drawdown_inr, inr),
    "Won": (lambda row: row.metrics.win_rate_pct, lambda share: percent(share, 0)),
    "Luck: profit": (lambda row: row.metrics.tested.p_profit_corrected, _in_100),
    "Luck: sides": (lambda row: row.metrics.tested.p_value_corrected, _in_100),
    "Luck: gap": (lambda row: row.p_vs_best, _in_100),
}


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
        """The answer on trading the first run, with its grounds and the next step."""
        return answer(self.rankings, self.out_of_sample)

    @cached_property
    def lines(self) -> list[str]:
        """The text for the terminal, which ends with the answer."""
        if not self.rankings:
            return [*self.remarks, "No runs to compare."]
        lines = [pricing(self.rows), *legend(self.rows)]
        lines += [f"{caution} ({whom})" for caution, whom in cautions(self.rows).items()]
        for ranking in self.rankings:
            lines += _period_lines(ranking)
            if len(self.rankings) > 1 and len(ranking.rows) > 1:
                lines.append(in_hindsight(ranking))
        lines += [*_walk_lines(self.out_of_sample), *_hold_out_lines(self.out_of_sample)]
        return [*lines, *self.remarks, "", *self.conclusion.lines]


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


def pricing(rows: list[RankedRun]) -> str:
    def terms(metrics: Metrics) -> str:
        size = "" if metrics.basket else f"{summary.size(metrics.settings)} in "
        return f"{size}{metrics.priced_in}, with {points(metrics.slippage_assumed)} of slippage"

    return f"Priced as {'; '.join(dict.fromkeys(terms(row.metrics) for row in rows))}."


def legend(rows: list[RankedRun]) -> list[str]:
    tried = count(rows[0].metrics.tried, "variant")
    return [
        "Sharpe is a year's return over its ups and downs. Drawdown is the deepest fall.",
        "The luck columns are p-values: how often luck alone makes such a profit, picks sides as "
        "well, or trails the top run as far.",
        f"Under 5 in 100 counts as real. They allow for {tried} tried.",
    ]


def cautions(rows: list[RankedRun]) -> dict[str, str]:
    """Map each label or doubt to the names of the runs that it is about."""
    affected = defaultdict(list)
    for row in rows:
        own, info, bill = row.entry.metrics, row.entry.info, row.metrics.model_bill
        labels = own.labels
        if len(rows) > 2:  # a decider's parameters would give each run a label of its own
            labels = replace(info, params={}).labels + [x for x in labels if x not in info.labels]
        many_invalid = (own.invalid_pct or 0) / 100 > MANY_INVALID
        has_a_cutoff = row.metrics.tested is not row.metrics
        doubts = {
            "WARNING: Unfinished.": not own.complete,
            "WARNING: Many decisions got no valid reply.": many_invalid,
            "WARNING: Some decisions were missed.": own.missed_ticks,
            "WARNING: A position met a trading day with no bars.": own.held_across_missing_days,
            f"Under {MIN_TRADES} trades: too few to judge.": row.metrics.trades < MIN_TRADES,
            "The luck tests use only the days after the model's cutoff.": has_a_cutoff,
            "Net P&L is after the model's bill.": bill and bill.cost_inr,
            "Net P&L is before the model's bill.": bill and bill.cost and not bill.cost_inr,
        }
        for caution in (*labels, *filter(doubts.get, doubts)):
            affected[caution].append(row.name)
    return {
        caution: "every run" if len(names) == len(rows) else _some_of(names)
        for caution, names in affected.items()
    }


def _some_of(names: list[str]) -> str:
    more = f" and {len(names) - _FEW:,} more" if len(names) > _FEW else ""
    return ", ".join(names[:_FEW]) + more


def span(ranking: Ranking) -> str:
    best, left_out = ranking.best.metrics, max(row.days_left_out for row in ranking.rows)
    if not best.days:
        return "No decisions yet"
    days = f"{period_of(best)}, {count(best.days, 'day')}"
    return f"{days} in common (up to {left_out:,} left out of a run)" if left_out else days


def seed_spreads(ranking: Ranking) -> list[str]:
    groups = defaultdict(list)
    for row in ranking.rows:
        groups[row.entry.group].append(row.net)
    return [
        f"{name}: mean {inr(mean(nets))}, standard deviation {inr(stdev(nets))}, "
        f"from {inr(min(nets))} to {inr(max(nets))} ({len(nets)} runs)"
        for name, nets in sorted(groups.items(), key=lambda group: -mean(group[1]))
        if name is not None and len(nets) > 1
    ]


def blind_gaps(ranking: Ranking) -> list[str]:
    """Say how much more each model made with real dates than blind, if it ran both ways."""
    nets = defaultdict(list)
    for row in ranking.rows:
        nets[row.metrics.model, row.metrics.blind].append(row.metrics.net_inr)
    gaps = {
        model: mean(nets[model, False]) - mean(nets[model, True])
        for model, blind in nets
        if blind and (model, False) in nets
    }
    return [
        f"{model} made {inr(abs(gap))} {'less' if gap < 0 else 'more'} open than blind. "
        "A gain beyond chance from seeing real dates and prices is the sign of memory."
        for model, gap in gaps.items()
    ]


def hindsight(walk: WalkForward) -> str:
    return (
        f"The best variant for those same days, which only hindsight could pick, was "
        f"{walk.best_in_hindsight}. It {outcome(walk.hindsight.sum())}."
    )


def walk_result(walk: WalkForward) -> str:
    result = f"{period_of(walk.metrics)}: {walk.headline.sentence}"
    switching = f"Its costs include {inr(walk.switching_inr)} for switching positions."
    return f"{result} {switching}" if walk.switching_inr else result


def hold_out_state(unseen: OutOfSample) -> str:
    if not unseen.confirmed:
        return "No variant has seen these days. Add --confirm to run the best one on them."
    state = f"Each verdict allows for the {count(unseen.confirmed, 'test')} made on held-out days."
    return state if unseen.of_the_best else f"{state} Add --confirm to run today's best too."


def _period_lines(ranking: Ranking) -> list[str]:
    rows = [["Run", *FIGURES, "Real profit?"]]
    rows += [
        [row.name, *(show(value(row)) for value, show in FIGURES.values()), row.headline.answer]
        for row in ranking.rows
    ]
    grid = table_lines(rows, right=range(1, len(FIGURES) + 1))
    lines = ["", f"{span(ranking)}:", *(f"  {line}" for line in grid)]
    if spreads := seed_spreads(ranking):
        lines += ["Spread over seeds:", *(f"  {line}" for line in spreads)]
    lines += ["", *(f"{row.name}: {row.headline.sentence}" for row in ranking.rows[:_FEW])]
    lines += blind_gaps(ranking)
    return lines if ranking.overfitting is None else [*lines, overfitting(ranking.overfitting)]


def _walk_lines(unseen: OutOfSample) -> list[str]:
    if not (walk := unseen.walk):
        return []
    rows = [["Days traded", "Chosen", "Had made", "Then made", "Place"]]
    rows += [
        [
            days_between(step.record.days[0], step.record.days[-1]),
            step.chosen.name,
            inr(step.trained_inr),
            inr(step.net),
            str(step.place),
        ]
        for step in walk.steps
    ]
    return [
        "",
        f"Walking forward: trade for {unseen.test} what made most in the {unseen.train} before.",
        *(f"  {line}" for line in table_lines(rows, right=range(2, 5))),
        walk_result(walk),
        hindsight(walk),
    ]


def _hold_out_lines(unseen: OutOfSample) -> list[str]:
    if not unseen.hold_out:
        return []
    return [
        "",
        f"The days from {day_words(unseen.hold_out)} are held out: kept back from the choice.",
        hold_out_state(unseen),
        *(
            f"{one.name}, {period_of(one.metrics)}: {one.headline.sentence}"
            for one in unseen.confirmations
        ),
    ]
