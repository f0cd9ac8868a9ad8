"""A worker's tasks: run one cell as an ordinary run, and later write that cell's report."""

import contextlib
import functools
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from distributed import get_worker

from app import __version__
from app.backtest import Watcher, walk
from app.backtest.outputs import write_mirrors
from app.backtest.setup import RunSetup, Shared
from app.config import LLMConfig
from app.errors import BankNiftyError, InputError
from app.findings.ranking import Entry
from app.findings.standing import Standing
from app.garbage import collect_less
from app.llm import Gate
from app.logging_setup import LOG_FILE, logging_to
from app.results import load_run
from app.storage.files import write_atomic
from app.sweep.cells import Cell, importable_from
from app.sweep.locks import Locks
from app.sweep.settings import Endpoint
from app.verdict import publish

log = logging.getLogger(__name__)

_REPORT_EVERY = 0.5  # seconds
# A process has one logger and one table of modules, so it runs one cell at a time.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Outcome:
    state: Literal["finished", "stopped", "failed"]  # a budget stops a cell
    detail: str = ""
    exit_code: int = 0
    entry: Entry | None = None  # for the comparison


def worker_fault(version: str, locks: Locks, servers: set[Endpoint]) -> str | None:
    """Say why this worker cannot take cells, or return None if it can."""
    if version != __version__:
        return f"It has banknifty-engine {__version__}, not {version}. Install the same release."
    try:
        locks.require_driver()
        for server in servers:
            server.connect(LLMConfig())
    except (BankNiftyError, OSError) as error:
        return str(error)
    return None


def run_cell(cell: Cell, locks: Locks, digest: str, home: Path, standing: Standing) -> Outcome:
    """Take the cell's ticks and price them. Its report must wait for the other cells.

    Args:
        digest: is stored once the cell has finished.
        home: where the user's modules are.
        standing: the count of tries that its verdict uses until the cells are compared.
    """

    def run() -> Outcome:
        config, reporter = cell.config, _Reporter(cell, locks)
        gate: Gate = contextlib.nullcontext
        if cell.server:
            config = replace(config, llm=cell.server.connect(config.llm))
            gate = functools.partial(locks.permit, cell.server)
        cell.finished_file.unlink(missing_ok=True)
        standing.save(cell.out_dir)
        shared = _shared_by(locks.driver)
        with importable_from(home, config), contextlib.ExitStack() as stack:
            setup = RunSetup.load(config, shared=shared)
            run = walk(setup, stack, reporter, gate)
            notes = reporter.notes + (write_mirrors(run) if config.excel else [])
            once = setup.priced_once(len(run.trade_log))
            verdict = publish(
                run, config.verdict, config.contracts, excel=False, report=False, once=once
            )
        entry = Entry(cell.label, cell.out_dir, run.info, verdict.figures, verdict.track_record)
        if reporter.stop_reason:
            return Outcome(
                "stopped", " ".join([*reporter.notes, reporter.stop_reason]), entry=entry
            )
        write_atomic(cell.finished_file, digest)
        return Outcome("finished", " ".join(notes), entry=entry)

    return _outcome_of(run, cell, locks)


def report_on(cell: Cell, locks: Locks) -> Outcome:
    def write() -> Outcome:
        config, run = cell.config, load_run(cell.out_dir)
        publish(run, config.verdict, config.contracts, excel=config.excel, report=config.report)
        return Outcome("finished")

    return _outcome_of(write, cell, locks)


def _outcome_of(work: Callable[[], Outcome], cell: Cell, locks: Locks) -> Outcome:
    """Do the work, and return a failure as text: an exception could carry a key to Dask."""
    with _ONE_AT_A_TIME:
        try:
            with locks.cell(cell.out_dir.name):
                return work()
        except BankNiftyError as error:
            return Outcome("failed", str(error), error.exit_code)
        except OSError as error:
            return Outcome("failed", f"{error}. Check the path and the disk.", InputError.exit_code)
        except (Exception, SystemExit) as error:
            with contextlib.suppress(OSError), logging_to(cell.out_dir):
                log.exception("The cell failed.")
            detail = f"{type(error).__name__}. See {cell.out_dir / LOG_FILE}."
            return Outcome("failed", detail, InputError.exit_code)


@functools.lru_cache(maxsize=1)
def _shared_by(driver: str) -> Shared:
    """Share one reading of the data among a command's cells. The next command reads it again."""
    collect_less()
    return Shared()


class _Reporter(Watcher):
    """A watcher that tells the driver of a cell's progress, and stops it if the driver is gone."""

    def __init__(self, cell: Cell, locks: Locks) -> None:
        self._label, self._locks = cell.label, locks
        self._due = 0.0
        self.notes: list[str] = []
        self.stop_reason: str | None = None

    def started_again(self, reason: str) -> None:
        self.notes.append(reason)

    def stopped(self, reason: str) -> None:
        self.stop_reason = reason

    def progress(self, done: int, total: int, at: datetime) -> None:
        if time.monotonic() >= self._due or done == total:
            self._due = time.monotonic() + _REPORT_EVERY
            self._locks.require_driver()
            get_worker().log_event(self._locks.driver, [self._label, done, at.isoformat()])
