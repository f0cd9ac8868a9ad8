"""Whether probabilities of a rise foretell the moves that followed, and whether that would pay."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from app.findings.direction import Bools, Finding
from app.findings.luck import SIGNIFICANT
from app.market.session import Floats

_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(1 - SIGNIFICANT)


@dataclass(frozen=True)
class Earnings:
    """What some calls made on average, in points before costs."""

    calls: int
    hit_rate_pct: float
    points: float
    interval: tuple[float, float]  # each end holds with 95% confidence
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
    every, surest = earnings(gains, cost), earnings(gains[sureness >= surest_from], cost)
    lead = lead_over_luck(credits(chances, moves))
    p = p_of(lead, tries * allowance(look))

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


def allowance(look: int) -> float:
    """What a look's p-value is multiplied by, so that all looks together stay within its level.

    The reciprocals of 1.2, 9.6, 32.4 and so on add up to 1.
    """
    return 1.2 * look**3


def credits(chances: Floats, moves: Floats) -> Floats:
    """Each forecast's part in a test by rank. Without skill, each is 0 on average.

    A forecast is ranked among the earlier forecasts, and its move is measured against the later
    moves. A plain rank correlation would let a forecast's rank depend on the move that it is about:
    on a random walk, it finds skill in "up when the price is low" in about half of all trials.
    """
    so_far = np.arange(1, len(moves) + 1)
    boldness = _normal_scores(pd.Series(chances).expanding().rank().to_numpy(), so_far)
    sizes = _normal_scores(pd.Series(moves).rank().to_numpy(), len(moves))
    mean_from_here = (sizes[::-1].cumsum() / so_far)[::-1]
    return np.asarray(boldness * (sizes - mean_from_here))


def in_own_units(parts: Floats) -> Floats:
    """Scale credits so that, without skill, their sum is a standard normal number."""
    return parts / (float(np.linalg.norm(parts)) or 1)


def lead_over_luck(parts: Floats) -> float:
    return float(in_own_units(parts).sum())


def p_of(lead: float, allowed_for: float) -> float:
    return min(1.0, allowed_for * _NORMAL.cdf(-lead)) if lead else 1.0


def earnings(gains: Floats, cost: float) -> Earnings:
    """Summarise the points that each of two or more calls made."""
    mean, calls = float(gains.mean()), len(gains)
    student = _Z + (_Z**3 + _Z) / (4 * (calls - 1))  # Student's t, to within 1% from 10 calls on
    reach = student * float(gains.std(ddof=1)) / math.sqrt(calls)
    pays = mean > cost if abs(mean - cost) > reach else None
    hit_rate = 100 * float((gains > 0).mean())
    return Earnings(calls, hit_rate, mean, (mean - reach, mean + reach), pays)


def _normal_scores(ranks: Floats, among: object) -> Floats:
    return np.array([_NORMAL.inv_cdf(share) for share in (ranks - 0.5) / np.asarray(among)])


def _spearman(chances: Floats, moves: Floats) -> float:
    first, second = (
        in_own_units(pd.Series(values).rank().to_numpy() - (len(moves) + 1) / 2)
        for values in (chances, moves)
    )
    return float(first @ second)
