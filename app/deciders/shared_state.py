"""Notices when the user's code changes a value that all its instances share.

Where ticks run out of order, such a value carries later prices to an earlier tick. It may sit in a
class body, a module, a default argument or a closure. Files and libraries are not watched.
"""

import contextlib
import inspect
import pickle
import sys
import zlib
from collections.abc import Iterator, Sized
from types import CodeType, FunctionType, ModuleType
from typing import Any

from app.deciders.user_code import is_users_file


class SharedState:
    """What `root`, a class or a function, can reach in the user's own code."""

    def __init__(self, root: Any) -> None:
        self._root, self._package = root, root.__module__.partition(".")[0]
        self._at_first = self._digests()

    def changed(self) -> str | None:
        """The name of a value that is no longer as it was at first."""
        differences = self._digests().items() ^ self._at_first.items()
        return min((name for name, _ in differences), default=None)

    def _digests(self) -> dict[str, object]:
        digests, seen, left = {}, set(), [("", self._root)]
        while left:
            name, value = left.pop()
            if isinstance(value, classmethod | staticmethod):
                left.append((name, value.__func__))
            elif isinstance(value, property):
                left.append((name, value.fget))
            elif not isinstance(value, type | FunctionType | ModuleType):
                digests[name] = _digest(value)
            elif id(value) not in seen and self._is_users(value):
                seen.add(id(value))
                left += _members(value)
        return digests

    def _is_users(self, code: type | FunctionType | ModuleType) -> bool:
        module = code.__name__ if isinstance(code, ModuleType) else str(code.__module__)
        file = getattr(sys.modules.get(module), "__file__", None)
        return module.partition(".")[0] == self._package or bool(file and is_users_file(file))


def _members(code: type | FunctionType | ModuleType) -> Iterator[tuple[str, Any]]:
    for name, value in list(vars(code).items()):
        if not name.startswith("__") or inspect.isfunction(value):
            yield f"{code.__name__}.{name}", value
    if isinstance(code, type):
        yield from (("", base) for base in code.__bases__)
    elif isinstance(code, FunctionType):
        yield f"a default argument of {code.__qualname__}", (code.__defaults__, code.__kwdefaults__)
        for name in sorted(_names_in(code.__code__) & code.__globals__.keys()):
            yield f"{code.__module__}.{name}", code.__globals__[name]
        for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # it has no value yet
                yield f"{name}, which {code.__qualname__} uses", cell.cell_contents


def _names_in(code: CodeType) -> set[str]:
    nested = (_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return set(code.co_names).union(*nested)


def _digest(value: object) -> object:
    try:
        return zlib.crc32(pickle.dumps(value))
    except Exception:  # a lock, a connection, or a list that holds one
        return len(value) if isinstance(value, Sized) else None
