"""Small made-up runs and contract files, for pricing by hand."""

from pathlib import Path

import numpy as np
import pandas as pd

from app.accounting import Account, ContractSource, load_rates
from app.config import VerdictSettings
from app.dataio.options import ReadOptions

# Monday to the next Tuesday. The lot is 15.
DAYS = [f"2024-01-{day:02}" for day in (8, 9, 10, 11, 12, 15, 16)]
MON, TUE, WED, THU, FRI, *_ = DAYS
NEXT_WED = "2024-01-17"
PRICES = ["open", "high", "low", "close"]


def ticks_of(closes=None, days=DAYS):
    """The index is at 48,000, apart from the `closes` given by day."""
    ticks = [
        (pd.Timestamp(f"{day} {clock}"), phase, price)
        for day in days
        for clock, phase, price in (
            ("09:15", "morning", 48_000.0),
            ("15:30", "closing", (closes or {}).get(day, 48_000.0)),
        )
    ]
    return pd.DataFrame(ticks, columns=["timestamp", "phase", "last_price"])


def index_bars(moves=None, days=DAYS):
    """The index is at 48,000, apart from the minutes that `moves` gives another price."""
    minutes = np.array([f"{day} 09:15" for day in days], "datetime64[m]")[:, None] + np.arange(375)
    prices = pd.Series(48_000.0, minutes.ravel().astype("datetime64[s]"))
    for time, price in (moves or {}).items():
        prices[pd.Timestamp(time)] = price
    return pd.DataFrame({"datetime": prices.index, **dict.fromkeys(PRICES, prices.to_numpy())})


def signal(entered, exited, side="long", entry=48_000.0, exit=48_000.0, stop=100, **columns):
    """`stop` is in points from the entry."""
    return {
        "trade_id": f"{pd.Timestamp(entered):%Y%m%d-%H%M}",
        "entry_time": pd.Timestamp(entered),
        "exit_time": pd.Timestamp(exited),
        "side": side,
        "entry_price": entry,
        "exit_price": exit,
        "exit_reason": "no_trade",
        "first_stop": entry - stop if side == "long" else entry + stop,
        **columns,
    }


def bars(prices, expiry=WED, strike=48_000, type="CE", **columns):
    """One contract's bars. A price is an open, or (open, close), or (open, close, volume)."""
    rows = []
    for time, given in prices.items():
        open_, close, volume = (
            (*given, 100)[:3] if isinstance(given, tuple) else (given, given, 100)
        )
        rows.append((time, open_, max(open_, close), min(open_, close), close, volume))
    frame = pd.DataFrame(rows, columns=["datetime", *PRICES, "volume"])
    return frame.assign(expiry=expiry, strike=0 if type == "FUT" else strike, type=type, **columns)


def level(price, *days, **contract):
    """A contract that trades at one price in every minute of `days`."""
    times = (
        time for day in days for time in pd.date_range(f"{day} 09:15", periods=375, freq="min")
    )
    return bars(dict.fromkeys(map(str, times), price), **contract)


def source_of(*contracts):
    Path("market").mkdir(exist_ok=True)
    pd.concat(contracts).to_csv("market/options_1m.csv", index=False)
    return ContractSource(Path("market"), options=ReadOptions(minute_labels="start"))


def account_of(*contracts, ticks=None, moves=None, index="BANKNIFTY", record=None, **settings):
    settings = VerdictSettings(**{"trade": "option" if contracts else "index", **settings})
    ticks, rates = ticks_of() if ticks is None else ticks, load_rates(settings.rates)
    bars = index_bars(moves, ticks["timestamp"].dt.date.unique())
    source = source_of(*contracts) if contracts else None
    return Account(settings, index, rates, ticks, bars).with_contracts(source=source, record=record)


def priced(signals, *contracts, **settings):
    signals = [signals] if isinstance(signals, dict) else signals
    return account_of(*contracts, **settings).price(pd.DataFrame(signals))


def orders(statement, *columns):
    """The given columns of each fill, with times as text."""
    fills = statement.fills.assign(time=statement.fills["time"].dt.strftime("%Y-%m-%d %H:%M"))
    return list(fills[list(columns)].itertuples(index=False, name=None))
