"""The driver, which hands the cells to the workers and gathers their outcomes."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker

from app import __version__
from app.backtest import Watcher
from app.errors import InputError, ServerError
from app.findings.standing import Standing
from app.sweep.cells import Cell
from app.sweep.check import CheckedCell
from app.sweep.locks import Locks
from app.sweep.settings import Endpoint
from app.sweep.worker import Outcome, report_on, run_cell, worker_fault

_LOOK_EVERY = 0.5  # seconds, for workers that come and go


class Driver:
    """A sweep's link to Dask, made only once there is work: a finished sweep starts no worker."""

    def __init__(self, connect: Callable[[], Client], locks: Locks, watcher: Watcher) -> None:
        self._connect, self._locks, self._watcher = connect, locks, watcher
        self._running: dict[Future[Outcome], Cell] = {}
        self._events: deque[Any] = deque()  # Dask's thread appends to it
        self._cell_ended = threading.Event()

    def run(
        self,
        todo: list[CheckedCell],
        home: Path,
        tried: int,
        reached: Callable[[CheckedCell, date], None],
    ) -> dict[str, Outcome]:
        """Run the cells, and return what became of each, by its label.

        Args:
            home: where the user's modules are.
            tried: the variants that a cell's verdict allows for, until it has been compared.
            reached: is called with a cell and the latest day that it has reached.
        """
        cells = {checked.cell.label: checked for checked in todo}
        ticks = {label: checked.ticks_done for label, checked in cells.items()}
        total, outcomes = sum(checked.ticks for checked in todo), dict[str, Outcome]()
        arguments = [(c.cell, c.digest, home, Standing(c.cell.label, tried)) for c in todo]
        with self._stopping_cells_on_error():
            for ended in self._hand_out(run_cell, arguments):
                while self._events:
                    _, (label, done, time) = self._events.popleft()
                    if label in cells and done >= ticks[label]:
                        ticks[label], at = done, datetime.fromisoformat(time)
                        self._watcher.progress(sum(ticks.values()), total, at)
                        if done > cells[label].ticks_done:
                            reached(cells[label], at.date())
                for label, outcome in ended.items():
                    outcomes[label] = outcome
                    if outcome.entry and outcome.entry.metrics.last_day:
                        reached(cells[label], date.fromisoformat(outcome.entry.metrics.last_day))
                    line = f"{label}: {outcome.state}. {outcome.detail}".rstrip()
                    self._watcher.note(f"[{len(outcomes)}/{len(todo)}] {line}")
        return outcomes

    def report_on(self, cells: list[Cell]) -> dict[str, Outcome]:
        """Write each cell's report and workbooks."""
        outcomes: dict[str, Outcome] = {}
        with self._stopping_cells_on_error():
            for ended in self._hand_out(report_on, [(cell,) for cell in cells]):
                outcomes |= ended
        return outcomes

    def _hand_out(
        self, task: Callable[..., Outcome], arguments: list[Any]
    ) -> Iterator[dict[str, Outcome]]:
        """Submit the tasks, and yield their outcomes as they end. The first argument is a cell."""
        waiting, workers = deque(arguments), 1
        if waiting:
            asking = [cell for cell, *_ in waiting if cell.server and task is run_cell]
            self._check_workers({cell.server for cell in asking})
        while waiting or self._running:
            workers_before, workers = workers, self._workers()
            if workers_before and not workers:
                self._watcher.note("No worker is left. Waiting for one to join.")
            # One cell a worker: Dask blames a worker's death on every task that it had queued.
            while waiting and len(self._running) < workers:
                cell, *rest = waiting.popleft()
                future = self._client.submit(task, cell, self._locks, *rest, pure=False)
                future.add_done_callback(lambda _: self._cell_ended.set())
                self._running[future] = cell
            self._pause()
            ended = [future for future in self._running if future.done()]
            yield {self._running.pop(future).label: self._outcome(future) for future in ended}

    @cached_property
    def _client(self) -> Client:
        client = self._connect()
        client.subscribe_topic(self._locks.driver, self._events.append)
        return client

    @contextlib.contextmanager
    def _stopping_cells_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._locks.stop_cells()
            if isinstance(error, KeyboardInterrupt) and self._running:
                self._watcher.note("Keeping the replies on their way. Ctrl-C again gives them up.")
                while self._workers() and not all(future.done() for future in self._running):
                    self._pause()
            raise

    def _check_workers(self, servers: set[Endpoint]) -> None:
        if not self._workers():
            self._watcher.note("Waiting for a worker to join the scheduler.")
        while not self._workers():
            self._pause()
        faults = self._client.run(
            worker_fault, __version__, self._locks, servers, on_error="return"
        )
        for address, fault in faults.items():
            if isinstance(fault, BaseException):
                fault = f"It fails with {fault!r}. Install this release of banknifty-engine there."
            if fault:
                raise InputError(f"The worker at {address} cannot run this sweep. {fault}")

    def _pause(self) -> None:
        self._cell_ended.wait(_LOOK_EVERY)
        self._cell_ended.clear()

    def _workers(self) -> int:
        client = self._client
        with contextlib.suppress(OSError):
            if client.status == "running":
                return len(client.nthreads())
        raise _scheduler_lost()

    def _outcome(self, future: "Future[Outcome]") -> Outcome:
        try:
            return future.result()
        except KilledWorker:
            detail = "Every worker that took it died. Look at its decider, and at free memory."
        except (CancelledError, OSError):
            raise _scheduler_lost() from None
        except Exception as error:
            detail = f"Dask could not run it: {error!r}. Install this release on the whole cluster."
        return Outcome("failed", detail, InputError.exit_code)


def _scheduler_lost() -> ServerError:
    return ServerError("The Dask scheduler is gone. Start it, and run the same command to go on.")
