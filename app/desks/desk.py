"""The steps that every desk takes at a tick, whichever kind of plan it trades."""

from abc import ABC, abstractmethod
from dataclasses import replace
from datetime import datetime
from typing import Literal

from app.market import Market
from app.market.clock import Tick
from app.models import Book, Change, Event, Pending, Position, Rules, Signal, SummaryMorning, Turn

Forced = Literal["square_off", "day_end"]


class Desk(ABC):
    position: Position | None = None

    def __init__(self, market: Market, rules: Rules, book: Book) -> None:
        self._market, self._rules = market, rules
        self._pending = list(book.pending)
        self.changes: list[Change] = []  # of a position on the index
        self.signals: list[Signal] = []  # the same, with every entry and with their causes
        self.events: list[Event] = []  # of a basket

    def reach(self, tick: Tick, price: float) -> None:
        """Play the bars since the last tick, and square off if it is time to."""
        self.play(tick.since, tick.time)
        if tick.phase == "morning":
            self._open_day(tick.time, price)
        if self._is_squared_off(tick):
            self._close(tick.time, price, "square_off")

    def take(self, answer: Pending, tick: Tick, price: float) -> None:
        """Adopt the tick's plan now, or on the first bar after the thinking time."""
        if self._is_squared_off(tick):
            return
        if answer.effective_at > tick.time:
            self._pending.append(answer)
        else:
            self._adopt(answer, tick.time, price)
            if answer.closing:
                # Stop delayed plans from opening a position tomorrow.
                self._pending = [replace(slow, closing=True) for slow in self._pending]
        if answer.closing and self._rules.independent_days:
            self._close(tick.time, price, "day_end")

    @property
    def book(self) -> Book:
        return self.book_with(None, ())

    @abstractmethod
    def book_with(self, summary: SummaryMorning | None, today: tuple[Turn, ...]) -> Book:
        """Give the desk's state as a book, with the day's summary and earlier ticks."""

    @abstractmethod
    def play(self, since: datetime, until: datetime) -> None:
        """Play the bars that start in [since, until)."""

    @abstractmethod
    def _open_day(self, time: datetime, price: float) -> None:
        """Begin a day, at the index's opening price."""

    @abstractmethod
    def _adopt(self, answer: Pending, time: datetime, price: float) -> None: ...

    @abstractmethod
    def _close(self, time: datetime, price: float, reason: Forced) -> None:
        """Close everything, and drop the plans that are on their way."""

    def _is_squared_off(self, tick: Tick) -> bool:
        limit = self._rules.square_off
        return limit is not None and (tick.phase == "closing" or tick.time.time() >= limit)
