"""Tests that draw a run's days at random: its likely range, and its lead on its usual basket."""

import math

import numpy as np

from app.accounting.performance import ANNUAL
from app.findings.luck import DRAWS, PAISA, SEED, random_subset_sums, share_of_draws
from app.market.session import Floats

CONFIDENCE = 0.95
MIN_DAYS = 20

Interval = tuple[float, float]


def bootstrap_intervals(daily_pnl: Floats) -> tuple[Interval | None, Interval | None]:
    """Block-bootstrap intervals for the total P&L and for Sharpe.

    Runs of about ∛n days are resampled whole, so that streaks survive. The result equals that of
    `scipy.stats.bootstrap`, whose import would add most of a second to every run.
    """
    days = len(daily_pnl)
    if days < MIN_DAYS or np.ptp(daily_pnl) == 0:
        return None, None
    from scipy.special import ndtr, stdtrit  # slow to import, and only a report needs it

    blocks = np.array_split(daily_pnl, round(days ** (2 / 3)))
    few = len(blocks)
    drawn = np.random.default_rng(SEED).integers(few, size=(DRAWS, few))
    moments = np.array([(len(block), block.sum(), block @ block) for block in blocks]).T
    sizes, sums, squares = (moment[drawn].sum(axis=1) for moment in moments)
    mean = sums / sizes
    variance = (squares - sizes * mean**2) / (sizes - 1)
    # A resample of idle days earned nothing, at no risk: count its Sharpe as 0.
    deviation = np.sqrt(np.where(variance > 0, variance, np.inf))

    # With few blocks plain percentiles are too narrow, so widen them as Student's t would.
    tail = ndtr(-math.sqrt(few / (few - 1)) * stdtrit(few - 1, (1 + CONFIDENCE) / 2))
    low, high = np.quantile([mean * days, mean / deviation * ANNUAL], [tail, 1 - tail], axis=1)
    return (float(low[0]), float(high[0])), (float(low[1]), float(high[1]))


def p_against_habit(own: Floats, habit: Floats, bill: float = 0.0) -> float:
    """The share of random versions of the run that do as well as it did.

    Each version follows the habit on as many days as the run traded, chosen at random. Whatever
    the run did otherwise on its own days is added or taken away by the toss of a coin.

    Args:
        own: the net of the trades that the run entered on each day, or NaN if it entered none.
        habit: the same for its habit.
        bill: the model's, which only the run pays.
    """
    either = ~(np.isnan(own) & np.isnan(habit))
    traded, own, habit = ~np.isnan(own[either]), own[either], np.nan_to_num(habit[either])
    leads = (own - habit)[traded]
    chosen = np.random.default_rng(SEED).permuted(np.tile(traded, (DRAWS, 1)), axis=1)
    versions = chosen @ habit + leads.sum() - 2 * random_subset_sums(leads)
    return share_of_draws(versions >= own[traded].sum() - bill - PAISA)
