"""The garbage collector's settings, for the processes that are our own."""

import gc
from functools import cache


@cache  # a second call would also freeze the data that has been read since
def collect_less() -> None:
    """Call this once the imports are done."""
    gc.freeze()  # what has been imported stays to the end, so it need never be scanned
    gc.set_threshold(50_000)  # a run makes many small objects, and few of them form cycles
