"""Announce each fill and order once: in the journal, then in orders.jsonl and a notice."""

from collections.abc import Iterable
from datetime import datetime

from app.models import Change, Event, Fill
from app.paper import wording
from app.paper.feed.contracts import ContractIntake
from app.paper.journal.copies import append_orders, complete_orders
from app.paper.journal.entries import NewFill, NewOrders, Ticket
from app.paper.orders import DueOrders, rates_in
from app.paper.recorder import Recorder
from app.paper.replay import LiveEngine, fills_in


class Announcer:
    """The teller of fills and orders. It checks what was said, and so makes up for any kill."""

    def __init__(self, engine: LiveEngine, recorder: Recorder, contracts: ContractIntake) -> None:
        self._engine, self._recorder, self._state = engine, recorder, recorder.state
        self._contracts, self._out_dir = contracts, engine.setup.config.paths.out_dir
        self.due = DueOrders.of(engine)
        self.since_tick = 0  # how many things have happened since the last tick
        self._began = self._state.reached()  # a basket's earlier fills have been shown
        self._shown: set[str] = set()

    def resume(self) -> None:
        """Complete orders.jsonl, and send the last orders' notice if a kill came before it."""
        lacked, entries = complete_orders(self._out_dir, self._state), self._state.orders
        if lacked and entries and entries[-1].at == self._state.latest:
            self._tell(entries[-1])

    def catch_up(self) -> None:
        """Announce what the last tick and the bars since then have done."""
        engine, state = self._engine, self._state
        if (last := engine.last_step) is None:
            return
        book, step = last.book, None
        if book.position or book.plan or book.basket or book.pending:
            step = engine.as_this_minute_begins() if state.baskets else engine.since_last_tick()
        self._show_fills(last.changes, last.events, state.ticks[-1].since)
        self.since_tick = 0
        if step:
            self._show_fills(step.changes, step.events, state.last_tick)
            adopted = len(book.pending) - len(step.book.pending)
            self.since_tick = len(step.changes) + len(step.events) + adopted
        self._give_orders()

    def _give_orders(self) -> None:
        recorder = self._recorder
        if (needed := self.due.bars_needed()) is not None:
            self._contracts.record(needed)
            # That may have shown a new expiry, and so another contract.
            if more := (self.due.bars_needed() or set()) - needed:
                self._contracts.record(more)
        while entry := self.due.first(recorder.now()):
            entry = entry.model_copy(update={"orders": list(map(self._placeable, entry.orders))})
            recorder.record(entry)
            append_orders(self._out_dir, self._state)
            self._tell(entry)

    def _placeable(self, ticket: Ticket) -> Ticket:
        """Add the broker's symbol, and the freeze quantity if the order is above it."""
        contract, terms = ticket.contract, self._state.terms
        assert terms
        rates = rates_in(terms.rates)
        most = int(rates.largest_order(contract.index, ticket.due.date(), ticket.lot_size))
        symbol, limit = self._contracts.symbol_of(contract), most if most < ticket.units else None
        return ticket.model_copy(update={"symbol": symbol, "most_units": limit})

    def _tell(self, entry: NewOrders) -> None:
        """Send a notice, or only print it if the signal was over before its order could go out."""
        tell = self._recorder.show if entry.cause == "too short" else self._recorder.announce
        tell(wording.notice_of(entry))

    def _show_fills(
        self, changes: Iterable[Change], events: Iterable[Event], since: datetime
    ) -> None:
        recorder = self._recorder
        for fill in fills_in(changes, since):
            if fill not in self._state.fills:
                recorder.record(NewFill(at=recorder.now(), fill=fill))
                recorder.show(wording.fill_line(fill))
        for leg in (event for event in events if isinstance(event, Fill)):
            if leg.time >= self._began and leg.order.id not in self._shown:
                self._shown.add(leg.order.id)
                recorder.show(wording.leg_line(leg))
