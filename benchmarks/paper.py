"""A rehearsed year: how soon each plan is printed, and whether memory and a tick's cost grow."""

import statistics
import subprocess
import sys
import tempfile
import time
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import psutil

from benchmarks.measure import TimedServer, banknifty, environment, made_up_market

DAYS = 250
WARM_UP = 20  # days of history before the first tick
PHASES = (" morning: ", " intrahour: ", " closing: ")


@dataclass(frozen=True)
class Plan:
    printed_at: float
    cpu_seconds: float  # of the process so far
    megabytes: float


def rehearse(directory: Path, days: int, server: TimedServer) -> list[Plan]:
    start = made_up_market(directory / "market", WARM_UP + days)[WARM_UP].date()
    command = banknifty("paper", "--rehearse", "--data-dir=market", f"--start={start}")
    with psutil.Popen(
        [*command, *server.flags],
        cwd=directory,
        env=environment(),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        plans = [
            Plan(time.time(), sum(process.cpu_times()[:2]), process.memory_info().rss / 2**20)
            for line in process.stdout
            if any(phase in line for phase in PHASES)
        ]
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed.")
    return plans


def main(days: int = DAYS) -> None:
    with tempfile.TemporaryDirectory() as scratch, TimedServer() as server:
        plans = rehearse(Path(scratch), days, server)

    replies, printed = [ended for _, ended in server.calls], [plan.printed_at for plan in plans]
    # A plan's reply is the last one since the plan before. A flat close has none.
    waits = [
        at - reply
        for before, at in pairwise([0.0, *printed])
        if (reply := replies[bisect_right(replies, at) - 1]) > before
    ]
    print(
        f"paper, {len(plans):,} ticks of {days} made-up days: from a reply to its printed plan, "
        f"{statistics.median(waits):.3f} s as a rule and at worst {max(waits):.3f} s"
    )

    # Medians over whole days, so that a report now and then does not count as a tick's cost.
    ends = plans[7::8]
    costs = [(b.cpu_seconds - a.cpu_seconds) / 8 for a, b in pairwise(ends)]
    tenth = max(1, len(costs) // 10)
    early, late = statistics.median(costs[:tenth]), statistics.median(costs[-tenth:])
    print(
        f"paper, CPU a tick with its hour of bars: {early * 1000:.0f} ms in the first tenth and "
        f"{late * 1000:.0f} ms in the last"
    )
    # From the second tenth, by when a first report has loaded its libraries.
    sizes = [plan.megabytes for plan in ends]
    early, late = statistics.median(sizes[tenth : 2 * tenth]), statistics.median(sizes[-tenth:])
    print(f"paper, memory: {early:.0f} MB in the second tenth and {late:.0f} MB in the last")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
