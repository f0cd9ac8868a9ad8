"""Small synthetic markets, and runs over them."""

import functools
import json
import shutil
import tempfile
from datetime import datetime
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from app.checkpoint import logs
from app.cli import main
from app.dataio import assemble
from app.dataio.readers import Table
from app.market import View
from app.market.clock import ticks_of
from app.models import Book, TradePlan
from app.prompts import Prompts
from app.prompts.fields import Context
from app.results import load_run
from app.sample import random_walks
from app.sample.contracts import sample_futures, sample_options
from tests.support.model_server import ModelServer
from tests.support.paths import SAMPLE

QUICK = ["--no-excel", "--no-report"]


def at(text):
    return datetime.fromisoformat(text)


def minutes(*spans):
    """The starts of the bars in each ("2024-01-01 09:15", "15:29")."""
    ranges = (pd.date_range(start, f"{start[:10]} {end}", freq="min") for start, end in spans)
    return np.concatenate([times.to_numpy("datetime64[ns]") for times in ranges])


def level_bars(*days, price=100.0):
    """Full days on which the price never moves."""
    times = minutes(*((f"{day} 09:15", "15:29") for day in days))
    return pd.DataFrame(
        {"datetime": times, **dict.fromkeys(("open", "high", "low", "close"), price)}
    )


def walk(days, seed=1, first="2024-01-01"):
    return random_walks(pd.bdate_range(first, periods=days), np.random.RandomState(seed))[0]


def data_of(hourly_labels=None, **frames):
    tables = {name: Table(frame, Path(f"{name}.csv"), (), ()) for name, frame in frames.items()}
    return assemble(tables, hourly_labels)


def view_at(time, book=None, **frames):
    market = data_of(**frames).market()
    (tick,) = (
        tick for tick in ticks_of(market.minutes.time, market.calendar) if tick.time == at(time)
    )
    return View(market, tick, book or Book())


def default_prompts(text_budget=6000):
    return Prompts.load(None, Context(text_budget, 60, lambda day, price: 12.0))


def trade_plan(side, entry, target, stoploss):
    return TradePlan(
        status="Trade", brief_reason="", type=side, entry_at=entry, target=target, stoploss=stoploss
    )


def write_data(directory, **frames):
    directory.mkdir(exist_ok=True)
    for name, frame in frames.items():
        frame.to_csv(directory / f"{name}.csv", index=False)
    return directory


def write_with_contracts(directory, until):
    """The sample's first days, with their futures and options."""
    index = pd.read_parquet(SAMPLE / "banknifty_1m.parquet")
    index = index[index["datetime"] < until]
    directory.mkdir(exist_ok=True)
    shutil.copy(SAMPLE / "banknifty_hourly.csv", directory)
    index.to_parquet(directory / "banknifty_1m.parquet")
    sample_futures(index).to_parquet(directory / "futures_1m.parquet")
    options = pd.concat(frame for _, frame in sample_options(index))
    options.to_parquet(directory / "options_1m.parquet")
    return directory


def run(out_dir, *flags, data_dir=SAMPLE, end="2023-12-29"):
    """`banknifty run` in this process, by default on three days of the sample: 24 ticks."""
    words = ["run", "--data-dir", data_dir, "--out-dir", out_dir, *QUICK, "--end", end, *flags]
    return main(list(map(str, words)))


def run_unjudged(out_dir, *flags, **options):
    """`run` without its verdict, which takes a third of the time, for tests that read none."""
    with mock.patch("app.backtest.publish", return_value=mock.Mock(lines=[])):
        return run(out_dir, *flags, **options)


def copy_of_run(out_dir, *flags, model=False, end="2023-12-29"):
    """What `run` leaves, made once in a session and then copied. Paths in `flags` are absolute.

    With `model`, a default `ModelServer` decides, and any other one can resume the copy.
    """
    made = _made_once(tuple(map(str, flags)), model, str(end))
    return Path(shutil.copytree(made.name, out_dir, dirs_exist_ok=True))


@functools.cache
def _made_once(flags, model, end):
    folder = tempfile.TemporaryDirectory()  # which is removed when the session ends
    with ModelServer() as server:
        decider = server.flags if model else ["--decider", "rules"]
        assert run(folder.name, *decider, *flags, end=end) == 0
    return folder


def log(out_dir, name):
    return pd.read_parquet(Path(out_dir) / "checkpoint" / f"{name}.parquet")


def calls(out_dir):
    """How many requests a run needed, over all its resumes."""
    return len(load_run(out_dir).calls)


def metrics(out_dir):
    return json.loads((Path(out_dir) / "metrics.json").read_text(encoding="utf-8"))


def assert_same_run(one, other):
    for name in logs.SCHEMAS:
        pd.testing.assert_frame_equal(log(one, name), log(other, name), check_exact=True)
    trades = [pd.read_parquet(Path(out_dir) / "trades.parquet") for out_dir in (one, other)]
    assert len(trades[0]) > 0
    pd.testing.assert_frame_equal(*trades, check_exact=True)


def files_in(directory):
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.name != ".lock"}


def hourly_of(bars, labels):
    """Hourly rows as a vendor makes them, labelled by their start or their end."""
    how = {"open": "first", "high": "max", "low": "min", "close": "last"}
    rows = bars.resample("60min", offset="15min", on="datetime").agg(how).dropna().reset_index()
    if labels == "end":
        close = rows["datetime"].dt.normalize() + pd.Timedelta("15:30:00")
        rows["datetime"] = (rows["datetime"] + pd.Timedelta("1h")).clip(upper=close)
    return rows
