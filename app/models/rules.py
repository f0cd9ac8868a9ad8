"""The rules under which a run's plans are traded."""

from dataclasses import dataclass
from datetime import datetime, time

# Raised when a mended fault would change a stored run, which keeps the version that it began with.
RULES_VERSION = 3


@dataclass(frozen=True, slots=True)
class Rules:
    independent_days: bool = False
    delay: int = 0  # minutes from a tick until its plan takes effect
    fill_gaps: bool = False
    square_off: time | None = None
    version: int = RULES_VERSION

    def square_off_on(self, day: datetime) -> datetime:
        """The moment from which nothing may be held on that day."""
        return datetime.combine(day, self.square_off) if self.square_off else datetime.max
