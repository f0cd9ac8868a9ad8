"""Hourly and daily rows: checking and timing the supplied ones, and deriving the others."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from app.dataio.readers import Table
from app.errors import InputError
from app.market import session
from app.market.bars import Bars
from app.market.calendar import Calendar
from app.market.session import Floats, Times, dates_in
from app.wording import count

_NEAR = 1e-4  # of the price: how far two vendors' closes of one minute may differ
_EXACT = 0.051  # points: the same close, to a tick's rounding
_CLEAR_LEAD = 5  # rows by which one reading of the labels must lead the other
_MINUTE = np.timedelta64(1, "m")
_HOUR = 60 * _MINUTE
_FRIDAY, _SUNDAY = 4, 6
# How far an hourly close may lie from a minute bar's, as a share of the price.
_WITHIN_AN_HOUR = 0.02
_WITHIN_A_WEEK = 0.3


class FileShowsFuture(InputError):
    """Read as it stands, a file would show a value before its time."""


def hourly_labelling(hourly: pd.DataFrame, minutes: Bars, calendar: Calendar) -> str | None:
    """Tell from the closes whether rows are labelled by their "start" or "end". None if unclear.

    The earliest rows settle it, so that what comes later cannot change how they are read.
    """
    as_start, as_end, a_minute_on = _misses(hourly, minutes, calendar)
    # Some files hold the close of the minute that starts at the label. It is not known at the
    # label, so it counts against "end".
    otherwise = np.minimum(as_start, a_minute_on)
    near = np.minimum(as_end, otherwise) <= _NEAR * hourly["close"].to_numpy()
    votes = (as_end < otherwise).astype(int) - (otherwise < as_end)
    lead = np.cumsum(votes[near])
    clear = lead[np.abs(lead) >= _CLEAR_LEAD]
    verdict = clear[0] if len(clear) else lead[-1] if len(lead) else 0
    return None if verdict == 0 else "end" if verdict > 0 else "start"


def refuse_early_closes(hourly: pd.DataFrame, minutes: Bars, calendar: Calendar, name: str) -> None:
    """Refuse to read labels as ends, if the rows hold the close of an hour later."""
    as_start, as_end, _ = _misses(hourly, minutes, calendar)
    comparable = np.isfinite(as_start) & np.isfinite(as_end)
    early = comparable & (as_start <= _EXACT) & (as_end > _EXACT)
    if early.sum() >= max(_CLEAR_LEAD, 0.01 * comparable.sum()):
        raise FileShowsFuture(
            f"{name}: {early.sum()} rows, the first at {hourly['datetime'][early].iloc[0]}, hold "
            "the close of an hour after their label, so reading labels as ends would show the "
            "future. Label all rows one way, or pass --hourly-labels start."
        )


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


def relabel_by_close(hourly: pd.DataFrame, labelling: str, calendar: Calendar) -> pd.DataFrame:
    """Keep the rows that overlap the session, and label each by the moment of its close."""
    labels = hourly["datetime"].to_numpy("datetime64[s]")
    opens, last_prices = _reach_of_rows(labels, calendar)
    # A row that ends at the open is a snapshot, whose close may be that of the first minute.
    snapshot = labels == opens
    ends = labels + _HOUR if labelling == "start" else np.where(snapshot, labels + _MINUTE, labels)
    inside = (ends > opens) & (ends < last_prices + _HOUR)
    closed = np.minimum(ends, last_prices).astype("datetime64[ns]")
    rows: pd.DataFrame = hourly.assign(datetime=closed)[inside]
    return rows.drop_duplicates("datetime")


def hours_of(minutes: Bars, calendar: Calendar) -> Bars:
    """Hourly bars, counted from each day's open and labelled by their start."""
    opens, closes = calendar.bounds(dates_in(minutes.time))
    starts: Times = np.add.outer(opens, np.arange(24) * _HOUR)
    return minutes.merged(starts[starts < closes[:, None]])


def hourly_rows(supplied: pd.DataFrame | None, minutes: Bars, calendar: Calendar) -> pd.DataFrame:
    """The supplied rows, and a derived one for each hour in which none of them closes."""
    hours = hours_of(minutes, calendar)
    ends = hours.time + _HOUR
    derived = _derived(hours, np.minimum(ends, calendar.bounds(hours.time)[1]))
    if supplied is None:
        return derived
    known = supplied["datetime"].to_numpy("datetime64[s]")
    # Two minutes in, so that an opening snapshot does not pass for the first hour.
    before = known.searchsorted(hours.time + 2 * _MINUTE)
    after = known.searchsorted(np.minimum(ends, _reach_of_rows(hours.time, calendar)[1]), "right")
    return _joined(supplied, derived[before == after])


def daily_rows(supplied: pd.DataFrame | None, finer: Bars | None) -> pd.DataFrame | None:
    """The supplied rows, and a derived one for each other day that `finer` has."""
    if finer is None or not len(finer):
        return None if supplied is None else supplied.assign(derived=False)
    derived = days_of(finer)
    if supplied is None:
        return derived
    return _joined(supplied, derived[~derived["datetime"].isin(supplied["datetime"])])


def days_of(finer: Bars) -> pd.DataFrame:
    days = finer.merged(dates_in(finer.time))
    return _derived(days, days.time)


def _derived(bars: Bars, labels: Times) -> pd.DataFrame:
    return bars.to_frame().assign(datetime=labels.astype("datetime64[ns]"), derived=True)


def _joined(supplied: pd.DataFrame, derived: pd.DataFrame) -> pd.DataFrame:
    rows = pd.concat([supplied.assign(derived=False), derived])
    return rows.sort_values("datetime", kind="stable", ignore_index=True)


def _reach_of_rows(labels: Times, calendar: Calendar) -> tuple[Times, Times]:
    """The open of each row's day, and the latest moment whose price a vendor's row may hold.

    The latter is never before 15:30, except in a special session that no closing auction follows.
    """
    opens, closes = calendar.bounds(labels)
    special = np.array([day for day, spans in calendar.listed.items() if spans], "datetime64[D]")
    has_auction = calendar.for_contracts().bounds(labels)[1] > closes
    ends_sharp = np.isin(labels.astype("datetime64[D]"), special) & ~has_auction
    after_auction = np.maximum(closes, session.at_minute(labels, session.CLOSE))
    return opens, np.where(ends_sharp, closes, after_auction)


def _misses(hourly: pd.DataFrame, minutes: Bars, calendar: Calendar) -> list[Floats]:
    """Measure how far each close lies from the minute file's, under three readings of its label.

    The label may be a start, an end, or a minute short of an end. The distance is infinite where
    the minute file has no such bar.
    """
    labels = hourly["datetime"].to_numpy("datetime64[s]")
    _, last_prices = _reach_of_rows(labels, calendar)
    misses = []
    for closed in (labels + _HOUR, labels, labels + _MINUTE):
        wanted = np.minimum(closed, last_prices) - _MINUTE
        row = np.minimum(minutes.time.searchsorted(wanted), len(minutes) - 1)
        miss = np.abs(minutes.close[row] - hourly["close"].to_numpy())
        misses.append(np.where(minutes.time[row] == wanted, miss, np.inf))
    return misses
