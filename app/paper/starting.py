"""Begin a journal, or bring a restarted run back to where its journal ends."""

from dataclasses import replace

from app.checkpoint import read_checkpoint
from app.config import AppConfig
from app.engine import Decider
from app.errors import CheckpointError, InputError
from app.market.clock import stamp
from app.models import Book, Step
from app.paper.feed.inputs import Inputs, read_data_dir
from app.paper.journal.chain import Journal
from app.paper.journal.entries import Answer, Reply
from app.paper.journal.experiment import another_test, refuse_changes, start_entry
from app.paper.journal.replay import Differs, retake_tick
from app.paper.journal.replies import JournalledReplies
from app.paper.journal.state import LiveState
from app.paper.loop.clock import Clock
from app.results import Mode
from app.run.setup import RunSetup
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


def same_setup(config: AppConfig, inputs: Inputs, journal: Journal, state: LiveState) -> RunSetup:
    """Raises CheckpointError unless it is the one that the journal began with."""
    start, stored = state.start, inputs.stored
    mode: Mode = "rehearsal" if stored else "forward"
    if (start.mode, state.index) != (mode, config.index):
        raise another_test(journal, f"it is a {start.mode} run on {state.index}")
    if stored and inputs.period.start != start.first_tick:
        raise another_test(journal, f"--start was {stamp(start.first_tick)}")
    config = replace(config, prompt_edition=config.prompt_edition or start.config["prompt_edition"])
    data, ticks = (stored.data, stored.ticks) if stored else (state.data(), [])
    setup = replace(RunSetup.of(config, data, ticks), mode=mode)
    refuse_changes(setup, journal, start)
    return setup


def catch_up(
    setup: RunSetup,
    journal: Journal,
    state: LiveState,
    replies: JournalledReplies,
    decider: Decider,
) -> tuple[Book, list[Step]]:
    """Read the journal. Returns the book at its end, and the steps that the checkpoint lacks."""
    saved = read_checkpoint(setup.config.paths.checkpoint)
    committed = len(saved.logs["trade_log"]) if saved else 0
    # The user's own code gets its state back by seeing every tick again.
    asked_again = decider if setup.config.is_custom else None
    book, uncommitted = saved.book if saved and not asked_again else Book(), []
    stored_ticks = replies.tags()
    for line in journal.read():
        entry, is_committed = line.entry, len(state.ticks) < committed
        if isinstance(entry, Reply) and not (is_committed and entry.use[0] in stored_ticks):
            replies.restore(entry)
        if isinstance(entry, Answer) and (asked_again or not is_committed):
            try:
                step = retake_tick(setup, state, entry, book, asked_again)
            except Differs as how:
                change = f"when the decider is asked again at {stamp(entry.tick.time)}, {how}"
                raise another_test(journal, change) from None
            book = step.book
            if not is_committed:
                uncommitted.append(step)
        state.apply(line)
    if len(state.ticks) < committed:
        raise journal.broken(journal.length, "it ends before the run's last tick")
    if setup.mode == "rehearsal":
        _refuse_other_stored_bars(setup, journal, state)
    return book, uncommitted


def _refuse_other_stored_bars(setup: RunSetup, journal: Journal, state: LiveState) -> None:
    if len(setup.ticks) < len(state.ticks):
        raise another_test(journal, f"it has gone past --end, to {stamp(state.ticks[-1].time)}")
    seen = state.minutes[state.index].bars
    if not setup.market.minutes[: len(seen)].to_frame().equals(seen.to_frame()):
        raise another_test(journal, "the minute bars that it has played have changed")
