"""Telling the user of each order once: in the journal, then in orders.jsonl and a notice."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from app.models.instruments import Contract
from app.paper.journal.copies import write_orders
from app.paper.journal.entries import NewOrders, Ticket
from app.paper.recorder import Recorder
from app.paper.wording import notice_of


class OrderLog:
    def __init__(self, recorder: Recorder, out_dir: Path) -> None:
        self.recorder, self._state, self._out_dir = recorder, recorder.state, out_dir

    def resume(self) -> None:
        """A kill may have come between the journal's last orders and their notice."""
        lacked, entries = write_orders(self._out_dir, self._state), self._state.orders
        if lacked and entries and entries[-1].at == self._state.latest:
            self.recorder.announce(notice_of(entries[-1]))

    def add(self, trade: str, tickets: list[Ticket], declined: str | None = None) -> None:
        """Orders that go out together, or why there are none."""
        entry = NewOrders(at=self.recorder.now(), trade=trade, orders=tickets, declined=declined)
        self.recorder.record(entry)
        write_orders(self._out_dir, self._state)
        self.recorder.announce(notice_of(entry))

    @property
    def last_trade(self) -> str:
        return self._state.orders[-1].trade if self._state.orders else ""

    def tickets(self, trade: str) -> list[Ticket]:
        return [one for entry in self._state.orders if entry.trade == trade for one in entry.orders]

    def held(self) -> dict[Contract, int]:
        """The units that the last trade's orders add up to. They are negative if sold."""
        units: Counter[Contract] = Counter()
        for ticket in self.tickets(self.last_trade):
            expiry = self._state.moved_expiries.get(ticket.contract.expiry, ticket.contract.expiry)
            adds = (ticket.side == "buy") != (ticket.purpose == "cancel")
            units[replace(ticket.contract, expiry=expiry)] += ticket.units * (1 if adds else -1)
        return {contract: count for contract, count in units.items() if count}
