"""The first question: can the model call the direction?"""

import math
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from app.deciders import RuleDecider
from app.findings.direction import MIN_FORECASTS, Score, score
from app.market import View
from app.skill.asking import Answers, Unusable, mostly_unusable
from app.skill.evidence import Earnings, Evidence, earnings, tries_of, weigh
from app.skill.folder import SkillFolder, Variant, after_cutoff
from app.skill.questions import Questionnaire
from app.wording import count, how_often, number

_MOST_DAYS = 2500  # ten years, the most bars that the advice will ask for


@dataclass(frozen=True)
class Fifth:
    """A fifth of the forecasts by their probability of a rise. Ties stay together."""

    forecasts: int
    probability_up_pct: float  # their mean
    went_up_pct: float
    mean_move_points: float


@dataclass(frozen=True)
class Confidence:
    mean_pct: float  # of the likelier side
    brier: float
    brier_of_the_base_rate: float  # of always giving the share of these moves that were rises
    fifths: list[Fifth]


@dataclass(frozen=True)
class Direction:
    sentence: str
    moments: int  # how many were asked about
    unusable: int
    after: date | None = None  # the days up to this one are scored apart, in `remembered`
    remembered: Earnings | None = None
    # The rest is None where there is no finding.
    score: Score | None = None  # of the likelier side alone
    evidence: Evidence | None = None
    from_tokens: int | None = None  # how many probabilities came from tokens, and were not stated
    look: int | None = None
    more_moments: int | None = None  # how many more would settle an undecided finding
    more_days: int | None = None  # the days of bars that hold `more_moments`
    baselines: dict[str, Earnings] | None = None
    confidence: Confidence | None = None


def judge_direction(asked: Questionnaire, answers: Answers, folder: SkillFolder) -> Direction:
    """Judge the current variant, by the days after the last one that it may remember."""
    given = [answers[question] for question in asked.of_section("direction")]
    result = Direction("", len(given), sum(isinstance(answer, Unusable) for answer in given))
    if reason := mostly_unusable(given):
        return replace(result, sentence=reason)

    variant, cost = folder.current, asked.round_trip
    forecasts = folder.forecasts(variant)
    fresh = after_cutoff(forecasts, variant.cutoff)
    if len(early := forecasts.drop(fresh.index)):
        remembered = _earnings_of(early["said_up"], early["true_move"], cost)
        result = replace(result, after=variant.cutoff, remembered=remembered)
    if len(fresh) < MIN_FORECASTS:
        return replace(result, sentence=_too_few(len(fresh), result.after))

    variant.look = variant.count_look(fresh)
    evidence = evidence_of(variant, fresh, cost, folder.tries)
    if evidence.more_forecasts:
        more = _rounded_up(evidence.more_forecasts * len(given) / len(fresh))
        if (days := asked.days_for(more)) <= _MOST_DAYS:
            result = replace(result, more_moments=more, more_days=days)
    moves = fresh["true_move"].to_numpy()
    result = replace(
        result,
        score=score(fresh["said_up"].to_numpy(), moves, np.full(len(moves), cost)),
        evidence=evidence,
        from_tokens=int(fresh["from_tokens"].sum()),
        look=variant.look,
        baselines=_baselines(asked, fresh),
        confidence=_confidence(fresh["probability_up"], fresh["true_move"]),
    )
    never_varies = fresh["probability_up"].nunique() == 1
    tries = tries_of(variant.number, folder.tries)
    sentence = _sentence(result, evidence, cost, tries, never_varies)
    return replace(result, sentence=sentence)


def evidence_of(variant: Variant, forecasts: pd.DataFrame, cost: float, tries: int) -> Evidence:
    columns = (forecasts[name].to_numpy() for name in ("probability_up", "said_up", "true_move"))
    chances, said_up, moves = columns
    return weigh(chances, said_up, moves, cost, tries_of(variant.number, tries), variant.look or 1)


def _last_hour(view: View) -> bool | None:
    bars = view.minutes(60)
    move = view.last_price - bars.open[0] if len(bars) else 0
    return bool(move > 0) if move else None


def _built_in_rules(view: View) -> bool | None:
    plan = RuleDecider().decide(view).plan
    return plan.side == "long" if plan and plan.side else None


# Simple rules to compare with. Each says whether the price will rise, or None for no call.
_RULES = {"always_up": lambda view: True, "last_hour": _last_hour, "rules": _built_in_rules}


def _baselines(asked: Questionnaire, forecasts: pd.DataFrame) -> dict[str, Earnings]:
    views = {moment.tick.time: moment.view(asked.setup.market) for moment in asked.moments}
    found = {}
    for name, rule in _RULES.items():
        calls = pd.Series([rule(views[time]) for time in forecasts["time"]], forecasts.index)
        if made := _earnings_of(calls.dropna(), forecasts["true_move"], asked.round_trip):
            found[name] = made
    return found


def _earnings_of(said_up: pd.Series, moves: pd.Series, cost: float) -> Earnings | None:
    moves = moves[said_up.index]
    return earnings(np.where(said_up, moves, -moves), cost) if len(moves) > 1 else None


def _confidence(chances: pd.Series, moves: pd.Series) -> Confidence:
    fifths = [
        Fifth(len(part), 100 * chances[part.index].mean(), 100 * (part > 0).mean(), part.mean())
        for _, part in moves.groupby(5 * (chances.rank() - 1) // len(chances))
    ]
    rose = moves > 0
    return Confidence(
        mean_pct=100 * (0.5 + (chances - 0.5).abs().mean()),
        brier=((chances - rose) ** 2).mean(),
        brier_of_the_base_rate=rose.mean() * (1 - rose.mean()),
        fifths=fifths,
    )


def _rounded_up(moments: float) -> int:
    step = 10 if moments < 200 else 100
    return step * math.ceil(moments / step)


def _too_few(forecasts: int, after: date | None) -> str:
    which = f" on the days after {after}, up to which the model may remember the market"
    return (
        f"No finding: too little data, with {count(forecasts, 'forecast')} to score"
        f"{which if after else ''}, where it takes {MIN_FORECASTS}."
    )


def _sentence(
    result: Direction, evidence: Evidence, cost: float, tries: int, never_varies: bool
) -> str:
    every, surest = evidence.all_calls, evidence.surest_third
    forecasts = count(every.calls, "forecast") + (f" after {result.after}" if result.after else "")
    luck = f"luck alone does this well {how_often(evidence.p_value)}"
    if tries > 1:
        luck += f", counting this variant as {tries:,} tries"
    if never_varies:
        luck = "they were all the same, which shows no skill however the market goes"
    made = f"Its calls made {number(every.points, 1, signed=True)} points on average"
    if surest.calls < every.calls:
        made += f" and its surest third {number(surest.points, 1, signed=True)}"
    made += f", where a round trip costs {number(cost, 1)}."
    one_sided = result.score and {0.0: "down", 100.0: "up"}.get(result.score.said_up_pct)
    if one_sided:
        made += f' Every call was "{one_sided}", so its average is only the market\'s own drift.'

    if evidence.finding == "none_that_pays":
        return f"Any skill is too small to pay, going by {forecasts}: {luck}. {made}"
    if evidence.finding == "undecided":
        return f"Undecided, going by {forecasts}: {luck}. {made}"
    pays = "Its surest calls clearly pay" if surest.pays else "Whether it pays is not yet clear"
    if every.pays and not one_sided:
        pays = "Its calls clearly pay"
    return f"The model beats chance in {forecasts}: {luck}. {made} {pays}."
