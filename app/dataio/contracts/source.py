"""Where contract bars come from: the files of a data directory, or else a run's record."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path

from app.dataio.calendars import load_calendar
from app.dataio.contracts.cache import ConvertedFiles, converted_files
from app.dataio.contracts.days import AllDays
from app.dataio.contracts.listing import Listing, LotSize
from app.dataio.contracts.store import (
    BarStore,
    ContractDay,
    Fetched,
    NoContractBars,
    load_chain,
    require_near_index,
)
from app.dataio.readers.finding import find_input
from app.errors import InputError
from app.market.bars import Bars
from app.market.calendar import Calendar
from app.market.chain import Move
from app.settings.reading import DEFAULTS, ReadOptions, flag_of
from app.wording import count, listed

INPUT_OF = {"future": "futures_1m", "option": "options_1m"}
_listing_of = lru_cache(maxsize=4)(Listing)  # a run asks several times, and a year takes a while


@dataclass(frozen=True)
class ContractSource:
    """The contract files of a data directory.

    Args:
        data_dir: The folder that holds `futures_1m` and `options_1m`.
        files: Either input, where it has another name or place.
        options: How to read what could be read two ways.
        calendar: The user's holidays. By default, `calendar.toml` in `data_dir`, if any.
    """

    data_dir: Path | None
    files: Mapping[str, Path] = field(default_factory=dict)
    options: ReadOptions = DEFAULTS
    calendar: Calendar | Path | str | None = None

    def chain(
        self, index: str, instrument: str, lot_size: LotSize | None = None
    ) -> BarStore | None:
        """The index's futures or options, with no bars loaded yet. None where there is no file."""
        if (listing := self._listing(index, instrument)) is None:
            return None
        notes, synthetic, path = listing.notes, listing.synthetic, listing.files.path

        def fetch(days: set[ContractDay]) -> Fetched:
            return listing.read(days, lot_size).apart()

        return BarStore(index, listing.expiries, fetch, notes, synthetic, path, listing.strikes)

    def days(self, index: str, calendar: Calendar, lot_size: LotSize | None = None) -> AllDays:
        """Whatever futures and options there are, to be read a day at a time."""
        listings = (replace(self, calendar=calendar)._listing(index, each) for each in INPUT_OF)
        return AllDays(list(filter(None, listings)), calendar, lot_size)

    def require(
        self, index: str, instrument: str, first_day: date, last_day: date, bars: Bars | None = None
    ) -> None:
        """Refuse files that could price nothing in these days, before a run pays for decisions.

        Given the index's `bars`, also refuse prices that cannot be those of its contracts.
        """
        for each in (each for each in INPUT_OF if instrument in (each, "basket")):
            listing = self._listing(index, each)
            days = [day for day in listing.days if first_day <= day <= last_day] if listing else []
            if listing and days and bars is not None:
                one = dict(list(listing.read(days[0]).apart().items())[:1])
                require_near_index(listing.files.path, one, bars.time, bars.close)
            if days or instrument == "basket":  # a basket may trade only the index
                continue
            if not listing:
                raise self.missing(instrument)
            raise InputError(
                f"{listing.files.path} has {index} {instrument}s from {listing.days[0]} to "
                f"{listing.days[-1]}, but the run is from {first_day} to {last_day}. "
                "Add those days, or choose others with --start and --end."
            )

    def expiries(self, index: str) -> dict[date, datetime]:
        """Each expiry of the index's contracts, with the start of the first bar that showed it."""
        inputs = [self._list(files, "option").settled for files in self._inputs(index)]
        # Past a month whose expiry day is not known, neither is the next expiry.
        limit = min((day for settled in inputs for day in settled.open_months), default=date.max)
        seen: dict[date, datetime] = {}
        for settled in inputs:
            for stated, (first, _) in settled.lives.items():
                # A stated date stays, as nobody knew beforehand that it would be moved.
                day = settled.days[stated] if stated.month_only else stated.day
                seen[day] = min(first, seen.get(day, first))
        return {day: seen[day] for day in sorted(seen) if day < limit}

    def moves(self, index: str) -> list[Move]:
        """The expiries that were moved while their contracts traded."""
        inputs = (self._list(files, "option").settled for files in self._inputs(index))
        return [move for settled in inputs for move in settled.moves]

    def describe(self, index: str) -> list[str]:
        """Lines for `banknifty check`."""
        lines = []
        for files in self._inputs(index):
            listings = [self._list(files, instrument) for instrument in INPUT_OF]
            found = [listing for listing in listings if listing.contracts]
            for listing in found or sorted(listings, key=lambda listing: not listing.unnamed):
                listing.usable()
            details = [line for listing in found for line in _summary(listing)]
            if files.others:
                details.append(f"not used: the rows of {listed(files.others)}")
            if any(listing.synthetic for listing in found):
                details.append("Synthetic contracts: not a real market.")
            details += dict.fromkeys(note for each in found + listings for note in each.notes)
            lines.append(f"{files.path}: {count(len(files.files), 'file')}")
            lines += (f"  {line}" for line in details)
        return lines

    def missing(self, instrument: str) -> NoContractBars:
        name = INPUT_OF[instrument]
        return NoContractBars(
            f"--trade {instrument} needs {name}, and {self.data_dir or 'the data'} has none. Put "
            f"a file or folder of that name in --data-dir, or name one with {flag_of(name)}."
        )

    def _path(self, name: str) -> Path | None:
        if given := self.files.get(name):
            return Path(given)
        return find_input(Path(self.data_dir), name) if self.data_dir else None

    def _inputs(self, index: str) -> list[ConvertedFiles]:
        paths = dict.fromkeys(map(self._path, INPUT_OF.values()))
        return [converted_files(path, index, self.options) for path in paths if path]

    def _listing(self, index: str, instrument: str) -> Listing | None:
        if path := self._path(INPUT_OF[instrument]):
            return self._list(converted_files(path, index, self.options), instrument).usable()
        # Vendors often put futures and options in the same files.
        listings = (self._list(files, instrument) for files in self._inputs(index))
        return next((listing.usable() for listing in listings if listing.contracts), None)

    def _list(self, files: ConvertedFiles, instrument: str) -> Listing:
        calendar = self.calendar
        if not isinstance(calendar, Calendar):
            calendar = load_calendar(calendar, self.data_dir)
        holidays = tuple(day for day in calendar.listed if not calendar.is_open(day))
        return _listing_of(files, instrument, holidays)


def _summary(listing: Listing) -> list[str]:
    contracts, traded, lots = listing.contracts, 0, set[int]()
    for bars in (listing.read(day).bars for day in listing.days):
        traded, lots = traded + len(bars), lots.union(bars["lot"].tolist())
    lines = [
        f"{count(len(contracts), f'{listing.files.index} {listing.instrument}')}, from "
        f"{listing.days[0]} to {listing.days[-1]}: {count(listing.series['rows'].sum(), 'bar')}, "
        f"of which {traded:,} can fill an order",
        f"expiries: {listed(list(listing.expiries), 6)}",
    ]
    if len(contracts) == 1:
        lines[1] = f"contract: {contracts[0].name}"
    elif listing.instrument == "option":
        lines.append(f"strikes: {listing.strikes[0]:g} to {listing.strikes[-1]:g}")
    sizes = ", ".join(map(str, sorted(lots - {0})))
    return [*lines, f"lot sizes: {sizes or 'none in the files, so those of the rates table count'}"]


def open_chain(
    index: str,
    instrument: str,
    source: ContractSource | None,
    record: Path | None,
    lot_size: LotSize | None = None,
) -> BarStore:
    """The bars in `source`, or else those that a run has kept in its `record`."""
    if source and (chain := source.chain(index, instrument, lot_size)):
        return chain
    if record and (chain := load_chain(record, instrument)):
        return chain
    if source:
        raise source.missing(instrument)
    raise NoContractBars(
        f"The run has kept no bars of {index} {instrument}s. "
        f"Give --data-dir, the folder that holds {INPUT_OF[instrument]}."
    )
