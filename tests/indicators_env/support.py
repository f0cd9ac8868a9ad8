import contextlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from app.indicators_env import IndicatorsEnv, load_market
from tests.support.process import Forked, finish

PASS = {"stock": "NONE", "direction": "NONE", "conviction": 0}
TERMS = {"short": (5, 1), "medium": (10, 5), "long": (15, 20)}  # steps, and days between them
DAYS = pd.bdate_range("2015-01-01", periods=700)


def pick(observation, which=0, direction="Bullish", conviction=0.5):
    stock = observation["available_stocks"][which]
    return {"stock": stock, "direction": direction, "conviction": conviction}


def vary(observation):
    step = observation["step"]
    return pick(observation, step % 3, ("Bullish", "Bearish")[step % 2], 0.3 + step / 50)


def transcript(reset, step, agent=vary):
    """`reset()` gives an observation, and `step(action)` an observation, a reward and done."""
    seen, done = [(reset(), None)], False
    while not done:
        observation, reward, done = step(agent(seen[-1][0]))
        seen.append((observation, reward))
    return seen


def in_process(market, term, seed, agent=vary, **dates):
    env = IndicatorsEnv(market, term)
    return transcript(lambda: env.reset(seed, **dates)[0], lambda a: env.step(a)[:3], agent)


def dates_of(market, term, seed, **dates):
    """The stocks and the dates of a whole episode."""
    env = IndicatorsEnv(market, term)
    observation, _ = env.reset(seed, **dates)
    while not env.done:
        env.step(PASS)
    return observation["available_stocks"], env.state()["dates"]


def walk(seed, noise=0.01):
    """Synthetic daily bars."""
    dice = np.random.default_rng(seed)
    close = pd.Series(1000 * np.cumprod(1 + dice.normal(0, noise, len(DAYS))), DAYS)
    bars = pd.DataFrame({"open": close.shift(fill_value=1000.0), "close": close})
    bars["high"] = bars[["open", "close"]].max(axis=1) * (1 + dice.uniform(0, 0.01, len(DAYS)))
    bars["low"] = bars[["open", "close"]].min(axis=1) * (1 - dice.uniform(0, 0.01, len(DAYS)))
    bars["volume"] = dice.integers(10_000, 90_000, len(DAYS)) * 120.0
    return bars


def scaled(bars, rows, factor):
    """As after a split: prices times the factor, and volume over it."""
    bars = bars.copy()
    bars.loc[DAYS[rows], ["open", "high", "low", "close"]] *= factor
    bars.loc[DAYS[rows], "volume"] /= factor
    return bars


def write(folder, actions=None, **changed):
    """Three synthetic IT stocks and an index. A frame replaces one, and None leaves it out."""
    folder.mkdir(exist_ok=True)
    frames = {"INFY": walk(1), "TCS": walk(2), "WIPRO": walk(3), "NIFTY50": walk(4), **changed}
    for symbol, bars in frames.items():
        if bars is not None:
            bars.to_csv(folder / f"{symbol}.csv", index_label="date")
    if actions:
        (folder / "corporate_actions.csv").write_text(f"symbol,date,factor\n{actions}\n")
    return folder


def market_of(folder, actions=None, **changed):
    return load_market(write(folder, actions, **changed))


def leaves(value, path=()):
    """Nested JSON as one flat dict, for pytest.approx."""
    if isinstance(value, (list, tuple)):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {path: value}
    return {k: v for key, item in value.items() for k, v in leaves(item, (*path, key)).items()}


def note_outgoing_calls():
    """In calls.txt. A forked process has not yet imported the server's packages."""

    def note(event, details):
        if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
            print(event, details, file=calls, flush=True)

    assert "openenv" not in sys.modules
    calls = Path("calls.txt").open("w")  # noqa: SIM115
    sys.addaudithook(note)


@contextlib.contextmanager
def serving(*flags, start=Forked, **options):
    process = start("env", "serve", "--port", 0, *flags, **options)
    try:
        said = ""
        while "Serving" not in said:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            said += line
        process.said, process.url = said, said.split()[-1]
        process.ws = f"ws{process.url.removeprefix('http')}/ws"
        yield process
    finally:
        process.terminate()
        stopped = finish(process)
    assert stopped.returncode == 0
