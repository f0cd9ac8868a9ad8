"""What a worker does: one cell, as an ordinary run."""

import contextlib
import functools
import logging
import threading
import time
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from distributed import get_worker

from app import __version__
from app.backtest import Watcher, run_backtest
from app.errors import BankNiftyError, InputError
from app.llm import Gate
from app.logging_setup import LOG_FILE, logging_to
from app.settings.llm import LLMConfig
from app.storage.files import write_atomic
from app.sweep.cells import Cell
from app.sweep.locks import Locks
from app.sweep.servers import Endpoint
from app.sweep.user_code import importable_from

log = logging.getLogger(__name__)

_REPORT_EVERY = 0.5  # seconds
# A process has one logger and one table of modules, so it runs one cell at a time.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Outcome:
    state: Literal["finished", "stopped", "failed"]  # a budget stops a cell
    detail: str = ""
    exit_code: int = 0


def worker_fault(version: str, locks: Locks, servers: set[Endpoint]) -> str | None:
    """Why this worker cannot take cells, if it cannot."""
    if version != __version__:
        return f"It has banknifty-engine {__version__}, not {version}. Install the same release."
    try:
        locks.require_driver()
        for server in servers:
            server.connect(LLMConfig())
    except (BankNiftyError, OSError) as error:
        return str(error)
    return None


def run_cell(cell: Cell, digest: str, home: Path, locks: Locks) -> Outcome:
    """Returns a failure as text, because an exception could carry a key to the scheduler."""
    out_dir = cell.config.paths.out_dir
    with _ONE_AT_A_TIME:
        try:
            with locks.cell(out_dir.name), importable_from(home, cell.config):
                return _run(cell, digest, locks)
        except BankNiftyError as error:
            return Outcome("failed", str(error), error.exit_code)
        except OSError as error:
            return Outcome("failed", f"{error}. Check the path and the disk.", InputError.exit_code)
        except (Exception, SystemExit) as error:
            with contextlib.suppress(OSError), logging_to(out_dir):
                log.exception("The cell failed.")
            detail = f"{type(error).__name__}. See {out_dir / LOG_FILE}."
            return Outcome("failed", detail, InputError.exit_code)


def _run(cell: Cell, digest: str, locks: Locks) -> Outcome:
    config, reporter = cell.config, _Reporter(cell, locks)
    gate: Gate = contextlib.nullcontext
    if cell.server:
        config = replace(config, llm=cell.server.connect(config.llm))
        gate = functools.partial(locks.permit, cell.server)
    cell.finished_file.unlink(missing_ok=True)
    run_backtest(config, reporter, gate)
    if reporter.stop_reason:
        return Outcome("stopped", reporter.stop_reason)
    write_atomic(cell.finished_file, digest)
    return Outcome("finished")


class _Reporter(Watcher):
    """Tells the driver how far the cell is, and stops the cell once the driver is gone."""

    def __init__(self, cell: Cell, locks: Locks) -> None:
        self._label, self._locks = cell.label, locks
        self._due = 0.0
        self.stop_reason: str | None = None

    def stopped(self, reason: str) -> None:
        self.stop_reason = reason

    def progress(self, done: int, total: int, at: datetime) -> None:
        if time.monotonic() >= self._due or done == total:
            self._due = time.monotonic() + _REPORT_EVERY
            self._locks.require_driver()
            get_worker().log_event(self._locks.driver, [self._label, done, at.isoformat()])
