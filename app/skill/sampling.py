"""The choice of moments and days to ask the model about."""

import math
from collections.abc import Collection, Sequence
from datetime import date, datetime, timedelta
from itertools import groupby, pairwise
from statistics import NormalDist, median
from typing import NamedTuple

import numpy as np

from app.market import Market, View
from app.market.clock import Tick, by_day

SPREAD_DAYS, LARGEST_MOVES = 4, 2  # the days of each month that the model is asked to recall

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class Moment(NamedTuple):
    """A tick at which a forecast is asked for."""

    tick: Tick
    earlier: tuple[Tick, ...]  # the day's ticks before it
    next_tick: Tick  # where the forecast is scored. No prompt may depend on it.

    def view(self, market: Market) -> View:
        return View.with_no_plans(market, self.tick, self.earlier)

    def move(self, market: Market) -> float:
        """The points by which the price changed until the next tick."""
        return market.last_price(self.next_tick) - market.last_price(self.tick)


class Day(NamedTuple):
    """A day that the model is asked to recall."""

    date: date
    close: float
    previous_close: float
    # One standard deviation of the index's move since the day asked before it, or since the month
    # began, as a share of its level. A guess from earlier levels is off by about this much.
    usual_miss: float = 0.0
    month_before: float = 0.0  # the last close before its month

    @property
    def move(self) -> float:
        return self.close / self.previous_close - 1


def all_moments(ticks: Sequence[Tick], every: int) -> list[Moment]:
    """The ticks that have a whole stretch after them, in the order in which they are sampled.

    Days stay whole. However many are taken from the front, they are spread over the period, and
    taking more later keeps those that were taken before.
    """
    days = sorted(by_day(ticks), key=lambda day: day[0].time.toordinal() * _GOLDEN_RATIO % 1)
    return [
        Moment(tick, tuple(day[:number]), after)
        for day in days
        for number, (tick, after) in enumerate(pairwise(day))
        if after.time - tick.time == timedelta(minutes=every)
    ]


def probed(moments: Sequence[Moment], count: int) -> list[Moment]:
    """Choose every second moment of the first days, so that the changed prompts share a start."""
    return [*moments[1::2], *moments[::2]][:count]


def days_to_recall(market: Market, ticks: Sequence[Tick], missing: Collection[date]) -> list[Day]:
    """Choose days spread over each month, and the days of its largest other moves."""
    finished = {tick.time.date() for tick in ticks if tick.phase == "closing"}
    rows = market.daily.latest(datetime.max, len(market.daily.times))
    days = [
        Day(row.time.date(), row.close, before.close)
        for before, row in pairwise(rows)
        if row.time.date() in finished
        and not any(before.time.date() < gap < row.time.date() for gap in missing)
    ]
    months = groupby(days, lambda day: day.date.replace(day=1))
    return [day for _, month in months for day in _chosen_from(list(month))]


def _chosen_from(month: list[Day]) -> list[Day]:
    spread = {round(row) for row in np.linspace(0, len(month) - 1, SPREAD_DAYS)}
    others = sorted(set(range(len(month))) - spread, key=lambda row: -abs(month[row].move))
    rows = sorted([*spread, *others[:LARGEST_MOVES]])
    # From the median, so that one crash does not make every guess look close.
    daily = median(abs(day.move) for day in month) / NormalDist().inv_cdf(0.75)
    return [
        month[row]._replace(
            usual_miss=daily * math.sqrt(row - before), month_before=month[0].previous_close
        )
        for before, row in pairwise([-1, *rows])
    ]
