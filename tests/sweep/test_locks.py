import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from app.errors import CheckpointError
from app.sweep.locks import DriverGone, Locks, driving
from app.sweep.settings import Endpoint, Server

ONE, OTHER = (Endpoint(name, "", Server(max_in_flight=1)) for name in "ab")

HOLDER = """
import pathlib, sys
from app.sweep.locks import Locks
from app.sweep.settings import Endpoint, Server
one = Endpoint("a", "", Server(max_in_flight=1))
with Locks(pathlib.Path(sys.argv[1]), sys.argv[2]).permit(one):
    print("held", flush=True)
    input()
"""


def passes(locks, server):
    with locks.permit(server):
        return True


@pytest.mark.slow
def test_a_killed_holders_permit_comes_back(tmp_path):
    with ThreadPoolExecutor() as pool, driving(tmp_path) as locks:
        command = [sys.executable, "-c", HOLDER, locks.directory, locks.driver]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            assert holder.stdout.readline().strip() == b"held"
            waiting = pool.submit(passes, locks, ONE)
            assert passes(locks, OTHER)
            assert wait([waiting], timeout=0.2).not_done
            holder.kill()
        assert waiting.result(timeout=30)


def test_a_cell_that_waits_for_a_permit_stops_when_told_to(tmp_path):
    with ThreadPoolExecutor() as pool, driving(tmp_path) as locks, locks.permit(ONE):
        waiting = pool.submit(passes, locks, ONE)
        locks.stop_cells()
        assert isinstance(waiting.exception(timeout=30), DriverGone)


def test_an_earlier_drivers_cell_gets_no_permit_from_the_next_driver(tmp_path):
    with driving(tmp_path) as earlier:
        assert passes(earlier, ONE)
    with driving(tmp_path), pytest.raises(DriverGone):
        passes(earlier, ONE)


def test_a_worker_that_does_not_share_the_directory_is_told_and_writes_nothing(tmp_path):
    with pytest.raises(DriverGone, match="does not share"):
        passes(Locks(tmp_path / "elsewhere" / ".locks", "driver-1"), ONE)
    assert not list(tmp_path.iterdir())


def test_a_second_driver_is_refused_and_leaves_the_first_alone(tmp_path):
    with driving(tmp_path) as first:
        with pytest.raises(CheckpointError, match="in use"), driving(tmp_path):
            pass
        assert passes(first, ONE)
