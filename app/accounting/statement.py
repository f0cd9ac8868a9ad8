"""A statement: signals priced in rupees, with their orders and each day's P&L."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from app.accounting.costs import CHARGES
from app.accounting.marks import Marks, dates
from app.accounting.round_trips import RoundTrip, Route
from app.accounting.signals import STILL_OPEN
from app.accounting.tariff import COSTS, Tariff
from app.checkpoint import logs
from app.market.session import Floats

Numbers = NDArray[np.int_]

_TRADE_COLUMNS = [*logs.TRADE_COLUMNS, "units", "gross_inr", "costs_inr", "net_inr"]


@dataclass(frozen=True)
class Statement:
    """`ledger` and `declined` keep the signals' columns and labels. `trade` links the others.

    A position that is still held is the ledger's last row, with only its entry paid for. Its
    `last_contract` is the one that it is held in, and is empty if it could not be rolled.
    """

    ledger: pd.DataFrame  # one row for each signal that was taken
    fills: pd.DataFrame  # one row for each order
    declined: pd.DataFrame  # one row for each signal that was not taken, with `cause` and `reason`
    changes: pd.DataFrame  # the `amount` that a `trade` adds to equity on a `day`

    @property
    def trades(self) -> pd.DataFrame:
        """The rows and columns of trades.parquet."""
        columns = [*_TRADE_COLUMNS, "trade", "contract", "rolls", "price_note"]
        return closed(self.ledger)[columns].reset_index(drop=True)

    @property
    def signal_count(self) -> int:
        return len(self.ledger) + len(self.declined)

    @property
    def missing_prices(self) -> int:
        """How many signals lacked a fresh price for an entry, a roll, an exit or a valuation."""
        return int((self.declined["cause"] == "no price").sum() + self.ledger["late_exit"].sum())

    def losses_over(self, risk: float) -> pd.DataFrame:
        """The ledger's rows that lost more than `risk` before costs, the worst first."""
        return self.ledger[self.ledger["gross_inr"] < -risk].sort_values("gross_inr")

    def daily_pnl(self, marks: Marks) -> Floats:
        """Each day's change in equity after costs, with whatever is held at its last price."""
        days = len(marks.days)
        day = np.minimum(np.searchsorted(marks.days, dates(self.changes["day"])), days - 1)
        equity = np.cumsum(np.bincount(day, self.changes["amount"], days), dtype=float)
        return np.diff(equity.round(2), prepend=0.0).round(2).astype(float)

    def where(self, kept: ArrayLike) -> "Statement":
        """The same for the rows of the ledger that `kept` marks. No declined signal is dropped."""
        ledger = self.ledger[np.asarray(kept, bool)]
        fills = self.fills[self.fills["trade"].isin(ledger["trade"])]
        changes = self.changes[self.changes["trade"].isin(ledger["trade"])]
        return replace(self, ledger=ledger, fills=fills, changes=changes)


def closed(ledger: pd.DataFrame) -> pd.DataFrame:
    return ledger[ledger["exit_reason"] != STILL_OPEN]


def draw_up(
    signals: pd.DataFrame, routes: list[Route], units: list[int], tariff: Tariff, marks: Marks
) -> Statement:
    """`routes` has one item for each signal, and `units` one for each of their round trips."""
    taken = [route for route in routes if route.trips]
    trips = [trip for route in taken for trip in route.trips]
    lengths = np.array([len(route.trips) for route in taken], int)
    first_trips = np.cumsum(lengths) - lengths
    trade = np.repeat(np.arange(len(taken)), lengths) + 1
    held = np.array(units, float) * [trip.sign for trip in trips]

    orders = _orders(trips, held, trade, first_trips, tariff)
    paid = np.sum([orders[item] for item in COSTS], axis=0).reshape(-1, 2)
    prices = orders["price"].reshape(-1, 2)
    gross = np.round(held * (prices[:, 1] - prices[:, 0]), 2)
    costs = np.round(paid.sum(axis=1), 2)

    def by_trade(amounts: Floats, trades: Numbers = trade) -> Floats:
        return np.bincount(trades - 1, amounts, len(taken)).astype(float)

    is_taken = np.array([bool(route.trips) for route in routes], bool)
    ledger = _with_columns(
        signals[is_taken],
        trade=trade[first_trips],
        contract=_texts([route.trips[0].contract for route in taken]),
        last_contract=_texts(
            ["" if route.refusal else route.trips[-1].contract for route in taken]
        ),
        units=np.array(units, np.int64)[first_trips],
        gross_inr=by_trade(gross).round(2),
        costs_inr=by_trade(costs).round(2),
        net_inr=by_trade(gross - costs).round(2),
        **{item: by_trade(orders[item], orders["trade"]) for item in (*COSTS, "slipped_units")},
        rolls=lengths - 1,
        late_exit=np.array(list(map(_lacked_a_price, taken)), bool),
        price_note=_texts(list(map(_note, taken))),
    )
    refusals = [route.refusal for route in routes if route.refusal and not route.trips]
    declined = _with_columns(
        signals[~is_taken],
        cause=_texts([refusal.cause for refusal in refusals]),
        reason=_texts([refusal.reason for refusal in refusals]),
    )
    filled = orders.pop("filled")
    fills = {name: column[filled] for name, column in orders.items() if name != "slipped_units"}
    changes = _changes(trips, held, trade, paid[:, 0], gross - costs, marks)
    return Statement(ledger, pd.DataFrame(fills, copy=False), declined, changes)


def _orders(
    trips: list[RoundTrip], held: Floats, trade: Numbers, first_trips: Numbers, tariff: Tariff
) -> dict[str, Any]:
    """Columns with two rows for each round trip: the order that opens it, and the closing one."""
    orders = [order for trip in trips for order in (trip.opening, trip.closing)]
    units = np.column_stack([held, -held]).ravel()
    opens = np.where(np.isin(np.arange(len(trips)), first_trips), "entry", "roll in")
    closes = np.where([trip.rolled for trip in trips], "roll out", "exit")
    costs = tariff.costs(orders, units)
    return {
        "trade": np.repeat(trade, 2),
        "time": pd.DatetimeIndex([order.time for order in orders]).to_numpy("datetime64[us]"),
        "contract": _texts([trip.contract for trip in trips]).repeat(2),
        "side": np.where(units > 0, "buy", "sell"),
        "purpose": np.column_stack([opens, closes]).ravel(),
        "units": np.abs(units).astype(np.int64),
        "price": np.array([order.price for order in orders], float),
        "charges_inr": np.round(np.sum([costs[item] for item in CHARGES], axis=0), 2),
        **costs,
        "filled": np.array([order.filled for order in orders], bool),
    }


def _changes(
    trips: list[RoundTrip],
    held: Floats,
    trade: Numbers,
    opening_costs: Floats,
    net: Floats,
    marks: Marks,
) -> pd.DataFrame:
    days, amounts, dates_of_run = [], [], marks.days.tolist()
    for n, trip in enumerate(trips):
        counted = 0.0
        for day, price in trip.marks:
            worth = held[n] * (price - trip.opening.price) - opening_costs[n]
            days.append(dates_of_run[day])
            amounts.append(worth - counted)
            counted = worth
        days.append(trip.closing.time.date())
        amounts.append(net[n] - counted)
    return pd.DataFrame(
        {
            "trade": np.repeat(trade, [len(trip.marks) + 1 for trip in trips]),
            "day": pd.DatetimeIndex(days).as_unit("s"),
            "amount": np.array(amounts, float),
        }
    )


def _with_columns(signals: pd.DataFrame, **columns: Any) -> pd.DataFrame:
    """`assign` would insert them one at a time, which is several times slower."""
    return pd.concat([signals, pd.DataFrame(columns, signals.index, copy=False)], axis=1)


def _lacked_a_price(route: Route) -> bool:
    no_roll = route.refusal is not None and route.refusal.cause == "no price"
    return no_roll or any(trip.closing.late for trip in route.trips)


def _note(route: Route) -> str:
    notes = [trip.note for trip in route.trips if trip.note]
    if route.refusal:
        notes.append(f"It ended at expiry, and was not rolled. {route.refusal.reason}")
    return " ".join(notes)


def _texts(values: list[str]) -> "pd.api.extensions.ExtensionArray":
    """Typed as text even where there are none."""
    return pd.Index(values, dtype=str).array
