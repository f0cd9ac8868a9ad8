"""Speed and scale, each beside its peer or baseline: `python -m benchmarks.scale [ROW...]`.

Each run has the default flags, but for those named here. A stand-in server takes the model's place.
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import pandas as pd

from app.backtest import Watcher, run_backtest
from app.config import AppConfig, LLMConfig, Paths
from app.results import load_run
from benchmarks import fills, peer
from benchmarks.measure import (
    TimedServer,
    Usage,
    at_least,
    at_most,
    banknifty,
    chosen_rows,
    fastest,
    made_up_market,
    measured,
    python,
)
from tests.support.paths import SAMPLE, SHARED

SLOW_CALL = 0.5  # seconds
ROUNDS = 3
TWO_YEARS = SHARED / "data" / "nse-2021-2022"
DECADE = 2_480  # days: 930,000 minute bars
LONG_RUN, STRETCH = 20_000, 1_000  # ticks, of which a day has 8


def two_years(scratch: Path) -> None:
    if not TWO_YEARS.is_dir():
        print("two_years: not measured, as it needs real bars in ../shared/data/nse-2021-2022")
        return
    (scratch / "market").mkdir()
    for path in TWO_YEARS.glob("*.csv.gz"):
        bars = pd.read_csv(path, parse_dates=["datetime"])
        bars.to_parquet(scratch / "market" / path.name.replace(".csv.gz", ".parquet"), index=False)
    _, theirs = _beside_backtesting(scratch, "two_years (NSE)", 1.2)
    command = banknifty("run", "--data-dir", "market", "--out-dir")
    ours = fastest([measured([*command, f"whole-{turn}"], scratch) for turn in range(ROUNDS)])
    ratio = at_most(ours.seconds / theirs.seconds, 1.5)
    print(f"  with the workbooks and the report: {ours.seconds:.2f} s, {ratio}")


def decade(scratch: Path) -> None:
    made_up_market(scratch / "market", DECADE)
    ours, theirs = _beside_backtesting(scratch, "decade (synthetic)", 1.5)
    print(f"  peak memory: {at_most(ours.megabytes / theirs.megabytes, 1.25)}")


def _beside_backtesting(scratch: Path, name: str, target: float) -> tuple[Usage, Usage]:
    """The rules on the folder `market`, and backtesting.py placing the same orders."""
    command = banknifty("run", "--data-dir", "market", "--no-excel", "--no-report", "--out-dir")
    measured([*command, "orders"], scratch)
    run = load_run(scratch / "orders")
    book = fills.Book.of(run)
    book.bars.to_parquet(scratch / peer.BARS)
    book.orders.to_parquet(scratch / peer.ORDERS)

    # They take turns, so that a busy spell slows both.
    their_command = python("-m", peer.__name__, scratch)
    rounds = [
        (measured([*command, f"run-{turn}"], scratch), measured(their_command, scratch))
        for turn in range(ROUNDS)
    ]
    ours, theirs = map(fastest, zip(*rounds, strict=True))
    fills.report(f"{name}, fills", fills.trace(book, pd.read_parquet(scratch / peer.TRADES)))
    print(f"{name}, {len(run.bars):,} bars, whole process:")
    for who, used in (("the rules", ours), ("backtesting.py", theirs)):
        seconds = f"{used.seconds:.2f} s, {used.cpu_seconds:.2f} s of CPU"
        print(f"  {who}: {seconds}, {used.megabytes:.0f} MB")
    print(f"  faster by {at_least(theirs.seconds / ours.seconds, target)}")
    return ours, theirs


def month(scratch: Path, end: str = "2024-01-31") -> None:
    server = _slow_run(scratch, end)
    print(
        f"month, {len(server.calls)} calls: {server.span_seconds:.1f} s from the first request to "
        f"the last reply; {server.busy_seconds:.1f} s in the server; "
        f"{at_most(server.span_seconds / server.busy_seconds, 1.06)}"
    )


def workers(scratch: Path, end: str = "2024-03-28") -> None:
    """One worker only waits for call after call, so it is timed on 2 days and scaled up to 64."""
    many = _slow_run(scratch, end, "--independent-days", "--workers", 16, "--out-dir", "many")
    one = _slow_run(scratch, "2024-01-02", "--independent-days", "--out-dir", "one")
    scaled = one.span_seconds * len(many.calls) / len(one.calls)
    print(
        f"workers, {len(many.calls)} calls, from the first request to the last reply: 16 workers "
        f"{many.span_seconds:.1f} s; one {scaled:.1f} s, scaled from {len(one.calls)} calls; "
        f"faster by {at_least(scaled / many.span_seconds, 12)}"
    )


def _slow_run(scratch: Path, end: str, *flags: object) -> TimedServer:
    """A run on the synthetic sample from the start of 2024, against a slow server."""
    period = "--data-dir", SAMPLE, "--start", "2024-01-01", "--end", end
    with TimedServer(SLOW_CALL) as server:
        measured(banknifty("run", *period, *server.flags, *flags), scratch)
    return server


class _Stopwatch(Watcher):
    def __init__(self) -> None:
        self.clock: list[float] = []  # after so many ticks
        self.cpu: list[float] = []

    def progress(self, done: int, total: int, at: datetime) -> None:
        self.clock.append(time.perf_counter())
        self.cpu.append(time.process_time())


def ticks(scratch: Path) -> None:
    """A coded decider that may ask a model, so that each tick is committed. It asks nothing."""
    # Some days have fewer ticks, as the calendar cuts them short.
    made_up_market(scratch / "market", LONG_RUN // 8 + 20)
    paths, watch = Paths(scratch / "market", scratch / "run"), _Stopwatch()
    with TimedServer() as server:
        llm, decider = LLMConfig("stand-in", server.url), fills.DECIDERS["random brackets"]
        run_backtest(AppConfig(paths, llm, decider, excel=False, report=False), watch)
    (first, last), (first_cpu, last_cpu) = (
        (times[STRETCH] - times[0], times[LONG_RUN] - times[LONG_RUN - STRETCH])
        for times in (watch.clock, watch.cpu)
    )
    print(
        f"ticks, each committed: the last {STRETCH:,} of {LONG_RUN:,} take {last:.2f} s, the first "
        f"{first:.2f} s; {at_most(last / first, 1.2)}. In CPU time: {last_cpu / first_cpu:.3g}x"
    )


ROWS = {row.__name__: row for row in (two_years, decade, month, workers, ticks)}


def main(names: Sequence[str] = ()) -> None:
    for row in chosen_rows(ROWS, names):
        with tempfile.TemporaryDirectory() as scratch:
            row(Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])
