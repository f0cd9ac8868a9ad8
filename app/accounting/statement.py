"""A statement: any ledger priced in rupees, with the trades and the daily P&L of its fills."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from app.accounting.costs import CHARGES, Rates
from app.accounting.ledger import Line
from app.accounting.marks import Marks, dates
from app.accounting.signals import STILL_OPEN
from app.config import TradingSettings
from app.market.session import Floats
from app.models.instruments import instrument_of

COSTS = {**CHARGES, "slippage": "Slippage"}


@dataclass(frozen=True)
class Tariff:
    """What orders cost: the charges of their date, and slippage."""

    rates: Rates
    index: str
    settings: TradingSettings

    def slippage(self, instrument: str, prices: ArrayLike) -> Floats:
        """The points that an order loses, at each of these prices."""
        given = getattr(
            self.settings, "slippage" if instrument == "index" else f"{instrument}_slippage"
        )
        if given is None:
            return self.rates.slippage(self.index, instrument, prices)
        return np.full(np.shape(prices), float(given))

    def costs(self, fills: Mapping[str, Any]) -> dict[str, Floats]:
        """Rupees for each of COSTS, on fills that are given as the ledger's columns."""
        instruments = np.array(
            [instrument_of(contract.kind) for contract in fills["contract"]], str
        )
        days = np.asarray(fills["time"], "datetime64[us]").astype("datetime64[D]")
        columns = [np.asarray(fills[name], float) for name in ("units", "lots", "price")]
        strikes = np.array([contract.strike for contract in fills["contract"]], float)
        settled = np.asarray(fills["reason"], object) == "settlement"
        costs = {item: np.zeros(len(days)) for item in COSTS}
        for instrument in set(instruments.tolist()):
            rows = instruments == instrument
            signed, lots, price = (column[rows] for column in columns)
            buys, units, is_option = signed > 0, np.abs(signed), instrument == "option"
            orders, lot = (days[rows], buys, price, units, is_option), units / lots
            paid = self.rates.charges(*orders, index=self.index, lot=lot)
            points = self.slippage(instrument, price)
            # An option that is nearly worthless cannot be sold for less than nothing.
            paid["slippage"] = units * np.where(buys, points, np.minimum(points, price))
            if settled[rows].any():  # no order goes out for those, so nothing slips
                cash = self.rates.settlement_charges(*orders, strikes[rows], self.index, lot)
                paid = {i: np.where(settled[rows], cash.get(i, 0.0), paid[i]) for i in COSTS}
            for item, amounts in paid.items():
                costs[item][rows] = amounts
        return costs

    def net(self, opened: Line, closed: Line) -> float:
        """What a position makes after costs."""
        fills: dict[str, Any] = dict(
            zip(Line._fields, zip(opened, closed, strict=True), strict=True)
        )
        paid = sum(amounts.sum() for amounts in self.costs(fills).values())
        return float(-np.dot(fills["units"], fills["price"]) - paid)


@dataclass(frozen=True)
class Statement:
    """A ledger and the tables that follow from it, linked by `trade`, a number counted from 1."""

    ledger: pd.DataFrame
    details: pd.DataFrame  # as `draw_up` was given them
    trades: pd.DataFrame  # one that is still held is the last row, valued at its last mark
    fills: pd.DataFrame  # with their costs
    held: pd.DataFrame  # the `lots` and `units` of each `contract` that is still open
    declined: pd.DataFrame  # the entries that were not traded, with `cause` and `reason`
    changes: pd.DataFrame  # the `amount` that a trade adds to equity on a `day`

    @property
    def signal_count(self) -> int:
        return len(self.trades) + len(self.declined)

    @property
    def missing_prices(self) -> int:
        """How many signals lacked a fresh price for an entry, a roll, an exit or a valuation."""
        return int((self.declined["cause"] == "no price").sum() + self.trades["stale"].sum())

    def losses_over(self, risk: float) -> pd.DataFrame:
        """The trades that lost more than `risk` before costs, the worst first."""
        return self.trades[self.trades["gross_inr"] < -risk].sort_values("gross_inr")

    def daily_pnl(self, marks: Marks) -> Floats:
        """Each day's change in equity after costs, with whatever is held at its last price."""
        days = len(marks.days)
        day = np.minimum(np.searchsorted(marks.days, dates(self.changes["day"])), days - 1)
        equity = np.cumsum(np.bincount(day, self.changes["amount"], days), dtype=float)
        return np.diff(equity.round(2), prepend=0.0).round(2).astype(float)

    def where(self, kept: ArrayLike) -> "Statement":
        """Keep only the trades that `kept` marks. No declined entry is dropped."""
        numbers = self.trades["trade"][np.asarray(kept, bool)]
        tables = {name: getattr(self, name) for name in ("trades", "fills", "held", "changes")}
        return replace(self, **{n: rows[rows["trade"].isin(numbers)] for n, rows in tables.items()})


def closed(trades: pd.DataFrame) -> pd.DataFrame:
    return trades[trades["exit_reason"] != STILL_OPEN]


def draw_up(ledger: pd.DataFrame, tariff: Tariff, details: pd.DataFrame) -> Statement:
    """Price a ledger.

    Args:
        ledger: in order of time within each trade.
        tariff: the charges and the slippage.
        details: more columns for each `trade_id`. They must give `entry_time`, `exit_time` and
            `exit_reason`, which for a signal are the simulator's.
    """
    events = ledger["event"].to_numpy()
    priced = ledger[(events == "fill") | (events == "mark")]
    is_fill = priced["event"].to_numpy() == "fill"
    trade, ids = pd.factorize(priced["trade_id"])
    fills = _fills(priced[is_fill], trade[is_fill] + 1, tariff)
    gains, held = _gains(priced, is_fill, trade)
    amounts = gains.copy()
    amounts[is_fill] -= sum(fills[item].to_numpy() for item in COSTS)

    def of_fills(values: ArrayLike) -> Floats:
        return np.bincount(trade[is_fill], values, len(ids)).astype(float)

    items = {item: of_fills(fills[item]) for item in COSTS}
    gross = np.bincount(trade, gains, len(ids)).astype(float).round(2)
    costs = np.sum(list(items.values()), axis=0).round(2)
    purpose, first_fills = (
        fills["purpose"].to_numpy(),
        np.unique(fills["trade"], return_index=True)[1],
    )
    money = {
        "trade": np.arange(1, len(ids) + 1),
        "contract": fills["contract"].array[first_fills],
        "units": of_fills(fills["units"] * (purpose == "entry")).astype(np.int64),
        "gross_inr": gross,
        "costs_inr": costs,
        "net_inr": (gross - costs).round(2),
        **items,
        "traded_units": of_fills(fills["units"]),
        "rolls": of_fills(purpose == "roll in").astype(np.int64),
        **_doubts(ledger, ids),
    }
    own = details.iloc[pd.Index(details["trade_id"]).get_indexer(ids)].reset_index(drop=True)
    trades = pd.concat([own, pd.DataFrame(money, copy=False)], axis=1)

    # What rounding leaves over goes on a trade's last day, so that the days add up to its net.
    last_rows = len(trade) - 1 - np.unique(trade[::-1], return_index=True)[1]
    amounts[last_rows] += gross - costs - np.bincount(trade, amounts, len(ids))
    changes = pd.DataFrame({"trade": trade + 1, "day": priced["time"].array, "amount": amounts})
    declined = ledger[(events == "declined") & ~ledger["trade_id"].isin(ids)]
    return Statement(ledger, details, trades, fills, held, _declined(declined, details), changes)


def _fills(rows: pd.DataFrame, trade: NDArray[Any], tariff: Tariff) -> pd.DataFrame:
    contracts, units = rows["contract"].tolist(), rows["units"].to_numpy()
    costs = tariff.costs(dict(rows))
    columns = {
        "trade": trade,
        "order_id": _texts(rows["order_id"]),
        "time": rows["time"].array,
        "plan_time": rows["plan_time"].array,
        "contract": _texts([contract.name for contract in contracts]),
        "type": _texts([contract.kind for contract in contracts]),
        "strike": np.array([contract.strike or np.nan for contract in contracts], float),
        "expiry": np.array([None if c.kind == "INDEX" else c.expiry for c in contracts], object),
        "side": _texts(np.where(units > 0, "buy", "sell")),
        "purpose": _texts(rows["purpose"]),
        "reason": _texts(rows["reason"]),
        "lots": rows["lots"].array,
        "units": np.abs(units),
        "price": rows["price"].array,
        "stop": rows["stop"].array,
        "target": rows["target"].array,
        "charges_inr": np.sum([costs[item] for item in CHARGES], axis=0).round(2),
    }
    return pd.DataFrame(columns | costs, copy=False)


def _gains(
    priced: pd.DataFrame, is_fill: NDArray[np.bool_], trade: NDArray[Any]
) -> tuple[Floats, pd.DataFrame]:
    """Work out what each fill or mark adds to its trade, and which positions are left open.

    A row adds the units that were held before it, times the move since their last price.
    """
    positions: dict[tuple[int, Any], tuple[int, int, float]] = {}  # lots, units, the last price
    columns = (priced[name].tolist() for name in ("contract", "lots", "units", "price"))
    gains = []
    for number, fills, contract, lots, units, price in zip(
        trade.tolist(), is_fill, *columns, strict=True
    ):
        held_lots, held, last = positions.pop((number, contract), (0, 0, price))
        gains.append(held * (price - last))
        if fills:
            held_lots, held = held_lots + (lots if units > 0 else -lots), held + units
        if held:
            positions[number, contract] = held_lots, held, price
    left = [(number + 1, contract.name, *rest) for (number, contract), rest in positions.items()]
    return np.array(gains, float), pd.DataFrame(
        left, columns=["trade", "contract", "lots", "units", "price"]
    )


def _doubts(ledger: pd.DataFrame, ids: "pd.Index[Any]") -> dict[str, Any]:
    """Collect the notes on each trade's prices, and whether any of those prices was stale."""
    notes: dict[str, dict[str, None]] = {name: {} for name in ids}
    noted = ledger[ledger["note"].to_numpy() != ""]
    for name, contract, note in zip(
        noted["trade_id"], noted["contract"], noted["note"], strict=True
    ):
        if name in notes:
            names_it = contract and contract.kind != "INDEX"
            notes[name][f"{contract.name}: {note}" if names_it else note] = None
    return {
        "stale": ids.isin(noted["trade_id"][noted["stale"]]),
        "price_note": _texts([" ".join(own) for own in notes.values()]),
    }


def _declined(rows: pd.DataFrame, details: pd.DataFrame) -> pd.DataFrame:
    """A signal that was declined keeps its details. A basket that was declined has none."""
    own = {"entry_time": rows["time"].array, "plan_time": rows["plan_time"].array}
    why = {"cause": _texts(rows["reason"].fillna("declined")), "reason": _texts(rows["note"])}
    places = pd.Index(details["trade_id"]).get_indexer(pd.Index(rows["trade_id"]))
    if (places < 0).any():
        return pd.DataFrame(own | why)
    return pd.DataFrame(details.iloc[places]).reset_index(drop=True).assign(**why)


def _texts(values: Any) -> Any:
    """Text that is typed as text even where there is none."""
    return pd.Index(values, dtype=str).array
