"""The closes of the minutes that both indices' files have."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from app.backtest.period import Period
from app.dataio.calendars import load_calendar
from app.dataio.gaps import DaysWithoutBars, listed
from app.dataio.readers import ReadOptions, find_input, misnamed, read_bars
from app.errors import InputError
from app.market.clock import stamp
from app.market.session import Floats, Times, day_bounds
from app.results import RunInfo
from app.wording import count

INDICES = ("NIFTY", "BANKNIFTY")  # the legs, in order


@dataclass(frozen=True, eq=False)
class Prices:
    """Both indices' closes. A bar's number is its place in these arrays."""

    time: Times
    nifty: Floats
    banknifty: Floats
    synthetic: bool = False
    notes: tuple[str, ...] = ()  # what was dropped or assumed
    missing_days: tuple[date, ...] = ()  # NSE traded, but the files share no bar

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def closes(self) -> Floats:
        """One column for each leg."""
        return np.column_stack([self.nifty, self.banknifty])

    @cached_property
    def day_starts(self) -> NDArray[np.intp]:
        return day_bounds(self.time)[0]

    @property
    def days(self) -> Times:
        return self.time[self.day_starts].astype("datetime64[D]")

    @property
    def labels(self) -> list[str]:
        return RunInfo("rules", synthetic=self.synthetic).labels

    @property
    def extent(self) -> str:
        return (
            f"{count(len(self), 'bar')} on {count(len(self.days), 'day')}, "
            f"{self.days[0]} to {self.days[-1]}"
        )

    def when(self, bar: int) -> str:
        return stamp(self.time[bar].item())


def load_prices(
    data_dir: Path,
    files: Mapping[str, Path],
    options: ReadOptions,
    period: Period,
    window: int,
    calendar_file: Path | None = None,
) -> Prices:
    """Read both indices from `data_dir`, or from the `files` that are named in its place."""
    calendar = load_calendar(calendar_file, data_dir)
    paths = [files.get(name) or _find(data_dir, name) for name in ("nifty_1m", "banknifty_1m")]
    tables = [
        read_bars(path, "minute", options, in_session=calendar.keeps, index=index)
        for path, index in zip(paths, INDICES, strict=True)
    ]
    times = [table.frame["datetime"].to_numpy("datetime64[s]") for table in tables]
    shared, *rows = np.intersect1d(times[0], times[1], assume_unique=True, return_indices=True)
    if not len(shared):
        raise InputError(
            f"The files have no minute in common: {paths[0]} {_span(times[0])}, and {paths[1]} "
            f"{_span(times[1])}. Give two files that cover the same days."
        )

    def in_period(time: Times) -> NDArray[np.bool_]:
        start, end = np.datetime64(period.start, "s"), np.datetime64(period.end, "s")
        return (time >= start) & (time <= end)

    kept = in_period(shared)
    needed = window + 2
    if kept.sum() < needed:
        where, cure = "", "Give longer files, or a shorter --window."
        if not kept.all():
            where = " between --start and --end"
            cure = f"Widen the period: their overlap {_span(shared)}."
        raise InputError(
            f"Too few bars: {paths[0]} and {paths[1]} share {count(kept.sum(), 'minute')}{where}. "
            f"A trade needs {needed:,}: {window:,} to warm up, a signal and the next bar. {cure}"
        )

    nifty, banknifty = (
        table.frame["close"].to_numpy(float)[row[kept]]
        for table, row in zip(tables, rows, strict=True)
    )
    notes = [note for table in tables for note in table.notes]
    for path, time, row in zip(paths, times, rows, strict=True):
        alone = np.delete(time, row)
        notes += _left_out(path, alone[in_period(alone)])
    notes += _mixed_up(paths, nifty, banknifty)
    synthetic = any(table.synthetic for table in tables)
    faults = map(misnamed, tables, INDICES)
    notes += [f"Warning: {fault} Check the file." for fault in faults if fault]
    if missing := DaysWithoutBars.of(shared[kept], calendar, synthetic).missing:
        notes.append(
            f"Warning: {count(len(missing), 'missing day')}, when NSE traded but the files share "
            f"no bar: {listed(missing)}."
        )
    return Prices(shared[kept], nifty, banknifty, synthetic, tuple(notes), missing)


def _find(data_dir: Path, name: str) -> Path:
    if data_dir.is_dir() and (path := find_input(data_dir, name)):
        return path
    fault = f"has no {name}.csv, .parquet or .xlsx" if data_dir.is_dir() else "is not a directory"
    raise InputError(
        f"{data_dir} {fault}. Give --data-dir a folder with both indices' minute bars, name the "
        f"file with --{name.replace('_', '-')}, or fill one with `banknifty fetch DIR`."
    )


def _span(time: Times) -> str:
    if not len(time):
        return "has no bars in session"
    return f"runs from {stamp(time[0].item())} to {stamp(time[-1].item())}"


def _left_out(path: Path, alone: Times) -> list[str]:
    if not len(alone):
        return []
    days = count(len(day_bounds(alone)[0]), "day")
    return [
        f"{path.name}: left out {count(len(alone), 'bar')} that the other file lacks, on {days}, "
        f"first at {stamp(alone[0].item())}."
    ]


def _mixed_up(paths: list[Path], nifty: Floats, banknifty: Floats) -> list[str]:
    """Look for a mix-up in the prices, as most files do not name their index."""
    if np.array_equal(nifty, banknifty):
        raise InputError(
            f"{paths[0]} and {paths[1]} hold the same closes. Give one file for each index."
        )
    warning = (
        f"Warning: {paths[0].name}, read as NIFTY, is above {paths[1].name} on every bar. NIFTY "
        "usually stands far below BANKNIFTY: check that the files are not swapped."
    )
    return [warning] if (nifty > banknifty).all() else []
