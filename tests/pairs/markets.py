"""Synthetic pairs of indices."""

import numpy as np
import pandas as pd

from app.pairs.prices import Prices

DAY = 375  # bars


def minutes(bars, first_day="2024-01-01"):
    day, minute = np.divmod(np.arange(bars), DAY)
    opens = np.busday_offset(first_day, day) + np.timedelta64(9 * 60 + 15, "m")
    return (opens + minute.astype("timedelta64[m]")).astype("datetime64[s]")


def frames(nifty, banknifty, first_day="2024-01-01"):
    dates = minutes(len(nifty), first_day)
    return [
        pd.DataFrame({"Date": dates, **dict.fromkeys(["Open", "High", "Low", "Close"], closes)})
        for closes in (nifty, banknifty)
    ]


def walks(bars, seed=0):
    """Two related random walks, to the paisa."""
    shared, own = np.random.default_rng(seed).normal(0, 2e-4, (2, bars)).cumsum(axis=1)
    return (22_000 * np.exp(shared)).round(2), (48_000 * np.exp(shared + own)).round(2)


def prices(nifty, banknifty, times=None):
    times = minutes(len(nifty)) if times is None else np.array(times, "datetime64[s]")
    return Prices(times, np.array(nifty, float), np.array(banknifty, float))


def trades(*rows):
    columns = ["bar", "nifty_position", "banknifty_position"]
    return pd.DataFrame(list(rows), columns=columns, dtype="int64")


def write_market(folder, nifty, banknifty):
    folder.mkdir(exist_ok=True)
    nifty.to_csv(folder / "nifty_1m.csv", index=False)
    banknifty.to_csv(folder / "banknifty_1m.csv", index=False)
