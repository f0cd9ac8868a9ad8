"""Change or remove all that comes after a tick, walk up to it again with no model, and compare."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import Literal, NamedTuple

import numpy as np

from app.audit.future import (
    chain_with_another_future,
    chain_with_no_future,
    with_another_future,
    with_no_future,
)
from app.backtest.setup import RunSetup, ticks_for
from app.dataio import Data
from app.deciders.stand_in import StandIn
from app.errors import InputError
from app.market import View
from app.market.chain import Chain
from app.market.clock import Tick, stamp
from app.models import Book, Order, Step

# The samples that are taken unless the user gives a number. 80 cover a day of five-minute ticks.
FEWEST_SAMPLES, MOST_SAMPLES = 40, 80
LEAD_IN = 16  # ticks walked before a sampled one, so that it has a position and a memory

Trace = list[str]  # lines, each under the time of its tick
Walk = Callable[[RunSetup, list[Tick]], Trace]

_ROWS = 5  # a row from the future would be among the latest
_TICKS_TO_FIND_TRADES = 2000  # about a week of one-minute ticks


class Finding(NamedTuple):
    outcome: Literal["pass", "unsure", "FAIL"]
    text: str


def check_replays(setup: RunSetup, samples: int, walks: Mapping[str, Walk]) -> list[Finding]:
    walks = {"times of the decisions": _due_ticks, **walks}
    dice = np.random.default_rng(0)
    chosen = _sample(setup, samples, dice)
    leaks: dict[str, str] = {}
    noticed = 0
    for index in chosen:
        tick, ticks = setup.ticks[index], setup.ticks[max(0, index - LEAD_IN) : index + 1]
        data, chain = setup.data, setup.market.chain
        changed = _with_inputs(
            setup,
            with_another_future(data, tick, dice),
            chain and chain_with_another_future(chain, tick),
        )
        removed = _with_inputs(
            setup, with_no_future(data, tick), chain and chain_with_no_future(chain, tick)
        )
        for what, walk in walks.items():
            if what in leaks:
                continue
            original = walk(setup, ticks)
            for edit, other in (("Changing", changed), ("Removing", removed)):
                if difference := _difference(original, _trace_or_error(walk, other, ticks)):
                    cause = f"{edit} the data after {stamp(tick.time)}"
                    leaks.setdefault(what, f"{cause} changed the {what}:\n{difference}")
        # The control: a tick later, the same change must show, or the comparison proves nothing.
        if after := setup.ticks[index + 1 : index + 2]:
            noticed += data_on_offer(setup, after) != data_on_offer(changed, after)

    tried = f"when all later data was changed or removed, at {len(chosen)} sampled decisions"
    findings = [
        Finding("FAIL", leaks[what])
        if what in leaks
        else Finding("pass", f"The {what} stayed the same {tried}.")
        for what in walks
    ]
    control = f"Control: the change did reach the next decision {noticed} times."
    return [*findings, Finding("pass" if noticed else "unsure", control)]


def usual_samples(ticks: list[Tick]) -> int:
    """Take a sample for each time of day, within limits, as a decider may act at only one."""
    return min(MOST_SAMPLES, max(FEWEST_SAMPLES, times_of_day(ticks)))


def times_of_day(ticks: list[Tick]) -> int:
    return len({(tick.time.time(), tick.phase) for tick in ticks})


def _sample(setup: RunSetup, count: int, dice: np.random.Generator) -> list[int]:
    """Choose a tick of each phase, then each time of day in turn, which finds odd sessions.

    Where the times of day are too many to test, those at which the user's code trades come first.
    """
    ticks, shuffled = setup.ticks, dice.permutation(len(setup.ticks)).tolist()
    if setup.code_decider and times_of_day(ticks) > MOST_SAMPLES:
        traded = _ticks_that_trade(setup)
        shuffled.sort(key=lambda index: ticks[index].time not in traded)
    by_time: dict[object, list[int]] = {}
    for index in shuffled:
        by_time.setdefault((ticks[index].time.time(), ticks[index].phase), []).append(index)
    in_turn = [i for turn in zip_longest(*by_time.values()) for i in turn if i is not None]
    by_phase = {ticks[index].phase: index for index in reversed(in_turn[: len(by_time)])}
    return sorted(list(dict.fromkeys([*by_phase.values(), *in_turn]))[:count])


def _ticks_that_trade(setup: RunSetup) -> set[datetime | None]:
    """Find the ticks of the run's first days whose plans led to an order."""
    steps: list[Step] = []
    with contextlib.suppress(InputError):  # a failure of the user's code is for the replays to show
        setup.engine(setup.decider(StandIn())).run(
            setup.ticks[:_TICKS_TO_FIND_TRADES], steps.append
        )
    orders = [event for step in steps for event in step.events if isinstance(event, Order)]
    signals = [signal for step in steps for signal in step.signals]
    return {order.plan_time for order in orders} | {signal.plan_time for signal in signals}


def _with_inputs(setup: RunSetup, data: Data, chain: Chain | None) -> RunSetup:
    return replace(setup, data=data, market=replace(data.market(), chain=chain))


def _due_ticks(setup: RunSetup, ticks: list[Tick]) -> Trace:
    """The ticks that the bars give over the same span, on a clock that stands at the last."""
    due = ticks_for(setup.config, setup.data, now=ticks[-1].time)
    return [f"[{stamp(tick.time)}] {tick.phase}" for tick in due if tick.time >= ticks[0].time]


def _trace_or_error(walk: Walk, setup: RunSetup, ticks: list[Tick]) -> Trace:
    """Walk the ticks. A failure is a trace too, as code may fail once a later row is gone."""
    try:
        return walk(setup, ticks)
    except InputError as error:
        return [str(error)]


def _difference(original: Trace, other: Trace) -> str | None:
    for was, now in zip_longest(original, other, fillvalue="(nothing)"):
        if was != now:
            return f"  was: {was[:300]}\n  now: {now[:300]}"
    return None


def walks_of(setup: RunSetup) -> dict[str, Walk]:
    """Give the ways to replay a run, each named for what it records."""
    walks: dict[str, Walk] = {"data on offer": data_on_offer, "model requests": _requests}
    if setup.code_decider:
        walks[f"decisions of {setup.config.decider_name}"] = _decisions
    return walks


def data_on_offer(setup: RunSetup, ticks: list[Tick]) -> Trace:
    """Record all that a view offers at the last tick, whether or not the decider uses it."""
    view = View(setup.market, ticks[-1], Book())
    offered: dict[str, object] = {
        "prices": (view.last_price, view.day_open, view.nifty_today()),
        "hours": str(view.hours),
        "expiries": (view.days_to_expiry, view.expiries()),
        "candles": view.bars(_ROWS)[::-1],
        "minutes": view.minutes(_ROWS).to_frame().to_numpy().tolist()[::-1],
        "hourly": view.hourly(_ROWS)[::-1],
        "daily": view.daily(_ROWS)[::-1],
        "nifty_daily": view.nifty_daily(_ROWS)[::-1],
        "news": (view.news(), view.timed_news(), view.news(since=view.time - timedelta(days=1))),
        "sentiment": view.sentiment(),
        "transcripts": view.transcripts(),
        **{f"series {name}": view.series(name, _ROWS)[::-1] for name in view.series_names},
    }
    traded = setup.market.chain.expiries if setup.market.chain else {}
    if "option" in traded:
        offered["option chain"] = view.chain()
        offered["options' candles"] = [view.bars(_ROWS, contract=q)[::-1] for q in view.chain(0)]
    if "future" in traded:
        offered["future's candles"] = view.bars(_ROWS, contract="FUT")[::-1]
    return [f"[{stamp(view.time)}] {name}: {value}" for name, value in offered.items()]


def _requests(setup: RunSetup, ticks: list[Tick]) -> Trace:
    model = StandIn()
    decider = setup.model_decider(model)
    setup.engine(decider).run(ticks, lambda step: None)
    return _questions(model)


def _decisions(setup: RunSetup, ticks: list[Tick]) -> Trace:
    """The plans of a decider in code, its questions to the model, and its orders and fills."""
    model = StandIn()
    steps: list[Step] = []
    # Start from the morning, or with short ticks the decider might never hold anything.
    today, first = ticks[-1].time.date(), ticks[0].time
    ticks = [one for one in setup.ticks if one.time < first and one.time.date() == today] + ticks
    setup.engine(setup.decider(model)).run(ticks, steps.append)
    plans = [f"[{stamp(step.time)}] {step.decision.plan!r}" for step in steps]
    events = [f"[{stamp(event.time)}] {event}" for step in steps for event in step.events]
    return _questions(model) + plans + events


def _questions(model: StandIn) -> Trace:
    return [
        f"[{asked.tag}] {line}"
        for asked in model.asked
        for message in asked.messages
        for line in message["content"].split("\n")
    ]
