"""Runs of the real engine, kept in memory, and the deciders that the verdict is tested on."""

import random
from dataclasses import dataclass, replace
from datetime import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from app.checkpoint import logs
from app.dataio import assemble
from app.dataio.readers import Table
from app.deciders import RuleDecider
from app.engine import Engine
from app.findings.metrics import measure
from app.findings.priced_run import price_run
from app.llm.store import Call
from app.market.clock import ticks_of
from app.models import Decision, Rules, TradePlan
from app.results import Run, RunInfo
from app.sample import random_walks
from app.verdict import VerdictSettings, publish


class World:
    def __init__(self, bars):
        self.bars = bars
        self.market = assemble({"banknifty_1m": Table(bars, Path("bars"))}).market()
        self.ticks = ticks_of(self.market.minutes.time, self.market.calendar)

    def logs(self, decider, ticks, rules):
        steps = []
        Engine(self.market, decider, rules).run(ticks, steps.append)
        rows = logs.rows_of(steps)
        names = [*logs.SCHEMAS, "signal_log"]
        return {name: logs.table_of(name, rows[name], "test").to_pandas() for name in names}

    def run(self, decider, /, ticks=slice(None), *, calls=(), baseline=False, **info):
        """A Run whose directory is `out` in the working directory.

        Without `baseline`, the run stands in for the rules too, which saves playing them.
        """
        ticks = self.ticks[ticks]
        info = replace(RunInfo("model", "stand-in", planned_ticks=len(ticks)), **info)
        square_off = info.square_off and time.fromisoformat(info.square_off)
        played = Rules(
            info.independent_days, info.delay, fill_gaps=info.fill_gaps, square_off=square_off
        )
        frames = self.logs(decider, ticks, played)
        rules = self.logs(RuleDecider(), ticks, played) if baseline else frames
        times = self.bars["datetime"]
        inside = (times >= ticks[0].time) & (times < ticks[-1].time) if ticks else []
        return Run(
            Path("out"),
            info,
            **frames,
            bars=self.bars.loc[inside],
            baseline_log=rules["signal_log"] if baseline else None,
            settings={"baskets": False},
            calls=list(calls),
        )


@cache
def random_walk(days=40, first_day="2024-01-01", seed=0):
    days = pd.bdate_range(first_day, periods=days)
    return World(random_walks(days, np.random.RandomState(seed))[0])


def bracket(side, entry, target, stop, reason="a test's plan"):
    """`target` and `stop` are distances in points."""
    sign = 1 if side == "long" else -1
    levels = {"target": entry + sign * target, "stoploss": entry - sign * stop, "entry_at": entry}
    levels = {name: round(level, 2) for name, level in levels.items()}
    return TradePlan(status="Trade", brief_reason=reason, type=side, **levels)


@dataclass
class Coin:
    """Picks sides at random. Its habits, such as a near target, are no skill."""

    seed: int = 0
    target: float = 150
    stop: float = 150
    pullback: float = 0  # how far behind the price its entry waits
    holds: bool = False  # keeps a position's side and levels until one is hit
    flat: float = 0.2  # its share of No trade

    def decide(self, view):
        dice = random.Random(f"{self.seed} {view.time}")
        if self.holds and (held := view.position):
            return bracket(held.side, held.entry_price, self.target, self.stop)
        if dice.random() < self.flat:
            return TradePlan.no_trade("tails")
        side = dice.choice(["long", "short"])
        entry = view.last_price - (self.pullback if side == "long" else -self.pullback)
        return bracket(side, round(entry, 2), self.target, self.stop)


@dataclass
class Oracle:
    """Is handed the price of the next tick, and takes its side (or, if `wrong`, the other)."""

    world: World
    wrong: bool = False

    def __post_init__(self):
        prices = map(self.world.market.last_price, self.world.ticks[1:])
        self.future = dict(zip((tick.time for tick in self.world.ticks), prices, strict=False))

    def decide(self, view):
        rising = self.future.get(view.time, 0) > view.last_price
        return bracket("long" if rising != self.wrong else "short", view.last_price, 300, 300)


class Remembers:
    """Knows the prices up to the day `cutoff`, and tosses a coin after it."""

    def __init__(self, world, cutoff):
        self.oracle, self.coin, self.cutoff = Oracle(world), Coin(), cutoff

    def decide(self, view):
        return (self.oracle if view.time.date() <= self.cutoff else self.coin).decide(view)


class Script:
    """Gives these plans in turn, then No trade. None is a tick without a valid reply."""

    def __init__(self, *plans):
        self.plans = iter(plans)

    def decide(self, view):
        plan = next(self.plans, TradePlan.no_trade("the script has ended"))
        return Decision(None, None, "the reply was not JSON") if plan is None else plan


def steps(*days):
    """A market by hand. Each day is (date, {"HH:MM": price}); a bar there moves to that price."""
    frames = []
    for day, moves in days:
        times = pd.date_range(f"{day} 09:15", f"{day} 15:29", freq="min")
        close = pd.Series({pd.Timestamp(f"{day} {at}"): price for at, price in moves.items()})
        close = close.reindex(times).ffill().astype(float)
        open_ = close.shift().bfill()
        ends = {"high": np.maximum(open_, close), "low": np.minimum(open_, close)}
        frames.append(pd.DataFrame({"datetime": times, "open": open_, **ends, "close": close}))
    return World(pd.concat(frames, ignore_index=True))


@cache
def _twenty_days(skilled):
    world = random_walk(20)
    return world.run(Oracle(world) if skilled else Coin(), baseline=True)


def with_info(run, **info):
    return replace(run, info=replace(run.info, **info))


def coin_run(**info):
    """Played once, and shared by every test."""
    return with_info(_twenty_days(skilled=False), **info)


def oracle_run(**info):
    return with_info(_twenty_days(skilled=True), **info)


def billed(run, tokens, seconds=1.0):
    """With a price of 1 for a million tokens, and one call at each tick."""
    tags = run.trade_log["timestamp"].dt.strftime("%Y-%m-%d %H:%M")
    calls = [Call(tag, "TradePlan", 0, [], "{}", tokens, 0, seconds, False) for tag in tags]
    return with_info(replace(run, calls=calls), price_in=1.0, price_out=1.0)


def figures_of(run, **settings):
    """The typed figures, with no file written."""
    return measure(price_run(run, VerdictSettings(**settings)), intervals=False)


def verdict_on(run, **settings):
    """The verdict, with no workbook or page written."""
    return publish(run, VerdictSettings(**settings), excel=False, report=False)
