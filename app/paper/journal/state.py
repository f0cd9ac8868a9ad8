"""The state of a run, built from its journal's entries alone.

A live run, a restart and `verify` each apply the same entries in the same order, so each has the
same data at every tick.
"""

import hashlib
from bisect import bisect_left, insort
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from app.backtest.setup import CLOSING_LEAD
from app.dataio import Data, assemble
from app.dataio.options import inputs_of
from app.dataio.readers import Table
from app.market.bars import Bars
from app.market.clock import Tick, ticks_of
from app.models import Phase
from app.models.instruments import Contract
from app.models.orders import MINUTE
from app.paper.journal import entries
from app.paper.journal.contract_bars import ContractBars
from app.paper.journal.entries import IndexBar, IndexFill, Open, Ticket
from app.paper.journal.file import SERIES, Journal, Link, load_history

TEXT_TIMES = {
    "news": "datetime_ist",
    "sentiment": "predicted_for",
    "transcript": "prediction_for",
}
RECENT = timedelta(days=14)  # longer than any run of holidays
_MOST_UNJOINED = 60
_NO_BARS = Bars(np.empty(0, "datetime64[s]"), *np.empty((4, 0)))


def minutes_name(index: str) -> str:
    return f"{index.lower()}_1m"


def time_column(name: str) -> str:
    return "expiry" if name == "expiries" else TEXT_TIMES.get(name, "datetime")


def one_by_one(bars: Bars) -> list[IndexBar]:
    return list(map(IndexBar, *(getattr(bars, name).tolist() for name in IndexBar._fields)))


def row_key(*values: object) -> str:
    return hashlib.sha256(repr(list(map(str, values))).encode()).hexdigest()[:16]


@dataclass
class Told:
    """The instructions that the user has had in one trade, and the holdings that follow."""

    trade: str
    tickets: dict[str, Ticket] = field(default_factory=dict)  # by id, oldest first
    declined: set[str] = field(default_factory=set)  # each reason that was given for no order
    held: dict[Contract, int] = field(default_factory=dict)  # units, negative if sold
    lot: dict[Contract, int] = field(default_factory=dict)  # units in one lot
    _resting: dict[tuple[Contract, str], Ticket] = field(default_factory=dict)

    def copy(self) -> "Told":
        parts = self.tickets.copy(), self.declined.copy(), self.held.copy(), self.lot.copy()
        return Told(self.trade, *parts, self._resting.copy())

    def add(self, ticket: Ticket) -> None:
        contract, units = ticket.contract, ticket.units * (1 if ticket.side == "buy" else -1)
        self.tickets[ticket.id] = ticket
        self.lot[contract] = ticket.lot_size
        if ticket.rests:
            self._resting.pop((contract, ticket.purpose), None)
            if ticket.action in ("place", "move"):
                self._resting[contract, ticket.purpose] = ticket
            if ticket.action != "filled":
                return
        change = -units if ticket.action == "cancel" else units
        if left := self.held.pop(contract, 0) + change:
            self.held[contract] = left

    def resting_on(self, day: date) -> dict[tuple[Contract, str], Ticket]:
        """The stops and targets that stand, by contract and purpose. They lapse overnight."""
        return {key: one for key, one in self._resting.items() if one.due.date() == day}

    def move_expiries(self, moved: Mapping[date, date]) -> None:
        for contract in [one for one in self.held if one.expiry in moved]:
            renamed = replace(contract, expiry=moved[contract.expiry])
            self.held[renamed], self.lot[renamed] = self.held.pop(contract), self.lot[contract]


class LiveState:
    def __init__(self, journal: Journal, start: entries.Start) -> None:
        self.start, self.latest, self.directory = start, start.at, journal.directory
        self.index: str = start.config["index"]
        self.every: int = start.config["every"]
        self.calendar = start.calendar
        self.baskets: bool = start.settings["baskets"]
        self.is_forward = start.mode == "forward"
        self.terms: entries.NewTerms | None = None
        self.length = 0  # how many entries have been applied
        # How many of them an earlier release wrote, and the time of the last of those.
        self.old_entries, self.old_until = 0, datetime.min

        self.history = load_history(journal, start.inputs)
        self.tables = dict(self.history)
        self._bars: dict[str, Bars] = {}
        # Joined to `_bars` only now and then, as that copies the whole history.
        self._newer_bars: dict[str, list[IndexBar]] = defaultdict(list)
        self.last_bar: dict[str, IndexBar] = {}
        for index in {self.index, "NIFTY"}:
            table = self.tables.get(minutes_name(index))
            self._bars[index] = Bars.of(table.frame) if table else _NO_BARS
            if len(self._bars[index]):
                [self.last_bar[index]] = one_by_one(self._bars[index][-1:])
        self.history_ends = {index: bar.time for index, bar in self.last_bar.items()}
        self._opening: Open | None = None
        self.contracts = ContractBars()
        self.ignored: set[tuple[str, IndexBar]] = set()
        self.row_keys: dict[str, set[str]] = defaultdict(set)
        self.lateness: deque[float] = deque(maxlen=375)  # seconds, of the latest bars

        self.ticks: list[Tick] = []
        self.missed = 0
        self.fills: deque[IndexFill] = deque(maxlen=32)  # more than two ticks can have
        self.orders: list[entries.NewOrders] = []
        self.told: dict[str, Told] = {}  # by trade
        self.open_trades: set[str] = set()  # those in which the user was told to hold something
        self.last_trade = ""
        self._ordered_since_tick: set[Contract] = set()
        self._reached_at_last_order = datetime.min
        self.troubles: dict[str, str] = {}
        self._tick_hashes: dict[datetime, str] = {}

    def apply(self, line: Link) -> None:
        entry = line.entry
        self.latest, self.length = entry.at, line.number
        match entry:
            case entries.NewTerms():
                self.terms = entry
            case entries.NewCalendar():
                self.calendar = entry.calendar
            case entries.NewExpiries():
                self._add_expiries(entry)
            case entries.FirstPrice():
                self._opening = entry.open
            case entries.NewBars():
                self._add_bars(entry)
            case entries.IgnoredBars():
                self.ignored.update((entry.index, bar) for bar in entry.bars)
            case entries.NewRows():
                self._add_rows(entry)
            case entries.NewContractBars():
                self.contracts.add(entry)
            case entries.TickAnswer():
                if self.baskets:
                    self.contracts.forget_before(self.day_before(entry.tick.time) or date.min)
                self._ordered_since_tick = set()
                self.ticks.append(entry.tick)
                self.missed += entry.decision.missed
                self._tick_hashes[entry.tick.time] = line.hash
            case entries.NewFill():
                self.fills.append(entry.fill)
            case entries.NewOrders():
                self._add_orders(entry)
            case entries.Trouble(text=None):
                self.troubles.pop(entry.topic, None)
            case entries.Trouble(text=str(text)):
                self.troubles[entry.topic] = text
        if self.is_old:
            self.old_entries, self.old_until = line.number, entry.at

    @property
    def is_old(self) -> bool:
        """True if an earlier release wrote every entry so far."""
        return self.start.format_version < 3 and self.terms is None

    @property
    def end(self) -> datetime:
        """The time from which no bar is played."""
        return self.terms.end if self.terms else datetime.max

    @property
    def held(self) -> dict[Contract, int]:
        """The units that the orders so far add up to. They are negative if sold."""
        trades = (self.told[trade] for trade in sorted(self.open_trades))
        return {contract: units for told in trades for contract, units in told.held.items()}

    @property
    def in_play(self) -> set[Contract]:
        """The contracts whose earlier bars have led to orders, and so must not change."""
        return self._ordered_since_tick.union(self.held)

    def up_to(self, time: datetime, phase: Phase) -> dict[str, str]:
        """The checkpoint's fingerprint, which ties it to this journal."""
        return {"journal": self._tick_hashes.get(time, "")}

    @property
    def last_tick(self) -> datetime:
        return self.ticks[-1].time if self.ticks else self.start.first_tick

    @property
    def settled(self) -> datetime:
        """The time before which a new bar of the traded index would change what was announced.

        A fill's own bar may still be to come, as a gap fills at the open of an unfinished one.
        """
        last_tick = self.ticks[-1].time if self.ticks else datetime.min
        return max([last_tick, self._reached_at_last_order, *(fill.time for fill in self.fills)])

    @property
    def opening(self) -> Open | None:
        """The traded index's first price today, until a finished bar takes its place."""
        opening, last = self._opening, self.last_bar.get(self.index)
        return opening if opening and (last is None or last.time < opening.time) else None

    @property
    def waits_for_contracts(self) -> bool:
        """True while the bars of a basket's contracts lag behind those of the index."""
        last, contracts = self.last_bar.get(self.index), self.contracts
        is_live = self.is_forward and self.baskets and contracts.expiries
        return bool(is_live and last and last.time >= contracts.until)

    def reached(self) -> datetime:
        """The time up to which the feed has delivered all that is traded."""
        if self.waits_for_contracts:
            return self.contracts.until
        if opening := self.opening:
            return opening.time
        if (last := self.last_bar.get(self.index)) is None:
            return datetime.min
        end = last.time + MINUTE
        parts = self.calendar.hours_of_bars(end.date()).parts
        # No bar is due between the parts of a split session.
        return next((b[0] for a, b in pairwise(parts) if a[1] == end), end)

    def bars(self, index: str, since: datetime = datetime.min, opening: Open | None = None) -> Bars:
        """The index's bars. An `opening` price stands in for its unfinished bar."""
        if since == datetime.min or len(self._newer_bars[index]) > _MOST_UNJOINED:
            self._bars[index] = _joined(self._bars[index], self._newer_bars.pop(index, []))
        older, newer = self._bars[index], self._newer_bars[index]
        newer = newer[bisect_left(newer, (since,)) :]
        if opening:
            newer.append(IndexBar(opening.time, *[opening.price] * 4))
        return _joined(older[older.count_before(since) :], newer)

    def bars_by_time(self, index: str, since: datetime) -> dict[datetime, IndexBar]:
        return {bar.time: bar for bar in one_by_one(self.bars(index, since))}

    def day_before(self, moment: datetime, within: timedelta = RECENT) -> date | None:
        """The last date before that of `moment` on which the traded index has bars."""
        bars = self.bars(self.index, moment - within)
        row = bars.count_before(datetime.combine(moment, time.min))
        return bars.time[row - 1].item().date() if row else None

    def next_tick(self, now: datetime) -> Tick | None:
        """The first tick by `now` that has not been taken. A backtest finds the same ones."""
        after = self.last_tick
        # The first tick's news reaches back to the trading day before, however long ago.
        eve = None if self.ticks else self.day_before(after, after - datetime.min)
        starts = self.bars(self.index, datetime.combine(eve or after, time.min), self.opening).time
        for tick in ticks_of(starts, self.calendar, self.every, CLOSING_LEAD, now):
            if self.ticks and tick.time > after:
                return tick._replace(since=after)
            if not self.ticks and tick.time >= after:
                return tick
        return None

    def data(self) -> Data:
        """The data as a backtest has it. An opening price stands in for its unfinished bar.

        No decider or fill sees more of that bar than its open: both stop at the tick.
        """
        tables = self.inputs(self.opening)
        series = {n.removeprefix(SERIES): t for n, t in tables.items() if n.startswith(SERIES)}
        plain = [name for name in tables if name in inputs_of(self.index)]
        expiries: dict[date, datetime] = {}
        # A rehearsal's `start` has every expiry, and a basket's decider prefers the user's list.
        if self.is_forward and not (self.baskets and "expiries" in tables):
            for instrument in sorted(self.contracts.expiries):
                expiries |= self.contracts.expiries[instrument]
        moved = self.contracts.moved
        expiries = {moved.get(day, day): at for day, at in (expiries | self.start.expiries).items()}
        return assemble(
            {name: tables[name] for name in plain},
            self.start.hourly_labels,
            index=self.index,
            calendar=self.calendar,
            series=series,
            expiries=expiries.copy,
        )

    def inputs(self, opening: Open | None = None) -> dict[str, Table]:
        """The inputs that have rows, by name."""
        tables = dict(self.tables)
        for index in self._bars:
            name = minutes_name(index)
            frame = self.bars(index, opening=opening if index == self.index else None).to_frame()
            if name in self.start.inputs and self.start.inputs[name].synthetic:
                frame["synthetic"] = True
            tables[name] = _with_frame(tables.get(name), name, frame)
        return {name: t for name, t in tables.items() if len(t.frame)}

    def _add_bars(self, entry: entries.NewBars) -> None:
        for bar in entry.bars:
            insort(self._newer_bars[entry.index], bar)
            self.last_bar[entry.index] = max(bar, self.last_bar.get(entry.index, bar))
        newest = entry.bars[-1].time
        if entry.index == self.index and newest >= self.start.first_tick:
            self.lateness.append((entry.at - newest - MINUTE).total_seconds())

    def _add_expiries(self, entry: entries.NewExpiries) -> None:
        self.contracts.add_expiries(entry)
        for trade in self.open_trades:
            self.told[trade].move_expiries(entry.moved)

    def _add_orders(self, entry: entries.NewOrders) -> None:
        self.orders.append(entry)
        told = self.told.setdefault(entry.trade, Told(entry.trade))
        for ticket in entry.orders:
            told.add(ticket)
            self._ordered_since_tick.add(ticket.contract)
        if entry.declined:
            told.declined.add(entry.declined)
        (self.open_trades.add if told.held else self.open_trades.discard)(entry.trade)
        self.last_trade = max(self.last_trade, entry.trade)
        self._reached_at_last_order = self.reached()

    def _add_rows(self, entry: entries.NewRows) -> None:
        self.row_keys[entry.input].update(entry.keys)
        if not entry.rows:
            return
        table, column = self.tables.get(entry.input), time_column(entry.input)
        frame = pd.DataFrame(entry.rows)
        frame[column] = pd.to_datetime(frame[column], format="ISO8601")
        if table and len(table.frame):
            frame = pd.concat([table.frame, frame])
        frame = frame.sort_values(column, kind="stable", ignore_index=True)
        self.tables[entry.input] = _with_frame(table, entry.input, frame)


def _with_frame(table: Table | None, name: str, frame: pd.DataFrame) -> Table:
    return replace(table, frame=frame) if table else Table(frame, Path(name))


def _joined(bars: Bars, more: list[IndexBar]) -> Bars:
    """Insert `more`, which is in order of time and may fill holes in `bars`."""
    if not more:
        return bars
    columns = list(zip(*more, strict=True))
    rows = bars.time.searchsorted(np.array(columns[0], bars.time.dtype))
    pairs = zip(IndexBar._fields, columns, strict=True)
    return Bars(*(np.insert(getattr(bars, name), rows, values) for name, values in pairs))
