"""The index bars that a backtest needs. Only days that the directory lacks are asked for."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from app.dataio.gaps import listed
from app.dataio.readers.finding import find_series
from app.errors import InputError
from app.fetch.source import DAY, Interval, Source, finished_span, last_finished_day, now
from app.fetch.store import COLUMNS, BarFile, ShortDays, has_header, refuse_synthetic
from app.market.calendar import Calendar
from app.storage.files import claim

YEAR = 365 * DAY
# Given a unit and a total, this gives the function to call with the number done so far.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


@dataclass(frozen=True)
class _Input:
    """A file of bars, and the days that it should have."""

    folder: Path
    name: str
    symbol: str
    interval: Interval
    first: date
    last: date

    def bars_in_full(self, calendar: Calendar) -> dict[date, int]:
        """Count each day's bars, on closed days too, which may have had a special session."""
        days = [self.first + n * DAY for n in range((self.last - self.first).days + 1)]
        if self.interval == "daily":
            return dict.fromkeys(days, 1)
        return {day: len(calendar.hours_of_bars(day).minutes()) for day in days}


def minute_span(source: Source, start: date | None, end: date | None) -> tuple[date, date]:
    """The days to fetch: by default all that the source has or, if it does not say, a year."""
    first, last = finished_span(last_finished_day("minute", source.calendar), start, end, YEAR)
    if (oldest := source.first_minute_day(now().date())) is None:
        return first, last
    limit = f"{source.name} has no minute bars before {oldest}. `--source kite` has older ones."
    if last < oldest:
        raise InputError(limit)
    if start and start < oldest:
        source.say(limit)
    return max(start or oldest, oldest), last


def fetch_indices(
    source: Source, directory: Path, index: str, first: date, last: date, progress: Progress
) -> None:
    inputs = _inputs(source, directory, index, first, last)
    refuse_synthetic(directory)
    with claim(directory):
        short_days = ShortDays(directory)
        fillers = [_Filler(source, each, short_days) for each in inputs]
        if total := sum(filler.requests_left() for filler in fillers):
            source.say(f"The bars from {first} to {last} take {source.estimate(total)}.")
            with progress("request", total) as show:
                for filler in fillers:
                    while filler.lacking:
                        filler.ask()
                        show(max(0, total - sum(each.requests_left() for each in fillers)))
    for filler in fillers:
        source.say(filler.summary())
    if not any(first <= day <= last for day in fillers[0].file.bars_by_day()):
        raise InputError(
            f"{source.name} sent no {index} bars from {first} to {last}. "
            f"Check --start and --end. {source.when_silent}"
        )


def _inputs(source: Source, directory: Path, index: str, first: date, last: date) -> list[_Input]:
    inputs = [
        _Input(directory, f"{name.lower()}_1m", name, "minute", first, last)
        for name in dict.fromkeys([index, "NIFTY"])
    ]
    # The extra year warms up the daily RSI and MACD.
    days = first - YEAR, min(last, last_finished_day("daily", source.calendar))
    inputs.append(_Input(directory, "nifty_daily", "NIFTY", "daily", *days))
    vix = find_series(directory).get("india_vix")
    if "INDIAVIX" in source.indices and (not vix or has_header(vix, COLUMNS)):  # not the user's own
        folder = vix.parent if vix else directory / "series"
        inputs.append(_Input(folder, "india_vix", "INDIAVIX", "daily", *days))
    return inputs


class _Filler:
    """The download of one input, a request at a time."""

    def __init__(self, source: Source, wanted: _Input, short_days: ShortDays) -> None:
        self._source, self._wanted, self._short_days = source, wanted, short_days
        self._key, self._added = f"{source.name} {wanted.name}", 0
        self._window = source.window[wanted.interval] * DAY
        self._full = wanted.bars_in_full(source.calendar)
        index = None if wanted.symbol == "INDIAVIX" else wanted.symbol
        self.file = BarFile(wanted.folder, wanted.name, wanted.interval, source, index)
        stored, expected = self.file.bars_by_day(), self._full | short_days.of(self._key)
        self.lacking = [day for day in self._full if stored[day] < expected[day]]

    def requests_left(self) -> int:
        requests, beyond = 0, date.min
        for day in self.lacking:
            if day >= beyond:
                requests, beyond = requests + 1, day + self._window
        return requests

    def ask(self) -> None:
        asked = [day for day in self.lacking if day < self.lacking[0] + self._window]
        bars = self._source.bars(self._wanted.symbol, self._wanted.interval, asked[0], asked[-1])
        reached = asked[-1]
        if not bars.empty:
            self._added += self.file.add(bars)
            # A reply may be cut short by mistake, at either end. So its last day is not taken as
            # complete, nor are the trading days before its first.
            sent = Counter(bars["datetime"].dt.date)
            reached = max(sent)
            cut_off = self._source.calendar.open_days(asked[0], min(sent) - DAY)
            whole = [day for day in asked if day < reached and day not in cut_off]
            short = {day: sent[day] for day in whole if sent[day] < self._full[day]}
            self._short_days.record(self._key, short)
        self.lacking = [day for day in self.lacking if day > reached]

    def summary(self) -> str:
        wanted, stored = self._wanted, self.file.bars_by_day()
        if not stored:
            return f"{wanted.name} has no bars."
        summary = (
            f"{wanted.name} has {stored.total():,} bars, {min(stored)} to {max(stored)}, "
            f"with {self._added:,} new bars."
        )
        open_days = self._source.calendar.open_days(wanted.first, wanted.last)
        if gaps := [day for day in open_days if not stored[day]]:
            summary += f" Trading days with none: {len(gaps)} ({listed(gaps)})."
        return summary
