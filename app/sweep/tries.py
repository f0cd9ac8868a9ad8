"""tries.json: all that was ever tried in a sweep's folder, even if it has left the file."""

import contextlib
import hashlib
import json
import re
from collections import defaultdict
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from app.errors import InputError
from app.storage import formats
from app.storage.files import write_json
from app.verdict import METRICS_FILE

TRIES_FILE = "tries.json"


class Tried(BaseModel):
    """What has run in one directory."""

    variant: str
    # A digest of the code and settings, for each time that it was begun with new ones.
    versions: list[str] = []


class Tries(BaseModel):
    cells: dict[str, Tried] = {}  # by the name of the directory
    confirmed: dict[str, Tried] = {}  # the same, for runs on held-out days
    walks: list[str] = []  # a digest of each set of windows and variants that was walked forward
    last_day: date | None = None  # the latest that any cell has reached

    def note_walk(self, train: str, test: str, variants: list[str]) -> None:
        walk = hashlib.sha256(repr((train, test, sorted(variants))).encode()).hexdigest()[:16]
        if walk not in self.walks:
            self.walks.append(walk)

    def note_day(self, day: date) -> None:
        self.last_day = max(day, self.last_day or day)

    def save(self, out_dir: Path) -> None:
        self.cells = dict(sorted(self.cells.items()))  # workers finish them in any order
        document = {"format_version": formats.TRIES.version, **self.model_dump()}
        write_json(out_dir / TRIES_FILE, document)


def note(runs: dict[str, Tried], directory: str, variant: str, version: str, *, new: bool) -> None:
    """A run that resumes has given its old plans again, so an edit made it no new variant."""
    versions = runs[directory].versions if directory in runs else []
    if new or not versions:
        versions = [*(other for other in versions if other != version), version]
    runs[directory] = Tried(variant=variant, versions=versions)


def variants_in(runs: dict[str, Tried]) -> int:
    """A variant counts once for all its periods, and once more for each edit that changed it."""
    versions = defaultdict[str, int](lambda: 1)
    for tried in runs.values():
        versions[tried.variant] = max(versions[tried.variant], len(tried.versions))
    return sum(versions.values())


def read_tries(out_dir: Path, variants: list[str]) -> Tries:
    """`variants` are those of today's file."""
    path = out_dir / TRIES_FILE
    if not path.is_file():
        return _from_directories(out_dir, variants)
    try:
        return Tries.model_validate(formats.TRIES.upgraded(path, json.loads(path.read_bytes())))
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is damaged. Put back a copy, or delete it: the count of variants then starts "
            "again from the cells in the folder."
        ) from None


def _from_directories(out_dir: Path, variants: list[str]) -> Tries:
    """Earlier releases kept no count, but a cell's name shows its variant and its period."""

    def stem(name: str) -> str:
        return re.sub(r"_start-[\d-]+", "", name.rpartition("_")[0])

    tries, known = Tries(), {stem(variant): variant for variant in variants}
    for path in sorted(out_dir.glob(f"*/{METRICS_FILE}")):
        name = path.parent.name
        tries.cells[name] = Tried(variant=known.get(stem(name), stem(name)))
        with contextlib.suppress(ValueError, KeyError, TypeError):  # damaged, or with no ticks
            tries.note_day(date.fromisoformat(json.loads(path.read_bytes())["last_day"]))
    return tries
