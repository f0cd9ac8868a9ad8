"""Rehearsals on a small synthetic market, whose sessions last 25 minutes and have five ticks."""

import hashlib
import json
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from app.cli import main
from app.findings.priced_run import price_run
from app.models.instruments import Contract
from app.results import load_run
from app.sample.contracts import option_bars, sample_futures
from app.verdict import earlier_settings
from tests.paper.live import entries
from tests.support.markets import QUICK, log, walk, write_data
from tests.support.model_server import answer_with, last_price, plan

DAYS = ["2024-01-02", "2024-01-03", "2024-01-04"]  # the first options expire on the second
CALENDAR = '[usual]\n2023-12-01 = "09:15-09:40"\n'


def short_days(days=3, first=DAYS[0]):
    bars = walk(days, first=first)
    return bars[bars["datetime"].dt.strftime("%H:%M") < "09:40"].reset_index(drop=True)


def options_on(bars):
    strikes = np.arange(bars["low"].min() // 100 - 2, bars["high"].max() // 100 + 4) * 100
    expiries = pd.to_datetime(["2024-01-03", "2024-01-10"])
    alive = ((expiry, bars[bars["datetime"].dt.normalize() <= expiry]) for expiry in expiries)
    return pd.concat(option_bars(rows, expiry, strikes.astype(int)) for expiry, rows in alive)


@cache
def usual_options():
    return options_on(short_days())


def write_market(directory, bars=None, contracts=False):
    is_usual, bars = bars is None, short_days() if bars is None else bars
    write_data(directory, banknifty_1m=bars)
    (directory / "calendar.toml").write_text(CALENDAR)
    if contracts:
        options = usual_options() if is_usual else options_on(bars)
        write_data(directory, options_1m=options, futures_1m=sample_futures(bars))
    return directory


def scalps(request):
    """A stand-in whose plans soon fill and close. Its reasons depend on the whole request."""
    digest = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()[:8]

    def trade():
        price = last_price(request)
        return plan("long", price, price + 30, price - 30, reason=f"scalp {digest}")

    return answer_with(request, trade, f"stand-in {digest}")


def words(out_dir, data_dir, *flags):
    return ["--data-dir", str(data_dir), "--out-dir", str(out_dir), "--every=5m", *QUICK, *flags]


def rehearse(data_dir, *flags, out_dir="live"):
    return main(["paper", "--rehearse", *words(out_dir, data_dir, *flags)])


def assert_equals_the_backtest(data_dir, *flags, out_dir="live", delay=1):
    assert main(["run", f"--delay={delay}", *words("backtest", data_dir, *flags)]) == 0
    for name in (path.stem for path in Path("backtest/checkpoint").glob("*_log.parquet")):
        ours, theirs = (log(out, name).drop(columns="source") for out in (out_dir, "backtest"))
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    ours, theirs = (
        pd.read_parquet(f"{out}/trades.parquet").drop(columns="source", errors="ignore")
        for out in (out_dir, "backtest")
    )
    assert len(ours) > 0
    pd.testing.assert_frame_equal(ours, theirs)
    if not load_run("backtest").info.baskets:
        assert announced(out_dir) == orders_of("backtest")


def announced(out_dir="live"):
    """Each order, cancel and declined entry, as it was journalled."""
    lines = []
    for entry in entries("orders", Path(out_dir, "journal/journal.jsonl")):
        for one in entry["orders"]:
            event = "cancelled" if one["action"] == "cancel" else "order"
            units = one["units"] * (1 if one["side"] == "buy" else -1)
            contract = Contract(
                **one["contract"] | {"expiry": date.fromisoformat(one["contract"]["expiry"])}
            )
            lines.append((event, one["order_id"], pd.Timestamp(one["due"]), contract, units))
        if entry["declined"]:
            lines.append(("declined", entry["trade"], entry["cause"]))
    return sorted(lines, key=str)


def orders_of(out_dir):
    """The same, from the ledger that a run's verdict prices."""
    ledger = price_run(load_run(out_dir), earlier_settings(Path(out_dir))).whole.ledger
    lines = [
        ("declined", one.trade_id, one.reason)
        if one.event == "declined"
        else (one.event, one.order_id, one.time, one.contract, one.units)
        for one in ledger.itertuples()
        if one.event in ("order", "cancelled", "declined")
    ]
    return sorted(lines, key=str)


def orders(out_dir="live"):
    return list(map(json.loads, Path(out_dir, "orders.jsonl").read_text().splitlines()))
