"""Files in, requests out: change every input after a tick, and no request up to it changes."""

import json
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from app.backtest import Watcher, walk
from app.backtest.setup import RunSetup
from app.config import AppConfig, LLMConfig, Paths
from app.market.bars import INDICATORS
from app.sample import sample_frames
from tests.support.markets import hourly_of
from tests.support.model_server import ModelServer

FIRST, LAST = "2023-12-27", "2024-01-03"


@pytest.fixture(scope="module")
def inputs():
    frames = {name: frame[frame.iloc[:, 0] < LAST] for name, frame in sample_frames().items()}
    at = pd.to_datetime(["2024-01-01 10:15", "2024-01-01 11:30", "2024-01-01 00:00"])
    for name in ("sentiment", "transcript", "news"):  # rows on a tick, within an hour, and undated
        extra = frames[name][:3].assign(**{frames[name].columns[0]: at})
        frames[name] = pd.concat([frames[name], extra], ignore_index=True)
    frames["nifty_daily"] = frames["nifty_daily"][:-1]  # the last day is derived
    return frames


@pytest.fixture(scope="module")
def originals():
    """The requests on unchanged inputs, by the hourly labels and by blinding."""
    return {}


def after(frames, labels, tick, cut):
    """The inputs with all that was unknown at `tick` changed, or with `cut`, removed."""
    today, dice, changed = tick.normalize(), np.random.default_rng(7), {}
    for name, frame in frames.items():
        time, frame = frame.iloc[:, 0], frame.copy()
        hour_ends = (time + pd.Timedelta("1h")).clip(
            upper=time.dt.normalize() + pd.Timedelta("15.5h")
        )
        unknown = {
            "banknifty_hourly": (hour_ends if labels == "start" else time) > tick,
            "nifty_daily": time >= today,
            "news": (time >= tick) | (time == today),
            "sentiment": time > tick,
            "transcript": time > tick,
        }.get(name, time >= tick)
        if "close" in frame:
            numbers = frame.columns.intersection(["open", "high", "low", "close", *INDICATORS])
            factors = dice.uniform(1.01, 1.05, (unknown.sum(), 1))
            frame.loc[unknown, numbers] = (frame.loc[unknown, numbers] * factors).round(2)
        else:
            frame.loc[unknown, frame.columns[1:]] = "from the future"
        if name == "banknifty_1m":
            opening = (time == tick) & (tick.hour == 9)
            frame.loc[opening, ["open", "low"]] = frames[name].loc[opening, ["open", "low"]]
            unknown &= ~opening
        changed[name] = frame[~unknown] if cut else frame
    return changed


def requests_for(directory, frames, end, blind):
    directory.mkdir()
    for name, frame in frames.items():
        frame.to_parquet(directory / f"{name}.parquet", index=False)
    with ModelServer() as server, ExitStack() as stack:
        paths, llm = Paths(directory, directory / "out"), LLMConfig("stand-in", server.url)
        period = {"start": "2023-12-29 14:15", "end": end}
        config = AppConfig(paths, llm, **period, blind=blind, checkpoint_interval=60)
        walk(RunSetup.load(config), stack, Watcher())
    return [json.dumps(request) for request in server.requests]


@pytest.mark.slow
@pytest.mark.parametrize("labels", ["start", "end"])
@pytest.mark.parametrize(
    ("tick", "blind"),
    [("09:15", False), ("10:15", False), ("15:15", False), ("15:30", False), ("11:15", True)],
)
def test_no_request_up_to_a_tick_changes_with_what_follows_it(
    tmp_path, inputs, originals, labels, tick, blind
):
    tick = pd.Timestamp(f"2024-01-01 {tick}")
    hourly = hourly_of(inputs["banknifty_1m"], labels)
    frames = {**inputs, "banknifty_hourly": hourly.assign(RSI=np.linspace(20, 80, len(hourly)))}

    def requests(name, frames, end):
        return requests_for(tmp_path / name, frames, end, blind)

    later, key = "2024-01-02 09:15", (labels, blind)
    original = originals[key] = originals.get(key) or requests("original", frames, later)
    next_tick = later if tick.hour == 15 else str(tick + pd.Timedelta("1h"))
    changed = requests("changed", after(frames, labels, tick, cut=False), next_tick)
    up_to_tick = requests("removed", after(frames, labels, tick, cut=True), str(tick))
    count = len(up_to_tick)
    assert original[:count] == changed[:count] == up_to_tick
    assert original[count] != changed[count]  # so the change was real, and is seen when it is due
