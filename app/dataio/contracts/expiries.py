"""The day on which each contract expired, which is not always the one that its rows state."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from app.dataio.calendars import load_calendar
from app.dataio.contracts.spans import Span
from app.dataio.contracts.tickers import LAST_WEEK, Ticker
from app.models.instruments import Contract, instrument_of

MAX_MOVE = timedelta(days=5)  # a week, less a holiday, parts two weekly contracts
# The periods in which an index had an option expiry in every week.
WEEKLIES = {
    "BANKNIFTY": (date(2016, 5, 26), date(2024, 11, 13)),
    "NIFTY": (date(2019, 2, 14), date.max),
}


class _Stated(NamedTuple):
    """An expiry of the futures or of the options, as rows give it."""

    instrument: str
    day: date
    month_only: bool


@dataclass
class Expiries:
    contracts: dict[Ticker, Contract] = field(default_factory=dict)
    open_months: set[date] = field(default_factory=set)  # the last days of months still unsettled
    notes: list[tuple[str, str]] = field(default_factory=list)  # each with its instrument


def settle_expiries(index: str, spans: Iterable[Span]) -> Expiries:
    stated: dict[Ticker, _Stated] = {}
    lives: dict[_Stated, tuple[date, date]] = {}  # the first and the last day with a bar
    for span in spans:
        if isinstance(name := span.name, Ticker) and name.kind and name.expiry:
            if name not in stated:
                stated[name] = _Stated(instrument_of(name.kind), name.expiry, name.month_only)
            first, last = lives.get(stated[name], (date.max, date.min))
            lives[stated[name]] = min(first, span.first.date()), max(last, span.last.date())

    found, days = Expiries(), dict[_Stated, date]()
    # The latest first, so that an expiry that was moved twice ends on its last date.
    for expiry in sorted(lives, key=lambda expiry: lives[expiry][::-1], reverse=True):
        day, note = _real_day(expiry, lives, days)
        days[expiry] = day or expiry.day
        found.open_months |= set() if day else {expiry.day}
        found.notes += [(expiry.instrument, note)] if note else []
    for name, expiry in stated.items():
        assert name.kind
        found.contracts[name] = Contract(index, days[expiry], name.kind, name.strike or 0.0)
    return found


def _real_day(
    expiry: _Stated, lives: dict[_Stated, tuple[date, date]], later: dict[_Stated, date]
) -> tuple[date | None, str | None]:
    """The day, or None if the bars do not show it, and a note where one is due."""
    last, files_end = lives[expiry][1], max(last for _, last in lives.values())
    if expiry.month_only:
        month = [end for one, (_, end) in lives.items() if one.month_only and one.day == expiry.day]
        if expiry.day.replace(day=LAST_WEEK) <= max(month) < files_end:
            return max(month), None  # its bars stop while others go on
        return None, (
            f"the tickers of {expiry.day:%B %Y} give no day of expiry, and their bars do not "
            "show it, so the month's last day stands in"
        )
    for other, day in later.items():
        alike = other.instrument == expiry.instrument and not other.month_only
        if (
            alike
            and abs(other.day - expiry.day) <= MAX_MOVE
            and last < lives[other][0] < expiry.day
        ):
            return day, (
                f"the {expiry.instrument}s of {expiry.day} stop on {last}, and those of "
                f"{other.day} begin after that, so they are read as the same, with a moved expiry"
            )
    if last < expiry.day < files_end and not (calendar := load_calendar()).is_open(expiry.day):
        day = max([last, *calendar.open_days(last, expiry.day)])
        return day, f"the market was closed on {expiry.day}, so that expiry is read as {day}"
    return expiry.day, None


def weeks_missing(index: str, expiries: Sequence[date], first: date, last: date) -> Iterator[str]:
    """A note on each gap in the weekly `expiries` of option files from `first` to `last`."""
    since, until = WEEKLIES.get(index, (date.max, date.max))
    for before, expiry in pairwise([date.min, *expiries]):
        # A holiday may follow an expiry. From the day after that, the next is at most a week off.
        start = max(before + timedelta(days=2), first, since)
        if start <= min(last, until) and min(expiry, until) - start > timedelta(days=7):
            yield (
                f"a weekly expiry is missing between {max(before, first)} and {expiry}, so the "
                f"trades of those days go to the options of {expiry}"
            )
