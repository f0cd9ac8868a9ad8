"""`paper verify`: replay a journal with no server or source, and check the run's files."""

import io
import json
import tempfile
from contextlib import ExitStack
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa

from app.backtest.catch_up import Differs
from app.checkpoint import REPLIES_FILE, logs, read_checkpoint
from app.engine import Decider
from app.errors import InputError
from app.llm import StoredAsker
from app.market.clock import stamp
from app.models import Fill, Order, Step
from app.models.orders import MINUTE
from app.paper.journal import entries
from app.paper.journal.copies import (
    ORDERS_FILE,
    altered_contract_copies,
    altered_copies,
    has_other_orders,
)
from app.paper.journal.file import BrokenJournal, Journal, Link
from app.paper.journal.state import LiveState
from app.paper.orders import DueOrders
from app.paper.recorder import JournalledReplies
from app.paper.replay import DoesNotFit, LiveEngine, fills_in, play
from app.paper.starting import differing_logs, setup_of
from app.results import TRADES_FILE, read_record
from app.verdict import METRICS_FILE, earlier_settings
from app.wording import count

TradeRow = tuple[object, ...]

_OF_PLANS = [name for name in logs.TRADE_COLUMNS if name != "source"]
_OF_BASKETS = ["trade_id", "entry_time", "exit_time"]  # their prices are in the basket log


class NotVerified(Exception):
    """The record does not hold together. The message says where."""


def verify(
    out_dir: Path, decider: str | None, hashes: list[str], prompts: Path | None
) -> list[str]:
    """Check a run, and return the lines that say what was found.

    Raises NotVerified unless the hashes hold, and the decisions, orders and trades recur.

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
        # All the hashes first, which is quick.
        witnessed = {line.hash: line.entry.at for line in journal.read() if line.hash in hashes}
        if unknown := [digest for digest in hashes if digest not in witnessed]:
            raise NotVerified(f"No entry of {journal.path} has the hash {unknown[0]}.")
        state = LiveState(journal, journal.start())
    except BrokenJournal as broken:
        raise NotVerified(broken.finding) from None
    _require_consent(state.start, decider, prompts)
    try:
        lines = _replayed(out_dir, journal, state, prompts)
    except NotVerified as finding:
        if state.start.format_version > 1:
            raise
        raise InputError(
            f"Every hash of {journal.path} holds, but this release cannot replay it: {finding} "
            f"Release {state.start.release} began it, and the prompts and the calendar have been "
            "corrected since. Verify it with that release."
        ) from None
    for digest, at in witnessed.items():
        when = f"{at:%Y-%m-%d %H:%M:%S}"
        lines.append(f"{digest[:12]} is the entry of {when}. Was its notice sent then?")
    if not witnessed:
        lines.append(
            "This shows that the record is consistent, not when it was made. For that, pass "
            "--hash with the hash from a notice whose time you trust."
        )
    return lines


def _replayed(out_dir: Path, journal: Journal, state: LiveState, prompts: Path | None) -> list[str]:
    # Read before the journal is, so that a running process cannot put these ahead of it.
    outputs = Outputs(out_dir)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        replies = JournalledReplies(Path(scratch, REPLIES_FILE))
        stack.enter_context(replies)
        verifier = Verifier(state, replies, stack, prompts)
        try:
            steps = list(play(journal, state, replies, verifier.retake, verifier.check))
            after = verifier.after_the_last_tick()
        except (NotVerified, Differs, DoesNotFit) as fault:
            raise NotVerified(f"{journal.path}, line {journal.length}: {fault}.") from None
        except BrokenJournal as broken:
            raise NotVerified(broken.finding) from None
    engine = verifier.engine
    if difference := outputs.difference_from(steps, after, engine, state):
        raise NotVerified(difference)
    if path := next(altered_copies(state), None):
        raise NotVerified(f"{path} holds rows that the journal does not.")
    steps += after
    trades = len(_trades(steps) | _baskets(steps))
    unconfirmed = _unconfirmed(verifier.old_tickets, steps)
    orders = sum(len(entry.orders) for entry in state.orders) - unconfirmed
    caveat = _caveat(state, engine, unconfirmed, outputs.has_old_fills)
    return [
        *(engine.setup.info.labels if engine else []),
        f"Verified: the hashes of all {journal.length:,} entries hold, and replaying them gives "
        f"{count(len(state.ticks), 'decision')} ({state.missed:,} missed), "
        f"{count(trades, 'trade')} and {count(orders, 'order')}. "
        f"{caveat or 'All are as the run recorded them.'}",
        f"Latest hash: {journal.hash}",
    ]


def _unconfirmed(old_tickets: list[entries.Ticket], steps: list[Step]) -> int:
    """Count the orders of an earlier release that no basket of these steps has sent."""
    events = [event for step in steps for event in step.events]
    orders = [one.order if isinstance(one, Fill) else one for one in events]
    terms = {(o.id, o.contract, o.side, o.lots) for o in orders if isinstance(o, Order)}
    return sum((t.order_id, t.contract, t.side, t.lots) not in terms for t in old_tickets)


def _caveat(
    state: LiveState, engine: LiveEngine | None, unconfirmed: int, has_old_fills: bool
) -> str | None:
    """Say what corrected rules have changed in the entries that an earlier release wrote."""
    changed = ["the fills"] if has_old_fills else []
    if engine and engine.changed_decisions:
        changed.append(count(engine.changed_decisions, "decision"))
    if unconfirmed:
        changed.append(count(unconfirmed, "order"))
    return (
        f"Release {state.start.release} wrote the first {state.old_entries:,} entries, by rules "
        "for orders and fills that have been corrected since. That is no sign of damage, but "
        f"today's rules cannot confirm {' or '.join(changed)} among them."
        if changed
        else None
    )


def _require_consent(start: entries.Start, decider: str | None, prompts: Path | None) -> None:
    """Refuse to import code that the user has not named, as a journal may come from anyone."""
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
    """A check of each entry of a journal against those above it, by playing the run again."""

    def __init__(
        self, state: LiveState, replies: JournalledReplies, stack: ExitStack, prompts: Path | None
    ) -> None:
        self._state, self._replies, self._stack, self._prompts = state, replies, stack, prompts
        # These are made at the first tick, when there are bars.
        self.engine: LiveEngine | None = None
        self._decider: Decider | None = None
        self._due: DueOrders | None = None
        self._fills: list[entries.IndexFill] = []  # announced since the last tick
        self.old_tickets: list[entries.Ticket] = []  # announced by an earlier release

    def check(self, link: Link) -> None:
        if fault := self._fault_in(link.entry):
            raise NotVerified(fault)

    def retake(self, entry: entries.TickAnswer) -> Step:
        if self.engine is None:
            state, replies = self._state, self._replies.path
            setup = setup_of(state.start, state.data(), self._prompts, replies.parent)
            stored = self._stack.enter_context(StoredAsker(setup.config.llm, replies))
            self._decider = setup.decider(stored if setup.config.may_ask else None)
            self.engine = LiveEngine(setup, state)
            self._due = DueOrders.of(self.engine)
        before, step = self.engine.last_step, self.engine.retake(entry, self._decider)
        self._check_fills(before, step)
        return step

    def after_the_last_tick(self) -> list[Step]:
        """Play the bars that came after the last tick, if there are any."""
        engine = self.engine
        last, step = (engine.last_step, engine.since_last_tick()) if engine else (None, None)
        self._check_fills(last, step)
        return [step] if step else []

    def _check_fills(self, *steps: Step | None) -> None:
        changes = [change for step in steps if step for change in step.changes]
        given, self._fills, announced = set(fills_in(changes, datetime.min)), [], self._fills
        if fill := next((fill for fill in announced if fill not in given), None):
            raise NotVerified(f"the bars do not give the fill announced for {stamp(fill.time)}")

    def _fault_in(self, entry: entries.Entry) -> str | None:
        if entry.at < self._state.latest:
            return "its time is before that of the entry above it"
        match entry:
            case entries.NewBars():
                return self._fault_in_bars(entry)
            case entries.NewContractBars():
                return self._fault_in_contract_bars(entry)
            case entries.FirstPrice() if entry.open.time > entry.at:
                return "it holds a price from after its own time"
            case entries.NewTerms() if self._state.is_forward and (
                entry.missing_days or entry.auction_prices or entry.moves
            ):
                return "it holds what a live run cannot know beforehand"
            case entries.NewFill():
                self._fills.append(entry.fill)
            case entries.NewOrders() if self._state.is_old:
                self.old_tickets += entry.orders
            case entries.NewOrders():
                return self._fault_in_orders(entry)
            case entries.TickAnswer():
                return self._fault_in_answer(entry)
        return None

    def _fault_in_orders(self, entry: entries.NewOrders) -> str | None:
        """Work the orders out again, apart from a broker's facts and the words of a refusal."""
        due = self._due and self._due.first(entry.at)
        tickets = [ticket.bare() for ticket in entry.orders]
        if due and (due.trade, due.orders, due.cause) == (entry.trade, tickets, entry.cause):
            return None
        what = f"order {tickets[0].id}" if tickets else "declined entry"
        return f"the bars do not give the {what} that was announced"

    def _fault_in_contract_bars(self, entry: entries.NewContractBars) -> str | None:
        state = self._state
        fixed = state.in_play if state.baskets else set()
        for contract, bars in entry.bars:
            times = [
                state.contracts.last_time(contract, bars[0].time.date()),
                *(bar.time for bar in bars),
            ]
            if times[-1] + MINUTE > entry.at:
                return f"a bar of {contract.name} had not finished by then"
            if (contract in fixed and times[1] < state.settled) or times != sorted(set(times)):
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
        if not entry.decision.missed and not (entry.asked and entry.decision.arrived == entry.at):
            return f"the answer of {at} does not count from when it was written"
        if not (state.terms or state.is_old):
            return "no entry above it gives the sizes of the orders"
        if owed := self._due and self._due.first(entry.tick.time):
            return f"an order of the trade {owed.trade} was due before {at}, and is missing"
        if state.baskets and entry.tick.phase == "morning":  # older days are about to be forgotten
            eve = state.day_before(entry.tick.time) or date.min
            older = [day for day in state.contracts.days if day < eve]
            for path in altered_contract_copies(state, older):
                return f"{path} holds rows that the journal does not"
        return None


class Outputs:
    """A run's own files. They may stop short of the journal, but may not differ from it."""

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
        self.has_old_fills = False  # a basket's, which today's rules make otherwise

    def difference_from(
        self, steps: list[Step], after: list[Step], engine: LiveEngine | None, state: LiveState
    ) -> str | None:
        """The first difference, in words.

        Args:
            steps: the replay's, one for each tick.
            after: what the bars after its last tick did.
            engine: the replay's, if it had a tick.
            state: at the journal's end.
        """
        source = engine.setup.info.source if engine else ""
        if engine and self._record and self._record.info.source != source:
            return f"The results are labelled {self._record.info.source!r}, and not {source!r}."
        if self._saved:
            done = len(self._saved.logs["trade_log"])
            if done > len(steps):
                return f"{self._checkpoint} has {done:,} decisions, more than the journal."
            differing = differing_logs(self._saved, steps[:done], source)
            if state.is_old and "basket_log" in differing:  # whose wording may have changed too
                differing.remove("basket_log")
                replayed = logs.table_of("basket_log", logs.rows_of(steps[:done])["basket_log"], "")
                self.has_old_fills = _fills(self._saved.logs["basket_log"]) != _fills(replayed)
            if differing and not self.has_old_fills:
                return f"The {differing[0]} in {self._checkpoint} is not what the journal gives."
        if not (self.has_old_fills or self._has_the_trades_of([*steps, *after], engine)):
            return f"{self._trades_path} does not hold the trades that the journal gives."
        if has_other_orders(self._orders, state):
            return f"{self._orders_path} holds orders that the journal does not."
        return None

    def _has_the_trades_of(self, steps: list[Step], engine: LiveEngine | None) -> bool:
        if self._trades is None:
            return True
        baskets = engine and engine.state.baskets
        columns, trades = (_OF_BASKETS, _baskets) if baskets else (_OF_PLANS, _trades)
        try:
            published = _rows(pd.read_parquet(io.BytesIO(self._trades)), columns)
        except (pa.ArrowException, OSError, KeyError):
            return False
        owed = set() if self._may_decline else trades(steps[: self._ticks_priced])
        if engine and not baskets:
            owed = {trade for trade in owed if _was_entered(trade, engine)}
        return len(set(published)) == len(published) and owed <= set(published) <= trades(steps)


def _fills(basket_log: pa.Table) -> list[logs.Row]:
    rows = basket_log.select(["event", "event_time", "contract", "side", "units", "price"])
    return [row for row in rows.to_pylist() if row["event"] == "fill"]


def _was_entered(trade: TradeRow, engine: LiveEngine) -> bool:
    """Say whether a signal lasted until its entry went out, and had a bar to fill on."""
    entered, left = trade[:2]
    assert isinstance(entered, datetime) and isinstance(left, datetime)
    sent, state = engine.thinking.order_time(entered), engine.state
    starts = state.bars(state.index, sent).time[:1].tolist()
    return left >= sent and starts == [sent]


def _trades(steps: list[Step]) -> set[TradeRow]:
    rows = [row for step in steps for row in logs.state_rows(step)]
    stats_log = logs.table_of("stats_log", rows, "").to_pandas()
    return set(_rows(logs.closed_trades(stats_log), _OF_PLANS))


def _baskets(steps: list[Step]) -> set[TradeRow]:
    fills: dict[str, list[Fill]] = {}
    for fill in (one for step in steps for one in step.events if isinstance(one, Fill)):
        fills.setdefault(fill.order.trade, []).append(fill)
    if steps and (still_open := steps[-1].book.basket):
        fills.pop(still_open.id, None)
    return {(trade, own[0].time, own[-1].time) for trade, own in fills.items()}


def _rows(trades: pd.DataFrame, columns: list[str]) -> list[TradeRow]:
    return list(trades[columns].itertuples(index=False, name=None))
