"""A basket log, priced: each trade from flat to flat, its orders, and each day's P&L."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from app.accounting.baskets.margin import margin, worst_loss
from app.accounting.costs import CHARGES, Rates
from app.accounting.round_trips import PricedOrder
from app.accounting.signals import STILL_OPEN
from app.accounting.statement import Statement, closed
from app.accounting.tariff import COSTS, Tariff
from app.models.instruments import Contract, instrument_of

LogRow = Any  # a row of the log, as a named tuple

_TIME = "datetime64[us]"
_TRADE: dict[str, Any] = {
    **{"trade": int, "trade_id": str, "entry_time": _TIME, "exit_time": _TIME},
    **{"exit_reason": str, "legs": str, "units": int},
    **dict.fromkeys(("gross_inr", "costs_inr", "net_inr"), float),
    **dict.fromkeys(("margin_inr", "risked_inr", "stop_gap_inr"), float),
    "price_note": str,
}
_ORDER = ["order_id", "time", "contract", "type", "strike", "expiry", "side", "purpose", "reason"]
_FILL = ["trade", *_ORDER, "lots", "units", "price", "stop", "target", "charges_inr", *COSTS]


class BasketStatement(Statement):
    @property
    def trades(self) -> pd.DataFrame:
        return closed(self.ledger)[list(_TRADE)].reset_index(drop=True)


def draw_up(
    log: pd.DataFrame,
    index: str,
    rates: Rates,
    slippages: Mapping[str, float],
    index_at: Callable[[datetime], float],
) -> BasketStatement:
    """`slippages` has the points for each instrument."""
    log = log.rename(columns={"event_time": "time"})
    fills = _with_costs(log[log["event"] == "fill"], rates, slippages)
    numbers = {name: number for number, name in enumerate(fills["trade_id"].unique(), 1)}
    fills["trade"] = fills["trade_id"].map(numbers).astype(int)

    trades = {name: _Trade(index, rates, index_at) for name in numbers}
    rows = log[log["trade_id"].isin(numbers)].assign(costs=fills[list(COSTS)].sum(axis=1))
    for (name, time), events in groupby(rows.itertuples(), lambda row: (row.trade_id, row.time)):
        trades[name].play(time, list(events))

    summaries = [(numbers[name], name, *trade.summary()) for name, trade in trades.items()]
    ledger = pd.DataFrame(summaries, columns=list(_TRADE)).astype(_TRADE)
    items = fills.groupby("trade")[[*COSTS, "slipped_units"]].sum()
    ledger = ledger.join(items, "trade").assign(late_exit=ledger["price_note"] != "")
    changes = pd.DataFrame(
        [(numbers[name], *change) for name, trade in trades.items() for change in trade.changes()],
        columns=["trade", "day", "amount"],
    ).astype({"trade": int, "day": "datetime64[s]", "amount": float})
    refused = log[log["event"] == "declined"].reset_index()
    cause = refused["reason"].fillna("declined")
    declined = pd.DataFrame(
        {"entry_time": refused["time"], "cause": cause, "reason": refused["note"]}
    )
    return BasketStatement(ledger, fills[_FILL].reset_index(drop=True), declined, changes)


def contract_of(index: str, row: LogRow) -> Contract:
    expiry = date.max if row.type == "INDEX" else row.expiry
    return Contract(index, expiry, row.type, 0.0 if pd.isna(row.strike) else row.strike)


def _with_costs(fills: pd.DataFrame, rates: Rates, slippages: Mapping[str, float]) -> pd.DataFrame:
    orders = [
        PricedOrder(t, None, t, p) for t, p in zip(fills["time"], fills["price"], strict=True)
    ]
    units = fills["units"].to_numpy(float) * np.where(fills["side"] == "buy", 1, -1)
    instruments = np.array([instrument_of(kind) for kind in fills["type"]], str)
    costs = dict.fromkeys((*COSTS, "slipped_units"), np.zeros(len(fills)))
    for instrument in set(instruments):
        own = Tariff(rates, slippages[instrument], instrument == "option").costs(orders, units)
        costs = {
            item: np.where(instruments == instrument, own[item], costs[item]) for item in costs
        }
    return fills.astype({"lots": int, "units": int}).assign(
        purpose=np.where(fills["opens"].astype(bool), "entry", "exit"),
        charges_inr=np.round(np.sum([costs[item] for item in CHARGES], axis=0), 2),
        **costs,
    )


@dataclass
class _Trade:
    """Follows one trade through its rows of the log."""

    index: str
    rates: Rates
    index_at: Callable[[datetime], float]
    fills: list[LogRow] = field(default_factory=list)
    held: dict[Contract, tuple[int, float]] = field(default_factory=dict)  # units, average price
    last_prices: dict[Contract, float] = field(default_factory=dict)
    waiting: set[str] = field(default_factory=set)  # the ids of orders
    closed_pnl: float = 0.0
    costs: float = 0.0
    peak_margin: float = 0.0
    risked: float = 0.0
    net_by_day: dict[date, float] = field(default_factory=dict)  # from the entry to its end
    notes: list[str] = field(default_factory=list)
    last_time: datetime = datetime.min

    @property
    def gross(self) -> float:
        moves = (units * (self.last_prices[one] - paid) for one, (units, paid) in self.held.items())
        return self.closed_pnl + sum(moves)

    def play(self, time: datetime, rows: list[LogRow]) -> None:
        """The rows of one moment. The minutes between the fills of one plan set no margin."""
        if not self.waiting or any(row.event == "cancelled" for row in rows):
            self._measure(time)
        for row in rows:
            if row.event == "order":
                self.waiting.add(row.order_id)
            else:
                self.waiting.discard(row.order_id)
            if row.event in ("fill", "mark"):
                self.last_prices[contract_of(self.index, row)], self.last_time = row.price, time
                if isinstance(row.note, str) and row.note:
                    self.notes.append(f"{row.contract}: {row.note}")
            if row.event == "fill":
                self._fill(row)
        if not self.waiting:
            self._measure(time)
        self.net_by_day[time.date()] = self.gross - self.costs

    def summary(self) -> tuple[Any, ...]:
        """The columns of _TRADE from `entry_time` on."""
        opened = [row for row in self.fills if row.opens]
        legs = (
            f"{row.side} {row.lots:.0f} {row.contract.removeprefix(self.index + ' ')}"
            for row in opened
        )
        stops = (row for row in self.fills if not pd.isna(row.worst_price))
        stop_gap = sum(row.units * abs(row.worst_price - row.price) for row in stops)
        gross, costs = round(self.gross, 2), round(self.costs, 2)
        amounts = gross, costs, gross - costs, self.peak_margin, max(self.risked, -gross), stop_gap
        return (
            self.fills[0].time,
            self.last_time,
            STILL_OPEN if self.held else self.fills[-1].reason,
            "; ".join(legs),
            sum(row.units for row in opened),
            *(round(amount, 2) for amount in amounts),
            " ".join(dict.fromkeys(self.notes)),
        )

    def changes(self) -> Iterator[tuple[date, float]]:
        """What it added to equity on each day. The amounts add up to its `net_inr`."""
        totals = [*list(self.net_by_day.values())[:-1], round(self.gross, 2) - round(self.costs, 2)]
        return zip(self.net_by_day, np.diff(totals, prepend=0.0).tolist(), strict=True)

    def _fill(self, row: LogRow) -> None:
        contract, units = (
            contract_of(self.index, row),
            int(row.units) * (1 if row.side == "buy" else -1),
        )
        before, paid = self.held.pop(contract, (0, 0.0))
        if row.opens:
            paid = (before * paid + units * row.price) / (before + units)
        else:
            self.closed_pnl -= units * (row.price - paid)
        if before + units:
            self.held[contract] = before + units, paid
        self.costs += row.costs
        self.fills.append(row)

    def _measure(self, time: datetime) -> None:
        if held := [(contract, *position) for contract, position in self.held.items()]:
            price, day = self.index_at(time), time.date()
            self.peak_margin = max(self.peak_margin, margin(self.rates, held, price, day))
            loss = worst_loss(self.rates, held, price, day)
            self.risked = max(self.risked, loss - self.closed_pnl)
