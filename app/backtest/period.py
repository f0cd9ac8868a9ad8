"""--start and --end."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from datetime import date, datetime, time

import pandas as pd

from app.errors import InputError
from app.market import session
from app.market.clock import Tick, stamp


@dataclass(frozen=True)
class Period:
    """Both ends are inclusive."""

    start: datetime = datetime.min
    end: datetime = datetime.max

    @classmethod
    def parse(cls, start: str | date | None, end: str | date | None) -> "Period":
        period = cls(
            datetime.min if start is None else _moment(str(start), "--start", time.min),
            datetime.max if end is None else _moment(str(end), "--end", time.max),
        )
        if period.start > period.end:
            raise InputError(f"--start {start} is after --end {end}. Swap them.")
        return period

    def select(self, ticks: list[Tick]) -> list[Tick]:
        times = [tick.time for tick in ticks]
        chosen = ticks[bisect_left(times, self.start) : bisect_right(times, self.end)]
        if not chosen:
            raise InputError(
                "There is nothing to decide between --start and --end. The minute bars run from "
                f"{stamp(times[0])} to {stamp(times[-1])}: choose a period within that."
            )
        return chosen


def _moment(text: str, flag: str, if_bare: time) -> datetime:
    """Read a date or a time. The year must come first, as 01-02-2024 could mean two days."""
    shape = re.fullmatch(r"\d{4}-\d\d?-\d\d?([ T]\d\d?:\d\d[\d:.+Z-]*)?", text.strip())
    try:
        moment = pd.Timestamp(text.strip()) if shape else None
    except ValueError:
        moment = None
    if shape is None or moment is None:
        raise InputError(f'{flag} "{text}" is not a date. Write 2024-01-31 or "2024-01-31 10:15".')
    if moment.tzinfo:
        moment = moment.tz_convert(session.TIMEZONE).tz_localize(None)
    return moment.to_pydatetime() if shape[1] else datetime.combine(moment.date(), if_bare)
