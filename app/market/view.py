"""The as-of view of the market: all that a decision may see at a tick."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, Literal, NamedTuple, TypeVar

import pandas as pd
from pydantic import BaseModel

from app.errors import InputError
from app.market.bars import Bars, india_time
from app.market.calendar import Hours
from app.market.chain import Bar, Chain
from app.market.clock import Tick, stamp
from app.market.market import Candle, Market, Point
from app.market.memory import memory_str
from app.market.quotes import Quote, quotes, with_volatility
from app.models import (
    Basket,
    Book,
    Change,
    Declined,
    Fill,
    Leg,
    OpenLeg,
    Order,
    Phase,
    Position,
    SummaryMorning,
    Trade,
    Turn,
)
from app.models.instruments import Contract, instrument_of

Answer = TypeVar("Answer", bound=BaseModel)
Named = TypeVar("Named", Basket, OpenLeg, Order, Fill)


class NiftyToday(NamedTuple):
    previous_close: float
    last_price: float


@dataclass(frozen=True, eq=False, repr=False)
class View:
    """A read-only view of what was known at one tick.

    Lists run from oldest to newest, and are the caller's own. The text methods return None where
    that input was not supplied.
    """

    _market: Market
    _tick: Tick
    _book: Book
    changes: tuple[Change, ...] = ()  # fills since the tick before
    _asker: Callable[..., Any] | None = None
    _forecaster: Callable[["View"], float | None] | None = None

    @classmethod
    def with_no_plans(cls, market: Market, tick: Tick, earlier: Iterable[Tick | Turn]) -> "View":
        """Make the view of a run that made no plan at the day's `earlier` ticks."""
        turns = (Turn(one.time, one.phase, one.since, (), None, (), None) for one in earlier)
        return cls(market, tick, Book(today=tuple(turns)))

    def with_summary(self, summary: SummaryMorning) -> "View":
        return replace(self, _book=replace(self._book, morning_summary=summary))

    def with_asker(
        self, asker: Callable[..., Any], forecaster: Callable[["View"], float | None]
    ) -> "View":
        """A view whose `ask` calls `asker`, and whose `forecast` calls `forecaster`."""
        return View(self._market, self._tick, self._book, self.changes, asker, forecaster)

    @property
    def index(self) -> str:
        return self._market.index

    @property
    def time(self) -> datetime:
        return self._tick.time

    @property
    def phase(self) -> Phase:
        return self._tick.phase

    @property
    def since(self) -> datetime:
        """The time of the tick before."""
        return self._tick.since

    @property
    def last_price(self) -> float:
        return self._market.last_price(self._tick)

    @property
    def position(self) -> Position | None:
        return self._book.position

    @property
    def last_trade(self) -> Trade | None:
        return self._book.last_trade

    @property
    def morning_summary(self) -> SummaryMorning | None:
        return self._book.morning_summary

    @property
    def today(self) -> tuple[Turn, ...]:
        """The day's earlier ticks."""
        return self._book.today

    @property
    def basket(self) -> Basket | None:
        """The open trade, with its `legs`, waiting `orders` and `pnl`. None when flat."""
        return self._book.basket and self._as_stated(self._book.basket)

    @property
    def waiting(self) -> bool:
        """Whether a delayed basket plan is on its way, which `basket` does not show yet."""
        return any(getattr(slow.plan, "legs", None) is not None for slow in self._book.pending)

    @property
    def fills(self) -> list[Fill]:
        """The basket's fills since the last decision."""
        return [self._as_stated(one) for one in self._book.unseen if isinstance(one, Fill)]

    @property
    def refusal(self) -> str | None:
        """The reason why a basket plan was declined since the last decision, if one was."""
        return " ".join(one.why for one in self._book.unseen if isinstance(one, Declined)) or None

    @property
    def memory(self) -> str:
        return memory_str(self.last_trade)

    @property
    def hours(self) -> Hours:
        """Today's `open` and `close`."""
        return self._market.calendar.hours_known_at(self.time)

    @property
    def day_open(self) -> float:
        minutes = self._market.minutes
        return float(minutes.open[minutes.count_before(self.time.replace(hour=0, minute=0))])

    @property
    def days_to_expiry(self) -> int | None:
        """Days to the nearest expiry of any contract seen so far: 0 on the day, None with none."""
        return next(((expiry - self.time.date()).days for expiry in self.expiries()), None)

    @property
    def series_names(self) -> list[str]:
        return sorted(self._market.series)

    def market_only(self) -> "View":
        """The same tick, with no position and no memory."""
        return View(self._market, self._tick, Book())

    def expiries(self) -> list[date]:
        """The expiries from today on, of any contract seen so far, the nearest first."""
        market, today = self._market, self.time.date()
        seen = {
            day for day, first in market.expiries().items() if day >= today and first < self.time
        }
        return sorted(seen - {move.stated for move in market.moves() if move.on <= today})

    def chain(self, strikes: int = 5, expiry: date | None = None) -> list[Quote]:
        """The options nearest the money, by strike, calls first.

        Args:
            strikes: how many on each side of the one nearest the last price.
            expiry: by default the nearest, as for a leg.
        """
        market, chain = self._market, self._chain_with("option", "The option chain")
        expiry = chain.final_expiry("option", pd.Timestamp(expiry).date()) if expiry else None
        if not (expiry := expiry or market.nearest_expiry("option", self._tick)):
            return []
        found = quotes(market, self.time, self.last_price, expiry, strikes)
        return with_volatility(found, market, self.time)

    def earlier(self) -> list["View"]:
        """The market as it was known at each of the day's earlier ticks."""
        ticks = (Tick(turn.time, turn.phase, turn.since) for turn in self.today)
        return [View(self._market, tick, Book()) for tick in ticks]

    def ask(
        self,
        messages: str | list[dict[str, str]],
        schema: type[Answer],
        check: Callable[[Answer], str | None] | None = None,
        model: str | None = None,
    ) -> Answer:
        """Ask the run's model. The reply is stored, so a resume or a replay gets the same one.

        Args:
            messages: chat messages with `role` and `content`, or the text of one user message.
            schema: a pydantic model, which the reply must fit.
            check: returns what is wrong with a reply, if anything. The model is then asked again.
            model: another model on the same server, for this question alone.
        """
        assert self._asker, "only a custom decider is given a model to ask"
        answer: Answer = self._asker(messages, schema, check, model)
        return answer

    def forecast(self) -> float | None:
        """The model's probability, from 0 to 1, that the price is higher at the next tick.

        The request is that of `banknifty skill`, so a cache of its replies answers it. None at
        the end of a day, where less than a whole stretch between ticks is left.
        """
        assert self._forecaster, "only a custom decider is given a model to ask"
        return self._forecaster(View.with_no_plans(self._market, self._tick, self.today))

    def minutes(self, count: int) -> Bars:
        """The last `count` minute bars that start before the tick."""
        end = self._market.minutes.count_before(self.time)
        return self._market.minutes[max(0, end - count) : end].copy()

    def bars(
        self,
        count: int,
        every: str | int = "5m",
        contract: Contract | Quote | Literal["FUT"] | None = None,
    ) -> list[Bar]:
        """The last `count` finished candles, each labelled by its start.

        A candle has `time`, `open`, `high`, `low`, `close`, `volume` and `open_interest`. The last
        two are NaN where they are not known. A stretch with no trade has no candle.

        Args:
            count: how many at most. They reach back into earlier days.
            every: a candle's length, as in "1m", "15m" or "1h", counted from the day's open.
            contract: a row of `chain()`, the `contract` of a leg or a fill, or "FUT" for the
                nearest future. By default, the index.
        """
        found = re.fullmatch(r"0*([1-9]\d{0,3}) ?(m|min|h|)", str(every).strip().lower())
        if not found:
            raise InputError(f'view.bars takes a length such as "5m" or "1h", not {every!r}.')
        minutes = int(found[1]) * (60 if found[2] == "h" else 1)
        named = self._contract(contract)
        return self._market.candles(named, minutes, self.time, count) if named else []

    def hourly(self, count: int) -> list[Candle]:
        return self._market.hourly.latest(self.time, count)

    def daily(self, count: int) -> list[Candle]:
        return self._market.daily.latest(self.time, count)

    def nifty_daily(self, count: int) -> list[Candle]:
        return self._market.nifty_daily.latest(self.time, count)

    def nifty_today(self) -> NiftyToday | None:
        """NIFTY's previous close and last price. None until it has a finished bar today."""
        bars, earlier_days = self._market.nifty_minutes, self.nifty_daily(1)
        if bars is None or not earlier_days:
            return None
        row = bars.count_before(self.time)
        if row and bars.time[row - 1].item().date() == self.time.date():
            return NiftyToday(earlier_days[0].close, float(bars.close[row - 1]))
        return None

    def series(self, name: str, count: int) -> list[Point]:
        """The last `count` values of one of your own series, each with `time` and `value`.

        Args:
            name: Its file's name in the `series` folder, without the ending, in any letter case.
            count: How many values at most. A daily value is known from the next morning.
        """
        if series := self._market.series.get(name.lower()):
            return series.latest(self.time, count)
        given = ", ".join(self.series_names) or "none"
        raise InputError(
            f"There is no series called {name!r} (given: {given}). "
            f"Put it in the data directory as series/{name}.csv."
        )

    def news(self, since: datetime | None = None) -> list[str] | None:
        """The news that has come out since a time, by default that of the tick before."""
        news = self.timed_news(since)
        return None if news is None else [item for _, item in news]

    def timed_news(self, since: datetime | None = None) -> list[tuple[datetime, str]] | None:
        """The items of `news`, each with the time at which it became known."""
        news, start = self._market.news, india_time(pd.Timestamp(since)) if since else self.since
        return news.between(start, self.time) if news else None

    def sentiment(self) -> list[str] | None:
        sentiment = self._market.sentiment
        return sentiment.for_the_day_of(self.time) if sentiment else None

    def transcripts(self) -> list[str] | None:
        transcript = self._market.transcript
        return transcript.for_the_day_of(self.time) if transcript else None

    def _chain_with(self, instrument: str, what: str) -> Chain:
        if (chain := self._market.chain) and instrument in chain.expiries:
            return chain
        raise InputError(
            f"{what} needs --trade basket, and a file or folder called {instrument}s_1m in "
            "--data-dir."
        )

    def _contract(self, given: object) -> Contract | None:
        """Find the contract that `bars` was given. None if no future has been seen so far."""
        if isinstance(given, Quote):
            given = Contract(self.index, given.expiry, given.type, given.strike)
        if given is None or (isinstance(given, Contract) and given.kind == "INDEX"):
            return Contract(self.index, date.max, "INDEX")
        if given == "FUT":
            self._chain_with("future", "view.bars of the future")
            expiry = self._market.nearest_expiry("future", self._tick)
            return Contract(self.index, expiry, "FUT") if expiry else None
        if not isinstance(given, Contract):
            raise InputError(
                f'view.bars takes a row of view.chain(), a leg\'s contract or "FUT", not {given!r}.'
            )
        instrument = instrument_of(given.kind)
        chain = self._chain_with(instrument, given.name)
        contract = replace(given, expiry=chain.final_expiry(instrument, given.expiry))
        if (self._market.listed_since(contract) or datetime.max) > self.time:
            raise InputError(
                f"The files lack {given.name}: by {stamp(self.time)} they show no {instrument} "
                "with that expiry."
            )
        return contract

    def _as_stated(self, held: Named) -> Named:
        """Hide the new date of an expiry that is yet to be moved."""
        if not (self._market.chain and self._market.chain.moves):
            return held
        if isinstance(held, Basket):
            legs, orders = map(self._as_stated, held.legs), map(self._as_stated, held.orders)
            return replace(held, legs=tuple(legs), orders=tuple(orders))
        contract = self._market.as_stated(held.contract, self.time.date())

        def stated(leg: Leg) -> Leg:
            return leg.model_copy(update={"expiry": leg.expiry and contract.expiry})

        if isinstance(held, OpenLeg):
            return replace(held, contract=contract, leg=stated(held.leg))
        if isinstance(held, Order):
            return replace(held, contract=contract, opens=held.opens and stated(held.opens))
        return replace(held, order=self._as_stated(held.order), leg=held.leg and stated(held.leg))
