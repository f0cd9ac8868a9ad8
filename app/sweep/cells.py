"""The cells of a grid, and their names."""

import hashlib
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, time
from pathlib import Path

from app.backtest.period import Period
from app.config import AppConfig
from app.market.clock import stamp
from app.sweep.servers import Endpoint
from app.sweep.settings import AXES, PARAM, Settings, default_of
from app.sweep.validation import Validation

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Cell:
    label: str  # what sets it apart within this grid
    variant: str  # the same for cells that differ only in their period
    varied: Settings  # its value on each axis that differs among the cells
    config: AppConfig
    server: Endpoint | None  # None where no request is sent

    @property
    def out_dir(self) -> Path:
        return self.config.paths.out_dir

    @property
    def group(self) -> str:
        """Its label without the seed."""
        return label_of({axis: value for axis, value in self.varied.items() if axis != "seed"})

    @property
    def parameters(self) -> Settings:
        """What a picture of the results may be drawn against."""
        return {_short(axis): value for axis, value in self.varied.items() if axis != "seed"}

    @property
    def finished_file(self) -> Path:
        """Holds a digest of what the cell was priced with, once it has taken its last tick."""
        return self.out_dir / ".finished"


@dataclass(frozen=True)
class Sweep:
    path: Path
    home: Path  # the file's directory
    out_dir: Path
    cells: list[Cell]
    validation: Validation
    end: str | date | None  # as in the file. With a hold-out, the cells end sooner


def identity_of(settings: Settings) -> Settings:
    """The axes on which a cell departs from the defaults, and its decider's parameters.

    They depend on neither the other cells nor the table that a setting is written in, so a cell
    keeps its directory however the grid grows.
    """
    found = {axis: settings.get(axis, default_of(axis)) for axis in AXES}
    if found["decider"] == "model":
        found["decider"] = None
    if found["start"] is not None:
        found["start"] = stamp(Period.parse(found["start"], None).start).removesuffix(" 00:00")
    changed = {axis: value for axis, value in found.items() if value != default_of(axis)}
    params = {key: settings[key] for key in sorted(settings) if key.startswith(PARAM)}
    return {axis: _plain(value) for axis, value in (changed | params).items()}


def directory_name(identity: Settings) -> str:
    """The digest tells apart what the readable part cannot, such as a/b from a-b."""
    text = json.dumps(identity, sort_keys=True, default=str)
    digest = hashlib.sha256(text.encode()).hexdigest()[:6]
    words = (re.sub(r"[^A-Za-z0-9.]+", "-", word).strip("-.") for word in _words(identity))
    return f"{'_'.join(words)[:_LONGEST_NAME]}_{digest}"


def varied_in(identities: list[Settings]) -> list[Settings]:
    """For each cell: who decides, and each axis that varies among the cells of that decider."""
    defaults = {axis: _plain(default_of(axis)) for axis in AXES}
    cells = [defaults | identity for identity in identities]
    values = defaultdict(set)  # by decider and axis
    for axis in set().union(*cells):
        for cell in cells:
            values[cell["decider"], axis].add(repr(cell.get(axis)))

    def is_shown(cell: Settings, axis: str) -> bool:
        if axis in ("decider", "model"):
            return cell[axis] is not None
        return len(values[cell["decider"], axis]) > 1

    return [{axis: cell[axis] for axis in cell if is_shown(cell, axis)} for cell in cells]


def label_of(values: Settings) -> str:
    return " ".join(_words(values))


def _words(values: Settings) -> list[str]:
    return [
        value if axis in ("decider", "model") else f"{_short(axis)}={_text(value)}"
        for axis, value in values.items()
    ]


def _short(axis: str) -> str:
    """A parameter goes by its bare name, unless a setting has that name too."""
    name = axis.removeprefix(PARAM)
    return axis if name in AXES else name


def _plain(value: object) -> object:
    if isinstance(value, Path):
        return value.as_posix()
    if isinstance(value, time):
        return f"{value:%H:%M}"
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, sort_keys=True, default=str)
    return value


def _text(value: object) -> str:
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
