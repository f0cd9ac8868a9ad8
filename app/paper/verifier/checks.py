"""Each entry of a journal, checked against those above it by playing the run again."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from app.backtest.catch_up import Differs
from app.engine import Decider
from app.fetch.feeds import MINUTE
from app.llm import StoredAsker
from app.market.clock import stamp
from app.models import Book, Change, Event, Step
from app.paper.journal import entries
from app.paper.journal.chain import Line
from app.paper.journal.experiment import setup_of
from app.paper.journal.fills import IndexFill, fills_in
from app.paper.journal.replay import LiveEngine
from app.paper.journal.replies import JournalledReplies
from app.paper.journal.state import LiveState
from app.paper.orders.of_baskets import tickets_of


class Replay:
    def __init__(
        self, state: LiveState, replies: JournalledReplies, stack: ExitStack, prompts: Path | None
    ) -> None:
        self._prompts = prompts
        self._state, self._replies, self._stack = state, replies, stack
        self.engine: LiveEngine | None = None  # made at the first tick, when there are bars
        self.steps: list[Step] = []
        self._decider: Decider | None = None
        # Since the last tick:
        self._fills: list[IndexFill] = []
        self._tickets: list[entries.Ticket] = []

    def fault_in(self, line: Line) -> str | None:
        entry, state = line.entry, self._state
        if entry.at < state.latest:
            return "its time is before that of the entry above it"
        match entry:
            case entries.NewBars():
                return self._fault_in_bars(entry)
            case entries.NewContractBars():
                return self._fault_in_contract_bars(entry)
            case entries.Opening() if entry.open.time > entry.at:
                return "it holds a price from after its own time"
            case entries.Reply():
                self._replies.restore(entry)
            case entries.NewFill():
                self._fills.append(entry.fill)
            case entries.NewOrders() if state.start.settings["baskets"]:
                self._tickets += entry.orders
            case entries.Answer():
                return self._fault_in_answer(entry)
        return None

    @property
    def after_last_tick(self) -> list[Step]:
        step = self.engine and self.engine.since_last_tick()
        return [step] if step else []

    def fault_after_last_tick(self) -> str | None:
        changes = [change for step in self.after_last_tick for change in step.changes]
        baskets = self.engine and self.engine.setup.config.baskets
        return self._unexplained(
            changes, self.engine.basket_events() if self.engine and baskets else []
        )

    def _unexplained(self, changes: list[Change], events: Sequence[Event]) -> str | None:
        """A fill or an order that was announced, and that neither these nor the last step give."""
        for step in self.steps[-1:]:
            changes, events = [*step.changes, *changes], [*step.events, *events]
        fills = set(fills_in(changes, since=datetime.min))
        for fill in (fill for fill in self._fills if fill not in fills):
            return f"the bars do not give the fill that was announced for {stamp(fill.time)}"
        orders = (
            tickets_of(events, self.engine.recent_market()) if self.engine and self._tickets else {}
        )
        for told in self._tickets:
            if told.id not in orders or _terms(orders[told.id]) != _terms(told):
                return f"the bars do not give the order {told.id} that was announced"
        return None

    def _fault_in_contract_bars(self, entry: entries.NewContractBars) -> str | None:
        state, settled = self._state, self._state.settled
        for contract, bars in entry.bars:
            times = [
                state.contracts.last_time(contract, bars[0].time.date()),
                *(bar.time for bar in bars),
            ]
            if times[-1] + MINUTE > entry.at:
                return f"a bar of {contract.name} had not finished by then"
            if times[1] < settled or times != sorted(set(times)):
                return f"a bar of {contract.name} rewrites the past"
        return None

    def _fault_in_bars(self, entry: entries.NewBars) -> str | None:
        state = self._state
        seen = state.bars_by_time(entry.index, min(entry.bars).time)
        for bar in entry.bars:
            if bar.time + MINUTE > entry.at:
                return f"the bar of {stamp(bar.time)} had not finished by then"
            too_late = entry.index == state.index and bar.time < state.settled
            if too_late or bar.time in seen:
                return f"the bar of {stamp(bar.time)} rewrites the past"
        return None

    def _fault_in_answer(self, entry: entries.Answer) -> str | None:
        state, at = self._state, stamp(entry.tick.time)
        if entry.tick != state.next_tick(entry.asked or entry.at):
            return f"{at} is not the tick that was due"
        if not entry.decision.missed and not (entry.asked and entry.decision.arrived == entry.at):
            return f"the answer of {at} does not count from when it was written"
        if self.engine is None:
            setup = setup_of(state.start, state.data(), self._prompts, self._replies.path.parent)
            stored = self._stack.enter_context(StoredAsker(setup.config.llm, self._replies.path))
            self._decider = setup.decider(stored if setup.config.may_ask else None)
            self.engine = LiveEngine(setup, state, Book())
        try:
            step = self.engine.retake(entry, self._decider)
        except Differs as difference:
            return str(difference)
        if fault := self._unexplained(step.changes, step.events):
            return fault
        self.steps.append(step)
        self._fills, self._tickets = [], []
        return None


def _terms(ticket: entries.Ticket) -> tuple[object, ...]:
    return ticket.due, ticket.side, ticket.contract, ticket.lots
