"""Tables as they were read -> the aligned frames of a run. No file is touched here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import pandas as pd

from app.dataio import candles, gaps, indicators
from app.dataio.calendars import load_calendar
from app.dataio.notes import LabelsKnownFrom, notes_on, warnings_on
from app.dataio.readers import Table
from app.market.bars import INDICATORS, PRICES, Bars
from app.market.calendar import Calendar
from app.market.market import Candles, Expiries, Market, Series
from app.market.texts import Texts, news_texts
from app.settings.reading import inputs_of

_CANDLE_COLUMNS = ["datetime", *PRICES, *INDICATORS, "derived"]


@dataclass(frozen=True)
class Data:
    """A frame is None where there is nothing to read or derive it from.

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
        """What was dropped, assumed, derived or absent."""
        return tuple(note.text for note in notes_on(self))

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Faults that put the result in doubt. Every output shows them."""
        return tuple(warnings_on(self))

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
        """Assemble other tables, and perhaps other series, in the way that these were."""
        other = assemble(
            tables,
            self.hourly_labels,
            index=self.index,
            calendar=self.calendar,
            series=self.series if series is None else series,
            expiries=self.expiries,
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
        )


def assemble(
    tables: dict[str, Table],
    hourly_labels: str | None = None,
    *,
    index: str = "BANKNIFTY",
    calendar: Calendar | None = None,
    series: Mapping[str, Table] | None = None,
    expiries: Expiries = dict,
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
            hourly_labels = shown or "start"  # which cannot leak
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
        hourly_labels=hourly_labels,
        labels_known_from=known_from,
    )


def _finished(rows: pd.DataFrame) -> pd.DataFrame:
    return indicators.with_indicators(rows)[_CANDLE_COLUMNS]
