"""Real processes, stopped in every way, end with the logs and trades of an unbroken run."""

import json
import random
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time

import pytest

from app.checkpoint import logs
from app.cli import main
from tests.support import doomed, process
from tests.support.markets import (
    QUICK,
    assert_same_run,
    calls,
    copy_of_run,
    log,
    metrics,
    run,
    run_unjudged,
)
from tests.support.model_server import ModelServer, Stalling, coin_flips
from tests.support.paths import SAMPLE

pytestmark = pytest.mark.slow


def sometimes_unusable(request):
    return "no idea" if random.Random(json.dumps(request)).random() < 0.4 else coin_flips(request)


def command(server, end, *flags):
    return ["run", "--data-dir", SAMPLE, "--out-dir", "broken", "--end", end, *server.flags, *flags]


def checkpoint(tmp_path):
    return json.loads((tmp_path / "broken/checkpoint/checkpoint.json").read_text())


def kill_soon(child, server, dice):
    """From outside, a seeded time after a seeded request arrives."""
    wanted = len(server.requests) + dice.randint(1, 6)
    while len(server.requests) < wanted and child.is_alive():
        time.sleep(0.001)
    time.sleep(dice.uniform(0, 0.015))
    child.kill()


@pytest.mark.parametrize(
    ("kills", "unbroken_to", "end"),
    [
        (6, "2023-12-27 09:15", "2023-12-29"),
        pytest.param(60, "2024-01-29", "2024-02-29", marks=pytest.mark.long),  # two parts of a log
    ],
)
def test_sigkills_change_nothing_and_each_repeats_one_request_at_most(
    tmp_path, kills, unbroken_to, end
):
    dice = random.Random(1)
    with ModelServer(sometimes_unusable) as server:
        assert run("whole", *server.flags, end=end) == 0
        needed = server.requests.copy()
        server.requests.clear()
        assert run_unjudged("broken", *server.flags, end=unbroken_to) == 0

        repeats, inside_commit, drafts = 0, 0, set()
        for kill in range(kills + 1):
            # Each life gets a little further, and the last one is left to finish.
            words = command(server, end, *QUICK)
            before = len(server.requests)
            child = doomed.start(words, dice.randint(1, 45) if kill % 3 and kill < kills else None)
            if kill % 3 == 0 and kill < kills:
                kill_soon(child, server, dice)
            child.join(120)
            assert child.exitcode == (-signal.SIGKILL if kill < kills else 0)

            again = [r for r in server.requests[before:] if r in server.requests[:before]]
            assert again in ([], server.requests[before - 1 : before])
            repeats += len(again)
            rows = {name: len(log("broken", name)) for name in logs.SCHEMAS}  # always readable
            inside_commit += rows != checkpoint(tmp_path)["row_counts"]
            drafts |= set((tmp_path / "broken").rglob("*.tmp"))  # each from a kill inside a write

    assert len(server.requests) == len(needed) + repeats
    hurtful = inside_commit, len(drafts), repeats  # kills that fell where they could hurt
    assert sum(hurtful) >= 2
    assert min(hurtful) >= kills // 20
    assert "invalid" in set(log("whole", "trade_log")["status"])
    assert_same_run("whole", "broken")


@pytest.mark.parametrize(
    ("flags", "in_flight", "end", "kills"),
    [
        (["--independent-days", "--workers", 3], 3, "2023-12-29", 1),
        (["--checkpoint-interval", 0.05], 1, "2023-12-29", 1),
        (["--ask-ahead"], 2, "2023-12-29", 1),
        pytest.param(
            ["--independent-days", "--workers", 16], 16, "2024-03-15", 5, marks=pytest.mark.long
        ),
        pytest.param(["--checkpoint-interval", 0.05], 1, "2024-01-10", 5, marks=pytest.mark.long),
        pytest.param(["--ask-ahead"], 2, "2024-01-10", 5, marks=pytest.mark.long),
    ],
)
def test_faster_modes_survive_sigkill_too(flags, in_flight, end, kills):
    dice = random.Random(2)
    copy_of_run("whole", *flags[: "--workers" in flags], model=True, end=end)
    with ModelServer() as server:
        for _ in range(kills):
            child = doomed.start(command(server, end, *QUICK, *flags))
            kill_soon(child, server, dice)
            child.join(120)
            assert child.exitcode == -signal.SIGKILL
        assert run("broken", *server.flags, *flags, end=end) == 0
    assert len(server.requests) <= calls("whole") + kills * in_flight
    assert_same_run("whole", "broken")


@pytest.mark.parametrize(
    ("stop", "flags", "start"),
    [
        (signal.SIGINT, [], process.Forked),
        pytest.param(signal.SIGINT, [], process.start, marks=pytest.mark.long),
        (signal.SIGTERM, ["--checkpoint-interval", 999], process.Forked),
    ],
)
def test_interrupt_commits_writes_the_workbooks_and_prints_a_command_that_resumes(
    tmp_path, stop, flags, start
):
    with Stalling(at=12) as server:
        child = start(*command(server, "2023-12-29", "--no-report", *flags))
        assert server.stalled.wait(120)
        child.send_signal(stop)
        ended = process.finish(child)
        assert (ended.returncode, metrics("broken")["complete"]) == (130, False)
        assert calls("broken") == 11
        assert (tmp_path / "broken/trade_log.xlsx").exists()
        server.go.set()
        words = shlex.split(ended.stderr.splitlines()[-1])
        assert words[:3] == [sys.executable, "-m", "app"]
        assert main(words[3:]) == 0
        assert len(server.requests) == calls("broken") + 1
    assert_same_run(copy_of_run("whole", model=True), "broken")


def test_interrupt_does_not_wait_for_workers_whose_server_hangs():
    flags = ["--independent-days", "--workers", 3]
    with Stalling(at=12) as server:
        child = process.Forked(*command(server, "2023-12-29", *QUICK, *flags))
        assert server.stalled.wait(120)
        child.terminate()
        assert process.finish(child, timeout=60).returncode == 130
        server.go.set()
        assert run("broken", *server.flags, *flags) == 0
    copy_of_run("whole", "--independent-days", model=True)
    assert len(server.requests) <= calls("whole") + 3
    assert_same_run("whole", "broken")


def test_second_process_is_refused_and_a_dead_ones_lock_blocks_nobody(capsys):
    with Stalling(at=12) as server:
        first = doomed.start(command(server, "2023-12-29", *QUICK))
        assert server.stalled.wait(120)
        assert run("broken", *server.flags) == 2
        assert "in use by another process" in capsys.readouterr().err
        first.kill()
        first.join()
        server.go.set()
        assert run_unjudged("broken", *server.flags, end="2023-12-28") == 0


def limit_the_size_of_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (120_000, 120_000))


def test_file_that_cannot_grow_stops_the_run_and_loses_nothing():
    with ModelServer() as server:
        words = command(server, "2023-12-29", *QUICK)
        ended = process.finish(process.Forked(*words, before=limit_the_size_of_files))
        assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
        assert "Free some space" in ended.stderr
        assert 0 < len(log("broken", "trade_log")) < 24
        assert run("broken", *server.flags) == 0
    copy_of_run("whole", model=True)
    assert len(server.requests) == calls("whole") + 1
    assert_same_run("whole", "broken")


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a disk that is really full needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("step", [73_728, pytest.param(12_288, marks=pytest.mark.long)])
def test_disk_that_fills_again_and_again_gives_the_same_run(small_disk, capsys, step):
    filler, out_dir, stops = small_disk / "filler", small_disk / "out", 0
    with ModelServer() as server:
        for free in range(0, 1_000_000, step):
            filler.write_bytes(b"")  # and then leave a little more room than last time
            filler.write_bytes(bytes(max(shutil.disk_usage(small_disk).free - free, 0)))
            if run(out_dir, *server.flags) == 0:
                break
            stops += 1
            assert "Free some space" in capsys.readouterr().err
    copy_of_run("whole", model=True)
    assert stops >= 3
    assert len(server.requests) <= calls("whole") + stops
    assert_same_run("whole", out_dir)
