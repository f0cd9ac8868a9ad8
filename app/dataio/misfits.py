"""Files that read well alone, but do not fit the calendar or the minute bars."""

from datetime import date, timedelta

import numpy as np

from app.dataio.readers import Table
from app.errors import InputError
from app.market.bars import Bars
from app.market.calendar import Calendar
from app.wording import count

_FRIDAY, _SUNDAY = 4, 6
_HOUR = np.timedelta64(60, "m")
# How far an hourly close may lie from a minute bar's, as a share of the price.
_WITHIN_AN_HOUR = 0.02
_WITHIN_A_WEEK = 0.3


class FileShowsFuture(InputError):
    """Read as it stands, a file would show a value before its time."""


def refuse_early_dates(table: Table, calendar: Calendar) -> None:
    """Refuse daily rows that are dated a day early: their weeks run from Sunday to Thursday."""
    times = table.frame["datetime"]
    dates = set(times[times == times.dt.normalize()].dt.date)

    def begins_an_early_week(sunday: date) -> bool:
        saturday, monday, friday = (sunday + timedelta(days=days) for days in (-1, 1, 5))
        lacks_friday = calendar.is_open(friday) and friday not in dates
        return lacks_friday and monday in dates and saturday not in dates

    sundays = (day for day in dates if day.weekday() == _SUNDAY and not calendar.is_open(day))
    early = sorted(filter(begins_an_early_week, sundays))
    # One such week among ordinary ones may be a special session and a missing row.
    if len(early) > 1 or (early and all(day.weekday() != _FRIDAY for day in dates)):
        raise FileShowsFuture(
            f"{table.source}: the rows seem to be dated a day early, which would show each day's "
            f"close on its own morning. In {count(len(early), 'week')}, the first from {early[0]}, "
            "they fall on Sunday to Thursday, but NSE trades from Monday to Friday. This happens "
            "when India's midnight is written as a date in UTC. Add one day to those dates."
        )


def refuse_another_series(hourly: Table, minutes: Bars, index: str) -> None:
    """Refuse hourly rows whose prices are plainly not those of the minute bars."""
    labels = hourly.frame["datetime"].to_numpy("datetime64[s]")
    closes = hourly.frame["close"].to_numpy()
    # A label may be a start or an end, so each close meets the minute bar nearest to both.
    wanted = np.stack([labels, labels + _HOUR])
    rows = np.maximum(minutes.time.searchsorted(wanted) - 1, 0)
    apart = np.abs(minutes.time[rows] - wanted).max(axis=0)
    miss = np.abs(closes / minutes.close[rows] - 1).min(axis=0)

    compared = apart <= 7 * 24 * _HOUR
    foreign = compared & (miss > np.where(apart <= _HOUR, _WITHIN_AN_HOUR, _WITHIN_A_WEEK))
    # A few stray rows are bad prices, which `check` reports, and not another series.
    if foreign.sum() >= 7 or foreign.sum() > compared.sum() / 2:
        first = int(foreign.argmax())
        raise InputError(
            f"{hourly.source} does not hold the same series as the minute bars. "
            f"{count(foreign.sum(), 'row')} lie far from them: the first, at "
            f"{hourly.frame['datetime'].iloc[first]:%Y-%m-%d %H:%M}, closes at "
            f"{closes[first]:,.2f} against {minutes.close[rows[0, first]]:,.2f}. Give hourly rows "
            f"of {index}, or remove the file to have them derived."
        )
