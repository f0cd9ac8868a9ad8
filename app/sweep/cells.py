"""The cells of a grid: their names, and the user's code that they run."""

import contextlib
import hashlib
import importlib
import importlib.util
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, time
from pathlib import Path

from app.backtest.period import Period
from app.config import AppConfig
from app.market.clock import stamp
from app.sweep.settings import AXES, PARAM, Endpoint, Settings, Validation, default_of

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
        """The cell's label without its seed."""
        return label_of({axis: value for axis, value in self.varied.items() if axis != "seed"})

    @property
    def parameters(self) -> Settings:
        """The settings that the page may plot the results against."""
        return {_short(axis): value for axis, value in self.varied.items() if axis != "seed"}

    @property
    def finished_file(self) -> Path:
        """The file that marks a finished cell. It holds a digest of the cell's settings."""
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
    """Find the axes on which a cell departs from the defaults, and its decider's parameters.

    They depend on neither the other cells nor the table that a setting is written in, so a cell
    keeps its directory however the grid grows.
    """
    found = {axis: settings.get(axis, default_of(axis)) for axis in AXES}
    found["delay"] = found["delay"] or 0  # stored cells have one name for an unset delay and for 0
    if found["decider"] == "model":
        found["decider"] = None
    if found["start"] is not None:
        found["start"] = stamp(Period.parse(found["start"], None).start).removesuffix(" 00:00")
    changed = {axis: value for axis, value in found.items() if value != default_of(axis)}
    params = {key: settings[key] for key in sorted(settings) if key.startswith(PARAM)}
    return {axis: _plain(value) for axis, value in (changed | params).items()}


def directory_name(identity: Settings) -> str:
    """Name a cell in words, and add a digest that tells apart such values as a/b and a-b."""
    text = json.dumps(identity, sort_keys=True, default=str)
    digest = hashlib.sha256(text.encode()).hexdigest()[:6]
    words = (re.sub(r"[^A-Za-z0-9.]+", "-", word).strip("-.") for word in _words(identity))
    return f"{'_'.join(words)[:_LONGEST_NAME]}_{digest}"


def varied_in(identities: list[Settings]) -> list[Settings]:
    """Give each cell's decider, and its value on each axis that varies for that decider."""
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
    """Drop "params." from a parameter's name, unless a setting has the bare name too."""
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


@contextlib.contextmanager
def importable_from(home: Path, config: AppConfig) -> Iterator[None]:
    """Let the decider be imported from `home`, and unload the user's modules afterwards.

    A worker runs many cells, and each must get the code as it is now, with no state left over.
    """
    if not _runs_user_code(config):
        yield
        return
    before = set(sys.modules)
    sys.path.insert(0, str(home))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(home))
        own = {_package_of(config), *_modules_in(home)} - {"app"}
        for name in sys.modules.keys() - before:
            if name.partition(".")[0] in own:
                del sys.modules[name]


def code_digest(home: Path, config: AppConfig) -> str:
    """Hash the decider's package, and the modules in `home` and among the prompts.

    The decider must be loaded.
    """
    if not _runs_user_code(config):
        return ""
    places = {*_modules_in(home).values(), *([config.prompts] if config.prompts else [])}
    if config.is_custom and (spec := importlib.util.find_spec(_package_of(config))):
        places.update(map(Path, spec.submodule_search_locations or [str(spec.origin)]))
    digest = hashlib.sha256()
    for place in sorted(places):
        for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            with contextlib.suppress(OSError):  # what cannot be read cannot be imported either
                digest.update(file.read_bytes())
    return digest.hexdigest()


def _runs_user_code(config: AppConfig) -> bool:
    return config.is_custom or bool(config.prompts and any(config.prompts.glob("*.py")))


def _package_of(config: AppConfig) -> str:
    return config.decider_name.partition(":")[0].partition(".")[0]


def _modules_in(home: Path) -> dict[str, Path]:
    packages = (file.parent for file in home.glob("*/__init__.py"))
    return {place.stem: place for place in (*home.glob("*.py"), *packages)}
