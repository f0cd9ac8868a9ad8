"""Prices as the tables of a prompt. The short ones leave out digits that carry nothing."""

from collections.abc import Callable
from datetime import timedelta
from itertools import groupby
from typing import Literal

from app.market import Candle, View
from app.market.bars import PRICES
from app.prompts.blinding import Blinding
from app.utils import hour_passed, hourly_ohlc_dict

Label = Literal["day", "closed at"]  # of daily and of hourly rows

_COLUMNS = (*PRICES, "RSI", "MACD", "signal")
_NO_ROWS = "Absent: no rows are known."


def candles(label: Label, rows: list[Candle], blinding: Blinding) -> str:
    when = blinding.day if label == "day" else blinding.when
    lines = [", ".join([label, *_COLUMNS])]
    for row in rows:
        values = _values(row, blinding.price, Blinding().price)
        lines.append(", ".join([_marked(when(row.time), row), *values]))
    return "\n".join(lines) if rows else _NO_ROWS


def short_candles(label: Label, rows: list[Candle], blinding: Blinding) -> str:
    lines = [" ".join([label.replace(" ", "_"), *_COLUMNS])]
    for day, rows_of_day in groupby(rows, lambda row: blinding.short_day(row.time)):
        if label != "day":
            lines.append(f"{day}:")
        for row in rows_of_day:
            when = day if label == "day" else f"{row.time:%H:%M}"
            values = _values(row, blinding.short, Blinding().short)
            lines.append(" ".join([_marked(when, row), *values]))
    return "\n".join(lines) if rows else _NO_ROWS


def recent(view: View, price: Callable[[float], str], between: str) -> str:
    """The bars since the tick before, in steps of 15 minutes, or of 5 for less than an hour."""
    if view.phase == "morning":
        return "No bars yet today."
    step = timedelta(minutes=15 if hour_passed(view.since, view.time) else 5)
    bars = view.minutes((view.time - view.since) // timedelta(minutes=1))
    lines, start = [between.join(["from", *PRICES])], view.since
    while start < view.time:
        if ohlc := hourly_ohlc_dict(bars, start, start + step):
            lines.append(between.join([f"{start:%H:%M}", *map(price, ohlc.values())]))
        start += step
    return "\n".join(lines)


def series(view: View, count: int) -> str:
    """A line for each of the user's series, with its last values."""
    lines = []
    for name in view.series_names:
        if points := view.series(name, count):
            values = " ".join(series_value(point.value) for point in points)
            lines.append(f"{name}, oldest first, up to {points[-1].time.date()}: {values}")
    return "\n".join(lines) or "Absent: no series is known."


def series_value(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _marked(when: str, row: Candle) -> str:
    return f"{when}*" if row.derived else when


def _values(
    row: Candle, points: Callable[[float], str], number: Callable[[float], str]
) -> list[str]:
    """Format a row. MACD is in points and scales with the prices, while RSI has no unit."""
    prices = map(points, (row.open, row.high, row.low, row.close))
    return [*prices, number(row.rsi), points(row.macd), points(row.signal)]
