"""Progress: a bar with the time left on a terminal, plain lines in a pipe."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from app.backtest import Watcher
from app.market.clock import stamp

_QUIET_FOR = 30.0  # seconds between plain lines, unless a tenth of the work goes by sooner


class Terminal(Watcher):
    """The watcher that prints a run's notes and its progress."""

    def __init__(self, unit: str = "decision") -> None:
        self._unit = unit
        self._bar: Progress | None = None
        self._live = sys.stdout.isatty()
        self._shown_at, self._shown = 0.0, 0

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def note(self, text: str) -> None:
        print(text)

    def progress(self, done: int, total: int, at: datetime | None = None) -> None:
        now = time.monotonic()
        due = now - self._shown_at >= (0.1 if self._live else _QUIET_FOR)
        if not (due or done == total or done - self._shown >= total / 10):
            return
        self._shown_at, self._shown, heading = now, done, stamp(at) if at else ""
        if self._live:
            self._bar = self._bar or self._start_bar(done, total)
            self._bar.update(self._bar.task_ids[0], completed=done, description=heading)
        else:
            print(f"{heading}  {self._unit} {done:,} of {total:,}".lstrip())

    def _start_bar(self, done: int, total: int) -> Progress:
        bar = Progress(
            "{task.description}",
            BarColumn(),
            MofNCompleteColumn(),
            f"{self._unit}s,",
            TimeRemainingColumn(),
            "left",
            speed_estimate_period=600,  # a slow model may take minutes over one tick
        )
        bar.add_task("", total=total, completed=done)
        bar.start()
        return bar


@contextlib.contextmanager
def counting(unit: str, total: int) -> Iterator[Callable[[int], None]]:
    """Give the function to call with the number done so far. `unit` is singular."""
    with Terminal(unit) as terminal:
        yield lambda done: terminal.progress(done, total)
