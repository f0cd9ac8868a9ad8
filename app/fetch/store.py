"""Adding bars to a data directory without changing a bar that is there."""

import contextlib
import json
from collections import Counter
from datetime import date
from pathlib import Path

import pandas as pd

from app.dataio.readers import find_input, read_bars
from app.dataio.readers.finding import FETCHED_FILE
from app.errors import CheckpointError, InputError
from app.fetch.source import PRICES, Interval, Source
from app.market.calendar import Calendar
from app.storage.files import write_atomic, write_json
from app.storage.formats import Format

FORMAT = Format(1)  # of .fetch.json
COLUMNS = ["datetime", *PRICES]
TIME_FORMATS = {"minute": "%Y-%m-%d %H:%M:%S", "daily": "%Y-%m-%d"}


class BarFile:
    """One input of a run. It is NAME.csv, or NAME/fetched.csv beside the user's own files."""

    def __init__(
        self, directory: Path, name: str, interval: Interval, source: Source, index: str | None
    ) -> None:
        self._say, self._time_format = source.say, TIME_FORMATS[interval]
        folder = directory / name
        with contextlib.suppress(OSError):
            folder.rmdir()  # empty, if a kill came in the middle of `_move_users_file`
        found = find_input(directory, name)
        self._stored = pd.DataFrame(columns=COLUMNS)
        if found:
            self._stored = self._as_written(read_stored(found, interval, source.calendar, index))
        self._times = set(self._stored["datetime"])
        self.path = directory / f"{name}.csv"
        self._users_file = None
        if found and found.is_dir():
            self.path = found / FETCHED_FILE
        elif found and not (found == self.path and self._is_in_our_layout(found)):
            self._users_file, self.path = found, folder / FETCHED_FILE
        if self.path.exists() and not has_header(self.path, COLUMNS):
            raise InputError(f"{self.path} is not as fetch wrote it. Give it another name.")

    def bars_by_day(self) -> Counter[date]:
        days = Counter(time[:10] for time in self._times)
        return Counter({date.fromisoformat(day): count for day, count in days.items()})

    def add(self, bars: pd.DataFrame) -> int:
        """Store the bars whose times are new, and say how many those were."""
        bars = self._as_written(bars)
        new = rows = bars[[time not in self._times for time in bars["datetime"]]]
        if new.empty:
            return 0
        self._move_users_file()
        # Lines are kept as text, so nothing that the readers drop or round is lost.
        lines = self.path.read_text("utf-8").splitlines()[1:] if self.path.exists() else []
        if self.path.name == FETCHED_FILE:
            # The readers would take a few scattered bars for, say, 15-minute ones. So copy in the
            # other bars of the same days: exact duplicates are dropped on reading.
            times, present = self._stored["datetime"], {line.partition(",")[0] for line in lines}
            rest = times.str[:10].isin(new["datetime"].str[:10]) & ~times.isin(present)
            rows = pd.concat([self._stored[rest], new])
        header, *added = rows.to_csv(index=False).splitlines()
        self.path.parent.mkdir(exist_ok=True)
        write_atomic(self.path, "\n".join([header, *sorted(filter(None, lines + added)), ""]))
        self._times.update(new["datetime"])
        return len(new)

    def _as_written(self, bars: pd.DataFrame) -> pd.DataFrame:
        return bars[COLUMNS].assign(datetime=bars["datetime"].dt.strftime(self._time_format))

    def _is_in_our_layout(self, path: Path) -> bool:
        """Say whether fetch can add lines to this file: it has our columns, and our times."""
        if not has_header(path, COLUMNS):
            return False
        lines = path.read_bytes().decode(errors="replace").splitlines()
        return self._times <= {line.partition(",")[0] for line in lines if line.count(",") == 4}

    def _move_users_file(self) -> None:
        if self._users_file:
            self.path.parent.mkdir()
            moved = self._users_file.rename(self.path.with_name(self._users_file.name))
            self._say(f"Moved {self._users_file}, unchanged, to {moved}. New bars go beside it.")
            self._users_file = None


class ShortDays:
    """The number of bars that a source has for each incomplete day, to ask for it only once."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / ".fetch.json"
        self._counts: dict[str, dict[date, int]] = {}
        if not self._path.exists():
            return
        try:
            stored = json.loads(self._path.read_bytes())
            FORMAT.refuse_newer(self._path, stored["version"])
            for key, counts in stored["short_days"].items():
                self._counts[key] = {date.fromisoformat(d): int(n) for d, n in counts.items()}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise CheckpointError(
                f"{self._path} is damaged. Delete it: it holds no bars."
            ) from None

    def of(self, key: str) -> dict[date, int]:
        return self._counts.setdefault(key, {})

    def record(self, key: str, counts: dict[date, int]) -> None:
        self.of(key).update(counts)
        short_days = {k: {str(d): n for d, n in days.items()} for k, days in self._counts.items()}
        write_json(self._path, {"version": FORMAT.version, "short_days": short_days})


def has_header(path: Path, columns: list[str]) -> bool:
    return path.is_file() and _first_line(path) == ",".join(columns).encode()


def read_stored(
    path: Path, interval: Interval, calendar: Calendar, index: str | None = None
) -> pd.DataFrame:
    try:
        bars = read_bars(
            path,
            interval,
            in_session=lambda t: calendar.fitted_to(t).in_session(t),
            calendar=calendar,
            index=index,
        ).frame
    except InputError as error:
        raise InputError(
            f"{error}\nfetch adds only to files that can be read with no flags. "
            "Mend that file, or fetch into another directory."
        ) from None
    if "synthetic" in bars:
        raise _synthetic(path)
    return bars


def refuse_synthetic(directory: Path) -> None:
    """Refuse a folder with made-up bars or news, which real bars would make look real."""
    for path in sorted(directory.glob("*.csv")):
        if path.is_file() and b"synthetic" in _first_line(path).split(b","):
            raise _synthetic(path)


def _synthetic(path: Path) -> InputError:
    return InputError(
        f"{path} is synthetic, and real bars must not be mixed with it. "
        "Fetch into another directory."
    )


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(1000).rstrip()
