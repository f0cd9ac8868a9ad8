"""The same option chain with another future, or with none."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np

from app.market.bars import PRICES
from app.market.chain import Chain, ChainDay
from app.market.clock import Tick


def chain_with_another_future(chain: Chain, tick: Tick) -> Chain:
    def changed(bars: ChainDay) -> ChainDay:
        unknown = bars.columns["time"] >= np.datetime64(tick.time, "s")
        # A factor for each bar, so that two contracts also change against each other.
        factor = np.where(unknown, np.random.default_rng(0).uniform(0.5, 1.5, len(unknown)), 1.0)
        other = {name: bars.columns[name] * factor for name in (*PRICES, "volume", "open_interest")}
        return ChainDay(bars.contracts, bars.codes, {**bars.columns, **other})

    edited = _edited(chain, tick, changed)
    # A contract that expires today, first seen just too late to count.
    too_late = {tick.time.date(): _listed_before(tick)}
    return replace(
        edited, expiries={kind: {**too_late, **seen} for kind, seen in edited.expiries.items()}
    )


def chain_with_no_future(chain: Chain, tick: Tick) -> Chain:
    def removed(bars: ChainDay) -> ChainDay:
        known = bars.before(tick.time)
        traded, codes = np.unique(known.codes, return_inverse=True)
        return ChainDay(tuple(known.contracts[code] for code in traded), codes, known.columns)

    return _edited(chain, tick, removed)


def _edited(chain: Chain, tick: Tick, edit: Callable[[ChainDay], ChainDay]) -> Chain:
    def read(day: date) -> ChainDay:
        bars = chain.day(day)
        return edit(bars) if bars.contracts and day >= tick.time.date() else bars

    expiries = {
        kind: {expiry: first for expiry, first in seen.items() if first < _listed_before(tick)}
        for kind, seen in chain.expiries.items()
    }
    return replace(chain, read=read, expiries=expiries)


def _listed_before(tick: Tick) -> datetime:
    """A contract that trades at the open was listed before it, though its price is unknown."""
    return tick.time + timedelta(minutes=tick.phase == "morning")
