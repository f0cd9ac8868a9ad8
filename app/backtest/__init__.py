"""A whole run: claim its directories, resume, walk the ticks, and write the results."""

import contextlib
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime

from app.backtest import parallel
from app.backtest.baselines import with_habit
from app.backtest.catch_up import catch_up, start_again
from app.backtest.outputs import claim_directories, with_absolute_paths, write_mirrors, write_record
from app.backtest.setup import RunSetup, with_stated_settings
from app.checkpoint import REPLIES_FILE, CheckpointManager
from app.config import AppConfig
from app.deciders import CustomDecider, ModelDecider
from app.engine import Commit
from app.errors import BankNiftyError, BudgetReached, InputError
from app.llm import Gate, LLMClient
from app.llm.store import ReplyStore
from app.logging_setup import logging_to
from app.market.clock import stamp
from app.models import Step
from app.results import Run, load_run, run_in_memory
from app.verdict import Verdict, check_pricing, publish

log = logging.getLogger(__name__)

MIRROR_EVERY = 300.0  # seconds


class Watcher:
    """A follower of a run. This base class does nothing, and the command line's one prints."""

    def note(self, text: str) -> None:
        """Tell the user something that they should know."""

    def progress(self, done: int, total: int, at: datetime) -> None:
        """Called before the first tick that is walked, and after each."""

    def started_again(self, reason: str) -> None:
        """The run's past results are about to be replaced."""
        self.note(reason)

    def stopped(self, reason: str) -> None:
        """A budget ended the run before its last tick."""
        self.note(f"Stopped: {reason}")


def run_backtest(
    config: AppConfig, watcher: Watcher | None = None, gate: Gate = contextlib.nullcontext
) -> Verdict:
    """Run or resume a backtest, write its files, and return its verdict.

    A run that its budget stops is judged as far as it got.

    Args:
        config: the inputs, the decider and where the results go.
        watcher: is told of notes and progress.
        gate: is entered around each request to the model, to limit how many are out at once.
    """
    config, watcher = with_stated_settings(with_absolute_paths(config)), watcher or Watcher()
    with ExitStack() as stack:
        run = walk(RunSetup.load(config), stack, watcher, gate)
        return write_results(run, config, watcher)


def write_results(run: Run, config: AppConfig, watcher: Watcher) -> Verdict:
    """Write the workbooks, the trades and the verdict."""
    for note in write_mirrors(run) if config.excel else []:
        watcher.note(note)
    return publish(
        run, config.verdict, excel=config.excel, report=config.report, contracts=config.contracts
    )


def check_contracts(setup: RunSetup) -> None:
    """Refuse a run whose trades could not be priced, before it pays for anything."""
    config, first, last = setup.config, setup.ticks[0].time, setup.ticks[-1].time
    days, bars = (first.date(), last.date()), setup.market.minutes
    check_pricing(config.verdict, config.index, config.contracts, *days, bars=bars)


def walk(
    setup: RunSetup, stack: ExitStack, watcher: Watcher, gate: Gate = contextlib.nullcontext
) -> Run:
    """Take the ticks that are left. The run's directories stay claimed until `stack` closes."""
    config, info = setup.config, setup.info
    check_contracts(setup)
    claim_directories(config.paths, stack)
    checkpoint = setup.checkpoint()
    client = _client(config, stack, watcher, gate) if config.may_ask else None
    decider = setup.decider(client)
    if client and isinstance(decider, ModelDecider):
        ticks_logged = checkpoint.tables["trade_log"].select(["timestamp", "asked"]).to_pylist()
        client.expect_replies(stamp(row["timestamp"]) for row in ticks_logged if row["asked"])
    if checkpoint.has_old_fills:
        watcher.started_again(start_again(setup, checkpoint))
        checkpoint = setup.checkpoint()
    if isinstance(decider, CustomDecider) or (
        isinstance(decider, ModelDecider) and setup.prompts.own_fields
    ):
        catch_up(setup, checkpoint, decider)  # the user's code must still do what it did

    # Nothing was refused, so from here on files may change.
    stack.enter_context(logging_to(config.paths.out_dir))
    checkpoint.begin()
    write_record(setup, replace(info, inputs_digest=setup.inputs_digest))
    done, total = checkpoint.ticks_done, len(setup.ticks)
    resumed = [f"Resuming after {done:,} of {total:,} decisions."] if done else []
    for note in (*info.labels, *info.notes, *setup.prompt_notes, *resumed):
        log.info("%s", note)
        watcher.note(note)

    engine, ticks, book = setup.engine(decider), checkpoint.remaining, checkpoint.book
    with _kept_on_stop(config, checkpoint, watcher):
        commit = _committer(setup, checkpoint, watcher)
        affords = client.budget.affords if client else lambda ticks: True
        if config.workers > 1:
            parallel.run_days_side_by_side(engine, ticks, commit, book, config.workers, affords)
        elif config.ask_ahead and isinstance(decider, ModelDecider):
            parallel.run_asking_ahead(engine, decider, ticks, commit, book, affords)
        else:
            engine.run(ticks, commit, book)
    checkpoint.commit()
    log.info("Done with %d of %d decisions.", checkpoint.ticks_done, total)
    run = run_in_memory(config.paths.out_dir, checkpoint, setup.bars)
    return with_habit(setup, run) if config.baskets and checkpoint.ticks_done else run


def _client(config: AppConfig, stack: ExitStack, watcher: Watcher, gate: Gate) -> LLMClient:
    store = ReplyStore(config.paths.checkpoint / REPLIES_FILE)
    return stack.enter_context(
        LLMClient(config.llm, stack.enter_context(store), gate, watcher.note)
    )


def _committer(setup: RunSetup, checkpoint: CheckpointManager, watcher: Watcher) -> Commit:
    config, done, total = setup.config, checkpoint.ticks_done, len(setup.ticks)
    mirror_at = time.monotonic() + MIRROR_EVERY
    mirrored = (config.paths.out_dir / "trade_log.xlsx").exists()
    if checkpoint.remaining:
        watcher.progress(done, total, checkpoint.remaining[0].time)

    def commit(step: Step) -> None:
        nonlocal done, mirror_at, mirrored
        checkpoint.record(step)
        done += 1
        if step.decision.plan is None:
            log.warning("%s is invalid: %s", stamp(step.time), step.decision.fault)
        watcher.progress(done, total, step.time)
        if step.phase == "closing" and not mirrored and done < total:
            mirror_at, mirrored = 0.0, True  # so that an early kill leaves something to open
        if config.excel and (began := time.monotonic()) >= mirror_at:
            checkpoint.commit()
            for note in write_mirrors(load_run(config.paths.out_dir)):
                watcher.note(note)
            # Long logs are mirrored less often, so that it never takes over 1% of a run.
            mirror_at = time.monotonic() + max(MIRROR_EVERY, 100 * (time.monotonic() - began))

    return commit


@contextlib.contextmanager
def _kept_on_stop(
    config: AppConfig, checkpoint: CheckpointManager, watcher: Watcher
) -> Iterator[None]:
    """On a budget, an error or Ctrl-C, commit the finished ticks and leave files that match."""
    try:
        yield
    except BudgetReached as stop:
        log.info("Stopped: %s", stop)
        watcher.stopped(str(stop))
    except (KeyboardInterrupt, BankNiftyError) as stop:
        log.warning("Stopped: %s", str(stop) or "interrupted")
        checkpoint.commit()
        if checkpoint.ticks_done:
            with contextlib.suppress(InputError):  # it would hide the reason for the stop
                run = load_run(config.paths.out_dir)
                write_results(run, replace(config, report=False), watcher)
        raise
