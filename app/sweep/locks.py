"""File locks in a sweep's directory, which keep its processes out of each other's way.

The system frees a lock the moment its holder dies, so no kill leaves anything to time out.
"""

import contextlib
import hashlib
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from app.errors import BankNiftyError
from app.storage.files import claim
from app.sweep.settings import Endpoint

_POLL = 0.01  # seconds


class DriverGone(BankNiftyError):
    """The driver has ended, so the cell must stop and buy no more replies."""


@dataclass(frozen=True)
class Locks:
    directory: Path
    driver: str  # the name of the lock that this sweep's driver holds

    def require_driver(self) -> None:
        """Raise unless the driver still holds its lock."""
        path = self.directory / self.driver
        if path.exists():
            if (lock := _try_lock(path)) is None:
                return
            path.unlink(missing_ok=True)
            lock.release()
        raise DriverGone(
            f"The sweep has ended, or this worker does not share {self.directory.parent} with it. "
            "Every worker needs that directory at that path, with file locks that work."
        )

    def stop_cells(self) -> None:
        """Tell each running cell to keep the replies that are on their way, and then stop."""
        # Windows cannot delete an open file. There, the cells stop once the lock is freed.
        with contextlib.suppress(OSError):
            (self.directory / self.driver).unlink()

    def cell(self, name: str) -> contextlib.AbstractContextManager[None]:
        """Lock a cell, waiting if a killed driver's worker is still storing its last reply."""
        return self._one_of([f"cell-{name}"])

    @contextlib.contextmanager
    def permit(self, endpoint: Endpoint) -> Iterator[None]:
        """Hold one of the server's `max_in_flight` permits."""
        name = f"server-{hashlib.sha256(endpoint.name.encode()).hexdigest()[:8]}"
        with contextlib.ExitStack() as held:
            with self._one_of([name]):  # only the head of the queue looks through the permits
                held.enter_context(
                    self._one_of([f"{name}-{n}" for n in range(endpoint.server.max_in_flight)])
                )
            yield

    @contextlib.contextmanager
    def _one_of(self, names: list[str]) -> Iterator[None]:
        while True:
            self.require_driver()
            attempts = (_try_lock(self.directory / name) for name in names)
            if lock := next(filter(None, attempts), None):
                break
            time.sleep(_POLL)
        try:
            yield
        finally:
            lock.release()


@contextlib.contextmanager
def driving(out_dir: Path) -> Iterator[Locks]:
    """Claim `out_dir` for this driver, and hold the lock that tells workers it is alive."""
    locks = Locks(out_dir / ".locks", f"driver-{uuid.uuid4().hex}")
    with claim(out_dir):
        locks.directory.mkdir(exist_ok=True)
        for stale in locks.directory.glob("driver-*"):
            stale.unlink(missing_ok=True)
        with FileLock(locks.directory / locks.driver):
            try:
                yield locks
            finally:
                locks.stop_cells()


def _try_lock(path: Path) -> BaseFileLock | None:
    lock = FileLock(path, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        return None
    return lock
