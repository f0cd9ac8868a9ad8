"""A comparison in words, for the terminal and the page."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from statistics import mean, stdev

from app.findings.cautions import MANY_INVALID
from app.findings.headline import outcome
from app.findings.out_of_sample import OutOfSample, WalkForward
from app.findings.ranking import Ranking, Row
from app.findings.track_record import MIN_TRADES
from app.reporting import summary
from app.reporting.terminal import table_lines
from app.wording import count, inr, number, p_value, percent, points

_FEW = 5  # the most runs that are named, or given a sentence, one by one


def bare_p(p: float | None) -> str:
    return p_value(p).removeprefix("p ").removeprefix("= ")


# The columns of figures: each one's title, its value in a row, and how that is written.
FIGURES: dict[str, tuple[Callable[[Row], float | None], Callable[..., str]]] = {
    "Trades": (lambda row: row.metrics.trades, "{:,}".format),
    "Net P&L": (lambda row: row.net, inr),
    "Sharpe": (lambda row: row.metrics.sharpe, number),
    "Drawdown": (lambda row: row.metrics.max_drawdown_inr, inr),
    "Won": (lambda row: row.metrics.win_rate_pct, lambda share: percent(share, 0)),
    "p profit": (lambda row: row.metrics.p_profit_corrected, bare_p),
    "p luck": (lambda row: row.metrics.p_value_corrected, bare_p),
    "p vs best": (lambda row: row.p_vs_best, bare_p),
}


def answer(rankings: list[Ranking], unseen: OutOfSample) -> list[str]:
    if len(rankings) != 1:
        return _across_periods(rankings)
    sentences = [lead(rankings[0])]
    if walk := unseen.walk:
        result = _with_its_answer(walk.metrics.net_after_bill_inr, walk.headline.answer)
        sentences.append(f"Choosing as you went, with no hindsight, {result}.")
    if confirmation := unseen.of_the_best:
        result = _with_its_answer(
            confirmation.metrics.net_after_bill_inr, confirmation.headline.answer
        )
        sentences.append(f"On the held-out days, the best variant {result}.")
    return sentences


def lead(ranking: Ranking) -> str:
    best, others = ranking.best, len(ranking.rows) - 1
    if not others:
        return f"{best.name}: {best.headline.sentence}"
    first = f"{best.name} did best of {others + 1:,} ({inr(best.net, signed=True)})"
    if not ranking.beaten:
        return f"{first}, but its lead could be chance."
    if ranking.beaten < others:
        return f"{first}, but beats only {ranking.beaten:,} of the others by more than chance."
    return f"{first}, and beats every other run by more than chance."


def details(rankings: list[Ranking], unseen: OutOfSample) -> list[str]:
    rows = [row for ranking in rankings for row in ranking.rows]
    lines = [pricing(rows), *legend(rows)]
    lines += [f"{caution} ({whom})" for caution, whom in cautions(rows).items()]
    for ranking in rankings:
        lines += ["", f"{span(ranking)}:", *_grid(ranking)]
        if spreads := seed_spreads(ranking):
            lines += ["Spread over seeds:", *(f"  {line}" for line in spreads)]
        lines += ["", *(f"{row.name}: {row.headline.sentence}" for row in ranking.rows[:_FEW])]
        lines += blind_gaps(ranking)
        if ranking.overfitting is not None:
            lines.append(
                f"Chance of overfitting: {percent(ranking.overfitting * 100, 0)}. That often, the "
                "best on half of the days is below the median on the other half."
            )
        if len(rankings) > 1 and len(ranking.rows) > 1:
            lines.append(lead(ranking))
    return [*lines, *_walk_lines(unseen), *_hold_out_lines(unseen)]


def pricing(rows: list[Row]) -> str:
    first = rows[0].metrics
    instruments = " and ".join(dict.fromkeys(row.metrics.priced_in for row in rows))
    return (
        f"Priced alike: {summary.size(first.settings)} in {instruments}, with "
        f"{points(first.slippage_assumed)} of slippage."
    )


def legend(rows: list[Row]) -> list[str]:
    return [
        "p profit: is mean daily P&L above zero? p luck: against coin flips. Both allow for "
        f"{count(rows[0].metrics.tried, 'variant')} tried.",
        "p vs best: a paired test on daily P&L against the best run, corrected for every pair.",
    ]


def cautions(rows: list[Row]) -> dict[str, str]:
    """Each label or doubt, and the runs that it is about."""
    affected = defaultdict(list)
    for row in rows:
        own, info, bill = row.entry.metrics, row.entry.info, row.metrics.model_bill
        labels = own.labels
        if len(rows) > 2:  # a decider's parameters would give each run a label of its own
            labels = replace(info, params={}).labels + [x for x in labels if x not in info.labels]
        doubts = {
            "WARNING: Unfinished.": not own.complete,
            "WARNING: Many ticks got no valid reply.": (own.invalid_pct or 0) / 100 > MANY_INVALID,
            "WARNING: Some ticks were missed.": own.missed_ticks,
            "WARNING: A position was held across a day with no bars.": own.held_across_missing_days,
            f"Under {MIN_TRADES} trades: too few to judge.": row.metrics.trades < MIN_TRADES,
            "Net P&L is after the model's bill.": bill and bill.cost_inr,
            "Net P&L is before the model's bill.": bill and bill.cost and not bill.cost_inr,
        }
        for caution in (*labels, *filter(doubts.get, doubts)):
            affected[caution].append(row.name)
    return {
        caution: "every run" if len(names) == len(rows) else some_of(names)
        for caution, names in affected.items()
    }


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - _FEW:,} more" if len(names) > _FEW else ""
    return ", ".join(names[:_FEW]) + more


def span(ranking: Ranking) -> str:
    best, left_out = ranking.best.metrics, max(row.days_left_out for row in ranking.rows)
    if not best.days:
        return "No ticks yet"
    days = f"{best.first_day} to {best.last_day}, {count(best.days, 'day')}"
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
    """For each model that ran both ways, how much more it made when it could read the dates."""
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
        f"On the same {count(walk.metrics.days, 'day')}, the best variant in hindsight "
        f"{outcome(walk.hindsight.sum())}."
    )


def hold_out_state(unseen: OutOfSample) -> str:
    if not unseen.confirmed:
        return "No variant has seen these days. Add --confirm to run the best one on them."
    seen = (
        f"{count(unseen.confirmed, 'variant')} so far {'has' if unseen.confirmed == 1 else 'have'}"
    )
    state = f"{seen} run on held-out days, and each verdict allows for that number."
    return state if unseen.of_the_best else f"{state} Add --confirm to run today's best too."


def _with_its_answer(net: float, answer: str) -> str:
    """A loss speaks for itself."""
    return f"{outcome(net)}. Real profit? {answer}" if net > 0 else outcome(net)


def _across_periods(rankings: list[Ranking]) -> list[str]:
    """How each period's best did in the next one."""
    sentences = []
    dated = sorted((one for one in rankings if len(one.days)), key=lambda one: one.days[0])
    for earlier, later in pairwise(dated):
        best = earlier.best
        for place, row in enumerate(later.rows, 1):
            if len(later.rows) > 1 and row.entry.variant == best.entry.variant != "":
                sentences.append(
                    f"{best.name} did best up to {best.metrics.last_day} "
                    f"({inr(best.net, signed=True)}). From {row.metrics.first_day}, the same "
                    f"variant was number {place:,} of {len(later.rows):,} "
                    f"({inr(row.net, signed=True)})."
                )
    return [*sentences, "Runs in different tables cover other days or data: not comparable."]


def _grid(ranking: Ranking) -> list[str]:
    rows = [["Run", *FIGURES, "Real profit?"]]
    rows += [
        [row.name, *(show(value(row)) for value, show in FIGURES.values()), row.headline.answer]
        for row in ranking.rows
    ]
    return [f"  {line}" for line in table_lines(rows, right=range(1, len(FIGURES) + 1))]


def _walk_lines(unseen: OutOfSample) -> list[str]:
    if not (walk := unseen.walk):
        return []
    rows = [["From", "Chosen", "Had made", "Then made", "Place"]]
    rows += [
        [
            str(step.record.days[0]),
            step.chosen.name,
            inr(step.trained_inr),
            inr(step.net),
            str(step.place),
        ]
        for step in walk.steps
    ]
    return [
        "",
        f"Walk forward: choose on {unseen.train}, then trade the choice for {unseen.test}.",
        *(f"  {line}" for line in table_lines(rows, right=range(2, 5))),
        walk.headline.sentence,
        hindsight(walk),
    ]


def _hold_out_lines(unseen: OutOfSample) -> list[str]:
    if not unseen.hold_out:
        return []
    return [
        "",
        f"Hold-out, from {unseen.hold_out}. {hold_out_state(unseen)}",
        *(f"{one.name}: {one.headline.sentence}" for one in unseen.confirmations),
    ]
