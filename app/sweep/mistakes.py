"""Gathers what is wrong with a sweep, so that one run names all of it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from app.errors import BankNiftyError, InputError
from app.sweep.settings import in_file_terms

_MOST_SHOWN = 12


class Mistakes:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._places: dict[str, str] = {}  # a mistake that many cells share is told once

    @contextlib.contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Note a failure of the block, and go on after it."""
        try:
            yield
        except BankNiftyError as error:
            self._places.setdefault(in_file_terms(error), place)

    def refuse_any(self) -> None:
        lines = [f"{place}: {mistake}" for mistake, place in self._places.items()]
        if lines[_MOST_SHOWN:]:
            lines[_MOST_SHOWN:] = [f"and {len(lines) - _MOST_SHOWN} more."]
        if lines:
            raise InputError("\n  ".join([f"{self._path} cannot run. Nothing was asked.", *lines]))
