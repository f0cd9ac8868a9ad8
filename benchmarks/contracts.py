"""Pricing a year of a full synthetic option chain, beside pyarrow reading the same files.

`python -m benchmarks.contracts [DAYS]`. The full year needs about 600 MB of temporary disk.
"""

import gc
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from app.accounting import ContractSource, Marks, open_account, signals_of
from app.results import load_run
from app.sample.contracts import STRIKE_STEP, option_bars
from app.settings.verdict import VerdictSettings
from benchmarks.measure import at_most, banknifty, made_up_market, measured, python

DAYS, EXPIRIES, STRIKES, ROUNDS = 250, 2, 67, 3


def main(days: int = DAYS) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        made_up_market(work / "market", days)
        run = ("run", "--data-dir", "market", "--out-dir", "run", "--decider", "rules")
        measured(banknifty(*run, "--no-excel", "--no-report"), work)
        rows = write_chain(work / "market")
        timings: dict[str, list[dict[str, float]]] = {"read": [], "price": []}
        for _ in range(ROUNDS):
            for task, results in timings.items():
                usage = measured(python("-m", "benchmarks.contracts", task), work)
                figures = json.loads((work / "figures.json").read_text())
                results.append({**figures, "megabytes": usage.megabytes})
    read, price = (min(results, key=lambda one: one["cpu"]) for results in timings.values())
    print(
        f"contracts, {rows:,} synthetic rows in {days} Parquet files, "
        f"{price['orders']:,} orders for the run, its other side and buy and hold\n"
        f"  CPU time: pricing {price['cpu']:.2f} s, pyarrow's reading {read['cpu']:.2f} s: "
        f"{at_most(price['cpu'] / read['cpu'], 2)}\n"
        f"  peak memory: {at_most(price['megabytes'], 1024, ' MB')}"
    )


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


def read_all() -> int:
    for file in sorted(Path("market/options_1m").iterdir()):
        pq.read_table(file)
    return 0


def price_all() -> int:
    run = load_run("run")
    signals, marks = signals_of(run.stats_log, run.trade_log), Marks.of(run.trade_log)
    other = signals.assign(side=np.where(signals["side"] == "long", "short", "long"))
    settings, source = VerdictSettings(trade="option"), ContractSource(Path("market"))
    account = open_account(settings, "BANKNIFTY", marks, [signals, other], source=source)
    statements = account.price(signals), account.price(other, limits=False), account.buy_and_hold()
    assert statements[0].missing_prices == 0
    return sum(len(statement.fills) for statement in statements)


def timed(task: str) -> None:
    """Runs in a process of its own, so that its peak memory is its own."""
    gc.freeze()  # as the command does
    began = time.process_time()
    orders = read_all() if task == "read" else price_all()
    figures = {"cpu": time.process_time() - began, "orders": orders}
    Path("figures.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    if sys.argv[1:] in (["read"], ["price"]):
        timed(sys.argv[1])
    else:
        main(*map(int, sys.argv[1:]))
