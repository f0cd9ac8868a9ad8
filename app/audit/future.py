"""The same inputs and option chain with another future, or with none.

The rules for what is unknown at a tick are written again here, on the files' own rows, to test
the alignment, the derived rows and the indicators as well as the view.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial

import numpy as np
import pandas as pd

from app.dataio import Data
from app.dataio.readers import Table
from app.market import session
from app.market.bars import INDICATORS, PRICES
from app.market.calendar import Calendar
from app.market.chain import Chain, ChainDay
from app.market.clock import Tick

# Takes a frame and the rows that are unknown, and gives the frame that replaces it.
Edit = Callable[[pd.DataFrame, "pd.Series[bool]"], pd.DataFrame]


def with_another_future(data: Data, tick: Tick, dice: np.random.Generator) -> Data:
    """Change every value that is unknown at the tick."""
    other = _edited(data, tick, partial(_changed, dice=dice))
    # A contract that expires today, first seen just too late to count.
    return replace(other, expiries=lambda: {tick.time.date(): tick.time, **other.expiries()})


def with_no_future(data: Data, tick: Tick) -> Data:
    """Remove every row that is unknown at the tick, as in a run on live bars."""
    return _edited(data, tick, lambda frame, unknown: frame[~unknown])


def _edited(data: Data, tick: Tick, edit: Edit) -> Data:
    today = tick.time.date()

    def edited(kind: str, table: Table) -> Table:
        frame = edit(table.frame, _unknown(kind, table.frame, tick, data))
        if kind == data.minutes_name and tick.phase == "morning":
            frame = _with_opening_price(frame, table.frame, tick)
        auctions = {day: price for day, price in table.auction_prices.items() if day < today}
        return replace(table, frame=frame.reset_index(drop=True), auction_prices=auctions)

    tables = {name: edited(name, table) for name, table in data.tables.items()}
    series = {name: edited("series", table) for name, table in data.series.items()}
    return replace(
        data.with_tables(tables, series),
        expiries=lambda: {day: seen for day, seen in data.expiries().items() if seen < tick.time},
        moves=lambda: [move for move in data.moves() if move.on <= today],
    )


def _changed(
    frame: pd.DataFrame, unknown: "pd.Series[bool]", dice: np.random.Generator
) -> pd.DataFrame:
    frame = frame.copy()
    # Far enough, and either way, for any rule that peeks to come out differently.
    factor = np.where(unknown, dice.uniform(0.9, 1.1, len(frame)), 1.0)
    if "close" in frame:
        numbers = frame.columns.intersection([*PRICES, *INDICATORS])
        frame[numbers] = frame[numbers].mul(factor, axis="index")
    elif "value" in frame:
        frame["value"] = frame["value"] * factor + (factor - 1)  # so that a zero changes too
    else:
        frame.loc[unknown, frame.select_dtypes(exclude="datetime").columns] = "changed"
    return frame


def _with_opening_price(frame: pd.DataFrame, original: pd.DataFrame, tick: Tick) -> pd.DataFrame:
    """Put back the open of the bar that starts at a morning tick, which alone is known."""
    bar = original[original["datetime"] == tick.time]
    bar = bar.assign(high=bar["open"], low=bar["open"], close=bar["open"])
    return pd.concat([frame[frame["datetime"] != tick.time], bar]).sort_index()


def _unknown(kind: str, frame: pd.DataFrame, tick: Tick, data: Data) -> "pd.Series[bool]":
    time: pd.Series[pd.Timestamp] = frame.select_dtypes("datetime").iloc[:, 0]
    day, today = time.dt.normalize(), pd.Timestamp(tick.time).normalize()
    if kind == data.hourly_name:
        closed = time + pd.Timedelta(hours=1 if data.hourly_labels == "start" else 0)
        return day > today if _day_is_over(tick, data.calendar) else closed > tick.time
    match kind:
        case "nifty_daily":
            return day >= today
        case "news" | "series":
            return (time >= tick.time) | (time == today)  # a bare date may be any hour of it
        case "sentiment" | "transcript":
            return time > tick.time
    return time >= tick.time


def _day_is_over(tick: Tick, calendar: Calendar) -> bool:
    """Tell whether the day has ended. An ordinary close before 15:30 has an auction to come."""
    today = tick.time.date()
    has_closed = tick.time >= calendar.hours_of_bars(today).close
    is_special = bool(calendar.listed.get(today))
    return has_closed and (is_special or tick.time.hour * 60 + tick.time.minute >= session.CLOSE)


def chain_with_another_future(chain: Chain, tick: Tick) -> Chain:
    def changed(bars: ChainDay) -> ChainDay:
        unknown = bars.columns["time"] >= np.datetime64(tick.time, "s")
        # A factor for each bar, so that two contracts also change against each other.
        factor = np.where(unknown, np.random.default_rng(0).uniform(0.5, 1.5, len(unknown)), 1.0)
        other = {name: bars.columns[name] * factor for name in (*PRICES, "volume", "open_interest")}
        return ChainDay(bars.contracts, bars.codes, {**bars.columns, **other})

    edited = _edited_chain(chain, tick, changed)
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

    return _edited_chain(chain, tick, removed)


def _edited_chain(chain: Chain, tick: Tick, edit: Callable[[ChainDay], ChainDay]) -> Chain:
    def read(day: date) -> ChainDay:
        bars = chain.day(day)
        return edit(bars) if bars.contracts and day >= tick.time.date() else bars

    expiries = {
        kind: {expiry: first for expiry, first in seen.items() if first < _listed_before(tick)}
        for kind, seen in chain.expiries.items()
    }
    return replace(chain, read=read, expiries=expiries)


def _listed_before(tick: Tick) -> datetime:
    """Give the time by which a contract must have traded. The open counts in the morning."""
    return tick.time + timedelta(minutes=tick.phase == "morning")
