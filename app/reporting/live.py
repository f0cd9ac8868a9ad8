"""The status that a forward run gives its report."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class LiveStatus:
    """A forward run's status, for the top of its page. Times are India's."""

    as_of: datetime
    next_tick: datetime | None
    journal_hash: str = ""
    notes: tuple[str, ...] = ()  # such as a late feed
    ended: bool = False  # it has reached its --end, or its budget
