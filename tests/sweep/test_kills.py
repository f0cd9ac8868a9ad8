"""Real processes, killed or interrupted while the server holds their requests."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pandas as pd
import psutil
import pytest

from app.cli import main
from app.results import load_run
from app.verdict import VerdictSettings
from app.verdict.compare import compare_runs
from tests.support.model_server import coin_flips
from tests.support.paths import ROOT
from tests.support.process import Forked, finish, start

pytestmark = pytest.mark.slow

KEY = "a-key-for-the-workers-alone"
ONE_DAY = "end = 2024-01-01"


class Valve:
    """Lets the server answer so many requests, and holds those that come after."""

    def __init__(self, server, answers):
        self._answers, self.held = threading.Semaphore(answers), 0
        self._lock = threading.Lock()
        server.respond = self._respond

    def _respond(self, request):
        if not self._answers.acquire(blocking=False):
            with self._lock:
                self.held += 1
            self._answers.acquire(timeout=300)
        return coin_flips(request)

    def open(self):
        self._answers.release(1000)


def until(happened, *processes):
    deadline = time.monotonic() + 240
    while not (found := happened()):
        assert time.monotonic() < deadline
        for process in processes:
            assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    return found


def family(*processes):
    parents = [psutil.Process(process.pid) for process in processes]
    return [one for parent in parents for one in (parent, *parent.children(recursive=True))]


def listening_on(processes):
    sockets = [socket for process in processes for socket in process.net_connections()]
    return {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}


def caller_of(server, processes):
    port = int(re.search(r":(\d+)/", server.url)[1])
    return next(p for p in processes for s in p.net_connections() if s.raddr[1:] == (port,))


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def repeats(server):
    counts = Counter(json.dumps(request, sort_keys=True) for request in server.requests)
    return counts.total() - len(counts)


def assert_table_of_unbroken_runs(path, server, week, seeds):
    runs = {}
    for seed in seeds:
        flags = f"--seed {seed} --out-dir {seed} --end 2024-01-01 --no-excel --no-report".split()
        assert main(["run", "--data-dir", str(week), *flags, *server.flags]) == 0
        runs[f"stand-in seed={seed}"] = load_run(str(seed))
    expected = compare_runs(runs, VerdictSettings(), dict.fromkeys(runs, "stand-in")).table
    assert expected["trades"].all()
    table = pd.read_parquet(path.with_name("sweep-result") / "comparison.parquet")
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False)


@pytest.fixture
def started():
    """Starts processes in groups of their own, and ends those groups afterwards."""
    processes = []

    def keep(launch, *words, **options):
        processes.append(launch(*words, start_new_session=True, **options))
        return processes[-1]

    yield keep
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.fixture
def forked():
    """The same for the command, without the time of its imports."""
    processes = []

    def keep(*words):
        processes.append(Forked(*words, before=lead_a_group))
        return processes[-1]

    yield keep
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def lead_a_group():
    os.setsid()
    sys.stdout.reconfigure(line_buffering=True)


def test_a_local_sweep_outlives_a_killed_worker_a_killed_driver_and_ctrl_c(
    sweep_file, server, week, forked, sweep
):
    path = sweep_file(run=ONE_DAY, servers="max_in_flight = 1")
    valve, driver = Valve(server, 5), forked("sweep", path, "--processes", 2)
    until(lambda: valve.held == 1, driver)
    assert listening_on(family(driver)) == {"127.0.0.1"}
    assert server.most_in_flight == 1

    # Only one permit exists, so a second held request shows that the dead worker's came back.
    workers = [p for p in family(driver) if "spawn_main" in " ".join(p.cmdline())]
    next(
        p for p in workers if any(re.search(r"server-\w+-0$", f.path) for f in p.open_files())
    ).kill()
    until(lambda: valve.held == 2, driver)
    everyone = family(driver)
    driver.kill()
    until(lambda: not any(map(alive, everyone)))
    valve.open()

    valve, driver = Valve(server, 3), forked("sweep", path, "--processes", 1)
    until(lambda: valve.held == 1, driver)
    asked = len(server.requests)
    os.killpg(driver.pid, signal.SIGINT)  # as a terminal does
    assert any("Keeping the replies" in line for line in driver.stdout)
    valve.open()
    stopped = finish(driver)
    assert stopped.returncode == 130
    assert stopped.stderr.strip().startswith("Interrupted. To go on, run:")
    assert len(server.requests) == asked

    sweep(path)
    assert repeats(server) == 2  # the one in flight at each kill, and none for Ctrl-C
    assert_table_of_unbroken_runs(path, server, week, seeds=(1, 2))


def test_a_killed_drivers_reply_is_kept_and_no_file_holds_the_key(
    sweep_file, server, cluster, forked, sweep, monkeypatch
):
    monkeypatch.setenv("OUR_KEY", KEY)
    path, valve = sweep_file("seed = [1]", servers="api_key_env = 'OUR_KEY'"), Valve(server, 2)
    driver = forked("sweep", path, "--scheduler", cluster.scheduler_address)
    until(lambda: valve.held == 1, driver)
    driver.kill()
    driver.wait()
    valve.open()
    sweep(path)
    assert repeats(server) == 0
    files = [file for file in Path.cwd().rglob("*") if file.is_file()]
    assert not [file for file in files if KEY.encode() in file.read_bytes()]


def dask_as_in_the_manual(started, role, address, **env):
    manual = (ROOT / "docs" / "reference" / "sweeps.md").read_text(encoding="utf-8")
    line = re.search(rf"^dask {role} .*", manual, re.MULTILINE)[0]
    words = line.replace("tcp://127.0.0.1:8786", address).replace("8786", "0").split()
    env |= dict(re.findall(r"^export (DASK_\w+)=(.*)", manual, re.MULTILINE))
    (home := Path(role)).mkdir()
    with (home / "log").open("w") as log:
        env = {**os.environ, "PYTHONPATH": str(ROOT), "TMPDIR": str(home.resolve()), **env}
        command = [sys.executable, "-m", *words]
        return started(subprocess.Popen, command, cwd=home, env=env, stdout=log, stderr=log)


@pytest.mark.long
def test_a_cluster_outlives_a_killed_worker_and_a_killed_driver(sweep_file, server, week, started):
    scheduler, log = dask_as_in_the_manual(started, "scheduler", ""), Path("scheduler/log")
    address = until(lambda: re.search(r"Scheduler at: +(\S+)", log.read_text()), scheduler)[1]
    nannies = dask_as_in_the_manual(started, "worker", address, OUR_KEY=KEY)
    path = sweep_file("seed = [1, 2, 3]", ONE_DAY, servers="api_key_env = 'OUR_KEY'")
    command = "sweep", path, "--scheduler", address

    valve, driver = Valve(server, 5), started(start, *command)
    until(lambda: valve.held == 2, driver)
    assert listening_on(family(scheduler, nannies)) == {"127.0.0.1"}
    caller_of(server, family(nannies)).kill()
    until(lambda: valve.held == 3, driver)  # its nanny has put another in its place
    driver.kill()
    driver.wait()

    # Both of the dead driver's cells still await replies when the next driver hands them out.
    handed_out = log.read_text().count("Receive client connection")
    driver = started(start, *command)
    until(lambda: log.read_text().count("Receive client connection") > handed_out, driver)
    time.sleep(0.5)
    valve.open()
    done = finish(driver)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert repeats(server) == 1  # the killed worker's request in flight
    assert {headers["Authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    files = [file for file in Path.cwd().rglob("*") if file.is_file()]
    assert not [file for file in files if KEY.encode() in file.read_bytes()]
    assert_table_of_unbroken_runs(path, server, week, seeds=(1, 2, 3))
