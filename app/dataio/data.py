"""The aligned frames of a run, and its notes on them. No file is touched here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from app.dataio import candles, gaps, indicators
from app.dataio.calendars import load_calendar
from app.dataio.options import inputs_of
from app.dataio.readers import Table, misnamed
from app.market.bars import INDICATORS, PRICES, Bars
from app.market.calendar import Calendar
from app.market.chain import Move
from app.market.market import Candles, Expiries, Market, Series
from app.market.texts import Texts, news_texts

_CANDLE_COLUMNS = ["datetime", *PRICES, *INDICATORS, "derived"]

Moves = Callable[[], Sequence[Move]]  # gives the expiries that the exchange moved


class Note(NamedTuple):
    text: str
    about: Table | None = None  # None for the data as a whole


class LabelsKnownFrom(Enum):
    """The evidence for whether an hourly row's label marks its start or its end."""

    FLAG = "as --hourly-labels says"
    CLOSES = "as the minute file's closes show"
    NONE = "which cannot leak. --hourly-labels settles it"


@dataclass(frozen=True)
class Data:
    """The inputs of a run. A frame is None where there is nothing to read or derive it from.

    The `df_bn` frames hold the traded index, whichever that is.
    """

    df_bn_1m: pd.DataFrame  # labelled by each bar's start
    df_bn_hourly: pd.DataFrame  # labelled by the moment of each row's close
    df_bn_daily: pd.DataFrame
    df_nifty_daily: pd.DataFrame | None
    df_sentiment: pd.DataFrame | None
    df_transcript: pd.DataFrame | None
    df_news: pd.DataFrame | None

    tables: dict[str, Table]  # the inputs as they were read, by name
    series: dict[str, Table]  # the user's own series, by name
    index: str
    calendar: Calendar
    expiries: Expiries
    moves: Moves
    hourly_labels: str | None  # how the hourly file was taken to be labelled
    labels_known_from: LabelsKnownFrom

    @property
    def minutes_name(self) -> str:
        """The name in `tables` of the traded index's minute bars."""
        return inputs_of(self.index)[0]

    @property
    def hourly_name(self) -> str:
        return inputs_of(self.index)[1]

    @property
    def synthetic(self) -> bool:
        return any(table.synthetic for table in (*self.tables.values(), *self.series.values()))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was dropped, assumed, derived or absent."""
        return tuple(note.text for note in notes_on(self))

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Faults that put the result in doubt. Every output shows them."""
        return tuple(_warnings_on(self))

    @cached_property
    def missing_days(self) -> tuple[date, ...]:
        """The dates, between the first bar and the last, on which NSE traded but no bar is."""
        starts, table = self.df_bn_1m["datetime"].to_numpy(), self.tables[self.minutes_name]
        return gaps.DaysWithoutBars.of(starts, self.calendar, table.synthetic).missing

    @property
    def listed_expiries(self) -> tuple[date, ...]:
        """The dates of the `expiries` input. Unlike `expiries`, this reads no contract file."""
        table = self.tables.get("expiries")
        return tuple(table.frame["expiry"].dt.date) if table else ()

    def with_tables(
        self, tables: dict[str, Table], series: Mapping[str, Table] | None = None
    ) -> "Data":
        """Assemble other tables, and perhaps other series, with the settings of this data."""
        other = assemble(
            tables,
            self.hourly_labels,
            index=self.index,
            calendar=self.calendar,
            series=self.series if series is None else series,
            expiries=self.expiries,
            moves=self.moves,
        )
        return replace(other, labels_known_from=self.labels_known_from)

    def market(self) -> Market:
        sentiment = transcript = None
        if (rows := self.df_sentiment) is not None:
            pairs = zip(rows["proposed_sentiment"], rows["reasoning"], strict=True)
            calls = [": ".join(filter(None, pair)) for pair in pairs]
            sentiment = Texts.of(rows["predicted_for"], calls)
        if (rows := self.df_transcript) is not None:
            transcript = Texts.of(rows["prediction_for"], rows["Transcript"])
        nifty = self.tables.get("nifty_1m")
        return Market(
            index=self.index,
            calendar=self.calendar,
            minutes=Bars.of(self.df_bn_1m),
            hourly=Candles.of(self.df_bn_hourly),
            daily=Candles.of(self.df_bn_daily, days_late=1),
            nifty_daily=Candles.of(self.df_nifty_daily, days_late=1),
            nifty_minutes=Bars.of(nifty.frame) if nifty else None,
            news=None if self.df_news is None else news_texts(self.df_news),
            sentiment=sentiment,
            transcript=transcript,
            series={name.lower(): Series.of(table.frame) for name, table in self.series.items()},
            expiries=self.expiries,
            auction_prices=self.tables[self.minutes_name].auction_prices,
            moves=self.moves,
        )


def assemble(
    tables: dict[str, Table],
    hourly_labels: str | None = None,
    *,
    index: str = "BANKNIFTY",
    calendar: Calendar | None = None,
    series: Mapping[str, Table] | None = None,
    expiries: Expiries = dict,
    moves: Moves = tuple,
) -> Data:
    """Align, derive and compute: everything between reading the files and the first tick.

    The minute bars must already be in session. `load_data` describes the arguments.
    """
    frames = {name: table.frame for name, table in tables.items()}
    minutes_name, hourly_name, *_ = inputs_of(index)
    minutes = Bars.of(frames[minutes_name])
    calendar = (calendar or load_calendar()).fitted_to(minutes.time)

    supplied, known_from = None, LabelsKnownFrom.FLAG
    if table := tables.get(hourly_name):
        if hourly_labels is None:
            shown = candles.hourly_labelling(table.frame, minutes, calendar)
            known_from = LabelsKnownFrom.CLOSES if shown else LabelsKnownFrom.NONE
            hourly_labels = shown or "start"  # a start label never shows a close early
        if hourly_labels == "end":
            candles.refuse_early_closes(table.frame, minutes, calendar, str(table.source))
        supplied = candles.relabel_by_close(table.frame, hourly_labels, calendar)
    hourly = candles.hourly_rows(supplied, minutes, calendar)
    nifty_minutes = Bars.of(frames["nifty_1m"]) if "nifty_1m" in frames else None
    nifty = candles.daily_rows(frames.get("nifty_daily"), nifty_minutes)

    return Data(
        df_bn_1m=frames[minutes_name][["datetime", *PRICES]],
        df_bn_hourly=_finished(hourly),
        df_bn_daily=_finished(candles.days_of(Bars.of(hourly))),
        df_nifty_daily=None if nifty is None else _finished(nifty),
        df_sentiment=frames.get("sentiment"),
        df_transcript=frames.get("transcript"),
        df_news=frames.get("news"),
        tables=tables,
        series=dict(series or {}),
        index=index,
        calendar=calendar,
        expiries=expiries,
        moves=moves,
        hourly_labels=hourly_labels,
        labels_known_from=known_from,
    )


def _finished(rows: pd.DataFrame) -> pd.DataFrame:
    return indicators.with_indicators(rows)[_CANDLE_COLUMNS]


def notes_on(data: Data) -> Iterator[Note]:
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
    minutes = Bars.of(data.df_bn_1m)
    if expiries := data.tables.get("expiries"):
        for text in gaps.notes_on_expiries(expiries, minutes, data.calendar):
            yield Note(text, expiries)
    if absent := [name for name in inputs_of(data.index) if name not in {*data.tables, "expiries"}]:
        yield Note(f"Absent: {', '.join(absent)}.")
    synthetic = data.tables[data.minutes_name].synthetic
    yield from map(Note, gaps.notes_on_days(minutes, data.calendar, synthetic))


def _warnings_on(data: Data) -> Iterator[str]:
    for name, table in data.tables.items():
        is_traded = name in (data.minutes_name, data.hourly_name)
        if fault := misnamed(table, data.index if is_traded else "NIFTY"):
            yield f"{fault} Check the file."


def _on_hourly_rows(data: Data, hourly: Table) -> Iterator[str]:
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
