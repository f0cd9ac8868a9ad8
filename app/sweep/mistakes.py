"""Gathers what is wrong with a sweep, so that one run names all of it."""

import contextlib
import difflib
from collections.abc import Collection, Iterator
from pathlib import Path

from app.errors import BankNiftyError, InputError, SettingError

FLAGS_ARE_KEYS = "In a sweep file, a flag such as --max-calls is written max_calls."

_MOST_SHOWN = 12


class Mistakes:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._places: dict[str, str] = {}  # a mistake that many cells share is told once

    def add(self, place: str, mistake: str) -> None:
        self._places.setdefault(mistake, place)

    @contextlib.contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Note a failure of the block, and go on after it."""
        try:
            yield
        except SettingError as error:
            self.add(place, f"{error.name} {error.problem}")
        except BankNiftyError as error:
            self.add(place, str(error))

    def refuse_any(self) -> None:
        """Raise one error that lists the mistakes, if there are any."""
        lines = [f"{place}: {mistake}" for mistake, place in self._places.items()]
        if len(lines) > _MOST_SHOWN:
            lines = [*lines[:_MOST_SHOWN], f"and {len(lines) - _MOST_SHOWN} more."]
        if lines:
            listed = "\n  ".join([f"{self._path} cannot run. Nothing was asked.", *lines])
            raise InputError(f"{listed}\n{FLAGS_ARE_KEYS}" if " --" in listed else listed)


def unknown(name: str, known: Collection[str], what: str = "key") -> str:
    close = difflib.get_close_matches(name.lower(), known, n=1)
    cure = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(sorted(known))}."
    return f"there is no {what} {name}. {cure}"
