"""Running the user's own code, with its failures turned into plain messages."""

import logging
import sys
import sysconfig
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from app.errors import InputError, InvalidReply
from app.llm import NotStored
from app.llm.completion import storable

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_PACKAGE = Path(__file__).parents[1]


def look_in_working_directory() -> None:
    """Let the user's modules be imported from there, as `python -m` does."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def guarded(who: str, when: str, action: Callable[[], Result]) -> Result:
    """Raises InputError with the user's file and line, whatever `action` raises but Ctrl-C."""
    try:
        return action()
    except (InvalidReply, NotStored, KeyboardInterrupt):
        raise
    except BaseException as error:  # SystemExit and asyncio's CancelledError are no Exception
        log.exception("%s failed %s", who, when)
        what = ": ".join(filter(None, (type(error).__name__, storable(str(error)).rstrip("."))))
        raise InputError(
            f"{who} failed {when}{_place(error)}: {what}. Mend its name or its code, and run again."
        ) from error


@cache
def is_users_file(filename: str) -> bool:
    """Whether it belongs neither to us, nor to Python, nor to an installed library."""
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
