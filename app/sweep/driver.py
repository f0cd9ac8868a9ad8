"""Hands the cells to the workers, and gathers what became of them."""

import threading
from collections import deque
from concurrent.futures import CancelledError
from datetime import datetime
from typing import Any

from distributed import Client, Future, KilledWorker

from app import __version__
from app.backtest import Watcher
from app.errors import InputError, ServerError
from app.sweep.cells import Cell, Sweep
from app.sweep.check import CheckedCell
from app.sweep.locks import Locks
from app.sweep.worker import Outcome, run_cell, worker_fault

_LOOK_EVERY = 0.5  # seconds, for workers that come and go


class Driver:
    def __init__(self, client: Client, sweep: Sweep, locks: Locks, watcher: Watcher) -> None:
        self._client, self._sweep, self._locks, self._watcher = client, sweep, locks, watcher
        self._running: dict[Future[Outcome], Cell] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._events: deque[Any] = deque()  # Dask's thread appends to it
        self._cell_ended = threading.Event()

    def run(self, todo: list[CheckedCell]) -> dict[str, Outcome]:
        """What became of each cell, by its label."""
        try:
            self._check_workers([checked.cell for checked in todo])
            self._client.subscribe_topic(self._locks.driver, self._events.append)
            self._hand_out(todo)
        except KeyboardInterrupt:
            self._locks.stop_cells()
            if self._running:
                self._watcher.note("Keeping the replies on their way. Ctrl-C again gives them up.")
            while self._workers() and not all(future.done() for future in self._running):
                self._pause()
            raise
        finally:
            self._locks.stop_cells()
        return self._outcomes

    def _check_workers(self, cells: list[Cell]) -> None:
        if not self._workers():
            self._watcher.note("Waiting for a worker to join the scheduler.")
        while not self._workers():
            self._pause()
        servers = {cell.server for cell in cells if cell.server}
        faults = self._client.run(
            worker_fault, __version__, self._locks, servers, on_error="return"
        )
        for address, fault in faults.items():
            if isinstance(fault, BaseException):
                fault = f"It fails with {fault!r}. Install this release of banknifty-engine there."
            if fault:
                raise InputError(f"The worker at {address} cannot run this sweep. {fault}")

    def _hand_out(self, todo: list[CheckedCell]) -> None:
        waiting = deque(todo)
        ticks = {checked.cell.label: checked.ticks_done for checked in todo}
        total, workers = sum(checked.ticks for checked in todo), 1
        while waiting or self._running:
            workers_before, workers = workers, self._workers()
            if workers_before and not workers:
                self._watcher.note("No worker is left. Waiting for one to join.")
            # One cell a worker: Dask blames a worker's death on every task that it had queued.
            while waiting and len(self._running) < workers:
                checked = waiting.popleft()
                future = self._client.submit(
                    run_cell,
                    checked.cell,
                    checked.digest,
                    self._sweep.home,
                    self._locks,
                    pure=False,
                )
                future.add_done_callback(lambda _: self._cell_ended.set())
                self._running[future] = checked.cell
            self._pause()
            while self._events:
                _, (label, done, at) = self._events.popleft()
                ticks[label] = done
                self._watcher.progress(sum(ticks.values()), total, datetime.fromisoformat(at))
            for future in [future for future in self._running if future.done()]:
                self._record(self._running.pop(future), self._outcome(future), len(todo))

    def _pause(self) -> None:
        self._cell_ended.wait(_LOOK_EVERY)
        self._cell_ended.clear()

    def _workers(self) -> int:
        try:
            if self._client.status == "running":
                return len(self._client.nthreads())
        except OSError:
            pass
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

    def _record(self, cell: Cell, outcome: Outcome, count: int) -> None:
        self._outcomes[cell.label] = outcome
        line = f"[{len(self._outcomes)}/{count}] {cell.label}: {outcome.state}. {outcome.detail}"
        self._watcher.note(line.rstrip())


def _scheduler_lost() -> ServerError:
    return ServerError("The Dask scheduler is gone. Start it, and run the same command to go on.")
