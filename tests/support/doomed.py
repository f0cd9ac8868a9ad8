"""The real command in a real process that SIGKILL ends, forked so that fifty starts are quick."""

import multiprocessing
import os
import signal
import sys
from unittest import mock

from tests.support.paths import ROOT

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.support.warm_up"])

_WRITES = {"write", "flush", "fsync", "replace", "unlink", "execute"}


def start(words, die_at_write=None):
    """With `die_at_write`, it is killed that many file or database operations after its first
    decision begins. Without, killing it is left to the caller."""
    return fork(_run, list(map(str, words)), die_at_write)


def fork(function, *arguments):
    process = _forks.Process(target=function, args=arguments)
    with mock.patch.dict(os.environ, PYTHONPATH=str(ROOT)):  # for the fork server's own imports
        process.start()
    return process


def _run(words, writes_left):
    from app.cli import main
    from app.engine import Engine

    asked = False

    def count(frame, event, function):
        nonlocal writes_left, asked
        asked = asked or (event == "call" and frame.f_code.co_name == "decide")
        if asked and event == "c_return" and function.__name__ in _WRITES:
            writes_left -= frame.f_globals["__name__"].startswith(
                ("app.storage", "app.llm.store", "pathlib")
            )
            if writes_left <= 0:
                os.kill(os.getpid(), signal.SIGKILL)

    def step(*arguments, step=Engine.step, **options):
        sys.setprofile(count)  # only now, as it would slow the reading of the data
        return step(*arguments, **options)

    if writes_left:
        Engine.step = step
    sys.exit(main(words))
