"""Runs with no true profit, in every style that might fool a test of profit.

The tests draw a few of each, and `benchmarks/verdict.py` draws hundreds.
"""

import random
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from app.findings import profit
from app.findings.priced_run import price_run
from app.findings.track_record import MIN_DAYS, TrackRecord
from app.verdict import VerdictSettings
from tests.verdict.runs import Coin, Oracle, World, bracket

MINUTES = 375
NO_CHARGES = Path(__file__).with_name("no_charges.toml")


def _rare_losses(dice, days, chance):
    return np.where(dice.random(days) < chance, 1 - 1 / chance, 1.0)


def _streaks(dice, days, likeness):
    """Each day is correlated with the one before by `likeness`."""
    weights = likeness ** np.arange(30)
    return np.convolve(dice.standard_normal(days + 29), weights, mode="valid")


def _stormy(dice, days):
    return dice.standard_normal(days) * np.exp(_streaks(dice, days, 0.9) / 4)


# How each day's P&L is drawn, with a mean of 0, and what its stop says that a day can lose.
DRAWN = {
    "normal": (lambda dice, days: dice.standard_normal(days), 1),
    "fat tails": (lambda dice, days: dice.standard_t(3, days), 1),
    "calm and stormy spells": (_stormy, 1),
    "streaks": (lambda dice, days: _streaks(dice, days, 0.5), 1),
    "a large loss on 1 day in 50": (lambda dice, days: _rare_losses(dice, days, 0.02), 49),
    "rare losses twice the stop": (lambda dice, days: _rare_losses(dice, days, 0.05), 9.5),
    "a long tail of losses": (lambda dice, days: np.exp(0.5) - dice.lognormal(0, 1, days), 3),
    "rare large wins": (lambda dice, days: -_rare_losses(dice, days, 0.05), 1),
}


def drawn(style, runs, days, edge=0.0):
    """Each run's daily P&L, and what it risked on each day."""
    draw, risked = DRAWN[style]
    dice = np.random.default_rng(days)
    return [(draw(dice, days) + edge, np.full(days, risked)) for _ in range(runs)]


def first_day_called_profitable(pnl, risked):
    """For an owner who looks after every day; None if that day never comes."""
    for day in range(MIN_DAYS, len(pnl) + 1):
        so_far = pnl[:day], risked[:day]
        # The e-value is quick, and no look passes unless it is over 20.
        if profit.e_value(*so_far) > 20 and profit.p_open_ended(*so_far) < 0.05:
            return day
    return None


def fat_tailed_world(days, seed):
    """A market with no drift, with calm and stormy spells and with large overnight gaps."""
    dice = np.random.default_rng(seed)
    moves = (
        dice.standard_t(4, (days, MINUTES)) * 12 * np.exp(_streaks(dice, days, 0.9) / 8)[:, None]
    )
    gaps = np.zeros((days, MINUTES))
    gaps[:, 0] = dice.standard_t(3, days) * 120
    close = (200_000 + np.cumsum(gaps + moves)).round(2)  # high, so that it stays far from 0
    open_ = (close - moves.ravel()).round(2)
    mornings = pd.bdate_range("2015-01-01 09:15", periods=days, normalize=False).to_numpy()
    times = (mornings[:, None] + np.arange(MINUTES).astype("timedelta64[m]")).ravel()
    ends = {"high": np.maximum(open_, close), "low": np.minimum(open_, close)}
    return World(pd.DataFrame({"datetime": times, "open": open_, **ends, "close": close}))


@dataclass
class Tipped:
    """Is told the next tick's side at some ticks, and tosses a coin at the others."""

    world: World
    told: float = 0.3

    def __post_init__(self):
        self.oracle, self.coin = Oracle(self.world), Coin(0, 300, 300, flat=0)

    def decide(self, view):
        is_told = random.Random(f"tip {view.time}").random() < self.told
        return (self.oracle if is_told else self.coin).decide(view)


class Bull:
    """Always long, with a stop that trails the price: as many a model would trade."""

    def decide(self, view):
        scale = view.last_price / 47_000
        return bracket("long", view.last_price, 400 * scale, 30 * scale)


HABITS = {
    "even": {},
    "near target": {"target": 15, "stop": 700, "holds": True},
    "near stop": {"target": 400, "stop": 30},
    "waits for a pullback": {"target": 200, "stop": 100, "pullback": 30, "holds": True},
}
SKILLED = "picks the side well"
PLAYED = {
    "even levels": lambda world: Coin(),
    "near target, far stop": lambda world: Coin(0, 15, 700, holds=True),
    "far target, near stop": lambda world: Coin(0, 400, 30),
    "holds for days": lambda world: Coin(0, 900, 900, holds=True, flat=0),
    "always long": lambda world: Bull(),
    SKILLED: Tipped,
}


def played(style, world) -> TrackRecord:
    """One long run through the engine, with no costs."""
    run = world.run(PLAYED[style](world), baseline=False)
    return price_run(run, VerdictSettings(slippage=0, rates=NO_CHARGES)).track_record


def breaking_even(run: TrackRecord) -> TrackRecord:
    """The run with each day paying what leaves it with exactly no profit.

    That is the hardest case: after real costs most of these deciders plainly lose.
    """
    return replace(run, daily_pnl=run.daily_pnl - run.daily_pnl.mean())


def cut(run: TrackRecord, days) -> list[TrackRecord]:
    starts = range(0, len(run.days) - days + 1, days)
    return [run.on(run.days[start : start + days]) for start in starts]
