"""What a result rests on: each part that makes up a large share of its profit or its loss."""

import numpy as np

from app.accounting import dates
from app.reporting.numbers import rupees
from app.verdict.priced_run import PricedRun
from app.verdict.track_record import Figures

LARGE_SHARE = 1 / 3
_FEWEST_TRADES = 5  # among fewer, one always makes a large share


def rests_on(priced: PricedRun) -> list[Figures]:
    """Each has its `kind`, the rupees that it makes up (`inr`), and the result `without_inr` it."""
    ledger = priced.ledger
    net = float(ledger["net_inr"].sum())
    if len(ledger) < _FEWEST_TRADES or not net:
        return []

    def matters(part: Figures) -> bool:
        return bool(part["inr"] / net >= LARGE_SHARE)

    trade = _largest_trade(priced, net)
    parts = [
        trade if matters(trade) else _largest_day(priced, net),
        _gaps(priced),
        _overnight(priced),
        {"kind": "old_rates", "inr": net - priced.net_at_latest_rates},
    ]
    return [
        {**part, "inr": rupees(part["inr"]), "without_inr": rupees(net - part["inr"])}
        for part in filter(matters, parts)
    ]


def _largest_trade(priced: PricedRun, net: float) -> Figures:
    trade = priced.ledger.iloc[np.argmax(priced.ledger["net_inr"] / net)]
    return {
        "kind": "trade",
        "inr": trade["net_inr"],
        "trade": int(trade["trade"]),
        "day": str(trade["exit_time"].date()),
        "gap": bool(trade["beyond_level"] / net > 0),
    }


def _largest_day(priced: PricedRun, net: float) -> Figures:
    row = np.argmax(priced.daily_pnl / net)
    return {"kind": "day", "inr": priced.daily_pnl[row], "day": str(priced.marks.days[row])}


def _gaps(priced: PricedRun) -> Figures:
    """On the index, what fills beyond a level added. A contract's price has no such level, so
    there it is the whole result of the trades that ended in such a gap."""
    gapped = priced.ledger[priced.ledger["beyond_level"] != 0]
    on_the_index = priced.settings.trade == "index"
    amounts = gapped["beyond_level"] * gapped["units"] if on_the_index else gapped["net_inr"]
    return {"kind": "gaps", "inr": amounts.sum(), "trades": len(gapped)}


def _overnight(priced: PricedRun) -> Figures:
    ledger = priced.ledger
    held = ledger[dates(ledger["entry_time"]) != dates(ledger["exit_time"])]
    return {"kind": "overnight", "inr": held["net_inr"].sum(), "trades": len(held)}
