"""The real command, as a real process.

`start` and `banknifty` begin a new interpreter, which spends seconds on imports. `Forked` skips
those, and is the one to use unless the start itself is under test.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.support.doomed import fork
from tests.support.paths import ROOT


def start(*words, env=None, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "app", *map(str, words)],
        env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process, timeout=300):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert "Traceback" not in err, err
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def banknifty(*words, env=None, **options):
    return finish(start(*words, env=env, **options))


class Forked:
    """Like `start`, with the parts of `Popen` that tests use. `finish` takes it too.

    `before` is a module's function, which the new process calls before the command.
    """

    def __init__(self, *words, env=None, before=None):
        self.args = list(map(str, words))
        readers, writers = zip(*(multiprocessing.Pipe(duplex=False) for _ in range(2)), strict=True)
        env = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
        self._process = fork(_command, self.args, env, writers, before)
        self.pid, self.kill = self._process.pid, self._process.kill
        self.terminate = self._process.terminate
        self.stdout, self.stderr = (
            os.fdopen(os.dup(reader.fileno()), encoding="utf-8") for reader in readers
        )
        for end in (*readers, *writers):
            end.close()

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self, timeout=None):
        reading = ThreadPoolExecutor(2)
        texts = reading.map(_all_of, (self.stdout, self.stderr), timeout=timeout)
        reading.shutdown(wait=False)
        out, err = texts
        self.wait(timeout)
        return out, err


def _all_of(stream):
    with stream:
        return stream.read()


def _command(words, env, pipes, before):
    from app.cli import main

    for number, pipe in enumerate(pipes, 1):
        os.dup2(pipe.fileno(), number)
        pipe.close()
    sys.stdout, sys.stderr = (os.fdopen(n, "w", encoding="utf-8", closefd=False) for n in (1, 2))
    os.environ.clear()
    os.environ.update(env)
    sys.argv = [str(ROOT / "app/__main__.py"), *words]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if before:
        before()
    sys.exit(main(words))
