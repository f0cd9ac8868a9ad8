"""The user's deciders and fields, which a sweep looks for beside its file."""

import contextlib
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from app.config import AppConfig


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
    """Changes when the decider's package, or a module in `home` or the prompts, is edited.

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
