"""The real clock and the simulated one. Both tell naive India time."""

import time
from datetime import datetime
from typing import Protocol

from app.fetch import source

LONGEST_SLEEP = 20.0  # seconds


class Clock(Protocol):
    def now(self) -> datetime: ...

    def sleep_until(self, moment: datetime) -> None: ...


class RealClock:
    def now(self) -> datetime:
        return source.now()

    def sleep_until(self, moment: datetime) -> None:
        # In short naps, because `sleep` does not count the time that a laptop is suspended.
        while (seconds := (moment - self.now()).total_seconds()) > 0:
            time.sleep(min(seconds, LONGEST_SLEEP))


class SimulatedClock:
    """Time passes only in `sleep_until`: at once, or `speed` times faster than real time."""

    def __init__(self, start: datetime, speed: float | None = None) -> None:
        self._now, self._speed = start, speed

    def now(self) -> datetime:
        return self._now

    def sleep_until(self, moment: datetime) -> None:
        if moment <= self._now:
            return
        if self._speed:  # a night takes no longer than a minute does
            time.sleep(min((moment - self._now).total_seconds(), 60) / self._speed)
        self._now = moment
