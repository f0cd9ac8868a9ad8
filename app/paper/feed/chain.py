"""For baskets, the bars of every future and option: the engine trades on them, so they are kept."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from app.accounting import ContractSource
from app.dataio.contracts.days import AllDays
from app.dataio.readers import find_input
from app.dataio.readers.finding import data_files
from app.errors import InputError
from app.fetch.feeds import MINUTE
from app.fetch.folder import copy_whole_lines
from app.fetch.source import DAY
from app.market.chain import Bar, Chain, ChainDay
from app.market.clock import stamp
from app.models.instruments import Contract
from app.paper.journal.entries import NewContractBars
from app.paper.journal.recorder import Recorder
from app.settings.reading import CONTRACT_INPUTS
from app.wording import count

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
