"""Replay a journal with no server or source, and compare the outcome with the run's own files."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from app.checkpoint import REPLIES_FILE
from app.errors import InputError
from app.paper.journal import entries
from app.paper.journal.chain import BrokenChain, Journal
from app.paper.journal.data_dir import altered_copies
from app.paper.journal.replies import JournalledReplies
from app.paper.journal.state import LiveState
from app.paper.verifier.checks import Replay
from app.paper.verifier.outputs import Outputs, closed_trades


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
            replay = Replay(state, replies, stack, prompts)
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
