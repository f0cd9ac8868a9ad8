"""Resuming a decider with state, beside the run itself, after one year and after ten."""

import tempfile
from pathlib import Path

from benchmarks.measure import banknifty, made_up_market, measured

DECIDER = "examples.crossover:Crossover"


def main(lengths: tuple[int, ...] = (248, 2_480)) -> None:
    run = "run", "--data-dir", "market", "--decider", DECIDER, "--no-excel", "--no-report"
    for length in lengths:
        with tempfile.TemporaryDirectory() as scratch:
            days = made_up_market(Path(scratch, "market"), length)
            first = measured(banknifty(*run, "--end", days[-2].date()), Path(scratch))
            resumed = measured(banknifty(*run), Path(scratch))
        print(
            f"resuming {DECIDER} for the last of {length:,} synthetic days: "
            f"{resumed.seconds:.2f} s, {resumed.megabytes:.0f} MB; "
            f"the run took {first.seconds:.2f} s"
        )


if __name__ == "__main__":
    main()
