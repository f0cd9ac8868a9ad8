"""The sentences in which `banknifty check` says what each input holds and lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.dataio import candles, gaps
from app.dataio.data import Data
from app.dataio.readers import Table
from app.market.bars import Bars
from app.market.clock import stamp
from app.market.session import Times, dates_in
from app.wording import count


@dataclass(frozen=True)
class Description:
    data: Data
    most_dates: int | None  # in one list; None lists them all

    def of_each_input(self) -> Iterator[tuple[str, Table, list[str]]]:
        series = {f"series {name}": table for name, table in self.data.series.items()}
        for name, table in (self.data.tables | series).items():
            yield name, table, list(self._lines(name, table))

    def _lines(self, name: str, table: Table) -> Iterator[str]:
        if table.frame.empty:
            yield "No rows"
            return
        times = table.frame.iloc[:, 0]
        dates = dates_in(times.to_numpy())
        span = (stamp(times.iloc[end]).removesuffix(" 00:00") for end in (0, -1))
        yield f"{count(len(times), 'row')} on {count(len(dates), 'day')}, {' to '.join(span)}"

        if name == self.data.minutes_name:
            yield from self._gaps(table)
            if (apart := gaps.share_apart(Bars.of(table.frame))) >= 0.0005:
                yield f"{apart:.1%} of bars miss the bar before; entries there need --fill-gaps"
        elif name == "nifty_1m" and times.equals(self.data.df_bn_1m["datetime"]):
            yield f"The same minutes as {self.data.minutes_name}"
        elif name == "nifty_1m":
            yield from self._gaps(table)
        elif name != "expiries":
            yield from self._coverage(dates, is_text=name in ("news", "sentiment", "transcript"))

        undated = int((times == times.dt.normalize()).sum())
        if undated and (name == "news" or name not in self.data.tables):
            yield f"{count(undated, 'row')} with no time of day, shown only the next morning"
        if name == self.data.hourly_name:
            yield from self._agreement()

    def _gaps(self, minutes: Table) -> Iterator[str]:
        calendar, starts = self.data.calendar, minutes.frame["datetime"].to_numpy()
        absent = gaps.DaysWithoutBars.of(starts, calendar, minutes.synthetic)
        for days, noun, remark in (
            (absent.holidays, "holiday", ""),
            (absent.missing, "missing day", ", when NSE traded"),
            (absent.unknown, "weekday", " with no bars, which may be holidays"),
        ):
            if days:
                yield f"{count(len(days), noun)}{remark}: {self._listed(days)}"

        dates = dates_in(starts).tolist()
        if special := [day for day in dates if calendar.listed.get(day)]:
            hours = [f"{day} ({calendar.hours(day)})" for day in special]
            yield f"{count(len(special), 'special session')}: {self._listed(hours, few=True)}"
        if short := gaps.incomplete_days(starts, calendar):
            held = [f"{day} ({_stretches(bars)})" for day, bars in short.items()]
            yield f"{count(len(short), 'short day')}: {self._listed(held, few=True)}"
        if frozen := gaps.frozen_stretches(Bars.of(minutes.frame)):
            yield f"Frozen prices, {count(len(frozen), 'time')}: {self._listed(frozen, few=True)}"

    def _coverage(self, dates: Times, is_text: bool) -> Iterator[str]:
        traded = dates_in(self.data.df_bn_1m["datetime"].to_numpy())
        if not is_text and dates[-1] < traded[-1]:
            yield f"Ends before the minute bars do, on {dates[-1]} against {traded[-1]}"
            traded = traded[traded <= dates[-1]]
        if lacking := np.setdiff1d(traded, dates).tolist():
            days = f"{len(lacking):,} of {count(len(traded), 'day')}"
            yield f"No row on {days} with minute bars: {self._listed(lacking, few=True)}"

    def _agreement(self) -> Iterator[str]:
        """Say how well the hourly file matches the same hours made from the minute bars."""
        data = self.data
        supplied = data.df_bn_hourly[~data.df_bn_hourly["derived"]]
        derived = candles.hourly_rows(None, Bars.of(data.df_bn_1m), data.calendar)
        both = pd.merge(supplied, derived, on="datetime", suffixes=("", "_1m"))
        if len(both):
            close, high, low = (
                ((both[name] - both[f"{name}_1m"]).abs() < 0.005).mean()
                for name in ("close", "high", "low")
            )
            yield (
                f"Of {len(both):,} hours that the minute bars cover too, closes agree in "
                f"{close:.0%}, highs in {high:.0%} and lows in {low:.0%}"
            )

    def _listed(self, items: Sequence[object], few: bool = False) -> str:
        if self.most_dates is None:
            return gaps.listed(items, None)
        most = self.most_dates // 4 if few else self.most_dates
        hint = " (see --all)" if len(items) > most else ""
        return gaps.listed(items, most) + hint


def _stretches(starts: Times) -> str:
    runs = np.split(starts, np.flatnonzero(np.diff(starts) > np.timedelta64(1, "m")) + 1)
    if len(runs) > 2:
        return count(len(starts), "bar")
    return " and ".join(
        f"{pd.Timestamp(run[0]):%H:%M}-{pd.Timestamp(run[-1]):%H:%M}" for run in runs
    )
