"""The index bars that a backtest needs. Only days that the directory lacks are asked for."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from app.dataio.gaps import listed
from app.errors import InputError
from app.fetch.source import DAY, Interval, Source, finished_span, last_finished_day, now
from app.fetch.store import BarFile, ShortDays, refuse_synthetic
from app.market.calendar import Calendar
from app.storage.files import claim

YEAR = 365 * DAY


@dataclass(frozen=True)
class Series:
    name: str
    symbol: str
    interval: Interval
    first: date
    last: date

    def days(self) -> list[date]:
        """Closed days too: NSE holds special sessions that the calendar may not know."""
        return [self.first + n * DAY for n in range((self.last - self.first).days + 1)]

    def bars_in_full(self, day: date, calendar: Calendar) -> int:
        return len(calendar.hours_of_bars(day).minutes()) if self.interval == "minute" else 1


def fetch_indices(source: Source, directory: Path, start: date | None, end: date | None) -> None:
    first, last = _minute_span(source, start, end)
    last_daily = min(last, last_finished_day("daily", source.calendar))
    banknifty = Series("banknifty_1m", "BANKNIFTY", "minute", first, last)
    wanted = [
        banknifty,
        Series("nifty_1m", "NIFTY", "minute", first, last),
        # The extra year warms up the daily RSI and MACD.
        Series("nifty_daily", "NIFTY", "daily", first - YEAR, last_daily),
    ]
    refuse_synthetic(directory)
    with claim(directory):
        files = {s: BarFile(directory, s.name, s.interval, source) for s in wanted}
        short_days = ShortDays(directory)
        for series, file in files.items():
            _fill(source, series, file, short_days)
    for series, file in files.items():
        source.say(_summary(series, file.bars_by_day(), source.calendar))
    if files[banknifty].bars_by_day().keys().isdisjoint(banknifty.days()):
        raise InputError(
            f"{source.name} sent no BANKNIFTY bars from {first} to {last}. "
            f"Check --start and --end. {source.when_silent}"
        )


def _minute_span(source: Source, start: date | None, end: date | None) -> tuple[date, date]:
    first, last = finished_span(last_finished_day("minute", source.calendar), start, end, YEAR)
    if source.minute_reach is None:
        return first, last
    oldest = now().date() - source.minute_reach * DAY
    limit = f"{source.name} has no minute bars before {oldest}. `--source kite` has older ones."
    if last < oldest:
        raise InputError(limit)
    if first < oldest:
        source.say(limit)
    return max(first, oldest), last


def _fill(source: Source, series: Series, file: BarFile, short_days: ShortDays) -> None:
    key, stored = f"{source.name} {series.name}", file.bars_by_day()
    full = {day: series.bars_in_full(day, source.calendar) for day in series.days()}
    lacking = [day for day in series.days() if stored[day] < short_days.of(key).get(day, full[day])]
    while lacking:
        asked = [day for day in lacking if (day - lacking[0]).days < source.window[series.interval]]
        bars = source.bars(series.symbol, series.interval, asked[0], asked[-1])
        added, reached = 0, asked[-1]
        if not bars.empty:
            added = file.add(bars)
            # A reply may be cut short by mistake. So only the days before its last one count as
            # complete, and the next request starts where it stopped.
            sent = Counter(bars["datetime"].dt.date)
            reached = max(sent)
            short_days.record(key, {d: sent[d] for d in asked if d < reached and sent[d] < full[d]})
        source.say(f"{series.name}: {asked[0]} to {asked[-1]}, {added:,} new bars")
        lacking = [day for day in lacking if day > reached]


def _summary(series: Series, stored: Counter[date], calendar: Calendar) -> str:
    if not stored:
        return f"{series.name} has no bars."
    summary = f"{series.name} has {stored.total():,} bars, {min(stored)} to {max(stored)}."
    if gaps := [day for day in calendar.open_days(series.first, series.last) if not stored[day]]:
        summary += f" Trading days with none: {len(gaps)} ({listed(gaps)})."
    return summary
