"""Turn a ledger's lines into instructions that fit what the user has already been told.

Nothing is closed that was not opened, and no stop or target is left resting without its leg.
"""

import math
from collections.abc import Iterable
from datetime import date, datetime
from typing import Any, Literal

from app.accounting.ledger import Line
from app.models import OpenLeg
from app.models.instruments import Contract, exchange_of
from app.paper.journal.entries import Ticket
from app.paper.journal.state import Told

STEP = 0.05
# From this day NSE's index futures move in steps of 0.05, 0.10 or 0.20, by the index's level.
_WIDER_STEPS_FROM, _WIDEST_STEP = date(2025, 4, 15), 0.2
_RESTING = {"stoploss": "stop", "target": "target"}  # by the reason for an exit


class Draft:
    """The instructions of one notice, as they are drawn up. `told` itself is left as it is."""

    def __init__(self, told: Told, due: datetime, levels_of: Literal["index", "contract"]) -> None:
        self.told, self.tickets = told.copy(), list[Ticket]()
        self._due, self._levels_of = due, levels_of

    def follow(self, line: Line) -> None:
        """Add what an `order`, `fill` or `cancelled` line calls for, unless it has been told."""
        assert line.order_id
        placed = self.told.tickets.get(line.order_id)
        if line.event == "cancelled":
            if placed and placed.action == "place":
                self._cancel(placed)
        elif placed is None and line.purpose in ("exit", "roll out"):
            self._close(line)
        elif placed is None and line.event == "order":
            self._cancel_resting(line)  # added lots move a leg's levels, to prices not yet known
            levels = {"stop": _on_step(line.stop), "target": _on_step(line.target)}
            self._add_for(line, line.units, line.lots, **levels)

    def rest(self, legs: Iterable[OpenLeg]) -> None:
        """Place, move and cancel stops and targets, until they are those of these legs."""
        wanted, resting = {}, self.told.resting_on(self._due.date())
        for leg in legs:
            units = _within(-leg.units, -self.told.held.get(leg.contract, 0))
            for purpose, level in (("stop", leg.stop), ("target", leg.target)):
                # Rounded away from the market, so that no bar hits the order and not the level.
                up = (units > 0) == (purpose == "stop")
                price = _resting_price(level or 0, up, leg.contract, self._due.date())
                if units and price > 0:
                    wanted[leg.contract, purpose] = units, price
        for key, ticket in resting.items():
            if key not in wanted:
                self._cancel(ticket)
        for (contract, purpose), (units, price) in wanted.items():
            old = resting.get((contract, purpose))
            if old and (old.units, old.price) == (abs(units), price):
                continue
            name = self._next_id(f"{old.order_id}-move" if old else f"{self.told.trade}-{purpose}")
            self._add(
                contract,
                units,
                abs(units) // self.told.lot[contract],
                id=name,
                order_id=old.order_id if old else name,
                action="move" if old else "place",
                purpose=purpose,
                price=price,
            )

    def _close(self, line: Line) -> None:
        assert line.contract
        if not (units := _within(line.units, -self.told.held.get(line.contract, 0))):
            return
        resting, lot = self.told.resting_on(line.time.date()), self.told.lot[line.contract]
        hit = resting.get((line.contract, _RESTING.get(line.reason or "", "")))
        self._cancel_resting(line, but=hit)
        if hit:
            # Lots that were added in this very minute are not covered by the resting order.
            units -= _within(units, hit.units if units > 0 else -hit.units)
            name = f"{hit.order_id}-filled" if units else line.order_id
            self._repeat(hit, id=name, action="filled", reason=line.reason)
        if units:
            level = _RESTING.get(line.reason or "")
            levels = {level: _on_step(getattr(line, level))} if level else {}
            self._add_for(line, units, abs(units) // lot, reason=line.reason, **levels)

    def _cancel_resting(self, line: Line, but: Ticket | None = None) -> None:
        for ticket in self.told.resting_on(line.time.date()).values():
            if ticket.contract == line.contract and ticket is not but:
                self._cancel(ticket)

    def _cancel(self, placed: Ticket) -> None:
        name = f"{placed.order_id}-cancel"
        is_closed = placed.opens and placed.contract not in self.told.held
        if name not in self.told.tickets and not is_closed:
            self._repeat(placed, id=name, action="cancel")

    def _add_for(self, line: Line, units: int, lots: int, **fields: Any) -> None:
        assert line.contract
        action = "settled" if line.reason == "settlement" else "place"
        fields |= {"id": line.order_id, "order_id": line.order_id, "purpose": line.purpose}
        self._add(line.contract, units, lots, action=action, last_price=line.price, **fields)

    def _add(self, contract: Contract, units: int, lots: int, **fields: Any) -> None:
        ticket = Ticket(
            trade=self.told.trade,
            due=self._due,
            side="buy" if units > 0 else "sell",
            contract=contract,
            lots=lots,
            units=abs(units),
            levels_of=self._levels_of,
            **fields,
        )
        self._repeat(ticket)

    def _repeat(self, ticket: Ticket, **changes: Any) -> None:
        self.tickets.append(ticket.bare().model_copy(update={"due": self._due, **changes}))
        self.told.add(self.tickets[-1])

    def _next_id(self, stem: str) -> str:
        earlier = (name for name in self.told.tickets if name.rpartition("-")[0] == stem)
        return f"{stem}-{len(list(earlier)) + 1}"


def _within(units: int, limit: int) -> int:
    """Cap `units` at `limit`. Return 0 if their signs differ."""
    return min(units, limit, key=abs) if units * limit > 0 else 0


def _on_step(price: float | None) -> float | None:
    return price and round(round(price / STEP) * STEP, 2)


def _resting_price(level: float, up: bool, contract: Contract, day: date) -> float:
    is_nse_future = contract.kind == "FUT" and exchange_of(contract.index) == "NSE"
    step = _WIDEST_STEP if is_nse_future and day >= _WIDER_STEPS_FROM else STEP
    return round((math.ceil if up else math.floor)(round(level / step, 6)) * step, 2)
