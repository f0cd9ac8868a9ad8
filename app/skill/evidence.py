"""The tests of whether probabilities of a rise foretell the next moves, and would pay."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from app.findings.direction import Bools, Finding
from app.findings.luck import SIGNIFICANT
from app.market.session import Floats

_NORMAL = NormalDist()


@dataclass(frozen=True)
class Earnings:
    """The average result of some calls, in points before costs."""

    calls: int
    hit_rate_pct: float
    points: float
    interval: tuple[float, float]  # each end holds with 95% confidence or more
    pays: bool | None  # None where the interval holds the cost of a round trip


@dataclass(frozen=True)
class Evidence:
    finding: Finding
    p_value: float  # allowing for tries and looks
    rank_correlation: float  # Spearman's
    all_calls: Earnings
    surest_third: Earnings  # larger than a third where probabilities tie
    surest_from: float  # the probability that the likelier side has in each of those calls, or more
    more_forecasts: float | None  # that would settle an undecided finding, if the rates hold


def weigh(
    chances: Floats, said_up: Bools, moves: Floats, cost: float, tries: int = 1, look: int = 1
) -> Evidence:
    """Judge forecasts that are in the order of their times.

    Args:
        chances: each forecast's probability of a rise.
        said_up: its likelier side.
        moves: the points by which the price then changed.
        cost: of a round trip, in points.
        tries: how many variants were tried in all.
        look: how many results this variant has shown, this one included.
    """
    gains = np.where(said_up, moves, -moves)
    sureness = np.maximum(chances, 1 - chances).round(12)  # so that 0.3 and 0.7 tie
    surest_from = float(np.sort(sureness)[-math.ceil(len(gains) / 3)])
    allowed_for = tries * allowance(look)
    every = earnings(gains, cost, allowed_for)
    surest = earnings(gains[sureness >= surest_from], cost, allowed_for)
    lead = _lead(_credits(chances, moves))
    p = p_of(lead, allowed_for)

    finding: Finding = "skill" if p < SIGNIFICANT else "undecided"
    surest_may_pay = surest.pays is not False and (finding == "skill" or surest.points > cost)
    if every.pays is False and not surest_may_pay:
        finding = "none_that_pays"

    growths = []  # four times the forecasts double the lead, and halve an interval
    if lead > 0:
        needed = -_NORMAL.inv_cdf(SIGNIFICANT / (tries * allowance(look + 1)))
        growths.append((needed / lead) ** 2)
    if max(every.points, surest.points) < cost:
        growths.append(((every.interval[1] - every.points) / (cost - every.points)) ** 2)
    more = len(gains) * max(min(growths) - 1, 0.1) if growths and finding == "undecided" else None
    return Evidence(finding, p, _spearman(chances, moves), every, surest, surest_from, more)


def tries_of(variant: int, tries: int) -> int:
    """Count the tries that a folder's variant of this number must allow for.

    People add variants until one passes, so each later one needs more, as each later look does.
    """
    return max(tries, variant**3)


def allowance(look: int) -> float:
    """Count a look as so many tries that all looks together risk one false finding in 20.

    The reciprocals of 1.2, 9.6, 32.4 and so on add up to 1.
    """
    return 1.2 * look**3


def lead_over(chances: Floats, others: Floats, moves: Floats) -> float:
    """Measure how much better `chances` rank the moves than `others` do, in standard errors."""
    first, second = (_in_own_units(_credits(one, moves)) for one in (chances, others))
    return _lead(first - second)


def p_of(lead: float, tries: float) -> float:
    """The chance that luck alone gives such a lead at least once in so many tries."""
    once = _NORMAL.cdf(-lead)
    return -math.expm1(tries * math.log1p(-once)) if lead and once < 1 else 1.0


def earnings(gains: Floats, cost: float, tries: float = 1) -> Earnings:
    """Summarise the points of two or more calls. The interval's lower end allows for `tries`."""
    mean, calls = float(gains.mean()), len(gains)
    error = float(gains.std(ddof=1)) / math.sqrt(calls)
    low = mean - error * _student(SIGNIFICANT / tries, calls)
    high = mean + error * _student(SIGNIFICANT, calls)
    pays = None if low <= cost <= high else mean > cost
    return Earnings(calls, 100 * float((gains > 0).mean()), mean, (low, high), pays)


def _credits(chances: Floats, moves: Floats) -> Floats:
    """Give each forecast's part in a test by rank. Without skill, each is 0 on average.

    A forecast is ranked among the earlier forecasts, and its move is measured against the later
    moves. A plain rank correlation would let a forecast's rank depend on the move that it is about:
    on a random walk, it finds skill in "up when the price is low" in about half of all trials.
    """
    so_far = np.arange(1, len(moves) + 1)
    boldness = _normal_scores(pd.Series(chances).expanding().rank(), so_far)
    sizes = _normal_scores(pd.Series(moves).rank(), len(moves))
    mean_from_here = (sizes[::-1].cumsum() / so_far)[::-1]
    return np.asarray(boldness * (sizes - mean_from_here))


def _in_own_units(parts: Floats) -> Floats:
    """Scale credits so that, without skill, their sum is a standard normal number."""
    return parts / (float(np.linalg.norm(parts)) or 1)


def _lead(parts: Floats) -> float:
    return float(_in_own_units(parts).sum())


def _student(tail: float, calls: int) -> float:
    """The value that Student's t passes with chance `tail`, by Fisher's expansion."""
    z, freedom = -_NORMAL.inv_cdf(tail), calls - 1
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def _normal_scores(ranks: pd.Series, among: ArrayLike) -> Floats:
    return np.array([_NORMAL.inv_cdf(share) for share in (ranks - 0.5) / np.asarray(among)])


def _spearman(chances: Floats, moves: Floats) -> float:
    first, second = (
        _in_own_units(np.asarray(pd.Series(values).rank() - (len(moves) + 1) / 2))
        for values in (chances, moves)
    )
    return float(first @ second)
