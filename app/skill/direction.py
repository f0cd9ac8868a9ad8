"""The first question: can the model call the direction?"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np

from app.backtest.setup import RunSetup
from app.deciders import RuleDecider
from app.findings.direction import MIN_FORECASTS, Score, hit_rate_interval, round_trips, score
from app.findings.luck import SIGNIFICANT
from app.market import View
from app.prompts.forecast import Forecast
from app.skill.asking import Answers, mostly_unusable
from app.skill.looks import Looks, allowance
from app.skill.questions import Questionnaire
from app.skill.sampling import Moment
from app.wording import count, number, p_value, percent


class Scored(NamedTuple):
    view: View
    forecast: Forecast
    move: float  # points, until the next tick

    @property
    def is_right(self) -> bool:
        return (self.forecast.direction == "up") == (self.move > 0)


@dataclass(frozen=True)
class Band:
    """The forecasts whose confidence lies within ten points."""

    forecasts: int
    confidence_pct: float  # their mean
    hit_rate_pct: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Confidence:
    mean_pct: float
    brier: float
    brier_of_the_base_rate: float  # of always giving the share of these moves that were rises
    bands: list[Band]


@dataclass(frozen=True)
class Direction:
    sentence: str
    moments: int  # that were asked
    unusable: int
    # The rest is None where there is no finding.
    score: Score | None = None
    look: int | None = None
    more_moments: int | None = None  # that would settle an undecided finding
    after: date | None = None  # the days up to this one are scored apart, in `remembered`
    remembered: Score | None = None
    baselines: dict[str, Score | None] | None = None
    confidence: Confidence | None = None


def judge_direction(
    asked: Questionnaire, answers: Answers, cutoff: date | None, looks: Looks
) -> Direction:
    """Only the days after `cutoff`, the last that the model may remember, decide the finding."""
    setup = asked.setup
    given = [answers[question] for question in asked.of_section("direction")]
    usable = [
        Scored(moment.view(setup.market), answer, move_after(setup, moment))
        for moment, answer in zip(asked.moments, given, strict=True)
        if isinstance(answer, Forecast)
    ]
    result = Direction("", len(given), len(given) - len(usable))
    if reason := mostly_unusable(given):
        return replace(result, sentence=reason)

    moved, last_known = [one for one in usable if one.move], cutoff or date.min
    fresh = [one for one in moved if one.view.time.date() > last_known]
    if early := [one for one in moved if one.view.time.date() <= last_known]:
        result = replace(result, after=cutoff, remembered=_score(setup, early, _own_call))
    if len(fresh) < MIN_FORECASTS:
        return replace(result, sentence=_too_few(asked, len(fresh), result.after))

    look = looks.number_of([f"{one.view.time} {one.forecast.direction}" for one in fresh])
    # The rate that pays is the whole period's, so that it does not depend on the days sampled.
    period = (one for one in asked.every_moment if one.tick.time.date() > last_known)
    mean_move = fmean(abs(move) for one in period if (move := move_after(setup, one)))
    scored = _score(setup, fresh, _own_call, allowance(look), mean_move)
    assert scored
    more = _more_forecasts(scored, look) if scored.finding == "undecided" else None
    result = replace(
        result,
        score=scored,
        look=look,
        more_moments=_rounded_up(more * len(given) / len(fresh)) if more else None,
        baselines={name: _score(setup, fresh, rule) for name, rule in RULES.items()},
        confidence=_confidence(fresh),
    )
    return replace(result, sentence=_sentence(result, scored, asked))


def move_after(setup: RunSetup, moment: Moment) -> float:
    return setup.market.last_price(moment.next_tick) - setup.market.last_price(moment.tick)


def _last_hour(one: Scored) -> bool | None:
    bars = one.view.minutes(60)
    move = one.view.last_price - bars.open[0] if len(bars) else 0
    return bool(move > 0) if move else None


def _built_in_rules(one: Scored) -> bool | None:
    plan = RuleDecider().decide(one.view).plan
    return plan.side == "long" if plan and plan.side else None


# Each says whether the price will rise, or makes no call.
RULES = {"always_up": lambda one: True, "last_hour": _last_hour, "rules": _built_in_rules}


def _own_call(one: Scored) -> bool:
    return one.forecast.direction == "up"


def _score(
    setup: RunSetup,
    scored: list[Scored],
    says_up: Callable[[Scored], bool | None],
    tries: int = 1,
    mean_move: float | None = None,
) -> Score | None:
    called = [one for one in scored if says_up(one) is not None]
    days = np.array([one.view.time for one in called], "datetime64[D]")
    prices = np.array([one.view.last_price for one in called])
    return score(
        np.array([says_up(one) for one in called], bool),
        np.array([one.move for one in called]),
        round_trips(setup.config.index, days, prices, setup.config.verdict),
        tries,
        mean_move,
    )


def _confidence(scored: list[Scored]) -> Confidence:
    bands = []
    for tens in range(5, 10):
        band = [one for one in scored if min(one.forecast.confidence // 10, 9) == tens]
        if band:
            hits, stated = sum(one.is_right for one in band), _mean_confidence(band)
            interval = hit_rate_interval(hits, len(band))
            bands.append(Band(len(band), stated, 100 * hits / len(band), interval))
    brier = fmean((one.forecast.confidence / 100 - one.is_right) ** 2 for one in scored)
    rises = fmean(one.move > 0 for one in scored)
    return Confidence(_mean_confidence(scored), brier, rises * (1 - rises), bands)


def _mean_confidence(scored: list[Scored]) -> float:
    return fmean(one.forecast.confidence for one in scored)


def _more_forecasts(scored: Score, look: int) -> float | None:
    """Until one of the other findings is reached, if the rates stay as they are.

    Four times the forecasts halve the interval, and double the distance from chance.
    """
    growths = []
    if (short := scored.break_even_pct - scored.hit_rate_pct) > 0:
        growths.append(((scored.interval[1] - scored.hit_rate_pct) / short) ** 2)
    said, went = scored.said_up_pct / 100, scored.went_up_pct / 100
    lead = scored.hit_rate_pct / 100 - (said * went + (1 - said) * (1 - went))
    spread = 2 * math.sqrt(said * (1 - said) * went * (1 - went) / scored.forecasts)
    if spread and lead > 0:
        needed = NormalDist().inv_cdf(1 - SIGNIFICANT / allowance(look + 1))
        growths.append((needed * spread / lead) ** 2)
    return scored.forecasts * max(min(growths) - 1, 0.1) if growths else None


def _rounded_up(moments: float) -> int:
    step = 10 if moments < 200 else 100
    return step * math.ceil(moments / step)


def _too_few(asked: Questionnaire, forecasts: int, after: date | None) -> str:
    which, cure = "", "add more days of bars"
    if after:
        which = f" on the days after {after}, up to which the model may remember the market"
        cure = "give a later --start and later bars, or use --blind"
    elif len(asked.moments) < len(asked.every_moment):
        cure = "raise --moments"
    return (
        f"No finding: too little data, with {count(forecasts, 'forecast')} to score{which}, "
        f"where it takes {MIN_FORECASTS}; {cure}."
    )


def _sentence(result: Direction, scored: Score, asked: Questionnaire) -> str:
    low, high = (percent(end) for end in scored.interval)
    pays, p = percent(scored.break_even_pct), p_value(scored.p_value)
    right = f"right in {percent(scored.hit_rate_pct)} of {count(scored.forecasts, 'forecast')}"
    if result.after:
        right += f" after {result.after}"
    if scored.finding == "none_that_pays":
        words = (
            f"Any skill is too small to pay for its trades: the model was {right}, its true rate "
            f"is at most {high}, and it takes {pays} to pay"
        )
        if scored.points_per_call > scored.round_trip_points:
            gain = number(scored.points_per_call, 0)
            words += f", though it caught enough large moves to gain {gain} points a call"
        return f"{words}."
    if scored.finding == "skill":
        paying = "clearly above" if scored.clearly_pays else "not clearly above"
        return (
            f"The model beats chance ({p}): it was {right}, which is {paying} the {pays} that "
            "pays for its trades, so a backtest with `banknifty run` comes next."
        )
    if scored.said_up_pct in (0, 100):
        always = "up" if scored.said_up_pct else "down"
        outlook = f'it said "{always}" every time, which shows no skill however the market goes'
    elif result.more_moments is None:
        outlook = "its lean one way explains that, and more moments like these would show no skill"
    else:
        outlook = f"about {result.more_moments:,} more moments would settle it"
        if result.moments + result.more_moments > len(asked.every_moment):
            outlook += ", which takes more days of bars"
    return (
        f"Undecided: the model was {right} ({low} to {high}, where {pays} pays), which chance "
        f"could explain ({p}); {outlook}."
    )
