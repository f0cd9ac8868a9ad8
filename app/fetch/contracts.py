"""Expired futures, and options near the money, from Upstox: one file for each contract.

An option's bars are stored from the minute in which the index first came near its strike. With
earlier bars, the strikes in the chain would tell a decider where the index was going to go.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from app.dataio.contracts.naming import LAST_WEEK
from app.dataio.readers import find_input
from app.dataio.readers.finding import data_files
from app.dataio.readers.sheet import START_LABELS
from app.errors import CheckpointError, InputError
from app.fetch.indices import Progress
from app.fetch.source import DAY, PRICES, Listing
from app.fetch.store import read_stored
from app.fetch.upstox import Upstox
from app.models.instruments import instrument_of
from app.storage.files import claim, write_atomic
from app.storage.formats import Format
from app.wording import count

FORMAT = Format(1)
FOLDERS = {"future": "futures_1m/upstox", "option": "options_1m/upstox"}
WEEK = 7 * DAY


@dataclass(frozen=True)
class _Span:
    """The span for which a contract's file has been fetched."""

    since: datetime
    last: date
    doubted: int = 0  # the number of bars in the last reply, if that may have been cut short


@dataclass(frozen=True)
class _Wanted:
    """A contract, and the span for which its file should hold every bar."""

    listing: Listing
    path: Path
    since: datetime
    last: date
    stored: _Span | None

    @property
    def is_stored(self) -> bool:
        return self.stored == _Span(self.since, self.last)


class ExpiredContracts:
    """A download of contracts. The folder and the token are checked before any long wait."""

    def __init__(self, source: Upstox, directory: Path, index: str) -> None:
        self._source, self._directory, self._index = source, directory, index
        for folder in FOLDERS.values():
            _refuse_users_files(directory / folder)
        self._expiries = source.patiently(partial(source.expiries, index))

    def fetch(self, first: date, last: date, strikes: int, progress: Progress) -> tuple[date, date]:
        """Fetch what the directory lacks. Returns the days for which it has the nearest options."""
        expiries = self._expiries_for(first, last)
        first = max(first, _expiry_before(self._expiries) + DAY)
        with claim(self._directory):
            listed = self._list(expiries, progress)
            wanted = list(self._choose(listed, first, last, strikes))
            self._download([each for each in wanted if not each.is_stored], progress)
        for instrument, folder in FOLDERS.items():
            own = [each for each in wanted if each.path.parent == self._directory / folder]
            self._source.say(self._summary(instrument, own))
        return first, min(last, expiries[-1])

    def _expiries_for(self, first: date, last: date) -> list[date]:
        """The expiries from `first` on, as far as the month after next, for its future."""
        known = self._expiries
        if not known or last <= _expiry_before(known) or known[-1] < first:
            span = f"only those from {known[0]} to {known[-1]}" if known else "none"
            raise InputError(
                f"Upstox has no expired {self._index} contracts for {first} to {last}. Of its "
                f"expiries, it lists {span}. Change --start and --end, or leave out --contracts."
            )
        return [expiry for expiry in known if first <= expiry <= last + 10 * WEEK]

    def _list(self, expiries: list[date], progress: Progress) -> dict[str, list[list[Listing]]]:
        """List the futures and the options, grouped by expiry."""
        source, asks = self._source, [(kind, expiry) for kind in FOLDERS for expiry in expiries]
        source.say(f"Listing the contracts takes {source.estimate(len(asks))}.")
        listed: dict[str, list[list[Listing]]] = {instrument: [] for instrument in FOLDERS}
        with progress("request", len(asks)) as show:
            for done, (instrument, expiry) in enumerate(asks, 1):
                if found := source.patiently(
                    partial(source.expired, self._index, instrument, expiry)
                ):
                    listed[instrument].append(found)
                elif instrument == "option":
                    source.say(f"Upstox lists no options for {expiry}. Fetch again later for them.")
                show(done)
        return listed

    def _choose(
        self, listed: dict[str, list[list[Listing]]], first: date, last: date, strikes: int
    ) -> Iterator[_Wanted]:
        """Choose the contracts, each for the days on which its expiry is the nearest or next."""
        path = find_input(self._directory, f"{self._index.lower()}_1m")
        assert path  # the index's bars are fetched first
        bars = read_stored(path, "minute", self._source.calendar, self._index).set_index("datetime")
        for groups in listed.values():
            for number, group in enumerate(groups):
                start = groups[number - 2][0].expiry + DAY if number >= 2 else first
                if start <= (end := min(group[0].expiry, last)):
                    yield from self._choose_of_expiry(group, bars, start, end, strikes)

    def _choose_of_expiry(
        self, group: list[Listing], index: pd.DataFrame, start: date, end: date, strikes: int
    ) -> Iterator[_Wanted]:
        """Choose as if the days that are stored for this expiry were being fetched too."""
        paths = {listing: self._path(listing) for listing in group}
        stored = {listing: _stored_span(path) for listing, path in paths.items() if path.exists()}
        start = min([start, *(span.since.date() for span in stored.values())])
        end = max([end, *(span.last for span in stored.values())])
        days = index[pd.Timestamp(start) : pd.Timestamp(datetime.combine(end, time.max))]
        near = dict(_first_near(group, days, strikes))
        for listing, span in stored.items():  # it may have been fetched with more strikes
            near[listing] = min(span.since, near.get(listing, span.since))
        for listing, since in near.items():
            yield _Wanted(listing, paths[listing], since, end, stored.get(listing))

    def _path(self, listing: Listing) -> Path:
        strike = f"{listing.strike:g}_" if listing.strike else ""
        name = f"{self._index}_{listing.expiry}_{strike}{listing.kind}.parquet"
        return self._directory / FOLDERS[instrument_of(listing.kind)] / name

    def _download(self, lacking: list[_Wanted], progress: Progress) -> None:
        source, done, short = self._source, 0, 0
        windows = {each: source.windows(each.since.date(), each.last) for each in lacking}
        if not (total := sum(map(len, windows.values()))):
            return
        source.say(f"Fetching {count(len(lacking), 'contract')} takes {source.estimate(total)}.")
        with progress("request", total) as show:
            for each in lacking:
                pages = []
                for window in windows[each]:
                    pages.append(source.bars(each.listing, "minute", *window))
                    show(done := done + 1)
                if sent := [page for page in pages if len(page)]:
                    doubted = self._doubted(each, pages)
                    self._store(each, sent, doubted)
                    short += bool(doubted)
        if short:
            source.say(
                f"Upstox's bars start late or stop early for {count(short, 'contract')}. "
                "Run the same command again to ask for the rest."
            )

    def _doubted(self, wanted: _Wanted, pages: list[pd.DataFrame]) -> int:
        """Count the bars of a reply that may have been cut short. Give 0 for any other reply."""
        sent = sum(map(len, pages))
        # An option may well stop trading, so the same reply a second time is believed.
        if wanted.listing.kind != "FUT" and wanted.stored == _Span(wanted.since, wanted.last, sent):
            return 0
        calendar = self._source.calendar.for_contracts()
        windows = self._source.windows(wanted.since.date(), wanted.last)
        for window, page in zip(windows, pages, strict=True):
            if days := calendar.open_days(*window):
                first = max(calendar.hours_of_bars(days[0]).open, wanted.since)
                last = calendar.hours_of_bars(days[-1]).close - timedelta(minutes=1)
                if page.empty or page["datetime"].min() > first or page["datetime"].max() < last:
                    return sent
        return 0

    def _store(self, wanted: _Wanted, pages: list[pd.DataFrame], doubted: int) -> None:
        listing = wanted.listing
        bars = pd.concat(pages)[["datetime", *PRICES, "volume", "oi"]]
        bars = bars[bars["datetime"] >= wanted.since].assign(
            symbol=self._index,
            expiry=str(listing.expiry),
            type=listing.kind,
            strike=listing.strike,
            lot_size=listing.lot,
        )
        if wanted.path.exists():  # a stored bar stays, even where the source now differs
            bars = pd.concat([pd.read_parquet(wanted.path), bars]).drop_duplicates("datetime")
        if bars.empty:
            return
        span = asdict(_Span(wanted.since, wanted.last, doubted)) | {"version": FORMAT.version}
        metadata = {name: str(value) for name, value in span.items()}
        table = pa.Table.from_pandas(bars.sort_values("datetime"), preserve_index=False)
        wanted.path.parent.mkdir(parents=True, exist_ok=True)
        content = pa.BufferOutputStream()
        pq.write_table(
            table.replace_schema_metadata(metadata | START_LABELS), content, compression="zstd"
        )
        write_atomic(wanted.path, content.getvalue().to_pybytes())

    def _summary(self, instrument: str, wanted: list[_Wanted]) -> str:
        held = [each.listing.expiry for each in wanted if each.path.exists()]
        summary = f"{instrument}s_1m has {count(len(held), f'{self._index} {instrument}')}"
        summary += f" for these days, which expire by {max(held)}." if held else " for these days."
        if empty := len(wanted) - len(held):
            summary += f" Upstox sent no bars for {empty:,} more, which are asked for next time."
        return summary


def _expiry_before(expiries: list[date]) -> date:
    """Estimate the expiry before the oldest: a week earlier, or in the last month's last week."""
    oldest = expiries[0]
    weekly = oldest.day < LAST_WEEK or any(day - oldest < 3 * WEEK for day in expiries[1:])
    return oldest - (1 if weekly else math.ceil(oldest.day / 7)) * WEEK


def _first_near(
    listings: list[Listing], index: pd.DataFrame, strikes: int
) -> Iterator[tuple[Listing, datetime]]:
    """Yield each contract that the index came near, with the minute in which it first did.

    A future is always near. So is a strike that the index has jumped over.
    """
    gaps = np.diff(np.unique([listing.strike for listing in listings]))
    reach = (strikes + 0.5) * gaps.min() if len(gaps) else np.inf
    lowest, highest = index["low"].cummin().to_numpy(), index["high"].cummax().to_numpy()
    for listing in listings:
        near = (lowest - reach <= listing.strike) & (listing.strike <= highest + reach)
        if near.any():
            yield listing, pd.Timestamp(index.index[int(near.argmax())]).to_pydatetime()


def _stored_span(path: Path) -> _Span:
    try:
        span = {k.decode(): v.decode() for k, v in pq.read_schema(path).metadata.items()}
        FORMAT.refuse_newer(path, int(span["version"]))
        since, last = datetime.fromisoformat(span["since"]), date.fromisoformat(span["last"])
        return _Span(since, last, int(span["doubted"]))
    except (ValueError, LookupError, AttributeError, OSError):
        raise CheckpointError(
            f"{path} is not as fetch wrote it. Move it away, and it is fetched again."
        ) from None


def _refuse_users_files(ours: Path) -> None:
    """Refuse to mix two vendors' bars. They would differ, and then no run could read either."""
    found = find_input(ours.parent.parent, ours.parent.name)
    if found and (found.is_file() or any(path.parent != ours for path in data_files(found))):
        raise InputError(
            f"{found} holds contracts that fetch did not write. Fetch into another directory."
        )
