"""What choosing the best of many variants does to a result. Each column of P&L is a variant."""

from itertools import combinations

import numpy as np

from app.findings.luck import DRAWS, SEED
from app.market.session import Floats

BLOCKS = 16  # the days are cut into this many parts, which gives 12,870 ways to halve them
_BATCHES = 10  # to bound the memory that 2,000 variants take


def max_t(p_values: Floats, daily_pnl: Floats, absent: int = 0) -> Floats:
    """One-sided p-values, each corrected for being one of many. NaN stays NaN.

    A p-value becomes the chance that luck alone gives some variant one as small, among variants
    whose days move together as these do (Westfall and Young's step-down max-T). Copies of one
    variant count as one try, and unrelated ones in full.

    Args:
        p_values: one for each column of `daily_pnl`.
        absent: variants that were tried, but have no column. Each counts in full.
    """
    from scipy.special import ndtri  # slow to import, and a sweep's workers never need it

    if np.isnan(p_values).all():
        return p_values
    order = np.argsort(p_values)
    p, centred = p_values[order], (daily_pnl - daily_pnl.mean(axis=0))[:, order]
    spread = np.linalg.norm(centred, axis=0)
    shapes = centred / np.where(spread > 0, spread, np.inf)

    random, reached = np.random.default_rng(SEED), np.zeros(len(p))
    for _ in range(_BATCHES):
        scores = random.standard_normal((DRAWS // _BATCHES, len(shapes))) @ shapes
        best_of_the_rest = np.maximum.accumulate(scores[:, ::-1], axis=1)[:, ::-1]
        reached += (best_of_the_rest >= -ndtri(p)).sum(axis=0)
    # Holm's bound takes over where the draws are too few to tell.
    share = np.clip((reached + 1) / (DRAWS + 1), p, p * np.arange(len(p), 0, -1))

    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(share + absent * p)
    return np.minimum(corrected, 1.0)


def chance_of_overfitting(daily_pnl: Floats) -> float | None:
    """How often the best variant on half of the days is below the median on the other half.

    This is the probability of backtest overfitting of Bailey, Borwein, López de Prado and Zhu, with
    net P&L as the measure. Landing on the median counts as half. None with too little to choose on.
    """
    if len(daily_pnl) < BLOCKS or not np.ptp(daily_pnl, axis=1).any():
        return None
    blocks = np.array([block.sum(axis=0) for block in np.array_split(daily_pnl, BLOCKS)])
    chosen = np.array([*combinations(range(BLOCKS), BLOCKS // 2)])
    halves = np.eye(BLOCKS)[chosen].sum(axis=1)
    below = 0.0
    for half in np.array_split(halves, _BATCHES):
        trained, tested = (half @ blocks).round(2), ((1 - half) @ blocks).round(2)
        of_the_best = np.take_along_axis(tested, trained.argmax(axis=1)[:, None], axis=1)
        more_above = np.sign(np.sign(tested - of_the_best).sum(axis=1))
        below += ((more_above + 1) / 2).sum()
    return float(below / len(halves))
