"""What a forward run tells the report, beside the run itself."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class LiveStatus:
    """Where a forward run stands, for the top of its page. Times are India's."""

    as_of: datetime
    next_tick: datetime | None
    journal_hash: str = ""
    notes: tuple[str, ...] = ()  # such as a late feed
    ended: bool = False  # it has reached its --end, or its budget
