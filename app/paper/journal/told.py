"""What the user has been told to do in one trade, and what that leaves them holding."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date

from app.models.instruments import Contract
from app.paper.journal.entries import Ticket


@dataclass
class Told:
    trade: str
    tickets: dict[str, Ticket] = field(default_factory=dict)  # by id, oldest first
    declined: set[str] = field(default_factory=set)  # each reason that was given for no order
    held: dict[Contract, int] = field(default_factory=dict)  # units, negative if sold
    lot: dict[Contract, int] = field(default_factory=dict)  # units in one lot
    _resting: dict[tuple[Contract, str], Ticket] = field(default_factory=dict)

    def copy(self) -> "Told":
        parts = self.tickets.copy(), self.declined.copy(), self.held.copy(), self.lot.copy()
        return Told(self.trade, *parts, self._resting.copy())

    def add(self, ticket: Ticket) -> None:
        contract, units = ticket.contract, ticket.units * (1 if ticket.side == "buy" else -1)
        self.tickets[ticket.id] = ticket
        self.lot[contract] = ticket.units // max(ticket.lots, 1)
        if ticket.rests:
            self._resting.pop((contract, ticket.purpose), None)
            if ticket.action in ("place", "move"):
                self._resting[contract, ticket.purpose] = ticket
            if ticket.action != "filled":
                return
        change = -units if ticket.action == "cancel" else units
        if left := self.held.pop(contract, 0) + change:
            self.held[contract] = left

    def resting_on(self, day: date) -> dict[tuple[Contract, str], Ticket]:
        """The stops and targets that stand, by contract and purpose. They lapse overnight."""
        return {key: one for key, one in self._resting.items() if one.due.date() == day}

    def move_expiries(self, moved: Mapping[date, date]) -> None:
        for contract in [one for one in self.held if one.expiry in moved]:
            renamed = replace(contract, expiry=moved[contract.expiry])
            self.held[renamed], self.lot[renamed] = self.held.pop(contract), self.lot[contract]
