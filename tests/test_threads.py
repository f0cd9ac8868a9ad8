"""Ctrl-C ends a wait, whichever thread the system hands the signal to."""

import signal
import threading

import pytest

from tests.support.model_server import Stalling
from tests.support.paths import SAMPLE
from tests.support.process import Forked, finish

pytestmark = pytest.mark.slow


def hand_signals_to_another_thread():
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


@pytest.mark.parametrize("command", ["run", "run --independent-days --workers 2", "skill"])
def test_ctrl_c_ends_the_wait_for_a_server_that_hangs(command):
    with Stalling(at=1, respond=lambda request: "too late") as server:
        flags = ["--data-dir", SAMPLE, "--out-dir", "out", "--end", "2023-12-29", *server.flags]
        child = Forked(*command.split(), *flags, before=hand_signals_to_another_thread)
        try:
            assert server.stalled.wait(120)
            child.send_signal(signal.SIGINT)
            assert finish(child, timeout=30).returncode == 130
        finally:
            server.go.set()
