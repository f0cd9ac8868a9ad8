"""What each tick of a run of baskets did, read from its orders."""

from collections import defaultdict

import numpy as np
import pandas as pd

from app.accounting import STILL_OPEN
from app.findings.priced_run import PricedBaskets
from app.reporting.run_page.effects import Effect, Kind, not_in_effect


def basket_effects(priced: PricedBaskets, running: bool) -> list[list[Effect]]:
    """For each row of trade_log, what came of it."""
    ticks, ledger = priced.run.trade_log, priced.whole.ledger
    found = _of_orders(priced)
    wanted = ticks[ticks["status"] == "Trade"]
    for declined in priced.whole.declined.to_dict("records"):
        row = wanted.index[wanted["timestamp"].searchsorted(declined["entry_time"], "right") - 1]
        found[row].append(Effect("declined", f"Declined: {declined['reason']}"))

    held: dict[int, int] = {}
    for trade in ledger.to_dict("records"):
        last_counts = trade["exit_reason"] in (STILL_OPEN, "day_end")
        first = ticks["timestamp"].searchsorted(trade["entry_time"])
        end = ticks["timestamp"].searchsorted(
            trade["exit_time"], "right" if last_counts else "left"
        )
        held |= dict.fromkeys(range(first, end), trade["trade"])

    now = priced.run.prices["timestamp"].max()
    waits = ticks["status"].isin(["Trade", "No trade"]) & (ticks["effective_at"] >= now)
    for row, waiting in enumerate(waits):
        if found[row]:
            continue
        if waiting and (row in held or ticks["status"][row] == "Trade"):
            found[row].append(not_in_effect(running, held.get(row)))
        elif row in held:
            found[row].append(Effect("kept", "The basket stayed as it was", held[row]))
        else:
            found[row].append(Effect("nothing", "Stayed flat"))
    return [found[row] for row in range(len(ticks))]


def _of_orders(priced: PricedBaskets) -> dict[int, list[Effect]]:
    """The ticks whose plans sent orders, for the trades in which something filled."""
    log, ticks = priced.run.basket_log, priced.run.trade_log
    numbers = priced.whole.ledger.set_index("trade_id")["trade"].to_dict()
    orders = log[(log["event"] == "order") & (log["reason"] == "plan")]
    orders = orders[orders["trade_id"].isin(numbers)]
    plans = ticks[ticks["status"].isin(["Trade", "No trade"])]
    last_plan = np.searchsorted(plans["effective_at"].cummax(), orders["event_time"], "right") - 1
    found, begun = defaultdict(list), set()
    for (_, name), sent in orders.assign(row=plans.index[last_plan]).groupby(
        ["row", "trade_id"], sort=False
    ):
        row = int(sent["row"].iloc[0])
        kind: Kind = "closed" if ticks["status"][row] == "No trade" else "moved"
        if name not in begun:
            kind = "opened"
        begun.add(name)
        found[row].append(Effect(kind, _words(kind, sent, priced.run.info.index), numbers[name]))
    return found


def _words(kind: Kind, orders: pd.DataFrame, index: str) -> str:
    if kind != "moved":
        return f"{kind.capitalize()} the basket"
    changes = (
        f"{side} {lots:.0f} {contract.removeprefix(f'{index} ')}"
        for side, lots, contract in orders[["side", "lots", "contract"]].to_numpy()
    )
    return f"Changed the basket: {'; '.join(changes)}"
