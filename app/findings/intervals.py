"""How far the total P&L and Sharpe could be from their true values."""

import math

import numpy as np

from app.accounting.performance import ANNUAL
from app.findings.luck import DRAWS, SEED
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
