"""Coin flips and paired tests: what chance alone could give. All draws are seeded."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.market.session import Floats

DRAWS = 10_000
SEED = 0
SIGNIFICANT = 0.05

PAISA = 0.005  # totals this close are ties, whatever order they were added in


@dataclass(frozen=True)
class CoinFlips:
    totals: Floats  # the P&L of each draw
    p_value: float  # the share of draws that did at least as well
    p_worse: float  # the share that did at least as badly
    p_bound: float  # a formula's upper bound on the true share, which can go below 1 / DRAWS

    @property
    def p_finest(self) -> float:
        """The p-value to correct for many variants. On the draws alone, none passes after 500."""
        return min(self.p_value, self.p_bound)

    def corrected(self, tried: int) -> float:
        return max(self.p_value, bonferroni(self.p_finest, tried))


def coin_flips(actual: Floats, opposite: Floats) -> CoinFlips:
    """Toss a coin for each trade, between its P&L and that of the same trade on the other side."""
    lead = actual - opposite
    change = -random_subset_sums(lead)
    hoeffding = math.exp(-(lead.sum() ** 2) / (2 * lead @ lead)) if lead.sum() > 0 else 1.0
    return CoinFlips(
        actual.sum() + change,
        share_of_draws(change >= -PAISA),
        share_of_draws(change <= PAISA),
        hoeffding,
    )


def bonferroni(p: float, tried: int) -> float:
    """Correct `p` for being the best of `tried` results, however alike they are."""
    return min(p * tried, 1.0)


def paired_p_values(daily_pnl: Floats) -> Floats:
    """Give each pair of columns a two-sided p-value for "these earn the same".

    Each draw flips the sign of random days. A pair's gap is ranked against the widest gap of any
    pair in each draw (the max-T method), which corrects for the number of columns.
    """
    totals = daily_pnl.sum(axis=0)
    flipped = totals - 2 * random_subset_sums(daily_pnl)
    runs = len(totals)
    gaps, widest = np.zeros((runs, runs)), np.zeros(DRAWS)
    for run in range(runs):
        spread = np.linalg.norm(daily_pnl - daily_pnl[:, [run]], axis=0)
        spread[spread == 0] = np.inf  # identical runs have no gap
        gaps[run] = np.abs(totals - totals[run]) / spread
        widest = np.maximum(widest, (np.abs(flipped - flipped[:, [run]]) / spread).max(axis=1))
    return share_as_wide(widest, gaps)


def share_as_wide(widest: Floats, gaps: Floats) -> Floats:
    """Give each gap a p-value: the `share_of_draws` whose widest gap is at least as wide."""
    narrower = np.searchsorted(np.sort(widest), gaps - 1e-9)
    return np.asarray((1 + len(widest) - narrower) / (1 + len(widest)))


def random_subset_sums(values: Floats) -> Floats:
    """Toss a coin for each row of `values`, and add up the heads. Repeat that for each draw."""
    bits = np.random.PCG64(SEED)  # its raw stream is the same in every NumPy release
    sums = np.zeros((DRAWS, *values.shape[1:]))
    for start in range(0, len(values), 8):  # a random byte tosses eight coins
        eight = values[start : start + 8]
        heads = np.unpackbits(bits.random_raw(DRAWS // 8).view(np.uint8)).reshape(DRAWS, 8)
        sums += heads[:, : len(eight)] @ eight
    return sums


def share_of_draws(as_extreme: NDArray[np.bool_]) -> float:
    """Turn draws into a p-value. The real result counts as one more draw, so it is never 0."""
    return (1 + int(as_extreme.sum())) / (1 + len(as_extreme))
