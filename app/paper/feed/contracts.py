"""The bars of futures and options, from a broker or from files, into the journal.

A run of plans takes those that its orders and its verdict need. A basket's decider may look at any
contract, so its run takes all that the files have, or a broker's near the money.
"""

import contextlib
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.accounting import ContractSource, Rates
from app.dataio.contracts.days import AllDays
from app.dataio.contracts.source import open_chain
from app.dataio.contracts.store import BarStore, ContractDay
from app.dataio.options import CONTRACT_INPUTS
from app.dataio.readers import find_input
from app.errors import ServerError
from app.fetch.source import DAY, PRICES, Listing, Unavailable, attempt
from app.market.chain import Bar, Chain, ChainDay
from app.market.clock import Tick, stamp
from app.models import BasketPlan, Book
from app.models.instruments import Contract, instrument_of
from app.models.orders import MINUTE
from app.paper.feed.bars import ServiceFeed
from app.paper.feed.folder import sizes_and_times
from app.paper.journal.contract_bars import bars_of_rows
from app.paper.journal.entries import NewContractBars, NewExpiries
from app.paper.recorder import Recorder
from app.wording import count

FURTHEST_MOVE = timedelta(days=6)  # of an expiry; a week later is the next expiry
LOOK_BACK = 7 * DAY  # before the first tick, whose quotes are compared with the day before
CHAIN_TIME = timedelta(seconds=40)  # spent at most on the contracts near the money, at a tick
MOST_STRIKES = 20  # on each side of the money
GRACE = timedelta(seconds=20)  # after which a minute with no bar is taken to have had no trade


class ContractIntake:
    """The calls that the loop makes on every intake. A run on the index needs none of them."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._state = recorder, recorder.state

    def look(self, book: Book) -> None:
        """Take in what has arrived. This comes before each look at the index."""

    def before_asking(self, tick: Tick) -> None:
        """Take in what only a decider needs."""

    def record(self, days: set[ContractDay]) -> None:
        """Take in the bars of these contracts on these days, for a run of plans."""

    def symbol_of(self, contract: Contract) -> str | None:
        """The broker's trading symbol."""
        return None


class PlansFromFiles(ContractIntake):
    def __init__(self, recorder: Recorder, files: ContractSource, trade: str, rates: Rates) -> None:
        super().__init__(recorder)
        self._files = replace(files, growing=self._state.is_forward)
        self._trade, self._rates = trade, rates
        self._store: BarStore | None = None

    def record(self, days: set[ContractDay]) -> None:
        with self._recorder.reading("The contract files"):
            self._record(days)

    def _record(self, days: set[ContractDay]) -> None:
        recorder, state, trade = self._recorder, self._state, self._trade
        if self._store is None or state.is_forward:  # a live run's files grow
            self._store = open_chain(
                state.index, trade, self._files, None, self._rates.contract_lot
            )
        store, known = self._store, state.contracts.expiries.get(trade, {})
        if new := {day: seen for day, seen in store.expiries.items() if day not in known}:
            recorder.record(NewExpiries(at=recorder.now(), of=trade, known_from=new))
        store.load(days)
        for contract, day in sorted(days):
            now, rows = recorder.now(), store.bars_of(contract)
            first = max(state.contracts.last_time(contract, day) + MINUTE, _start_of(day))
            span = np.array([first, min(_start_of(day + DAY), _minute_of(now))], "datetime64[s]")
            if len(rows := rows[slice(*rows["datetime"].searchsorted(span))]):
                bars, minutes = [(contract, bars_of_rows(rows))], int(rows["minutes"][0])
                recorder.record(NewContractBars(at=now, bars=bars, minutes=minutes))


class BasketsFromFiles(ContractIntake):
    """The intake from a rehearsal's stored `chain`, or from `files` that a program appends to."""

    def __init__(
        self, recorder: Recorder, files: ContractSource, rates: Rates, chain: Chain | None
    ) -> None:
        super().__init__(recorder)
        options = replace(files.options, minute_labels=files.options.minute_labels or "start")
        self._files = replace(files, options=options, growing=True)
        self._rates, self._chain = rates, chain
        self._read_as: object = None  # the files' sizes and times, when they were last read
        self._late: set[tuple[Contract, datetime]] = set()

    def look(self, book: Book) -> None:
        state = self._state
        if self._chain:
            self._take(self._chain, state.contracts.until)
            return
        files, folder = self._files.files, self._files.data_dir
        with self._recorder.reading("The contract files"):
            found = (files.get(n) or (folder and find_input(folder, n)) for n in CONTRACT_INPUTS)
            if (stamps := list(map(sizes_and_times, found))) != self._read_as:
                days = self._files.days(state.index, state.calendar, self._rates.contract_lot)
                has_more = self._take(days, datetime.min)
                self._read_as = None if has_more else stamps

    def _take(self, source: Chain | AllDays, since: datetime) -> bool:
        """Journal the finished bars from `since` on. True if today has others, not yet finished."""
        recorder, contracts, now = self._recorder, self._state.contracts, self._recorder.now()
        expiries = {
            instrument: new
            for instrument, listed in source.expiries.items()
            if (new := _newly_listed(listed, contracts.expiries.get(instrument, {}), now))
            or instrument not in contracts.expiries
        }
        bars, has_more = [], False
        for day in self._days(since.date(), now.date()):
            stored = source.day(day) if isinstance(source, Chain) else source.read(day)
            if stored.contracts:
                times = stored.columns["time"]
                finished = times <= np.datetime64(now - MINUTE)
                bars += self._new(stored, day, finished & (times >= np.datetime64(since, "s")))
                has_more = not finished.all()
        if bars or expiries:
            recorder.record(NewContractBars(at=now, expiries=expiries, bars=bars))
        return has_more

    def _days(self, first: date, today: date) -> Iterator[date]:
        state = self._state
        if state.ticks:
            first = max(first, state.ticks[-1].time.date())
        else:
            eve = state.day_before(state.start.first_tick) or state.start.first_tick.date()
            first = max(first, eve, state.start.first_tick.date() - LOOK_BACK)
        return (first + count * DAY for count in range((today - first).days + 1))

    def _new(
        self, stored: ChainDay, day: date, wanted: NDArray[np.bool_]
    ) -> list[tuple[Contract, list[Bar]]]:
        """Pick the new bars, except those that would change a past tick or an announced order."""
        state, rows = self._state, np.flatnonzero(wanted)
        rows = rows[stored.columns["time"][rows].argsort(kind="stable")]
        every = map(Bar, *(stored.columns[name][rows].tolist() for name in Bar._fields))
        new, late, settled = defaultdict(list), set(), state.settled
        for code, bar in zip(stored.codes[rows].tolist(), every, strict=True):
            contract = stored.contracts[code]
            if bar.time > state.contracts.last_time(contract, day):
                if bar.time >= settled:
                    new[contract].append(bar)
                elif (contract, bar.time) not in self._late:
                    late.add((contract, bar.time))
        if late:
            self._late |= late
            first = stamp(min(time for _, time in late))
            some = count(len(late), "contract bar")
            self._recorder.say(
                f"{some}, from {first}, came after later ones were acted on: not used."
            )
        return list(new.items())


class _FromBroker(ContractIntake, ABC):
    """An intake that keeps the broker's list, and asks for one contract's day at a time."""

    def __init__(self, recorder: Recorder, feed: ServiceFeed, instruments: set[str]) -> None:
        super().__init__(recorder)
        self._feed, self._instruments = feed, instruments
        self._topic = f"{feed.name} ({' and '.join(f'{one}s' for one in sorted(instruments))})"
        self._listings: dict[Contract, Listing] = {}
        self._listed_on: date | None = None

    def symbol_of(self, contract: Contract) -> str | None:
        return listing.symbol if (listing := self._listings.get(contract)) else None

    @abstractmethod
    def _note_expiries(self) -> None:
        """Journal how the expiries in the broker's list have changed."""

    def _list(self) -> None:
        """Read the broker's list of contracts, once a day."""
        index, today = self._state.index, self._recorder.now().date()
        if self._listed_on == today:
            return
        self._listings = {
            Contract(index, row.expiry, row.kind, 0.0 if row.kind == "FUT" else row.strike): row
            for row in attempt(partial(self._feed.source.listings, index))
            if instrument_of(row.kind) in self._instruments
        }
        if not self._listings:
            raise Unavailable(f"it lists no {index} {max(self._instruments)}s")
        self._listed_on = today
        self._note_expiries()

    def _changes_in_expiries(
        self, instrument: str
    ) -> tuple[dict[date, datetime], dict[date, date]]:
        """The expiries that are new, and those that NSE has moved, as for a new holiday."""
        state, now = self._state, self._recorder.now()
        listed = {one.expiry for one in self._listings if instrument_of(one.kind) == instrument}
        earlier = state.contracts.expiries.get(instrument, {})
        new, moved = listed - earlier.keys(), {}
        for gone in sorted(day for day in earlier.keys() - listed if day >= now.date()):
            if near := [(abs(day - gone), day) for day in new if abs(day - gone) <= FURTHEST_MOVE]:
                moved[gone] = min(near)[1]
                new.remove(moved[gone])
        return dict.fromkeys(sorted(new), _start_of(now if earlier else state.start.at)), moved

    def _new_bars(self, contract: Contract, day: date, since: datetime = datetime.min) -> list[Bar]:
        """Ask for the finished bars that the journal lacks, unless there can be none."""
        now, listing = self._recorder.now(), self._listings[contract]
        hours = self._feed.calendar.for_contracts().hours_of_bars(day)
        first = max(self._state.contracts.last_time(contract, day) + MINUTE, hours.open, since)
        if first + MINUTE > min(now, hours.close):
            return []
        return [
            Bar(
                row["datetime"].to_pydatetime(),
                **{column: row[column] for column in PRICES},
                volume=row.get("volume", math.nan),
                open_interest=row.get("oi", math.nan),
                lot=listing.lot,
            )
            for row in self._feed.contract_bars(listing, day, now).to_dict("records")
            if first <= row["datetime"] < hours.close and row.get("volume") != 0
        ]

    @contextlib.contextmanager
    def _asking(self, clears: bool = True) -> Iterator[None]:
        """Announce a broker's failure and go on. If `clears`, a success ends that trouble."""
        try:
            yield
        except (Unavailable, ServerError) as failure:
            text = f"no contract bars ({failure}). They are asked for later."
            self._recorder.trouble(self._topic, text)
        else:
            if clears:
                self._recorder.trouble(self._topic, None)

    def _name_the_unlisted(self, unlisted: set[Contract]) -> None:
        text = None
        if unlisted:
            self._listed_on = None  # the list may grow during the day
            others = f" and {count(len(unlisted) - 1, 'other')}" if len(unlisted) > 1 else ""
            text = (
                f"{self._feed.name} does not list {min(unlisted).name}{others}, which the run "
                "needs. Trades in them cannot be priced. Check the broker's list of contracts."
            )
        self._recorder.trouble("Contracts", text)


class PlansFromBroker(_FromBroker):
    def __init__(self, recorder: Recorder, feed: ServiceFeed, trade: str) -> None:
        super().__init__(recorder, feed, {trade})
        self._trade = trade
        self._finished: set[ContractDay] = set()

    def look(self, book: Book) -> None:
        if self._listed_on != self._recorder.now().date():
            self.record(set())

    def record(self, days: set[ContractDay]) -> None:
        with self._asking():
            self._list()
            if days:
                self._name_the_unlisted(self._record(days))

    def _record(self, days: set[ContractDay]) -> set[Contract]:
        """Journal the bars of these days, and return the contracts that are not listed."""
        recorder, unlisted, today = self._recorder, set(), self._recorder.now().date()
        for contract, day in sorted(days - self._finished):
            if not self._feed.hours(day):
                continue
            if contract in self._listings:
                if bars := self._new_bars(contract, day):
                    recorder.record(NewContractBars(at=recorder.now(), bars=[(contract, bars)]))
            elif day == today or contract not in self._state.contracts.days[day]:
                unlisted.add(contract)
                continue
            if day < today:
                self._finished.add((contract, day))
        return unlisted

    def _note_expiries(self) -> None:
        recorder, now, trade = self._recorder, self._recorder.now(), self._trade
        new, moved = self._changes_in_expiries(trade)
        if new or moved:
            recorder.record(NewExpiries(at=now, of=trade, known_from=new, moved=moved))
        for was, day in moved.items():
            recorder.announce(
                f"{stamp(now)} The {trade}s that were to expire on {was} now expire on {day}. "
                "The run follows them, under the new date."
            )


class BasketsFromBroker(_FromBroker):
    """An intake of the contracts in play each minute, and of those near the money at a tick.

    A reply holds a contract's whole day, so one that is asked for only now and then loses no bar.
    """

    def __init__(self, recorder: Recorder, feed: ServiceFeed, chain: Chain) -> None:
        super().__init__(recorder, feed, {"future", "option"})
        self._chain = chain
        self._in_play: set[Contract] = set()

    def look(self, book: Book) -> None:
        named = self._state.in_play.union(_named_in(book, self._state.index))
        self._in_play = {contract for contract in named if contract.kind != "INDEX"}
        with self._asking():
            self._list()
            self._record_those_in_play()

    def before_asking(self, tick: Tick) -> None:
        recorder, state = self._recorder, self._state
        # At the open, a quote is the last of the day before.
        day = state.day_before(tick.time) if tick.phase == "morning" else tick.time.date()
        deadline, bars = recorder.now() + CHAIN_TIME, []
        with self._asking(clears=False):
            for contract in self._near_the_money(tick):
                if day and recorder.now() < deadline and contract not in self._in_play:
                    bars.append((contract, self._new_bars(contract, day)))
        self._journal(bars, state.contracts.until)

    def _record_those_in_play(self) -> None:
        """Journal the bars of the contracts in play, and the time up to which all have come."""
        state, contracts, now = self._state, self._state.contracts, self._recorder.now()
        listed = sorted(self._in_play & self._listings.keys())
        self._name_the_unlisted({c for c in self._in_play - {*listed} if c.expiry >= now.date()})
        first = (max(contracts.until, state.start.first_tick) - MINUTE).date()
        days = self._feed.calendar.open_days(first, now.date())

        def news_of(contract: Contract) -> list[tuple[Contract, list[Bar]]]:
            since = state.settled if contract in state.in_play else datetime.min
            return [(contract, self._new_bars(contract, day, since)) for day in days]

        def end_of(contract: Contract) -> datetime:
            times = [contracts.last_time(contract, day) for day in days]
            times += [new[-1].time for one, new in bars if one == contract and new]
            return max(times, default=datetime.min) + MINUTE

        bars = [found for contract in listed for found in news_of(contract)]
        whole_until = min(map(end_of, listed), default=_minute_of(now))
        overdue = _minute_of(now - GRACE - (self._feed.source.whole_after - 1) * MINUTE)
        if whole_until < overdue:
            # A contract has not traded, or the broker is late. The future's bars tell which.
            for future in self._nearest_future(now.date()) - {*listed}:
                bars += news_of(future)
                listed.append(future)
            whole_until = max(whole_until, min(overdue, max(map(end_of, listed))))
        self._journal(bars, whole_until)

    def _journal(self, bars: Iterable[tuple[Contract, list[Bar]]], whole_until: datetime) -> None:
        new = [(contract, own) for contract, own in bars if own]
        if new or whole_until > self._state.contracts.until:
            entry = NewContractBars(at=self._recorder.now(), bars=new, whole_until=whole_until)
            self._recorder.record(entry)

    def _nearest_future(self, today: date) -> set[Contract]:
        futures = [one for one in self._listings if one.kind == "FUT" and one.expiry >= today]
        return {min(futures)} if futures else set()

    def _near_the_money(self, tick: Tick) -> list[Contract]:
        """The nearest future and options, nearest first, and as many as the rate limit allows."""
        state = self._state
        price = state.opening.price if state.opening else state.last_bar[state.index].close
        expiry = {one: self._chain.nearest_expiry(one, tick.time) for one in self._instruments}
        nearest = [one for one in self._listings if one.expiry == expiry[instrument_of(one.kind)]]
        nearest.sort(key=lambda one: (one.kind != "FUT", abs(one.strike - price), one))
        affordable = int(CHAIN_TIME.total_seconds() / self._feed.source.pause)
        return nearest[: min(affordable, 1 + 2 * (2 * MOST_STRIKES + 1))]

    def _note_expiries(self) -> None:
        """Journal new expiries. One that moves keeps its first date, by which the log names it."""
        recorder, now = self._recorder, self._recorder.now()
        for instrument in sorted(self._instruments):
            new, moved = self._changes_in_expiries(instrument)
            if new or instrument not in self._state.contracts.expiries:
                recorder.record(NewContractBars(at=now, bars=[], expiries={instrument: new}))
            first_date = {day: was for was, day in moved.items()}
            for one in [one for one in self._listings if instrument_of(one.kind) == instrument]:
                renamed = replace(one, expiry=first_date.get(one.expiry, one.expiry))
                self._listings[renamed] = self._listings.pop(one)
            dates = ", ".join(f"from {was} to {day}" for was, day in moved.items())
            text = (
                f"the expiry has moved {dates}. If that is for a holiday, add it to calendar.toml."
            )
            recorder.trouble(f"The {instrument}s", text if moved else None)


def _named_in(book: Book, index: str) -> Iterator[Contract]:
    """The contracts that a basket holds, has ordered, or is about to order."""
    if book.basket:
        yield from (one.contract for one in book.basket.legs)
        yield from (one.contract for one in book.basket.orders)
    for plan in (answer.plan for answer in book.pending if isinstance(answer.plan, BasketPlan)):
        yield from (leg.contract(index) for leg in plan.legs or ())


def _newly_listed(
    listed: Mapping[date, datetime], known: Mapping[date, datetime], now: datetime
) -> dict[date, datetime]:
    return {day: first for day, first in listed.items() if first <= now and day not in known}


def _start_of(day: date) -> datetime:
    return datetime.combine(day, time.min)


def _minute_of(moment: datetime) -> datetime:
    return moment.replace(second=0, microsecond=0)
