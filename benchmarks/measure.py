"""What the benchmarks share: whole processes measured, made-up markets, and a figure's line."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from app.sample import random_walks
from tests.support.model_server import ModelServer
from tests.support.paths import ROOT, SAMPLE, SHARED

# A child's peak memory starts at its parent's, so a bare interpreter stands between them.
_METER = """
import os, sys, time
began = time.perf_counter()
hush = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=hush)
_, status, used = os.wait4(child, 0)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak


def python(*words: object) -> list[str]:
    return [sys.executable, *map(str, words)]


def banknifty(*words: object) -> list[str]:
    return python("-m", "app", *words)


def environment() -> dict[str, str]:
    """The user's own key and model stay out. Run in a scratch directory, so does their .env."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    kept.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    return {**kept, "PYTHONPATH": str(ROOT)}


def measured(command: list[str], directory: Path) -> Usage:
    meter = python("-S", "-c", _METER, *command)
    done = subprocess.run(meter, cwd=directory, env=environment(), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    seconds, cpu_seconds, peak = map(float, done.stdout.split())
    return Usage(seconds, cpu_seconds, peak / 2 ** (20 if sys.platform == "darwin" else 10))


def fastest(usages: Iterable[Usage]) -> Usage:
    return min(usages, key=lambda usage: usage.seconds)


class TimedServer(ModelServer):
    """The stand-in server, with a note of when each call began and ended."""

    def __init__(self, delay: float = 0.0) -> None:
        super().__init__(delay=delay)
        self.calls: list[tuple[float, float]] = []

    def answer(self, *request: object) -> object:
        began = time.time()
        answer = super().answer(*request)
        self.calls.append((began, time.time()))
        return answer

    @property
    def busy_seconds(self) -> float:
        return sum(ended - began for began, ended in self.calls)

    @property
    def span_seconds(self) -> float:
        """From the first request to the last reply."""
        return self.calls[-1][1] - min(began for began, _ in self.calls)


def real_market() -> tuple[Path, str]:
    """A data directory, and what to call it."""
    real = SHARED / "data" / "nse-2024"
    return (real, "NSE 2024") if real.is_dir() else (SAMPLE, "the synthetic sample (no NSE data)")


def made_up_market(directory: Path, days: int) -> pd.DatetimeIndex:
    """Write a seeded random walk as a data directory, and return its days."""
    calendar = pd.bdate_range("2015-01-01", periods=days)
    bars, _ = random_walks(calendar, np.random.RandomState(0))
    directory.mkdir()
    bars.assign(synthetic=True).to_parquet(directory / "banknifty_1m.parquet", index=False)
    return calendar


def at_most(figure: float, limit: float, unit: str = "x") -> str:
    return _judged(figure, "most", limit, unit, met=figure <= limit)


def at_least(figure: float, limit: float, unit: str = "x") -> str:
    return _judged(figure, "least", limit, unit, met=figure >= limit)


def _judged(figure: float, bound: str, limit: float, unit: str, met: bool) -> str:
    return f"{figure:.4g}{unit} (target: at {bound} {limit:g}{unit}, {'met' if met else 'MISSED'})"


def chosen_rows(rows: dict[str, Callable], names: Sequence[str]) -> list[Callable]:
    """The named parts of a benchmark, or all of them."""
    if unknown := [name for name in names if name not in rows]:
        raise SystemExit(f"There is no row {unknown[0]}. Choose from {', '.join(rows)}.")
    return [rows[name] for name in names or rows]
