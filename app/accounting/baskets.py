"""What is particular to baskets: the chain that they trade, and each trade's legs and margin."""

from collections.abc import Callable, Iterable
from datetime import date, datetime
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from app.accounting.costs import Rates, load_rates
from app.accounting.margin import Margin
from app.accounting.signals import STILL_OPEN
from app.config import TradingSettings
from app.dataio.calendars import load_calendar
from app.dataio.contracts.source import ContractSource
from app.market.calendar import Calendar
from app.market.chain import Chain
from app.models.instruments import Contract

_DETAILS: dict[str, Any] = {
    "trade_id": str,
    "entry_time": "datetime64[us]",
    "exit_time": "datetime64[us]",
    "plan_time": "datetime64[us]",
    "exit_reason": str,
    "legs": str,
    "margin_inr": float,
    "risked_inr": float,
    "stop_gap_inr": float,
}


def chain_for(
    source: ContractSource, index: str, settings: TradingSettings, calendar: Calendar | None = None
) -> Chain:
    """Join the files' bars to the table's strikes and lots, for the engine to trade.

    `calendar` is the index's. By default it is that of the data directory.
    """
    rates = load_rates(settings.rates)
    rates.require_index(index)

    def lot_size(contract: Contract, day: date) -> int:
        if contract.kind == "INDEX":
            return int(rates.lot_size(index, day))
        return rates.contract_lot(contract)

    calendar = calendar or load_calendar(data_dir=source.data_dir)
    days = source.days(index, calendar, rates.contract_lot)
    step = partial(rates.strike_step, index, strikes=days.strikes)
    terms = step, lot_size, settings.min_days_to_expiry
    return Chain(index, days.read, days.expiries, *terms, moves=days.moves, notes=days.notes)


def basket_details(
    ledger: pd.DataFrame, rates: Rates, index_at: Callable[[datetime], float]
) -> pd.DataFrame:
    """Describe each trade of a ledger of baskets in which something filled."""
    by_trade: dict[str, list[Any]] = {}
    for line in ledger.itertuples():
        by_trade.setdefault(str(line.trade_id), []).append(line)
    details, margin = [], Margin(rates)
    for name, lines in by_trade.items():
        if not (fills := [line for line in lines if line.event == "fill"]):
            continue
        last = next(line for line in reversed(lines) if line.event in ("fill", "mark"))
        peak, risked, is_open = _exposure(lines, margin, index_at)
        legs = legs_in_words(
            (f.contract.name, f.lots if f.units > 0 else -f.lots)
            for f in fills
            if f.purpose == "entry"
        )
        reason = STILL_OPEN if is_open else fills[-1].reason
        gap = round(np.nansum([abs(f.units * (f.worst_price - f.price)) for f in fills]), 2)
        times = fills[0].time, last.time, fills[0].plan_time
        details.append((name, *times, reason, legs, peak, risked, gap))
    return pd.DataFrame(details, columns=list(_DETAILS)).astype(_DETAILS)


def legs_in_words(legs: Iterable[tuple[str, int]]) -> str:
    """Describe legs that are given as a contract's name and its lots, negative if sold."""
    return "; ".join(
        f"{'buy' if lots > 0 else 'sell'} {abs(lots)} {name.partition(' ')[2]}"
        for name, lots in legs
    )


def _exposure(
    lines: list[Any], margin: Margin, index_at: Callable[[datetime], float]
) -> tuple[float, float, bool]:
    """Find a trade's peak margin, the most that it stood to lose, and whether it is still open.

    The minutes between the fills of one plan set no margin.
    """
    held: dict[Contract, tuple[int, float]] = {}  # the units and their average price
    waiting: set[str] = set()  # the ids of orders
    closed_pnl = peak = risked = 0.0

    def measure(time: datetime) -> None:
        nonlocal peak, risked
        if legs := [(contract, *position) for contract, position in held.items()]:
            price, day = index_at(time), time.date()
            peak = max(peak, margin(legs, price, day))
            risked = max(risked, margin.worst_loss(legs, price, day) - closed_pnl)

    for time, group in groupby(lines, lambda line: line.time):
        moment = list(group)
        if not waiting or any(line.event == "cancelled" for line in moment):
            measure(time)
        for line in moment:
            if line.reason == "margin" and not waiting:  # a hedge may have expired just now
                measure(time)
            (waiting.add if line.event == "order" else waiting.discard)(line.order_id)
            if line.event != "fill":
                continue
            before, paid = held.pop(line.contract, (0, 0.0))
            if line.purpose == "entry":
                paid = (before * paid + line.units * line.price) / (before + line.units)
            else:
                closed_pnl -= line.units * (line.price - paid)
            if before + line.units:
                held[line.contract] = before + line.units, paid
            if line.purpose == "entry" and not waiting:  # it may be closed within this minute
                measure(time)
        if not waiting:
            measure(time)
    return round(peak, 2), round(max(risked, -closed_pnl), 2), bool(held)
