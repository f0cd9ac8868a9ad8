"""The tests of whether the mean daily P&L is above zero by more than chance explains.

A record of many small wins looks safe until its rare large loss arrives, and no test of the P&L
alone can tell. So both tests here also take `risked`: for each day, the most that its trades stood
to lose at their stops.
"""

import math
from statistics import NormalDist

import numpy as np

from app.market.session import Floats

# A gap can jump a stop, so both tests allow for a loss of this many times what was risked.
PAST_THE_STOP = 2
# The shares of its wealth that each bettor of `e_value` stakes.
_STAKES = np.linspace(0.05, 0.95, 10)
_MAX_LOG_WEALTH = 600  # keeps the wealth within what a float can hold


def p_profit(daily_pnl: Floats, risked: Floats) -> float | None:
    """A one-sided p-value for a run whose length was fixed beforehand; None with nothing to test.

    This is Gaffke's test of a mean. The days are added up in blocks, so that a streak counts once,
    and one block is added that is as bad as a block could well be. The p-value is the chance that
    the blocks, weighted at random, add up to no profit.
    """
    if len(daily_pnl) < 2 or not daily_pnl.any():
        return None
    blocks = _blocks(daily_pnl)
    losses = np.append(-blocks[blocks < 0], _worst_loss(blocks, risked))
    return _chance_that_losses_outweigh(blocks[blocks > 0], losses)


def days_needed(daily_pnl: Floats, risked: Floats, level: float) -> int:
    """Estimate how many more of these profitable days would bring `p_profit` under `level`.

    The estimate uses the normal approximation to the test.
    """
    blocks, z = _blocks(daily_pnl), -NormalDist().inv_cdf(level)
    mean, square, worst = blocks.mean(), np.mean(blocks**2), _worst_loss(blocks, risked)
    # The number of blocks n at which (n * mean - worst) / √(n * square + worst²) reaches z.
    roots = np.roots([mean**2, -2 * mean * worst - z**2 * square, (1 - z**2) * worst**2])
    return max(math.ceil(len(daily_pnl) * (roots.real.max() / len(blocks) - 1)), 1)


def p_open_ended(daily_pnl: Floats, risked: Floats) -> float | None:
    """A p-value that stays valid however often it is looked at; never below `p_profit`."""
    p = p_profit(daily_pnl, risked)
    return None if p is None else max(p, 1 / max(e_value(daily_pnl, risked), 1))


def e_value(daily_pnl: Floats, risked: Floats) -> float:
    """Evidence of profit that may be looked at after every tick.

    It is the wealth of bettors who began with 1 and bet on each day's P&L, with stakes set from
    earlier days alone. If no day has an expected profit the bets are at best fair, so the chance
    that the wealth ever reaches 20 is at most 1 in 20 (Ville's inequality).
    """
    largest = np.maximum.accumulate(np.maximum(np.abs(daily_pnl), risked))
    # A stake is lost whole only on a day that loses `scale`.
    scale, pnl = PAST_THE_STOP * largest[:-1], daily_pnl[1:]
    # Capped, so that one freak gain cannot make the case. A freak loss counts in full.
    outcomes = np.minimum(pnl[scale > 0] / scale[scale > 0], 1)
    growth = np.maximum(1 + np.outer(_STAKES, outcomes), 0)
    with np.errstate(divide="ignore"):
        log_wealth = np.log(growth).sum(axis=1)
    wealth = float(np.exp(np.minimum(log_wealth, _MAX_LOG_WEALTH)).mean())
    return min(wealth, math.pow(wealth, _independence(daily_pnl)))


def open_ended_days_needed(daily_pnl: Floats, risked: Floats, level: float) -> int:
    """Estimate how many more of these profitable days would bring `e_value` to 1 / `level`."""
    outcomes = daily_pnl / (PAST_THE_STOP * max(np.abs(daily_pnl).max(), risked.max()))
    stake = min(outcomes.mean() / np.mean(outcomes**2), _STAKES[-1])  # the best, by Kelly
    daily_growth = np.log1p(stake * outcomes).mean() * _independence(daily_pnl)
    to_go = -math.log(level) - math.log(max(e_value(daily_pnl, risked), 1 / len(_STAKES)))
    return max(math.ceil(to_go / daily_growth), 1)


def _independence(daily_pnl: Floats) -> float:
    """Weigh a day's evidence: 1 if days are independent, and less if they come in streaks."""
    if len(daily_pnl) < 2 or np.ptp(daily_pnl) == 0:
        return 1.0
    centred = daily_pnl - daily_pnl.mean()
    correlation = max(centred[1:] @ centred[:-1] / (centred @ centred), 0)
    return float((1 - correlation) / (1 + correlation))


def _blocks(daily_pnl: Floats) -> Floats:
    """The sums of runs of about ∛n consecutive days."""
    count = round(len(daily_pnl) ** (2 / 3))
    return np.add.reduceat(daily_pnl, np.arange(count) * len(daily_pnl) // count)


def _worst_loss(blocks: Floats, risked: Floats) -> float:
    """The loss of the added block. The spread counts, as a few blocks seldom include a bad one."""
    return float(max(-blocks.min(), PAST_THE_STOP * risked.max(), 2 * blocks.std()))


def _chance_that_losses_outweigh(gains: Floats, losses: Floats) -> float:
    """The exact chance, when each amount has an independent exponential weight.

    Think of two queues of waiting times, with the gains and the losses as their means. An
    exponential wait has no memory, so whichever two are at the front, the gain's ends first with
    chance loss / (gain + loss). The losses outweigh the gains if the gains' queue empties first.
    """
    chances = [1.0] * len(losses)  # by the loss that is at the front, once no gain is left
    for gain in gains.tolist():
        after = 0.0  # with no loss left, the gains weigh more
        for front, loss in enumerate(losses.tolist()):
            after = chances[front] = (loss * chances[front] + gain * after) / (gain + loss)
    return chances[-1]
