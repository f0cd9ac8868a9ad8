"""The sources of contract bars: the files of a data directory, or else a run's record."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path

from app.dataio.calendars import load_calendar
from app.dataio.contracts.cache import ConvertedFiles, converted_files
from app.dataio.contracts.catalog import Catalog, LotSize
from app.dataio.contracts.converting import Request
from app.dataio.contracts.days import AllDays
from app.dataio.contracts.store import (
    BarStore,
    ContractDay,
    Fetched,
    NoContractBars,
    load_chain,
    require_near_index,
)
from app.dataio.options import DEFAULTS, ReadOptions, flag_of
from app.dataio.readers.conventions import Closes
from app.dataio.readers.finding import find_input
from app.errors import InputError
from app.market.bars import Bars
from app.market.calendar import Calendar
from app.market.chain import Move
from app.wording import count, listed

INPUT_OF = {"future": "futures_1m", "option": "options_1m"}
_catalog_of = lru_cache(maxsize=4)(Catalog)  # a run asks several times, and a year is slow to list


@dataclass(frozen=True)
class ContractSource:
    """The contract files of a data directory.

    Args:
        data_dir: The folder that holds `futures_1m` and `options_1m`.
        files: Either input, where it has another name or place.
        options: How to read what could be read two ways.
        calendar: The user's holidays. By default, `calendar.toml` in `data_dir`, if any.
        growing: Whether a program is appending to the files, so that only whole lines count.
    """

    data_dir: Path | None
    files: Mapping[str, Path] = field(default_factory=dict)
    options: ReadOptions = DEFAULTS
    calendar: Calendar | Path | str | None = None
    growing: bool = False

    def chain(
        self, index: str, instrument: str, lot_size: LotSize | None = None
    ) -> BarStore | None:
        """The index's futures or options, with no bars loaded yet. None where there is no file."""
        if (catalog := self._catalog(index, instrument)) is None:
            return None
        notes, synthetic, path = catalog.notes, catalog.synthetic, catalog.files.path

        def fetch(days: set[ContractDay]) -> Fetched:
            return catalog.read(days, lot_size).apart()

        return BarStore(index, catalog.expiries, fetch, notes, synthetic, path, catalog.strikes)

    def days(self, index: str, calendar: Calendar, lot_size: LotSize | None = None) -> AllDays:
        """Open all the index's futures and options, to be read a day at a time."""
        catalogs = (
            replace(self, calendar=calendar)._catalog(index, each, optional=True)
            for each in INPUT_OF
        )
        return AllDays(list(filter(None, catalogs)), calendar, lot_size)

    def require(
        self, index: str, instrument: str, first_day: date, last_day: date, bars: Bars | None = None
    ) -> None:
        """Refuse files that could price nothing in these days, before a run pays for decisions.

        Given the index's `bars`, also refuse prices that cannot be those of its contracts.
        """
        for each in (each for each in INPUT_OF if instrument in (each, "basket")):
            catalog = self._catalog(index, each, optional=instrument == "basket")
            days = [day for day in catalog.days if first_day <= day <= last_day] if catalog else []
            if catalog and days and bars is not None:
                one = dict(list(catalog.read(days[0]).apart().items())[:1])
                require_near_index(catalog.files.path, one, bars.time, bars.close)
            if days or instrument == "basket":  # a basket may trade only the index
                continue
            if not catalog:
                raise self.missing(instrument)
            raise InputError(
                f"{catalog.files.path} has {index} {instrument}s from {catalog.days[0]} to "
                f"{catalog.days[-1]}, but the run is from {first_day} to {last_day}. "
                "Add those days, or choose others with --start and --end."
            )

    def expiries(self, index: str) -> dict[date, datetime]:
        """Each expiry of the index's contracts, with the start of the first bar that showed it."""
        inputs = [self._list(files, "option").settled for files in self._inputs(index)]
        # The list ends at a month whose expiry day is unknown, or a later one would seem the next.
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
            catalogs = [self._list(files, instrument) for instrument in INPUT_OF]
            found = [catalog for catalog in catalogs if catalog.contracts]
            for catalog in found or sorted(catalogs, key=lambda catalog: not catalog.unnamed):
                catalog.usable()
            details = [line for catalog in found for line in _summary(catalog)]
            if files.others:
                details.append(f"not used: the rows of {listed(files.others)}")
            if any(catalog.synthetic for catalog in found):
                details.append("Synthetic contracts: not a real market.")
            details += dict.fromkeys(note for each in found + catalogs for note in each.notes)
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
        """Open the inputs, but not one of other underlyings alone beside one of this index."""
        paths = dict.fromkeys(map(self._path, INPUT_OF.values()))
        inputs = [self._converted(path, index) for path in paths if path]
        if any(len(sheet.series) for files in inputs for sheet in files.sheets):
            return [files for files in inputs if not files.has_only_others]
        return inputs

    def _converted(self, path: Path, index: str) -> ConvertedFiles:
        closes = Closes.of(self._calendar())
        return converted_files(Request(path, index, self.options, closes, self.growing))

    def _catalog(self, index: str, instrument: str, optional: bool = False) -> Catalog | None:
        path = self._path(INPUT_OF[instrument])
        if path and (not optional or any(files.path == path for files in self._inputs(index))):
            return self._list(self._converted(path, index), instrument).usable()
        # Vendors often put futures and options in the same files.
        catalogs = (self._list(files, instrument) for files in self._inputs(index))
        return next((catalog.usable() for catalog in catalogs if catalog.contracts), None)

    def _calendar(self) -> Calendar:
        given = self.calendar
        return given if isinstance(given, Calendar) else load_calendar(given, self.data_dir)

    def _list(self, files: ConvertedFiles, instrument: str) -> Catalog:
        calendar = self._calendar()
        holidays = tuple(day for day in calendar.listed if not calendar.is_open(day))
        return _catalog_of(files, instrument, holidays)


def _summary(catalog: Catalog) -> list[str]:
    contracts, traded, lots = catalog.contracts, 0, set[int]()
    for bars in (catalog.read(day).bars for day in catalog.days):
        traded, lots = traded + len(bars), lots.union(bars["lot"].tolist())
    lines = [
        f"{count(len(contracts), f'{catalog.files.index} {catalog.instrument}')}, from "
        f"{catalog.days[0]} to {catalog.days[-1]}: {count(catalog.series['rows'].sum(), 'bar')}, "
        f"of which {traded:,} can fill an order",
        f"expiries: {listed(list(catalog.expiries), 6)}",
    ]
    if len(contracts) == 1:
        lines[1] = f"contract: {contracts[0].name}"
    elif catalog.instrument == "option":
        lines.append(f"strikes: {catalog.strikes[0]:g} to {catalog.strikes[-1]:g}")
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
