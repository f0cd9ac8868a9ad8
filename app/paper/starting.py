"""Begin a journal, or bring a restarted run back to where its journal ends."""

from contextlib import ExitStack
from dataclasses import replace

from app.backtest.catch_up import Differs, causes
from app.backtest.setup import RunSetup
from app.checkpoint import read_checkpoint
from app.checkpoint.manager import changed_settings, refusal
from app.config import AppConfig
from app.deciders import CustomDecider, ModelDecider
from app.engine import Decider
from app.errors import CheckpointError, InputError
from app.llm import StoredAsker
from app.market.clock import stamp
from app.models import Book, Step
from app.paper.feed.inputs import Inputs, read_data_dir
from app.paper.journal.chain import Journal
from app.paper.journal.entries import Answer, Reply
from app.paper.journal.experiment import fixed_settings, start_entry
from app.paper.journal.replay import LiveEngine
from app.paper.journal.replies import JournalledReplies
from app.paper.journal.state import LiveState
from app.paper.loop.clock import Clock
from app.results import Mode
from app.settings.paper import PaperSettings


def begin(
    journal: Journal, config: AppConfig, settings: PaperSettings, inputs: Inputs, clock: Clock
) -> None:
    """Write the first entry, and the history beside it."""
    if read_checkpoint(config.paths.checkpoint):
        raise CheckpointError(
            f"{config.paths.checkpoint} holds a run, but there is no {journal.path}. "
            "Put the journal back, or choose another --out-dir."
        )
    if inputs.stored:
        now = first_tick = inputs.period.start
        setup = replace(inputs.stored, mode="rehearsal")
    else:
        now = clock.now()
        first_tick = max(now.replace(second=0, microsecond=0), inputs.period.start)
        if inputs.period.end < now:
            raise InputError(f"--end {config.end} has passed. To play past days, pass --rehearse.")
        data = read_data_dir(config, settings, now)
        setup = replace(RunSetup.of(config, data, []), mode="forward")
    journal.directory.mkdir(exist_ok=True)
    journal.append(start_entry(setup, journal, now, first_tick))


def same_setup(config: AppConfig, inputs: Inputs, state: LiveState) -> RunSetup:
    """Raises CheckpointError unless it is the one that the journal began with."""
    start, stored = state.start, inputs.stored
    mode: Mode = "rehearsal" if stored else "forward"
    if (start.mode, state.index) != (mode, config.index):
        raise _refusal(config, state, f"it is a {start.mode} run on {state.index}")
    if stored and inputs.period.start != start.first_tick:
        raise _refusal(config, state, f"--start was {stamp(start.first_tick)}")
    data, ticks = (stored.data, stored.ticks) if stored else (state.data(), [])
    setup = replace(RunSetup.of(config, data, ticks), mode=mode)
    if changes := changed_settings(start.settings, fixed_settings(setup)):
        raise _refusal(config, state, "; ".join(changes))
    return setup


def read_journal(
    setup: RunSetup,
    journal: Journal,
    state: LiveState,
    replies: JournalledReplies,
    decider: Decider,
) -> tuple[LiveEngine, list[Step]]:
    """Returns the engine at the journal's end, and the steps that the checkpoint lacks."""
    config, saved = setup.config, read_checkpoint(setup.config.paths.checkpoint)
    committed, stored_ticks = len(saved.logs["trade_log"]) if saved else 0, replies.tags()
    # The user's own code gets its state back by seeing every tick again.
    runs_own_code = config.is_custom or setup.prompts.own_fields
    custom = (
        decider if runs_own_code and isinstance(decider, CustomDecider | ModelDecider) else None
    )
    engine, uncommitted = (
        LiveEngine(setup, state, saved.book if saved and not custom else Book()),
        [],
    )
    with ExitStack() as stack:
        if custom:
            stored = stack.enter_context(StoredAsker(config.llm, replies.path))
            stack.enter_context(custom.asking(stored))
        for line in journal.read():
            entry, is_committed = line.entry, len(state.ticks) < committed
            if isinstance(entry, Reply) and not (is_committed and entry.use[0] in stored_ticks):
                replies.restore(entry)
            if isinstance(entry, Answer) and (custom or not is_committed):
                try:
                    step = engine.retake(entry, custom)
                except Differs as change:
                    raise _refusal(config, state, f"{change}. {causes(setup)}") from None
                if not is_committed:
                    uncommitted.append(step)
            state.apply(line)
    if len(state.ticks) < committed:
        raise journal.broken(journal.length, "it ends before the run's last tick")
    if setup.mode == "rehearsal":
        _refuse_other_stored_bars(setup, state)
    return engine, uncommitted


def _refuse_other_stored_bars(setup: RunSetup, state: LiveState) -> None:
    if len(setup.ticks) < len(state.ticks):
        raise _refusal(setup.config, state, "--end or the data now stops before that")
    seen = state.bars(state.index)
    if not setup.market.minutes[: len(seen)].to_frame().equals(seen.to_frame()):
        raise _refusal(setup.config, state, "the minute bars that it has played have changed")


def _refusal(config: AppConfig, state: LiveState, change: str) -> CheckpointError:
    saved = read_checkpoint(config.paths.checkpoint)
    return refusal(config.paths.checkpoint, (saved and saved.last_tick) or state.latest, change)
