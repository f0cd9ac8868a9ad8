"""Fields that the user's own functions fill, from `fields.py` beside their templates."""

import inspect
import math
import sys
from collections.abc import Callable, Collection
from numbers import Real
from pathlib import Path
from types import ModuleType

import numpy as np

from app.errors import InputError
from app.llm.completion import storable
from app.market import View
from app.market.clock import stamp
from app.user_code import SharedState, guarded, is_users_file, look_in_working_directory

FILE = "fields.py"
_MODULE = "own_fields"


class OwnField:
    def __init__(self, name: str, function: Callable[[View], object]) -> None:
        self._who, self._function = f"The field ${name}", function
        self._shared = SharedState(inspect.unwrap(function))

    def text(self, view: View) -> str:
        at = f"at {stamp(view.time)}"
        value = guarded(self._who, at, lambda: self._function(view))
        # A field is also filled for earlier and later ticks, so what it keeps would leak.
        if name := self._shared.changed():
            raise InputError(
                f"{self._who} changed {name} {at}. A field must keep nothing between calls: "
                "work it out from the view alone."
            )
        if isinstance(value, str | bool | np.bool_):
            return storable(str(value))
        if isinstance(value, Real):
            number = float(value)
            digits = ".0f" if abs(number) >= 1e5 else ".6g"
            return "n/a" if math.isnan(number) else format(number, digits)
        raise InputError(
            f"{self._who} gave {type(value).__name__} {at}. Return text, or a number: "
            "NaN is shown as n/a."
        )


def load_own_fields(directory: Path, taken: Collection[str]) -> dict[str, OwnField]:
    """A field for each function whose name does not start with an underscore."""
    path = directory / FILE
    if not path.is_file():
        return {}
    look_in_working_directory()
    module = sys.modules[_MODULE] = ModuleType(_MODULE)  # a dataclass looks for its module there
    module.__file__ = str(path)
    guarded(
        str(path), "to load", lambda: exec(compile(path.read_bytes(), path, "exec"), vars(module))
    )
    fields = {}
    for name, function in inspect.getmembers(module, callable):
        inner = inspect.unwrap(function)  # from inside any decorators
        is_users = inspect.isfunction(inner) and is_users_file(inner.__code__.co_filename)
        if name.startswith("_") or not is_users:
            continue
        if name in taken:
            raise InputError(f"{path}: ${name} is a built-in field. Rename the function {name}.")
        fields[name] = OwnField(name, function)
    return fields
