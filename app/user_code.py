"""Running the user's own code: its failures become plain messages, and shared state is noticed.

Where ticks run out of order, a value that all instances share carries later prices to an earlier
tick. It may sit in a class body, a module, a default argument or a closure. Files and libraries
are not watched.
"""

import contextlib
import inspect
import logging
import pickle
import sys
import sysconfig
import traceback
import zlib
from collections.abc import Callable, Iterator, Sized
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

from app.errors import InputError, InvalidReply
from app.llm import NotStored
from app.llm.completion import storable

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_PACKAGE = Path(__file__).parent


def look_in_working_directory() -> None:
    """Let the user's modules be imported from there, as `python -m` does."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def guarded(who: str, when: str, action: Callable[[], Result]) -> Result:
    """Run `action`, and turn its failure into an InputError with the user's file and line."""
    try:
        return action()
    except (InvalidReply, NotStored, KeyboardInterrupt):
        raise
    except BaseException as error:  # SystemExit and asyncio's CancelledError are no Exception
        log.exception("%s failed %s", who, when)
        if isinstance(error, InputError):  # the view refused something, and has said what to do
            raise InputError(f"{who} failed {when}{_place(error)}: {error}") from error
        what = ": ".join(filter(None, (type(error).__name__, storable(str(error)).rstrip("."))))
        raise InputError(
            f"{who} failed {when}{_place(error)}: {what}. Mend its name or its code, and run again."
        ) from error


@cache
def is_users_file(filename: str) -> bool:
    """Whether a file belongs neither to this package, nor to Python, nor to a library."""
    libraries = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    return not (_is_ours(filename) or any(map(Path(filename).is_relative_to, libraries)))


def _is_ours(filename: str) -> bool:
    return Path(filename).is_relative_to(_PACKAGE) or filename.startswith("<frozen")


def _place(error: BaseException) -> str:
    """The last line of the user's own code that ran, or else the first line that is not ours."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not _is_ours(f.filename)]
    own = [frame for frame in frames if is_users_file(frame.filename)]
    chosen = own[-1:] or [frame for frame in frames if "importlib" not in frame.filename][:1]
    return f" ({chosen[0].filename}, line {chosen[0].lineno})" if chosen else ""


class SharedState:
    """A watch on the values that `root`, a class or a function, can reach in the user's code."""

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
