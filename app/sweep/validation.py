"""The table [validate]: the windows of a walk forward, and the days that are held out."""

import re
from datetime import date, timedelta

import pandas as pd
from pydantic import BaseModel, field_validator

from app.errors import InputError
from app.market.calendar import Calendar

_SPAN = re.compile(r"([1-9]\d{0,2}) ?(day|week|month)s?|([1-9]\d?) ?(year)s?")
DAY = timedelta(days=1)


class Validation(BaseModel, extra="forbid", strict=True, frozen=True):
    train: str | None = None  # a span, such as "6 months"
    test: str | None = None
    hold_out: date | None = None  # the first day that no variant sees

    @field_validator("train", "test")
    @classmethod
    def _is_a_span(cls, text: str) -> str:
        if not (found := _SPAN.fullmatch(text.strip().lower())):
            raise ValueError('should be days, weeks, months or years, as in "6 months"')
        size, unit = filter(None, found.groups())
        return f"{size} {unit}{'' if size == '1' else 's'}"

    def windows(self, first: date, last: date) -> list[tuple[date, date, date]]:
        """For each step: the first day to choose on, the first to trade, and the first after those.

        The last step may end after `last`.
        """
        if not (self.train and self.test):
            return []
        windows: list[tuple[date, date, date]] = []
        # Each end is counted from the first start, so that a short month shifts no later one.
        start = origin = _later(first, self.train)
        while start <= last:
            end = _later(origin, self.test, len(windows) + 1)
            windows.append((_later(start, self.train, -1), start, end))
            start = end
        return windows

    def refuse_misfit(self, first: date, last: date, calendar: Calendar) -> None:
        """The days from `first` to `last` must hold one whole step."""
        if not (self.train and self.test):
            return
        end = _later(_later(first, self.train), self.test)
        if needed := calendar.open_days(last + DAY, end - DAY):
            cure = "move hold_out later" if self.hold_out else "give a longer period"
            raise InputError(
                f"{self.train} of train and {self.test} of test need the days up to {needed[-1]}, "
                f"but the sweep runs from {first} to {last}. Shorten train or test, or {cure}."
            )


def _later(day: date, span: str, times: int = 1) -> date:
    """A span in days counts Monday to Friday."""
    size, unit = span.removesuffix("s").split()
    steps = int(size) * times
    offset = pd.offsets.BDay(steps) if unit == "day" else pd.DateOffset(**{f"{unit}s": steps})  # type: ignore[arg-type]
    return (pd.Timestamp(day) + offset).date()
