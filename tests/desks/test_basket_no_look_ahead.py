"""Random baskets on random chains: the past does not depend on the future, or on a resume."""

import random
from dataclasses import replace
from datetime import time

import numpy as np
import pytest
from pydantic import TypeAdapter

from app.engine import Engine
from app.market.chain import Bar
from app.market.clock import ticks_of
from app.models import BasketPlan, Book, Fill, Leg, Rules
from app.models.state import Limits
from tests.desks.session import CALL, INDEX, TUESDAY, market_of

TICKS = ticks_of(INDEX.minutes.time, INDEX.calendar, every=15, closing_lead=5)
OPTIONS = [
    replace(CALL, kind=kind, strike=strike, expiry=TUESDAY)
    for kind in ("CE", "PE")
    for strike in (900.0, 1000.0, 1100.0)
]


def random_bars(seed):
    """A third of the minutes have no trade."""
    dice, times = np.random.default_rng(seed), INDEX.minutes.time.tolist()
    prices = 120 * np.exp(dice.normal(0, 0.01, (len(times), 4)).cumsum().reshape(-1, 4))
    return [
        Bar(at, row[0], max(row), min(row), row[3], 20.0, row[1])
        for at, row, traded in zip(times, prices.tolist(), dice.random(len(times)), strict=True)
        if traded > 1 / 3
    ]


class RandomBaskets:
    def __init__(self, seed):
        self.seed, self.seen = seed, []

    def decide(self, view):
        dice, chain = random.Random(f"{self.seed} {view.time}"), view.chain(1)
        candles = [view.bars(3, dice.choice(["1m", "7m", "1h"]), one) for one in (None, *chain)]
        self.seen.append((view.time, chain, repr(candles), view.basket, view.fills, view.refusal))
        if dice.random() < 0.5:
            return BasketPlan.keep()
        legs = [
            Leg(
                side=dice.choice(["buy", "sell"]),
                type=option.kind,
                strike=option.strike,
                lots=dice.randint(1, 3),
                stop_pct=dice.choice([None, 5]),
                target_pct=dice.choice([None, 5]),
                trail=dice.choice([None, 4]),
            )
            for option in dice.sample(OPTIONS, dice.randint(0, 3))
        ]
        if dice.random() < 0.3:
            way = dice.choice([{"premium": 120}, {"delta": 0.5}])
            legs = [Leg(side="sell", type="CE", stop=130, **way)]
        exit_at = dice.choice([None, time(14)])
        return BasketPlan(legs=legs, max_loss=dice.choice([None, 200]), exit_at=exit_at)

    def margin(self, holdings, index_price, day):
        self.seen.append((self.seen[-1][0], holdings, index_price))
        return sum(abs(units) * price for _, units, price in holdings)


def engine_of(seed, contracts):
    decider = RandomBaskets(seed)
    rules = Rules(delay=seed % 3 * 2, limits=Limits(9000, 1500, decider.margin))
    return Engine(market_of(contracts), decider, rules)


def walk(engine, ticks=TICKS, book=None):
    steps = []
    engine.run(ticks, steps.append, book)
    return steps


@pytest.mark.parametrize("seed", range(6))
def test_no_fill_margin_candle_or_quote_depends_on_a_later_bar(seed):
    cut = random.Random(seed).choice(
        [tick.time for tick in TICKS[20:-2] if tick.phase != "morning"]
    )
    real = {option: random_bars([seed, n]) for n, option in enumerate(OPTIONS)}
    other = {
        option: [bar for bar in bars if bar.time < cut]
        + [bar for bar in random_bars([seed, n, 1]) if bar.time >= cut and seed % 2]
        for n, (option, bars) in enumerate(real.items())
    }
    engines = engine_of(seed, real), engine_of(seed, other)
    until_cut = [tick for tick in TICKS if tick.time <= cut]

    steps, other_steps = (walk(engine, until_cut) for engine in engines)

    assert steps == other_steps
    assert engines[0].decider.seen == engines[1].decider.seen
    assert any(isinstance(event, Fill) for step in steps for event in step.events)
    for engine, so_far in zip(engines, (steps, other_steps), strict=True):
        walk(engine, TICKS[len(until_cut) :][:2], so_far[-1].book)
    assert engines[0].decider.seen != engines[1].decider.seen  # the change does show later


@pytest.mark.parametrize("seed", range(3))
def test_a_book_that_is_stored_and_read_at_every_tick_gives_the_same_fills(seed):
    engine = engine_of(seed, {one: random_bars([seed, n]) for n, one in enumerate(OPTIONS)})
    stored, book, resumed = TypeAdapter(Book), Book(), []
    for tick in TICKS:
        resumed += walk(engine, [tick], stored.validate_json(stored.dump_json(book)))
        book = resumed[-1].book
    assert resumed == walk(engine)


@pytest.mark.parametrize("seed", range(3))
def test_the_fills_add_up_to_the_tally_and_leave_nothing_after_expiry(seed):
    engine = engine_of(seed, {one: random_bars([seed, n]) for n, one in enumerate(OPTIONS)})
    steps = walk(engine, ticks_of(INDEX.minutes.time, INDEX.calendar, every=15))
    fills = [event for step in steps for event in step.events if isinstance(event, Fill)]
    sold = [fill.units * (1 if fill.order.side == "sell" else -1) for fill in fills]
    assert steps[-1].book.basket is None
    assert sum(sold) == 0
    assert np.dot(sold, [fill.price for fill in fills]) == pytest.approx(steps[-1].book.tally.total)
