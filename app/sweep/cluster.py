"""A Dask client: for the user's own scheduler, or for a cluster private to this machine."""

import contextlib
import logging
import os
import signal
from collections.abc import Iterator
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING

from app.errors import InputError, ServerError

if TYPE_CHECKING:
    from distributed import Client

_LOOPBACK = "127.0.0.1"
_CONNECT_WITHIN = 10  # seconds
_LOCAL_SETTINGS = {
    # Otherwise a dead worker that is not back within 15 s is never started again.
    "distributed.deploy.lost-worker-timeout": "52w",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,  # it can freeze a worker on Python 3.11
    "distributed.admin.system-monitor.gil.enabled": False,
    # These feed the dashboard, which is off, and would take the processor from the cells.
    "distributed.admin.system-monitor.interval": "1m",
    "distributed.admin.tick.interval": "1s",
    # Dask's default hands each freed array back to the system, which makes the next slow to get.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "logging.distributed": "critical",  # a failure is told once, with its cell
}


def require_dask() -> None:
    try:
        import distributed  # noqa: F401
    except ImportError:
        raise InputError(
            'A sweep runs on Dask. In a clone of this project, run: pip install ".[sweep]"'
        ) from None


@contextlib.contextmanager
def remote(address: str) -> Iterator["Client"]:
    from distributed import Client

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_WITHIN, set_as_default=False)
    except (OSError, ValueError):
        raise ServerError(
            f"No Dask scheduler answers at {address}. Give --scheduler the address that "
            "`dask scheduler` printed, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        yield client


@contextlib.contextmanager
def local(processes: int) -> Iterator["Client"]:
    """Start local workers. Dask ends them when this process dies, however it dies."""
    import dask.config
    from distributed import Client, LocalCluster

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with contextlib.ExitStack() as stack:
        stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
        with _ctrl_c_held_back():
            cluster = LocalCluster(
                n_workers=processes,
                threads_per_worker=1,
                memory_limit=0,  # Dask's default limit would restart a worker that is doing well
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",  # None would listen on every interface
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        yield client


def cores() -> int:
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


@contextlib.contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Keep Ctrl-C from the processes that are started in this block.

    A terminal sends it to the workers too, but only the driver can stop their cells cleanly.
    """
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # now, as starting it later would let Ctrl-C through
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
