"""Work that several runs on the same inputs need do only once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Result = TypeVar("Result")


class Shared:
    """For runs with the same files and the same options for reading them, such as a sweep's."""

    def __init__(self) -> None:
        self._done: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work: Callable[[], Result]) -> Result:
        if key not in self._done:
            self._done[key] = work()
        result: Result = self._done[key]
        return result
