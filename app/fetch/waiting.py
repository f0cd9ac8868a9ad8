"""A limit on the whole of a network call.

The clients' own timeouts count only silence, so a server that sends a byte now and then would hold
a run for ever.
"""

from collections.abc import Callable

from app.fetch.source import Unavailable
from app.threads import Result, done_within, started


def within(seconds: float, call: Callable[[], Result]) -> Result:
    """What `call` returns or raises. Raises Unavailable if it takes longer."""
    future = started(call)
    if not done_within(seconds, future):
        raise Unavailable(f"no whole answer in {seconds:g} s")
    return future.result()
