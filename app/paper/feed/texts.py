"""News, sentiment, transcripts and series that appear in RSS feeds or files during a run."""

import html
import io
import re
import sys
import time
from collections.abc import Iterator, Sequence, Set
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import pandas as pd

from app.config import AppConfig
from app.dataio.readers import Table, find_input, read_input
from app.dataio.readers.finding import find_series
from app.dataio.readers.series import read_series
from app.errors import InputError
from app.fetch.source import Unavailable, attempt, import_client, one_line
from app.market.texts import known_at
from app.paper.feed.folder import sizes_and_times
from app.paper.journal.entries import NewRows
from app.paper.journal.file import SERIES
from app.paper.journal.state import TEXT_TIMES, LiveState, row_key, time_column
from app.paper.recorder import Recorder
from app.threads import done_within, started
from app.wording import count

EVERY = timedelta(minutes=5)  # between readings of the feeds
NIGHTLY = timedelta(minutes=30)  # the same while the market is closed
TIMEOUT = 10  # seconds, for all the feeds together
MOST_BYTES = 5_000_000
MOST_CHARACTERS = 1000  # of one item
_REFERENCE = re.compile(rb"&#(?:(\d{1,20})|[xX]([0-9a-fA-F]{1,20}));")
_REFERENCES = re.compile(b"(?:%s)+" % _REFERENCE.pattern)

Row = dict[str, Any]


class FeedItem(NamedTuple):
    text: str
    claimed: str  # the date that the publisher gives, which is recorded and never used


class NewsFeeds:
    def __init__(self, urls: Sequence[str]) -> None:
        self._urls = {_name(number, url): url for number, url in enumerate(urls, 1)}
        self._feedparser = import_client("feedparser", "paper")
        self._requests = import_client("requests", "paper")

    def read(self) -> dict[str, list[FeedItem] | Unavailable]:
        """Return each feed's items or its failure, under a name that is safe to store."""
        reading = {name: started(partial(self._outcome, url)) for name, url in self._urls.items()}
        done_within(TIMEOUT, *reading.values())
        return {name: one.result() if one.done() else _too_slow() for name, one in reading.items()}

    def _outcome(self, url: str) -> list[FeedItem] | Unavailable:
        try:
            return attempt(partial(self._read_one, url))
        except Unavailable as failure:
            return failure

    def _download(self, url: str) -> bytes:
        # feedparser can download too, but with no limit on the time or the size.
        headers, deadline = {"User-Agent": self._feedparser.USER_AGENT}, time.monotonic() + TIMEOUT
        content = bytearray()
        with self._requests.get(url, headers=headers, timeout=TIMEOUT, stream=True) as reply:
            if not reply.ok:
                raise Unavailable(f"HTTP {reply.status_code}")
            while piece := reply.raw.read1(2**16, decode_content=True):
                content += piece
                if len(content) > MOST_BYTES:
                    raise Unavailable(f"it is larger than {MOST_BYTES // 10**6} MB")
                if time.monotonic() > deadline:
                    raise _too_slow()
        return bytes(content)

    def _read_one(self, url: str) -> list[FeedItem]:
        content = _REFERENCES.sub(_as_characters, self._download(url))
        feed = self._feedparser.parse(io.BytesIO(content))
        if not feed.get("version"):
            raise Unavailable("it is not an RSS or Atom feed")
        headlines = []
        for item in feed.entries:
            parts = dict.fromkeys(_plain(item.get(name, "")) for name in ("title", "summary"))
            if text := ": ".join(filter(None, parts))[:MOST_CHARACTERS]:
                headlines.append(FeedItem(text, one_line(item.get("published", ""))[:50]))
        return headlines


def _too_slow() -> Unavailable:
    return Unavailable(f"no whole answer in {TIMEOUT} s")


def _as_characters(references: re.Match[bytes]) -> bytes:
    """Repair references that are no character, like half an emoji, on which feedparser fails."""
    found = _REFERENCE.findall(references[0])
    codes = (int(digits) if digits else int(letters, 16) for digits, letters in found)
    halves = "".join(chr(code) if code <= sys.maxunicode else "\ufffd" for code in codes)
    text = halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return b"".join(b"&#%d;" % ord(character) for character in text)


def _plain(markup: str) -> str:
    return one_line(html.unescape(re.sub(r"</?[A-Za-z][^<>]*>", " ", markup)))


def _name(number: int, url: str) -> str:
    """Name a feed by its host alone, as the rest of an address may hold a key."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"News feed {number} ({parts.hostname})"
    except ValueError:
        pass
    raise InputError(f"--rss number {number} is not an address that starts with http or https.")


class RssIntake:
    """The intake of news, which counts from when it is first seen. A rewritten item is new."""

    def __init__(self, feeds: NewsFeeds, recorder: Recorder) -> None:
        self._feeds, self._recorder = feeds, recorder
        self._read_at = datetime.min

    def look(self, next_tick: datetime | None) -> None:
        """Read the feeds if it is time to, and in the last minute before a tick."""
        recorder, now = self._recorder, self._recorder.now()
        last_minute = next_tick and self._read_at < next_tick - timedelta(minutes=1) <= now
        if now - self._read_at < EVERY and not last_minute:
            return
        self._read_at = now
        for source, items in self._feeds.read().items():
            if isinstance(items, Unavailable):
                recorder.trouble(source, f"failed ({items}). The run goes on without it.")
                continue
            recorder.trouble(source, None)
            rows = {
                row_key(item.text): {"Article_summary": item.text, "claimed": item.claimed}
                for item in items
            }
            _record_new(recorder, source, "news", rows)


class FileIntake:
    """The intake of the rows that the user adds to the data directory's texts and series."""

    def __init__(self, config: AppConfig, recorder: Recorder) -> None:
        self._config, self._recorder = config, recorder
        self._changed_at: dict[str, object] = {}
        self._from_the_start: dict[str, set[str]] = {}  # the keys of each input's rows

    def look(self) -> None:
        try:
            faults = list(filter(None, (self._fault_in_reading(*found) for found in self._paths())))
        except (InputError, OSError) as error:
            faults = [str(error)]
        self._recorder.trouble("The data directory", " ".join(faults) or None)

    def _fault_in_reading(self, name: str, path: Path) -> str | None:
        """Take in one input if it has changed. A fault in it must not hold up the others."""
        try:
            if self._changed_at.get(name) != (stats := sizes_and_times(path)):
                self._take(name, path)
                self._changed_at[name] = stats
        except (InputError, OSError) as error:
            return str(error)
        return None

    def _paths(self) -> Iterator[tuple[str, Path]]:
        """The inputs that can grow, which excludes any that was given as a DataFrame."""
        paths = self._config.paths
        texts = {
            name: paths.files[name] if name in paths.files else find_input(paths.data_dir, name)
            for name in TEXT_TIMES
        }
        series = find_series(paths.data_dir) | {n.lower(): one for n, one in paths.series.items()}
        inputs = texts | {SERIES + name: one for name, one in series.items()}
        return ((name, one) for name, one in inputs.items() if isinstance(one, Path))

    def _take(self, name: str, path: Path) -> None:
        options, state = self._config.read, self._recorder.state
        if name.startswith(SERIES):
            table = read_series(path, options, name=name.removeprefix(SERIES))
        else:
            table = read_input(name, path, options, calendar=state.calendar)
        if name in state.history and name not in self._from_the_start:
            self._from_the_start[name] = set(_keyed_rows(state.history[name]))
        old = self._from_the_start.get(name, set())
        _record_new(self._recorder, path.name, name, _keyed_rows(table), old)


def _keyed_rows(table: Table) -> dict[str, Row]:
    records = table.frame.drop(columns="synthetic", errors="ignore").to_dict("records")
    rows = [{str(column): value for column, value in row.items()} for row in records]
    return {row_key(*row.values()): row for row in rows}


def _record_new(
    recorder: Recorder, source: str, name: str, rows: dict[str, Row], old: Set[str] = frozenset()
) -> None:
    """Journal new rows with a time by which the run had them, so no backtest sees them sooner."""
    state, now, column = recorder.state, recorder.now(), time_column(name)
    old = old | state.row_keys[name]
    new = {key: row for key, row in rows.items() if key not in old}
    if not new:
        return
    seen = now.replace(microsecond=0)
    if name.startswith(SERIES):
        times = _times_of_values(rows, old, state, seen)
    else:
        times = {key: _time_of_text(name, row.get(column), seen) for key, row in new.items()}
    timed = [{**new[key], column: time.isoformat()} for key, time in times.items() if time]
    recorder.record(NewRows(at=now, source=source, input=name, keys=list(new), rows=timed))
    if left_out := len(new) - len(timed):
        recorder.say(f"{source}: left out {count(left_out, 'row')} added too late to be used.")


def _time_of_text(name: str, claimed: datetime | None, seen: datetime) -> datetime | None:
    """Choose a text's time. Sentiment and transcripts get none once their own day has passed."""
    if claimed is None or name == "news":
        return seen
    if claimed.date() < seen.date():
        return None
    return max(claimed, seen) if claimed.date() == seen.date() else claimed


def _times_of_values(
    rows: dict[str, Row], old: Set[str], state: LiveState, seen: datetime
) -> dict[str, datetime | None]:
    """Choose each new value's time: its own, or `seen` if the market has moved on since.

    A late value that stands above a known row gets none, as it would pass for the latest.
    """
    keys, claimed = list(rows), pd.Series([row["datetime"] for row in rows.values()])
    last_old = max((place for place, key in enumerate(keys) if key in old), default=-1)
    times: dict[str, datetime | None] = {}
    free = seen  # a series has one value a time
    for place, (key, given, known) in enumerate(zip(keys, claimed, known_at(claimed), strict=True)):
        if key in old:
            continue
        if known >= state.reached() and (free == seen or known >= free):
            times[key] = given
        elif place < last_old:
            times[key] = None
        else:
            times[key], free = free, free + timedelta(seconds=1)
    return times
