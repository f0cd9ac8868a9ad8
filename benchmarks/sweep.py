"""A sweep of coded variants, beside backtesting.py: `python -m benchmarks.sweep [VARIANTS]`.

Both run examples/crossover.py's rule once an hour on the same minute bars. The figure is the CPU
time of the whole command, which for the sweep includes its scheduler and its one worker.
"""

import itertools
import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from app.dataio import load_data
from benchmarks import sweep_peer
from benchmarks.measure import at_least, banknifty, made_up_market, measured, python
from tests.support.paths import ROOT, SHARED

VARIANTS = [
    {"fast": fast, "slow": slow, "stop": stop}
    for fast, slow, stop in itertools.product((2, 3, 4, 6, 8), (12, 16, 24, 32, 48), (0.004, 0.008))
]
REAL = SHARED / "data" / "nse-2021-2022"


def main(words: Sequence[str] = ()) -> None:
    variants = VARIANTS[: int(words[0])] if words else VARIANTS
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        source = _write_inputs(scratch, variants)
        ours = measured(banknifty("sweep", "sweep.toml", "--processes", 1), scratch)
        theirs = measured(python("-m", sweep_peer.__name__), scratch)
        trades = pd.read_parquet(scratch / "sweep-result/comparison.parquet")["trades"].sum()
        their_trades = (scratch / sweep_peer.TRADES).read_text()
    print(
        f"sweep, {len(variants)} coded variants on {source}: {ours.cpu_seconds:.1f} s of CPU "
        f"({trades:,} trades); backtesting.py {theirs.cpu_seconds:.1f} s ({their_trades} trades); "
        f"faster by {at_least(theirs.cpu_seconds / ours.cpu_seconds, 1.5)}"
    )


def _write_inputs(scratch: Path, variants: list[dict[str, float]]) -> str:
    """Returns what the data is called."""
    if REAL.is_dir():
        (scratch / "data").mkdir()
        load_data(REAL).df_bn_1m.to_parquet(scratch / sweep_peer.BARS, index=False)
    else:
        made_up_market(scratch / "data", 515)
    shutil.copy(ROOT / "examples" / "crossover.py", scratch)
    (scratch / sweep_peer.VARIANTS).write_text(json.dumps(variants))
    tables = json.dumps(variants, separators=(", ", " = "))
    (scratch / "sweep.toml").write_text(
        "[run]\ndecider = 'crossover:Crossover'\nexcel = false\nreport = false\n"
        f"[grid]\nparams = {tables}\n"
    )
    return "NSE's 515 days from 2021" if REAL.is_dir() else "515 synthetic days (no NSE data)"


if __name__ == "__main__":
    main(sys.argv[1:])
