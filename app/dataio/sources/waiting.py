"""A limit on the whole of a network call.

The clients' own timeouts count only silence, so a server that sends a byte now and then would hold
a run for ever.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from app.dataio.sources.source import Unavailable

Result = TypeVar("Result")


def started(call: Callable[[], Result]) -> Future[Result]:
    """On a daemon thread. Python would wait for an executor's threads before it exits."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def within(seconds: float, call: Callable[[], Result]) -> Result:
    """What `call` returns or raises. Raises Unavailable if it takes longer."""
    future = started(call)
    if not wait([future], seconds).done:
        raise Unavailable(f"no whole answer in {seconds:g} s")
    return future.result()
