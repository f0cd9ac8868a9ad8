"""What a run says about its data: what was dropped, assumed, derived or absent."""

from collections.abc import Iterator
from datetime import date
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from app.dataio import gaps
from app.dataio.gaps import listed
from app.dataio.readers import Table
from app.dataio.readers.expiries import MAX_TO_EXPIRY, known_from
from app.dataio.readers.symbols import names_an_instrument
from app.market.bars import INDICATORS, Bars
from app.market.session import dates_in
from app.models.instruments import index_named
from app.settings.reading import inputs_of
from app.wording import count

if TYPE_CHECKING:
    from app.dataio.data import Data


class Note(NamedTuple):
    text: str
    about: Table | None = None  # None for the data as a whole


class LabelsKnownFrom(Enum):
    """How it is known which end of its hour a row's label marks."""

    FLAG = "as --hourly-labels says"
    CLOSES = "as the minute file's closes show"
    NONE = "which cannot leak. --hourly-labels settles it"


def notes_on(data: "Data") -> Iterator[Note]:
    for table in (*data.tables.values(), *data.series.values()):
        yield from (Note(text, table) for text in table.notes)
    if hourly := data.tables.get(data.hourly_name):
        for text in _on_hourly_rows(data, hourly):
            yield Note(f"{hourly.source.name}: {text}.", hourly)
    for what, rows, supplied in (
        (f"{data.index} hourly", data.df_bn_hourly, hourly),
        ("NIFTY daily", data.df_nifty_daily, data.tables.get("nifty_daily")),
    ):
        if rows is not None and (done := list(_on_derived_rows(rows, supplied))):
            yield Note(f"{what}: {'; '.join(done)}.")
    if listed_expiries := data.tables.get("expiries"):
        yield from (Note(text, listed_expiries) for text in _on_expiries(data, listed_expiries))
    if absent := [name for name in inputs_of(data.index) if name not in {*data.tables, "expiries"}]:
        yield Note(f"Absent: {', '.join(absent)}.")
    yield from map(Note, _on_the_calendar(data))
    yield from map(Note, _on_stale_prices(data))


def warnings_on(data: "Data") -> Iterator[str]:
    for name, table in data.tables.items():
        is_traded = name in (data.minutes_name, data.hourly_name)
        if fault := misnamed(table, data.index if is_traded else "NIFTY"):
            cure = "Give the right file, or the right --index" if is_traded else "Check the file"
            yield f"{fault} {cure}."


def misnamed(table: Table, read_as: str) -> str | None:
    """A sentence, if the file names another instrument than the one that it is read as."""
    named = table.instrument or ""
    if not names_an_instrument(named) or index_named(named) == read_as:
        return None
    return f"{table.source.name} names its instrument {named}, but it is read as {read_as}."


def _on_hourly_rows(data: "Data", hourly: Table) -> Iterator[str]:
    known_from = data.labels_known_from
    rows_are = "rows are"
    if known_from is LabelsKnownFrom.NONE:
        rows_are = "no close matches the minute file's, so rows are assumed to be"
    yield f"{rows_are} labelled by their {data.hourly_labels}, {known_from.value}"
    if dropped := len(hourly.frame) - (~data.df_bn_hourly["derived"]).sum():
        yield f"rows outside the session dropped: {dropped:,}"


def _on_derived_rows(rows: pd.DataFrame, table: Table | None) -> Iterator[str]:
    if derived := rows["derived"].sum():
        yield f"{derived:,} of {len(rows):,} rows derived from minute bars"
    supplied = table.frame.filter(INDICATORS) if table else pd.DataFrame()
    if missing := [name for name in INDICATORS if name not in supplied]:
        yield f"{', '.join(missing)} computed"
    known = supplied.notna()
    blank_after_warm_up = (known.cummax() & ~known).any(axis=None)
    if len(supplied.columns) and (derived or blank_after_warm_up):
        yield "indicators computed where they were blank"


def _on_expiries(data: "Data", expiries: Table) -> Iterator[str]:
    name, dates = expiries.source.name, _dates_with_bars(data)
    stretches = [(since.date(), day) for day, since in known_from(expiries).items()]
    if lacking := [day for day in dates if not any(a <= day <= b for a, b in stretches)]:
        yield (
            f"{name}: no date lies within {MAX_TO_EXPIRY.days} days after "
            f"{count(len(lacking), 'day')} with bars, the first {lacking[0]}, so their days to "
            "expiry are not known."
        )
    during = (day for day in data.listed_expiries if dates[0] <= day <= dates[-1])
    if closed := [day for day in during if not data.calendar.is_open(day)]:
        yield f"{name}: the market was closed on {listed(closed)}. Give the real expiry dates."


def _dates_with_bars(data: "Data") -> list[date]:
    return list(dates_in(data.df_bn_1m["datetime"].to_numpy()).tolist())


def _on_the_calendar(data: "Data") -> Iterator[str]:
    calendar = data.calendar
    dates = _dates_with_bars(data)
    if years := sorted({day.year for day in dates} - calendar.years):
        yield (
            f"The calendar does not cover {listed(years)}, so it cannot tell a holiday from a "
            "missing day there. Upgrade pandas-market-calendars, or add a calendar.toml."
        )
    closed = [day for day in dates if not calendar.is_open(day) or day in calendar.inferred]
    if closed and not data.synthetic:
        yield (
            f"Bars on {count(len(closed), 'day')} on which the calendar has no such session are "
            f"traded as given: {listed(closed)}."
        )
    if missing := data.missing_days:
        yield (
            f"Warning: {count(len(missing), 'missing day')}, when NSE traded but there are no "
            f"minute bars and so no ticks: {listed(missing)}."
        )


def _on_stale_prices(data: "Data") -> Iterator[str]:
    minutes = Bars.of(data.df_bn_1m)
    if early := gaps.days_that_end_early(minutes.time, data.calendar):
        yield (
            f"Warning: the bars stop well before the close on {listed(early)}, so the closing "
            "tick has a stale price. Add the bars, or put the real hours in calendar.toml."
        )
    if frozen := gaps.frozen_stretches(minutes):
        yield (
            f"Warning: the price is frozen at {listed(frozen, 3)}. Nobody could trade there. "
            "Remove those bars, or give the real hours in calendar.toml."
        )
