"""For baskets, the bars of every future and option: the engine trades on them, so they are kept."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.accounting import ContractSource, Marks, contracts_needed
from app.dataio.contracts import BarStore, ContractDay
from app.dataio.contracts.days import AllDays
from app.dataio.contracts.store import Fetched
from app.dataio.readers import find_input
from app.dataio.readers.finding import data_files
from app.errors import InputError, ServerError
from app.fetch.source import DAY, PRICES, Listing, Unavailable
from app.findings.priced_run import SignalSets
from app.market.chain import Bar, Chain, ChainDay
from app.market.clock import stamp
from app.models.instruments import Contract
from app.paper.feed.bars import MINUTE, ServiceFeed
from app.paper.feed.folder import copy_whole_lines
from app.paper.journal.copies import DataCopies
from app.paper.journal.entries import NewContractBars, NewExpiries, NewRows
from app.paper.recorder import Recorder
from app.results import Run
from app.settings.reading import CONTRACT_INPUTS
from app.settings.verdict import VerdictSettings
from app.wording import count

FURTHEST_MOVE = timedelta(days=6)  # of an expiry. A week on, it would be the next one


class ContractIntake:
    def __init__(
        self,
        feed: ServiceFeed,
        settings: VerdictSettings,
        recorder: Recorder,
        copies: DataCopies,
        recorded: ContractSource,
    ) -> None:
        self._feed, self._settings = feed, settings
        self._copies, self._recorded = copies, recorded
        self._recorder, self._state = recorder, recorder.state
        self._folder = f"{settings.trade}s_1m/"  # each day's bars are one input within it
        self._listings: dict[Contract, Listing] = {}
        self._listed_on: date | None = None
        self._finished: set[ContractDay] = set()

    @property
    def has_bars(self) -> bool:
        return any(name.startswith(self._folder) for name in self._state.tables)

    def look(self, run: Run | None = None) -> None:
        """Note the broker's expiries. Given the run so far, also record the bars that it needs."""
        topic = f"{self._feed.name} ({self._settings.trade}s)"
        try:
            self._list()
            if run:
                self._name_the_unlisted(self._record(self._needed(run)))
        except (Unavailable, ServerError) as failure:
            self._recorder.trouble(
                topic, f"no contract bars ({failure}). They are asked for later."
            )
        else:
            self._recorder.trouble(topic, None)

    def bars(self) -> BarStore:
        """The bars as the verdict will read them. Those that are asked for are recorded first."""
        index, trade = self._state.index, self._settings.trade

        def fetch(days: set[ContractDay]) -> Fetched:
            self._record(days)
            self._copies.write(self._state)
            files = self._recorded.chain(index, trade)
            return files.fetch(days) if files else Fetched(pd.DataFrame(), [])

        self._list()
        return BarStore(index, self._state.expiries[trade], fetch)

    def _record(self, days: set[ContractDay]) -> set[Contract]:
        """Journal the bars of these contracts on these days. Returns those that are not listed."""
        self._list()
        unlisted, today = set(), self._recorder.now().date()
        for contract, day in sorted(days - self._finished):
            if not self._feed.hours(day):
                continue
            if contract in self._listings:
                self._record_day(contract, day)
            elif day == today or not self._last_recorded(contract, day):
                unlisted.add(contract)
                continue
            if day < today:
                self._finished.add((contract, day))
        return unlisted

    def _list(self) -> None:
        now, state, trade = self._recorder.now(), self._state, self._settings.trade
        if self._listed_on == now.date():
            return
        self._listings = {
            Contract(
                state.index, row.expiry, row.kind, row.strike if trade == "option" else 0.0
            ): row
            for row in self._feed.source.listings(state.index)
            if (row.kind == "FUT") == (trade == "future")
        }
        if not self._listings:
            raise Unavailable(f"it lists no {state.index} {trade}s")
        self._listed_on = now.date()
        self._note_expiries({contract.expiry for contract in self._listings})

    def _note_expiries(self, listed: set[date]) -> None:
        """NSE may move a live contract's expiry, as when it declares a holiday."""
        recorder, now, trade = self._recorder, self._recorder.now(), self._settings.trade
        earlier = self._state.expiries[trade]
        new, moved = listed - earlier.keys(), {}
        for gone in sorted(day for day in earlier.keys() - listed if day >= now.date()):
            if near := [(abs(day - gone), day) for day in new if abs(day - gone) <= FURTHEST_MOVE]:
                moved[gone] = min(near)[1]
                new.remove(moved[gone])
        if new or moved:
            since = datetime.combine(now if earlier else self._state.start.at, time.min)
            known_from = dict.fromkeys(sorted(new), since)
            recorder.record(NewExpiries(at=now, of=trade, known_from=known_from, moved=moved))
        for was, day in moved.items():
            recorder.announce(
                f"{stamp(now)} The {trade}s that were to expire on {was} now expire on {day}. "
                "The run follows them, under the new date."
            )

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

    def _needed(self, run: Run) -> set[ContractDay]:
        signals, expiries = SignalSets.of(run), self._state.expiries[self._settings.trade]
        priced = [signals.own, signals.replayed, signals.mirrored, signals.rules]
        marks = Marks.of(run.prices)
        return contracts_needed(self._settings, self._state.index, marks, priced, expiries)

    def _last_recorded(self, contract: Contract, day: date) -> datetime | None:
        if table := self._state.tables.get(f"{self._folder}{day}"):
            names = _columns(contract)
            own = (table.frame[list(names)] == pd.Series(names)).all(axis=1)
            return max(table.frame["datetime"][own], default=None)
        return None

    def _record_day(self, contract: Contract, day: date) -> None:
        now, listing = self._recorder.now(), self._listings[contract]
        close = self._feed.calendar.for_contracts().hours_of_bars(day).close
        last = self._last_recorded(contract, day) or datetime.min
        if last + 2 * MINUTE > min(now, close):  # no later bar has finished
            return
        rows = [
            {"symbol": contract.index, **_columns(contract), "lot": listing.lot}
            | {"datetime": bar["datetime"].isoformat()}
            | {column: bar[column] for column in (*PRICES, "volume")}
            for bar in self._feed.contract_bars(listing, day, now).to_dict("records")
            if last < bar["datetime"] < close
        ]
        if rows:
            name, source = f"{self._folder}{day}", self._feed.name
            self._recorder.record(NewRows(at=now, source=source, input=name, keys=[], rows=rows))


def _columns(contract: Contract) -> dict[str, Any]:
    return {"expiry": str(contract.expiry), "type": contract.kind, "strike": contract.strike}


LOOK_BACK = 7 * DAY  # before the first tick, whose quotes are compared with the day before


class ChainIntake:
    """From a rehearsal's stored `chain`, or else from the `files` that a program appends to."""

    def __init__(self, recorder: Recorder, files: ContractSource, chain: Chain | None) -> None:
        self._recorder, self._state = recorder, recorder.state
        self._files, self._chain = files, chain
        self._read_as: dict[Path, object] = {}  # what changes when the file does
        self._late: set[tuple[Contract, datetime]] = set()

    def look(self) -> None:
        if self._chain:
            self._take(self._chain, self._state.contracts.until)
            return
        try:
            self._read_the_folder()
        except (InputError, OSError) as error:
            self._recorder.trouble("The contract files", str(error))
        else:
            self._recorder.trouble("The contract files", None)

    def _read_the_folder(self) -> None:
        """Only the files that have changed, so that months of earlier ones cost nothing."""
        stamps, copies = {}, {}
        with tempfile.TemporaryDirectory() as scratch:
            for name, found, path in self._contract_files():
                status = path.stat()
                if self._read_as.get(path) != (now := (status.st_mtime_ns, status.st_size)):
                    stamps[path] = now
                    if copy_whole_lines(path, Path(scratch) / path.relative_to(found.parent)):
                        copies[name] = Path(scratch, found.name)
            labels = self._files.options.minute_labels or "start"
            source = ContractSource(
                None, copies, replace(self._files.options, minute_labels=labels)
            )
            try:
                has_more = self._take(
                    source.days(self._state.index, self._state.calendar), datetime.min
                )
            except InputError as error:
                raise InputError(str(error).replace(scratch, str(self._files.data_dir))) from None
        if not has_more:
            self._read_as |= stamps

    def _contract_files(self) -> Iterator[tuple[str, Path, Path]]:
        folder = self._files.data_dir
        for name in CONTRACT_INPUTS:
            if found := self._files.files.get(name) or (folder and find_input(folder, name)):
                for path in data_files(found) if found.is_dir() else [found]:
                    yield name, found, path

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
        """A bar that would change a tick or an order that is already out is left out."""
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


def _newly_listed(
    listed: Mapping[date, datetime], known: Mapping[date, datetime], now: datetime
) -> dict[date, datetime]:
    return {day: first for day, first in listed.items() if first <= now and day not in known}
