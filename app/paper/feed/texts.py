"""News, sentiment, transcripts and series that appear while a run is going."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from app.config import AppConfig
from app.dataio.readers import Table, find_input, read_input
from app.dataio.readers.finding import data_files, find_series
from app.dataio.readers.series import read_series
from app.dataio.sources.rss import NewsFeeds
from app.dataio.sources.source import Unavailable
from app.errors import InputError
from app.paper.journal.entries import NewRows
from app.paper.journal.history import SERIES
from app.paper.journal.recorder import Recorder
from app.paper.journal.state import TEXT_TIMES, row_key, time_column

EVERY = timedelta(minutes=5)  # between readings of the feeds
NIGHTLY = timedelta(minutes=30)  # the same while the market is closed


class RssIntake:
    """An item counts from when it was first seen. A rewritten headline is a new item."""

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
    """Takes the rows that the user adds to the data directory's texts and series."""

    def __init__(self, config: AppConfig, recorder: Recorder) -> None:
        self._config, self._recorder = config, recorder
        self._changed_at: dict[str, object] = {}

    def look(self) -> None:
        try:
            for name, path in self._paths():
                files = data_files(path) if path.is_dir() else [path]
                stats = [(stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, files)]
                if self._changed_at.get(name) != stats:
                    self._take(name, path)
                    self._changed_at[name] = stats
        except (InputError, OSError) as error:
            self._recorder.trouble("The data directory", str(error))
        else:
            self._recorder.trouble("The data directory", None)

    def _paths(self) -> Iterator[tuple[str, Path]]:
        paths = self._config.paths
        for name in TEXT_TIMES:
            if isinstance(path := paths.files.get(name) or find_input(paths.data_dir, name), Path):
                yield name, path
        for name, path in find_series(paths.data_dir).items():
            yield SERIES + name, path

    def _take(self, name: str, path: Path) -> None:
        options = self._config.read
        if name.startswith(SERIES):
            table = read_series(path, options, name=name.removeprefix(SERIES))
        else:
            table = read_input(name, path, options)
        rows = _keyed_rows(table)
        state = self._recorder.state
        from_the_start = _keyed_rows(state.history[name]) if name in state.history else {}
        added = {key: row for key, row in rows.items() if key not in from_the_start}
        _record_new(self._recorder, path.name, name, added)


def _keyed_rows(table: Table) -> dict[str, dict[str, Any]]:
    records = table.frame.drop(columns="synthetic", errors="ignore").to_dict("records")
    rows = [{str(column): value for column, value in row.items()} for row in records]
    return {row_key(*row.values()): row for row in rows}


def _record_new(
    recorder: Recorder, source: str, name: str, rows: dict[str, dict[str, Any]]
) -> None:
    now, column = recorder.now(), time_column(name)
    new = {key: row for key, row in rows.items() if key not in recorder.state.row_keys[name]}
    if new:
        timed = [{**row, column: _counts_from(name, row.get(column), now)} for row in new.values()]
        recorder.record(NewRows(at=now, source=source, input=name, keys=list(new), rows=timed))


def _counts_from(name: str, claimed: pd.Timestamp | None, seen: datetime) -> str:
    """News counts from when it was seen, and so does any other text that is late for today."""
    seen = seen.replace(microsecond=0)
    if claimed is None or name == "news":
        return seen.isoformat()
    late_today = name in TEXT_TIMES and claimed.date() == seen.date() and claimed < seen
    return (seen if late_today else claimed).isoformat()
