"""Coded baskets, each as a whole process: beside Lumibot, and beside backtesting.py.

`python -m benchmarks.baskets [lumibot] [minutes]`. Lumibot installs 320 packages, so give it
an environment of its own, and put that environment's Python in LUMIBOT_PYTHON.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.contracts import DAYS
from benchmarks.measure import (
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
from tests.support.paths import SHARED

ROUNDS = 3
LIGHT = "--no-excel", "--no-report"  # neither peer writes a workbook or a report
PEER = Path(__file__).with_name("lumibot_straddle.py")


def straddle(
    data_dir: Path, work: Path, outputs: Sequence[str] = LIGHT, decider: str = "straddle:Straddle"
) -> tuple[Usage, dict]:
    shutil.rmtree(work / "run", ignore_errors=True)
    folders = "--data-dir", data_dir, "--out-dir", "run"
    usage = measured(banknifty("run", *folders, "--decider", f"examples.{decider}", *outputs), work)
    return usage, json.loads((work / "run" / "metrics.json").read_bytes())


def lumibot(work: Path) -> None:
    data, peer = SHARED / "data" / "nse-2022-11", os.environ.get("LUMIBOT_PYTHON")
    if not data.is_dir():
        print(f"baskets, November 2022: not measured, as {data} is absent")
        return
    runs = [straddle(data, work) for _ in range(ROUNDS)]
    ours = fastest(usage for usage, _ in runs)
    print(f"baskets, November 2022: {ours.seconds:.2f} s, gross {runs[0][1]['gross_inr']:.2f}")
    print(f"  with the workbooks and the report: {straddle(data, work, ())[0].seconds:.2f} s")
    reentry = fastest(straddle(data, work, (), "reentry:Reentry")[0] for _ in range(ROUNDS))
    print(f"  with re-entry, at one-minute ticks and with both: {reentry.seconds:.2f} s")
    if not peer:
        print("  Lumibot: not measured, as LUMIBOT_PYTHON is not set")
        return
    os.environ |= {"LUMIBOT_DISABLE_DOTENV": "1", "LUMIBOT_TELEMETRY": "0"}
    theirs = fastest(measured([peer, str(PEER), str(data)], work) for _ in range(ROUNDS))
    gross, fills = (work / "lumibot_gross.txt").read_text().split()
    print(
        f"  Lumibot: {theirs.seconds:.2f} s, gross {gross} in {fills} fills: "
        f"{at_least(theirs.seconds / ours.seconds, 4)}; against the re-entry, "
        f"{at_least(theirs.seconds / reentry.seconds, 4)}"
    )


def minutes(work: Path, days: int = DAYS) -> None:
    made_up_market(work / "market", days)
    runs, peers = [], []
    for _ in range(ROUNDS):
        shutil.rmtree(work / "result", ignore_errors=True)
        flags = "--data-dir", "market", "--decider", "benchmarks.once_a_day:OnceADay"
        runs.append(measured(banknifty("run", *flags), work))
        peers.append(measured(python("-m", "benchmarks.once_a_day_peer"), work))
    ours, theirs = fastest(runs), fastest(peers)
    report = (work / "result" / "report.html").stat().st_size / 2**20
    print(
        f"baskets, {days} synthetic days of one-minute ticks, with the workbooks and the report\n"
        f"  {ours.seconds:.2f} s, backtesting.py {theirs.seconds:.2f} s: "
        f"{at_most(ours.seconds / theirs.seconds, 5)}\n"
        f"  peak memory: {at_most(ours.megabytes, 1024, ' MB')}\n"
        f"  the report: {at_most(report, 10, ' MB')}"
    )


def main(*names: str) -> None:
    for row in chosen_rows({"lumibot": lumibot, "minutes": minutes}, names):
        with tempfile.TemporaryDirectory() as scratch:
            row(Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
