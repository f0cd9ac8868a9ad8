"""Waiting for work on other threads, so that Ctrl-C always ends the wait.

The system may hand the signal to any thread, and the main one notices it only when it wakes. So
a wait is made of short naps.
"""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

NAP = 0.2  # seconds

Result = TypeVar("Result")


def started(call: Callable[[], Result]) -> Future[Result]:
    """Start `call` on a daemon thread, as Python waits for an executor's threads at its exit."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def done_within(seconds: float, *futures: Future[Any]) -> bool:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        if not wait(futures, min(left, NAP)).not_done:
            return True
    return False


def interruptibly(call: Callable[[], Result]) -> Result:
    """Run `call` to its end, and let Ctrl-C end the wait however long it blocks."""
    future = started(call)
    done_within(math.inf, future)
    return future.result()
