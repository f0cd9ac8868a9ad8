"""tries.json: the variants ever run in a sweep's folder, even those no longer in its file."""

import hashlib
import json
import re
from collections import defaultdict
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from app.errors import InputError
from app.market.session import Times
from app.storage.files import write_json
from app.storage.formats import Format
from app.verdict import METRICS_FILE

TRIES_FILE = "tries.json"
HOLD_OUT_FOLDER = "hold-out"

_FORMAT = Format(2, error=InputError)


class Tried(BaseModel):
    """The variant that has run in one directory, and its versions."""

    variant: str
    # A digest of the code and settings, for each time that it was begun with new ones.
    versions: list[str] = []


class Tries(BaseModel):
    cells: dict[str, Tried] = {}  # by the name of the directory
    confirmed: dict[str, Tried] = {}  # the same, for runs on held-out days
    confirmed_until: dict[str, list[date]] = {}  # each last day that such a run has been given
    walks: list[str] = []  # a digest of each set of windows and variants that was walked forward
    first_day: date | None = None  # the earliest that any cell has run on
    last_day: date | None = None  # and the latest

    @property
    def looks(self) -> int:
        """Count the tests on held-out days. Another variant, hold-out or end is another test."""
        return sum(
            max(len(tried.versions), 1) + len(self.confirmed_until[directory]) - 1
            for directory, tried in self.confirmed.items()
        )

    def last_day_seen(self, hold_out: date) -> date:
        """The latest day that any run has seen, apart from the confirmations of this hold-out."""
        ends = (
            max(days)
            for directory, days in self.confirmed_until.items()
            if first_day_of(directory) != hold_out
        )
        return max([self.last_day or date.min, *ends])

    def has_run_more_than(self, days: Times) -> bool:
        """Whether some cell has run on a day before or after all of these."""
        return bool(len(days)) and days[[0, -1]].tolist() != [self.first_day, self.last_day]

    def note_hold_out(self, directory: str, last_day: date) -> None:
        """Record how far a confirmation runs. Days that one has run on cannot be dropped later."""
        seen = max((max(days) for days in self.confirmed_until.values()), default=last_day)
        if last_day < seen:
            raise InputError(
                f"The held-out days have been seen up to {seen}, so a confirmation cannot stop on "
                f"{last_day}. Give the sweep an end and bars that reach {seen}."
            )
        days = self.confirmed_until.setdefault(directory, [])
        if last_day not in days:
            days.append(last_day)

    def note_walk(self, train: str, test: str, variants: list[str]) -> None:
        walk = hashlib.sha256(repr((train, test, sorted(variants))).encode()).hexdigest()[:16]
        if walk not in self.walks:
            self.walks.append(walk)

    def note_day(self, day: date) -> None:
        self.first_day = min(day, self.first_day or day)
        self.last_day = max(day, self.last_day or day)

    def save(self, out_dir: Path) -> None:
        self.cells = dict(sorted(self.cells.items()))  # workers finish them in any order
        write_json(out_dir / TRIES_FILE, {"format_version": _FORMAT.version, **self.model_dump()})


def first_day_of(directory: str) -> date:
    """Read a confirmation's first day from the end of its directory's name."""
    return date.fromisoformat(directory.rpartition("_")[2])


def variants_in(runs: dict[str, Tried]) -> int:
    """Count a variant once for all its periods, and once more for each edit that changed it."""
    versions = defaultdict[str, int](lambda: 1)
    for tried in runs.values():
        versions[tried.variant] = max(versions[tried.variant], len(tried.versions))
    return sum(versions.values())


def read_tries(out_dir: Path, variants: list[str]) -> Tries:
    """Read the folder's tries. `variants` are those of today's file."""
    path = out_dir / TRIES_FILE
    try:
        if path.is_file():
            tries = Tries.model_validate(_FORMAT.upgraded(path, json.loads(path.read_bytes())))
        else:
            tries = _from_directories(out_dir, variants)
        # Format 1 did not say how far a confirmation ran, but the run's own verdict does.
        for name in sorted(tries.confirmed.keys() - tries.confirmed_until.keys()):
            reached = _last_day_in(out_dir / HOLD_OUT_FOLDER / name)
            tries.confirmed_until[name] = [reached or first_day_of(name)]
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is damaged. Put back a copy, or delete it: the count of variants then starts "
            "again from the cells in the folder."
        ) from None
    return tries


def _from_directories(out_dir: Path, variants: list[str]) -> Tries:
    """Rebuild a missing count from the directories, whose names show their variants."""

    def stem(name: str) -> str:
        return re.sub(r"_start-[\d-]+", "", name.rpartition("_")[0])

    tries, known = Tries(), {stem(variant): variant for variant in variants}
    for path in sorted(out_dir.glob(f"*/{METRICS_FILE}")):
        name = path.parent.name
        tries.cells[name] = Tried(variant=known.get(stem(name), stem(name)))
        if day := _last_day_in(path.parent):
            tries.note_day(day)
    for path in sorted(out_dir.glob(f"{HOLD_OUT_FOLDER}/*_????-??-??")):
        tries.confirmed[path.name] = Tried(variant=path.name.rpartition("_")[0])
    return tries


def _last_day_in(run_dir: Path) -> date | None:
    try:
        return date.fromisoformat(json.loads((run_dir / METRICS_FILE).read_bytes())["last_day"])
    except (OSError, ValueError, KeyError, TypeError):  # no verdict, a damaged one, or no ticks
        return None
