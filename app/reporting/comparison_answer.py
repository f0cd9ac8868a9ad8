"""A comparison's answer: does the evidence support trading the run that came first?

Days that played no part in the choice count most. The answer is yes only where a verdict's headline
says yes, so a comparison is never more generous than the verdict on a single run.
"""

from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np

from app.findings.figures import Metrics
from app.findings.headline import Headline, headline, outcome
from app.findings.headline import next_step as verdicts_next_step
from app.findings.out_of_sample import OutOfSample
from app.findings.ranking import Ranking
from app.wording import count, day_words, how_often, listed, sentence

BLIND_PICK = 0.5  # the chance of overfitting, if the winner is drawn by lot

_PAPER = "Try it on new days with `banknifty paper` before you risk money."
_MORE_EVIDENCE = "Do not trade on this. Run more days, as more variants only make luck likelier."
_NEW_IDEA = "Do not trade on this. Change the idea rather than its settings."


@dataclass(frozen=True)
class ComparisonAnswer:
    lead: str
    grounds: list[str]  # the weightiest first
    warning: str  # of overfitting, or empty
    next_step: str

    @property
    def lines(self) -> list[str]:
        what_next = f"What next: {self.next_step}"
        return [*filter(None, (self.lead, *self.grounds, self.warning, what_next))]


def answer(rankings: list[Ranking], unseen: OutOfSample) -> ComparisonAnswer:
    if len(rankings) != 1:
        return _across_periods(rankings)
    (ranking,), grounds = rankings, []
    if held := unseen.of_the_best:
        grounds.append(_result(f"On the days kept back from the choice, {held.name}", held.metrics))
    if walk := unseen.walk:
        grounds.append(_result("Choosing as you went, with no hindsight,", walk.metrics))
    grounds.append(in_hindsight(ranking))
    if passed := [row.name for row in ranking.rows[1:] if row.headline.says_yes]:
        grounds.append(f"On those days, {listed(passed)} made less, but passed the tests for luck.")
    chance, (lead, next_step) = ranking.overfitting or 0, _judgement(ranking, unseen)
    # Where nothing made money, there is no winner to be warned of.
    is_overfitted = chance > BLIND_PICK and ranking.best.net > 0
    return ComparisonAnswer(lead, grounds, overfitting(chance) if is_overfitted else "", next_step)


def in_hindsight(ranking: Ranking) -> str:
    """Say which run came first. A run that only lost least is not said to beat the others."""
    best, others = ranking.best, len(ranking.rows) - 1
    if not others:
        return _result(best.name, best.metrics)
    if best.net <= 0:
        least = f"lost least: it {outcome(best.net)}" if best.metrics.traded else "did not trade"
        return f"No run made money from {period_of(best.metrics)}. {best.name} {least}."
    subject = f"In hindsight, {best.name} did best of {others + 1:,}: it"
    may_be_unfair = best.metrics.may_remember or best.metrics.timing.too_slow
    if may_be_unfair or best.headline.finding == "too_few":
        return _result(subject, best.metrics)
    lead = "Its lead could be luck"
    if beaten := ranking.beaten:
        whom = "every other run" if beaten == others else f"{beaten:,} of the others"
        lead = f"It beats {whom} by more than luck"
    return f"{_result(subject, best.metrics)} {lead}."


def overfitting(chance: float) -> str:
    words = (
        f"The winner on half of the days is in the worse half of the runs on the other days "
        f"{how_often(chance)}."
    )
    return (
        f"WARNING: Picking the winner did worse than a blind pick. {words}"
        if chance > BLIND_PICK
        else words
    )


def days_between(first: date | np.datetime64 | str, last: date | np.datetime64 | str) -> str:
    return " to ".join(dict.fromkeys(map(day_words, (first, last))))


def period_of(metrics: Metrics) -> str:
    first, last = metrics.first_day, metrics.last_day
    return days_between(first, last) if first and last else "no days"


def _judgement(ranking: Ranking, unseen: OutOfSample) -> tuple[str, str]:
    """Give the answer in a sentence, and what to do next."""
    best, held, walk = ranking.best, unseen.of_the_best, unseen.walk
    tests = [test for test in (held, walk) if test]
    judged = tests[0] if tests else best
    weightiest = judged.headline
    no = f"The evidence does not support trading {best.name}"
    if best.net <= 0 and len(ranking.rows) > 1:
        no = "The evidence does not support trading any of these runs"

    if weightiest.finding in ("empty", "invalid", "missing_prices"):
        return f"{no}: {weightiest.detail}.", verdicts_next_step(judged.metrics)
    if best.net <= 0:
        return f"{no}.", _after_a_loss(best.headline)
    if lost := [test for test in tests if test.metrics.net_after_bill_inr < 0]:
        who = "it" if lost[0] is held else "this way of choosing"
        lead = f"{no}: {who} lost on days that played no part in the choice."
        return lead, _after_a_loss(lost[0].headline)
    if unseen.hold_out and not held:
        return (
            f"{no} yet: it has not run on the days kept back.",
            "Once the grid is final, add --confirm to run it on those days.",
        )
    if held and not held.metrics.complete:
        return (
            f"{no} yet: it has not finished the days kept back.",
            "Run --confirm again, with a budget that lets it finish.",
        )
    if weightiest.finding in ("may_remember", "too_slow", "old_fills"):
        return f"{no} yet: {weightiest.detail}.", verdicts_next_step(judged.metrics)
    if not weightiest.says_yes:
        return f"{no}.", _MORE_EVIDENCE
    if held:
        return f"The evidence supports trading {best.name}: it passed on unseen days.", _PAPER
    if walk:
        return "The evidence supports choosing as you go: that passed on unseen days.", _PAPER
    return (
        f"{best.name} probably has a real profit, but has not been tested on unseen days.",
        "Test it on unseen days, with [validate] in a sweep or with `banknifty paper`.",
    )


def _after_a_loss(verdict: Headline) -> str:
    return _NEW_IDEA if verdict.finding in ("loss", "ruin") else _MORE_EVIDENCE


def _result(subject: str, metrics: Metrics) -> str:
    """Give an amount with its period and, unless it is a plain loss, its verdict."""
    if not metrics.days:
        return f"{subject} has made no decision yet."
    result = f"{subject} {outcome(metrics.net_after_bill_inr)} from {period_of(metrics)}."
    if (verdict := headline(metrics)).finding == "loss":
        return result
    return f"{result} Real profit? {verdict.answer}. {sentence(verdict.detail)}"


def _across_periods(rankings: list[Ranking]) -> ComparisonAnswer:
    """Follow each period's first run into the next period, whose days did not choose it."""
    grounds = []
    dated = sorted((one for one in rankings if len(one.days)), key=lambda one: one.days[0])
    for earlier, later in pairwise(dated):
        best = earlier.best
        for place, row in enumerate(later.rows, 1):
            if len(later.rows) > 1 and row.entry.variant == best.entry.variant != "":
                grounds.append(
                    f"{best.name} {'did best' if best.net > 0 else 'lost least'} from "
                    f"{period_of(best.metrics)}: it {outcome(best.net)}. From "
                    f"{period_of(row.metrics)}, the same variant was number {place:,} of "
                    f"{len(later.rows):,}, and {outcome(row.net)}."
                )
    passed = sum(any(row.headline.says_yes for row in one.rows) for one in rankings)
    periods = count(len(rankings), "period")
    lead = f"No run shows a real profit in any of the {periods}."
    if passed:
        lead = f"In {passed:,} of the {periods}, some run probably has a real profit."
    grounds.append("Runs in different tables cover other days or data, so they are not comparable.")
    return ComparisonAnswer(
        lead, grounds, "", "To choose among them, run them all over one period."
    )
