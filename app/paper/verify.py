"""A run's logs and trades, to compare with a replay of its journal."""

import io
import json
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa

from app.backtest.catch_up import Differs
from app.checkpoint import REPLIES_FILE, logs, read_checkpoint
from app.engine import Decider
from app.errors import InputError
from app.llm import StoredAsker
from app.market.clock import stamp
from app.models import Book, Change, Event, Fill, Step
from app.paper.feed.bars import MINUTE
from app.paper.journal import entries
from app.paper.journal.copies import ORDERS_FILE, altered_copies, has_other_orders
from app.paper.journal.entries import IndexFill, fills_in
from app.paper.journal.file import BrokenChain, Journal, Link
from app.paper.journal.state import LiveState
from app.paper.orders.of_baskets import tickets_of
from app.paper.recorder import JournalledReplies
from app.paper.replay import LiveEngine
from app.paper.starting import setup_of
from app.results import TRADES_FILE, RunInfo, read_record
from app.verdict import METRICS_FILE, earlier_settings


class NotVerified(Exception):
    """The record does not hold together. The message says where."""


@dataclass(frozen=True)
class Verified:
    start: entries.Start
    labels: list[str]
    entries: int
    ticks: int
    missed: int
    trades: int
    hash: str
    witnessed: dict[str, datetime]  # each hash that was asked for, with its entry's time


def verify(
    out_dir: Path,
    decider: str | None = None,
    hashes: tuple[str, ...] = (),
    prompts: Path | None = None,
) -> Verified:
    """Raises NotVerified unless the chain is whole and the decisions and trades are the same.

    Args:
        out_dir: the run's directory.
        decider: the run's own custom class, named again as consent to run its code.
        hashes: from notices. Each must be the hash of an entry.
        prompts: the folder with the run's own fields.py, likewise named as consent.
    """
    journal = Journal(out_dir)
    if not journal.exists():
        raise InputError(f"{journal.path} does not exist. Name the --out-dir of `banknifty paper`.")
    try:
        # The whole chain first, which is quick.
        witnessed = {line.hash: line.entry.at for line in journal.read() if line.hash in hashes}
        if unknown := [digest for digest in hashes if digest not in witnessed]:
            raise NotVerified(f"No entry of {journal.path} has the hash {unknown[0]}.")
        state = LiveState(journal, journal.start())
        _require_consent(state.start, decider, prompts)
        # Read before the journal is, so that a running process cannot put these ahead of it.
        outputs = Outputs(out_dir)
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
            replies = JournalledReplies(Path(scratch, REPLIES_FILE))
            stack.enter_context(replies)
            replay = Verifier(state, replies, stack, prompts)
            for line in journal.read():
                if fault := replay.fault_in(line):
                    raise NotVerified(f"{journal.path}, line {line.number}: {fault}.")
                state.apply(line)
    except BrokenChain as broken:
        raise NotVerified(broken.finding) from None
    if fault := replay.fault_after_last_tick():
        raise NotVerified(f"{journal.path}, after its last tick: {fault}.")
    info = replay.engine.setup.info if replay.engine else None
    if difference := outputs.difference_from(replay.steps, replay.after_last_tick, info, state):
        raise NotVerified(difference)
    trades = closed_trades([*replay.steps, *replay.after_last_tick])
    if path := next(altered_copies(journal.directory, state), None):
        raise NotVerified(f"{path} holds rows that the journal does not.")
    labels = info.labels if info else []
    counts = journal.length, len(state.ticks), state.missed, trades
    return Verified(state.start, labels, *counts, journal.hash, witnessed)


def _require_consent(start: entries.Start, decider: str | None, prompts: Path | None) -> None:
    """A journal may come from anyone, and must not choose what code is imported."""
    name = start.config["decider"]
    if name not in ("model", "rules", decider):
        raise InputError(
            f"This run was decided by the code {name!r}, which verifying would run. "
            "If you have it and trust it, name it with --decider."
        )
    if start.config.get("own_fields") and not prompts:
        raise InputError(
            "This run's prompts have fields from a fields.py, which verifying would run. "
            "If you have it and trust it, name its folder with --prompts."
        )



class Verifier:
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

    def fault_in(self, line: Link) -> str | None:
        entry, state = line.entry, self._state
        if entry.at < state.latest:
            return "its time is before that of the entry above it"
        match entry:
            case entries.NewBars():
                return self._fault_in_bars(entry)
            case entries.NewContractBars():
                return self._fault_in_contract_bars(entry)
            case entries.FirstPrice() if entry.open.time > entry.at:
                return "it holds a price from after its own time"
            case entries.ModelReply():
                self._replies.restore(entry)
            case entries.NewFill():
                self._fills.append(entry.fill)
            case entries.NewOrders() if state.start.settings["baskets"]:
                self._tickets += entry.orders
            case entries.TickAnswer():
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

    def _fault_in_answer(self, entry: entries.TickAnswer) -> str | None:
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


Row = tuple[object, ...]

_OF_PLANS = [name for name in logs.TRADE_COLUMNS if name != "source"]
_OF_BASKETS = ["trade_id", "entry_time", "exit_time"]  # their prices are in the basket log


class Outputs:
    """These files may stop short of the journal, as after a kill. They may not differ from it."""

    def __init__(self, out_dir: Path) -> None:
        # In the reverse of the order in which a running process writes them.
        settings, metrics = earlier_settings(out_dir), out_dir / METRICS_FILE
        self._ticks_priced = (
            json.loads(metrics.read_bytes()).get("ticks") if metrics.exists() else 0
        )
        limits = settings.risk, settings.daily_loss, settings.margin
        self._may_decline = settings.trade != "basket" and (
            settings.trade != "index" or any(limits)
        )
        self._trades_path = out_dir / TRADES_FILE
        self._trades = self._trades_path.read_bytes() if self._trades_path.exists() else None
        self._orders_path = out_dir / ORDERS_FILE
        self._orders = self._orders_path.read_bytes() if self._orders_path.exists() else b""
        self._record = read_record(out_dir)
        self._checkpoint = self._record.ckpt_dir if self._record else out_dir / "checkpoint"
        self._saved = read_checkpoint(self._checkpoint)

    def difference_from(
        self, steps: list[Step], after: list[Step], info: RunInfo | None, state: LiveState
    ) -> str | None:
        """The first difference, in words.

        Args:
            steps: the replay's, one for each tick.
            after: what the bars after its last tick did.
            info: describes the replay, if it had a tick.
            state: at the journal's end.
        """
        source = info.source if info else ""
        if info and self._record and self._record.info.source != source:
            return f"The results are labelled {self._record.info.source!r}, and not {source!r}."
        if self._saved:
            done = len(self._saved.logs["trade_log"])
            if done > len(steps):
                return f"{self._checkpoint} has {done:,} ticks, more than the journal."
            for name, table in _logs(steps[:done], source).items():
                if not table.equals(self._saved.logs.get(name, table[:0])):
                    return f"The {name} in {self._checkpoint} is not what the journal gives."
        steps, baskets = [*steps, *after], state.start.settings["baskets"]
        if self._trades is not None and not self._has_the_trades_of(steps, self._trades, baskets):
            return f"{self._trades_path} does not hold the trades that the journal gives."
        if has_other_orders(self._orders, state):
            return f"{self._orders_path} holds orders that the journal does not."
        return None

    def _has_the_trades_of(self, steps: list[Step], content: bytes, baskets: bool) -> bool:
        columns, trades = (_OF_BASKETS, _baskets) if baskets else (_OF_PLANS, _trades)
        try:
            published = _rows(pd.read_parquet(io.BytesIO(content)), columns)
        except (pa.ArrowException, OSError, KeyError):
            return False
        owed = set() if self._may_decline else trades(steps[: self._ticks_priced])
        return len(set(published)) == len(published) and owed <= set(published) <= trades(steps)


def closed_trades(steps: list[Step]) -> int:
    return len(_trades(steps) | _baskets(steps))


def _trades(steps: list[Step]) -> set[Row]:
    return set(_rows(logs.closed_trades(_logs(steps, "")["stats_log"].to_pandas()), _OF_PLANS))


def _baskets(steps: list[Step]) -> set[Row]:
    fills: dict[str, list[Fill]] = {}
    for fill in (one for step in steps for one in step.events if isinstance(one, Fill)):
        fills.setdefault(fill.order.trade, []).append(fill)
    if steps and (still_open := steps[-1].book.basket):
        fills.pop(still_open.id, None)
    return {(trade, own[0].time, own[-1].time) for trade, own in fills.items()}


def _rows(trades: pd.DataFrame, columns: list[str]) -> list[Row]:
    return list(trades[columns].itertuples(index=False, name=None))


def _logs(steps: list[Step], source: str) -> dict[str, pa.Table]:
    return {name: logs.table_of(name, rows, source) for name, rows in logs.rows_of(steps).items()}
