"""Round trips: the order that opens a position in one contract, and the one that closes it.

A signal has one, and one more for each roll. A round trip has prices, but no size yet.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import repeat
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from app.accounting import fills
from app.accounting.choice import PlannedHold, days_held
from app.accounting.costs import Rates
from app.accounting.fills import TradedPrice
from app.accounting.marks import Marks, dates
from app.accounting.signals import STILL_OPEN, direction
from app.dataio.contracts import BarStore, Rows, days_of
from app.market.clock import stamp
from app.models.instruments import Contract

Cause = Literal["no price", "risk", "daily loss", "equity"]


class PricedOrder(NamedTuple):
    caused: datetime  # the time of the signal or the roll
    quote: float | None  # the price that was known then
    time: datetime
    price: float
    slips: bool = True
    filled: bool = True  # False for a round trip that is only valued, as nothing closed it
    late: bool = False


class RoundTrip(NamedTuple):
    contract: str
    sign: float  # 1 if it opens with a buy, and -1 with a sell
    lot: int
    opening: PricedOrder
    closing: PricedOrder
    marks: list[tuple[int, float]]  # each day that ends with it held, by its number, and its price
    rolled: bool = False  # it is closed because it expires
    note: str = ""  # what was wrong with its closing price


@dataclass(frozen=True, slots=True)
class Refusal:
    cause: Cause
    reason: str


@dataclass
class Route:
    """One signal's round trips. A refusal ends it early, or declines it if there are none."""

    trips: list[RoundTrip] = field(default_factory=list)
    refusal: Refusal | None = None


def index_routes(signals: pd.DataFrame, index: str, marks: Marks, rates: Rates) -> list[Route]:
    """The index stands in for a future that never expires, and fills as the simulator did."""

    def orders(end: str, *flags: "pd.Series[bool]") -> Iterator[PricedOrder]:
        times = signals[f"{end}_time"].to_numpy("datetime64[us]").tolist()
        prices = signals[f"{end}_price"].tolist()
        return map(PricedOrder, times, prices, times, prices, *(flag.tolist() for flag in flags))

    reason = signals["exit_reason"]
    # A target is a limit order, unless it was moved past the market. Other exits cross the spread.
    exit_slips = (reason != "target") | signals["moved_target"]
    openings = orders("entry", signals["stop_entry"])
    closings = orders("exit", exit_slips, reason != STILL_OPEN)
    entered, exited = dates(signals["entry_time"]), dates(signals["exit_time"])
    day_ends = list(enumerate(marks.last.tolist()))
    held = [
        day_ends[first:last]
        for first, last in zip(*np.searchsorted(marks.days, [entered, exited]), strict=True)
    ]
    signs, lots = direction(signals).tolist(), rates.lot_size(index, entered).astype(int).tolist()
    trips = map(RoundTrip, repeat(index), signs, lots, openings, closings, held)
    return [Route([trip]) for trip in trips]


@dataclass(frozen=True)
class ContractRouter:
    chain: BarStore
    marks: Marks
    rates: Rates
    lots_from_files: bool

    def load(self, planned: list[list[PlannedHold]]) -> None:
        """Read the bars of the days held, and later ones for each exit that has to wait."""
        self.chain.load(days_held(planned))
        later = set()
        for holding in (holding for holdings in planned for holding in holdings):
            if contract := holding.contract:
                bars = self.chain.bars_of(contract)
                fill = fills.fill(bars, holding.end, self.marks.close_of(holding.end.date()))
                if fill is None or fill.time.date() > holding.end.date():
                    later |= days_of(contract, holding.end.date(), self._last_day(contract.expiry))
        self.chain.load(later)

    def routes(self, signals: pd.DataFrame, planned: list[list[PlannedHold]]) -> list[Route]:
        self.load(planned)
        still_held = (signals["exit_reason"] == STILL_OPEN).tolist()
        return list(map(self._route, planned, direction(signals), still_held))

    def _route(self, holdings: list[PlannedHold], sign: float, still_held: bool) -> Route:
        route = Route()
        for holding in holdings:
            rolled = holding is not holdings[-1]
            trip = self._trip(holding, sign, rolled, closes=rolled or not still_held)
            if isinstance(trip, Refusal):
                route.refusal = trip
                break
            route.trips.append(trip)
        return route

    def _trip(
        self, holding: PlannedHold, sign: float, rolled: bool, closes: bool
    ) -> RoundTrip | Refusal:
        contract, start, end = holding.contract, holding.start, holding.end
        if contract is None:
            reason = f"By {stamp(start)} the files had shown no expiry that was late enough."
            return Refusal("no price", reason)
        bars = self.chain.bars_of(contract)
        bought = fills.fill(bars, start, self.marks.close_of(start.date()))
        if bought is None or bought.late:
            reason = f"{contract.name} has no traded bar within 5 minutes after {stamp(start)}."
            return Refusal("no price", reason)
        opening = PricedOrder(start, fills.quote(bars, start), bought.time, bought.price)
        closing, note = self._closing(contract, bought, end, closes)

        days = np.array([opening.time, closing.time], "datetime64[D]")
        held = []
        for day in range(*np.searchsorted(self.marks.days, days)):
            last = fills.last_trade(bars, bought, self.marks.last_time[day].item())
            held.append((day, last.price))
            if np.datetime64(last.time.date()) < self.marks.days[day] and not note:
                note = (
                    f"{contract.name} did not trade on {self.marks.days[day]}, so that day's "
                    "P&L rests on an older price."
                )
        lot, sign = self._lot(contract, bars[bought.row :][:1]), _sign(contract, sign)
        return RoundTrip(contract.name, sign, lot, opening, closing, held, rolled, note)

    def _closing(
        self, contract: Contract, bought: TradedPrice, end: datetime, closes: bool
    ) -> tuple[PricedOrder, str]:
        """The closing order, or else the value at `end`, and what was wrong with its price."""
        bars = self.chain.bars_of(contract)
        last = fills.last_trade(bars, bought, end)
        known = fills.quote(bars, end) or last.price
        if closes and (sold := fills.fill(bars, end, self.marks.close_of(end.date()))):
            waited = f"The exit waited until {stamp(sold.time)} for a trade in {contract.name}."
            order = PricedOrder(end, known, sold.time, sold.price, late=sold.late)
            return order, waited if sold.late else ""
        stale = closes or last.late
        order = PricedOrder(end, known, max(end, bought.time), last.price, filled=False, late=stale)
        note = f"It is valued at its last traded price, of {stamp(last.time)}." if stale else ""
        if closes:
            no_bar = f"{contract.name} has no traded bar after {stamp(end)}"
            note = f"{no_bar}, so no exit was filled. {note}"
        return order, note

    def before_its_fill(self, contract: Contract, start: datetime, sign: float) -> RoundTrip:
        """What is known of a round trip when its first order goes out: enough to size it."""
        bars = self.chain.bars_of(contract)
        order = PricedOrder(start, fills.quote(bars, start), start, math.nan, filled=False)
        lot, sign = self._lot(contract, bars[-1:]), _sign(contract, sign)
        return RoundTrip(contract.name, sign, lot, order, order, [])

    def _lot(self, contract: Contract, bar: Rows) -> int:
        given = int(bar["lot"].sum()) if self.lots_from_files else 0
        return given or self.rates.contract_lot(contract)

    def _last_day(self, expiry: date) -> date:
        last: date = self.marks.days[-1].item()
        return min(expiry, last)


def _sign(contract: Contract, sign: float) -> float:
    return sign if contract.kind == "FUT" else 1.0  # options are only bought
