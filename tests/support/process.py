"""The real command, as a real process."""

import os
import subprocess
import sys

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
