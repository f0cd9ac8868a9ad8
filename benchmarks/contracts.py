"""A year of a full synthetic option chain, traded and priced, beside pyarrow reading its files.

`python -m benchmarks.contracts [DAYS]`. The full year needs about 2.2 GB of temporary disk.
"""

import gc
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from app.accounting import ContractSource, Thinking, signals_of
from app.config import VerdictSettings
from app.dataio.contracts.cache import CACHE_VARIABLE
from app.findings.priced_run import account_of
from app.results import load_run
from app.sample.contracts import STRIKE_STEP, option_bars
from benchmarks.measure import Usage, at_most, banknifty, made_up_market, measured, python

DAYS, EXPIRIES, STRIKES, ROUNDS = 250, 2, 67, 3
RUN = ("run", "--data-dir", "market", "--no-excel", "--no-report")


def main(days: int = DAYS) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        os.environ[CACHE_VARIABLE] = str(work / "cache")
        made_up_market(work / "market", days)
        measured(banknifty(*RUN, "--out-dir", "run", "--decider", "rules"), work)
        rows = write_chain(work / "market")
        first = straddles(work, "first")
        rounds = [
            (part("read", work), straddles(work, f"again{number}"), part("price", work))
            for number in range(ROUNDS)
        ]
    read, again, price = (
        min(usages, key=lambda usage: usage.cpu_seconds) for usages in zip(*rounds, strict=True)
    )
    print(
        f"contracts, {rows:,} synthetic rows in {days} Parquet files, "
        f"which pyarrow reads in {read.cpu_seconds:.2f} s of CPU time"
    )
    for name, usage, limit in (
        ("daily straddles, the whole command, on first reading", first, 8),
        ("the same, once the chain has been read", again, 2),
        ("pricing bought options, once it has been read", price, 1),
    ):
        print(
            f"  {name}: {usage.cpu_seconds:.2f} s, "
            f"{at_most(usage.cpu_seconds / read.cpu_seconds, limit)}; "
            f"{at_most(usage.megabytes, 1024, ' MB')}"
        )


def straddles(work: Path, out_dir: str) -> Usage:
    strategy = ("--decider", "examples.straddle:Straddle", "--every", "5m", "--trade", "basket")
    return measured(banknifty(*RUN, "--out-dir", out_dir, *strategy), work)


def part(task: str, work: Path) -> Usage:
    """Measure `read_all` or `price_all` in a process of its own, without the time to start it."""
    usage = measured(python("-m", "benchmarks.contracts", task), work)
    return replace(usage, cpu_seconds=float((work / "seconds.txt").read_text()))


def write_chain(market: Path) -> int:
    """One file a day, with the columns that vendors give."""
    index = pd.read_parquet(market / "banknifty_1m.parquet")
    (market / "options_1m").mkdir()
    dice, rows = np.random.default_rng(0), 0
    for day, bars in index.groupby(index["datetime"].dt.normalize()):
        middle = round(bars["open"].iloc[0] / STRIKE_STEP)
        strikes = (middle - STRIKES // 2 + np.arange(STRIKES)) * STRIKE_STEP
        expiries = pd.date_range(day, periods=EXPIRIES, freq="W-WED")
        chain = pd.concat([option_bars(bars, expiry, strikes) for expiry in expiries])
        ticker = chain["expiry"].str.replace("-", "").str[2:] + chain["strike"].astype(str)
        chain["symbol"] += ticker + chain["type"]
        chain["volume"] = dice.integers(1, 5_000, len(chain)) * 15
        chain["oi"] = dice.integers(1, 100_000, len(chain)) * 15
        chain.to_parquet(market / "options_1m" / f"{day.date()}.parquet", index=False)
        rows += len(chain)
    return rows


def read_all() -> None:
    for file in sorted(Path("market/options_1m").iterdir()):
        pq.read_table(file)


def price_all() -> None:
    run = load_run("run")
    account = account_of(run, VerdictSettings(trade="option"))
    signals = signals_of(run.signal_log, account.marks)
    other = signals.assign(side=np.where(signals["side"] == "long", "short", "long"))
    both = (signals, Thinking()), (other, Thinking())
    account = account.with_contracts(*both, source=ContractSource(Path("market")))
    statements = account.price(signals), account.price(other, limits=False), account.buy_and_hold()
    assert statements[0].missing_prices == 0


def timed(task: str) -> None:
    gc.freeze()  # as the command does
    began = time.process_time()
    (read_all if task == "read" else price_all)()
    Path("seconds.txt").write_text(str(time.process_time() - began))


if __name__ == "__main__":
    if sys.argv[1:] in (["read"], ["price"]):
        timed(sys.argv[1])
    else:
        main(*map(int, sys.argv[1:]))
