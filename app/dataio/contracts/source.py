"""Where contract bars come from: the files of a data directory, or else a run's record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import partial
from pathlib import Path

from app.dataio.contracts.bars import read_days
from app.dataio.contracts.days import AllDays
from app.dataio.contracts.description import describe
from app.dataio.contracts.listing import Listing, list_contracts
from app.dataio.contracts.nearness import require_near_index
from app.dataio.contracts.record import load_chain
from app.dataio.contracts.store import BarStore, NoContractBars
from app.dataio.contracts.survey import Survey, survey
from app.dataio.contracts.tickers import Ticker
from app.dataio.readers.finding import find_input
from app.errors import InputError
from app.market.bars import Bars
from app.market.calendar import Calendar
from app.settings.reading import DEFAULTS, ReadOptions, flag_of

INPUT_OF = {"future": "futures_1m", "option": "options_1m"}


@dataclass(frozen=True)
class ContractSource:
    """The contract files of a data directory.

    Args:
        data_dir: The folder that holds `futures_1m` and `options_1m`.
        files: Either input, where it has another name or place.
        options: How to read what could be read two ways.
    """

    data_dir: Path | None
    files: Mapping[str, Path] = field(default_factory=dict)
    options: ReadOptions = DEFAULTS

    def chain(self, index: str, instrument: str) -> BarStore | None:
        """The index's futures or options, with no bars loaded yet. None where there is no file."""
        if (listing := self._listing(index, instrument)) is None:
            return None
        return BarStore(
            index,
            listing.expiries,
            partial(read_days, listing),
            listing.notes,
            origin=listing.survey.path,
        )

    def days(self, index: str, calendar: Calendar) -> AllDays:
        """Whatever futures and options there are, to be read a day at a time."""
        return AllDays(self._listings(index), calendar)

    def require(
        self, index: str, instrument: str, first_day: date, last_day: date, bars: Bars | None = None
    ) -> None:
        """Refuse files that could price nothing in these days, before a run pays for decisions.

        Given the index's `bars`, also refuse prices that cannot be those of its contracts.
        """
        if instrument == "basket":  # it needs no files if it trades only the index
            for found in self._listings(index):
                _check_first_bars(found, first_day, last_day, bars)
        if instrument not in INPUT_OF:
            return
        if (listing := self._listing(index, instrument)) is None:
            raise self.missing(instrument)
        if not _check_first_bars(listing, first_day, last_day, bars):
            raise InputError(
                f"{listing.survey.path} has {index} {instrument}s from {listing.first_day} to "
                f"{listing.last_day}, but the run is from {first_day} to {last_day}. "
                "Add those days, or choose others with --start and --end."
            )

    def expiries(self, index: str) -> dict[date, datetime]:
        """Each expiry of the index's contracts, with the start of the first bar that showed it."""
        surveys = self._surveys(index)
        # Past a month whose expiry day is not known, neither is the next expiry.
        limit = min(
            (day for each in surveys for day in each.expiries.open_months), default=date.max
        )
        seen: dict[date, datetime] = {}
        for found in surveys:
            for span in found.spans():
                if isinstance(name := span.name, Ticker) and name.expiry:
                    # A stated date stays, as nobody knew beforehand that it would be moved.
                    day = found.expiries.contracts[name].expiry if name.month_only else name.expiry
                    seen[day] = min(span.first, seen.get(day, span.first))
        return {day: seen[day] for day in sorted(seen) if day < limit}

    def describe(self, index: str) -> list[str]:
        """Lines for `banknifty check`. Every bar is read, so that any fault shows now."""
        return [line for found in self._surveys(index) for line in describe(found)]

    def missing(self, instrument: str) -> NoContractBars:
        name = INPUT_OF[instrument]
        return NoContractBars(
            f"--trade {instrument} needs {name}, and {self.data_dir or 'the data'} has none. Put "
            f"a file or folder of that name in --data-dir, or name one with {flag_of(name)}."
        )

    def _path(self, name: str) -> Path | None:
        given = self.files.get(name)
        if given:
            return Path(given)
        return find_input(Path(self.data_dir), name) if self.data_dir else None

    def _surveys(self, index: str) -> list[Survey]:
        paths = dict.fromkeys(map(self._path, INPUT_OF.values()))
        return [survey(path, index, self.options) for path in paths if path]

    def _listings(self, index: str) -> list[Listing]:
        return [listing for each in INPUT_OF if (listing := self._listing(index, each))]

    def _listing(self, index: str, instrument: str) -> Listing | None:
        if path := self._path(INPUT_OF[instrument]):
            return list_contracts(survey(path, index, self.options), instrument).usable()
        # Vendors often put futures and options in the same files.
        listings = (list_contracts(found, instrument) for found in self._surveys(index))
        return next((listing.usable() for listing in listings if listing.spans), None)


def _check_first_bars(listing: Listing, first: date, last: date, index: Bars | None) -> bool:
    """Read one contract of these days, which shows a missing column. False if there is none."""
    for contract, spans in listing.spans.items():
        for span in (span for span in spans if span.overlaps(first, last)):
            rows = read_days(listing, {(contract, max(span.first.date(), first))}).rows
            if index is not None:
                require_near_index(listing.survey.path, rows, index.time, index.close)
            return True
    return False


def open_chain(
    index: str, instrument: str, source: ContractSource | None, record: Path | None
) -> BarStore:
    if source and (chain := source.chain(index, instrument)):
        return chain
    if record and (chain := load_chain(record, instrument)):
        return chain
    if source:
        raise source.missing(instrument)
    raise NoContractBars(
        f"The run has kept no bars of {index} {instrument}s. "
        f"Give --data-dir, the folder that holds {INPUT_OF[instrument]}."
    )
