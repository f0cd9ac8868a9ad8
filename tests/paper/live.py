"""A live run in this process, on a clock that the test moves, against the stand-in services.

The test's own calendar shortens the session, so that a day has 25 bars and five ticks.
"""

import json
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from app.cli import main
from app.models import TradePlan
from app.models.orders import MINUTE
from app.paper.recorder import SimulatedClock
from tests.fetch.stand_in import PRICES, synthetic_bars
from tests.support.markets import QUICK, log

DAY = "2024-03-14"
TICKS = ["09:15", "09:20", "09:25", "09:30", "09:35"]
CALENDAR = '[usual]\n2024-03-06 = "09:15-09:40"\n'
JOURNAL = Path("live/journal/journal.jsonl")


def at(time):
    return datetime.fromisoformat(time if "-" in time else f"{DAY} {time}")


class Bracket:
    """Buys at the first tick, with a stop 300 points below, and then leaves it alone."""

    def decide(self, view):
        if view.position:
            return TradePlan.at_market("long", view.position.target, view.position.stoploss)
        if view.phase == "morning":
            return TradePlan.at_market("long", view.last_price + 900, view.last_price - 300)
        return TradePlan.no_trade("done")


BRACKET = f"--decider {__name__}:Bracket"


@cache
def short_sessions(symbol, first, last):
    bars = synthetic_bars(symbol, "minute", first, last)
    return bars[(bars["datetime"].dt.hour == 9) & (bars["datetime"].dt.minute < 40)]


class Live(SimulatedClock):
    """It is the run's clock too. `on` arranges what happens when it passes a time."""

    def __init__(self, server, patch, capsys):
        super().__init__(at("09:14"))
        self.server, self.capsys, self.events = server, capsys, []
        self.withheld = None  # given the bars, it marks those that are not sent
        self.changes = {}  # a bar's time -> its new prices
        server.market = self.market
        patch.setattr("app.paper.session.RealClock", lambda: self)
        patch.setattr("app.fetch.upstox.now", self.now)
        self.set("09:14")
        Path("market").mkdir()
        Path("market/calendar.toml").write_text(CALENDAR)
        history = short_sessions("BANKNIFTY", "2024-03-06", "2024-03-06")
        history.to_csv("market/banknifty_1m.csv", index=False)

    def market(self, symbol, interval, first, last):
        """The minute under way has a close and a low that its finished bar will not have."""
        bars = short_sessions(symbol, first, last)
        times, prices = bars["datetime"].to_numpy(), bars[PRICES].to_numpy(copy=True)
        for time, changed in self.changes.items():
            for name, price in changed.items():
                prices[times == np.datetime64(at(time)), PRICES.index(name)] = price
        prices[times > np.datetime64(self.now() - MINUTE), 2:] = 30_000
        if self.server.contracts.get(symbol, (None, "FUT"))[1] != "FUT":
            prices = (prices / 100).round(2)
        bars = pd.DataFrame({"datetime": times, **dict(zip(PRICES, prices.T, strict=True))})
        return bars[~self.withheld(bars)] if self.withheld else bars

    def set(self, time):
        self._now = at(time) if isinstance(time, str) else time
        self.server.now = pd.Timestamp(self._now)

    def on(self, time, action):
        self.events.append((at(time), action))
        self.events.sort(key=lambda event: event[0])

    def sleep_until(self, moment):
        self.set(max(moment, self.now()))
        while self.events and self.events[0][0] <= self.now():
            self.events.pop(0)[1]()

    def run(self, flags="--source kite", end=f"{DAY} 09:40", expect=0, results=None):
        """`results` are written "at the end", "always" as in a real run, or by default never."""
        words = ["paper", "--data-dir=market", "--every=5m", "--end", end, *flags.split()]
        with pytest.MonkeyPatch.context() as patch:
            if results != "always":
                words += QUICK
                patch.setattr("app.paper.publisher.Publisher.refresh", lambda *_, **__: None)
            if results is None:
                patch.setattr("app.paper.publisher.Publisher.finish", lambda _: None)
            code = main(words)
        self.out, self.err = self.capsys.readouterr()
        assert code == expect, self.out + self.err
        return self.out

    def verifies(self, *flags):
        return main(["paper", "verify", "live", *flags]) == 0


def entries(kind, path=JOURNAL):
    every = (json.loads(line)["entry"] for line in path.read_text("utf-8").splitlines())
    return [entry for entry in every if entry["kind"] == kind]


def ticks():
    """The trade log, by each tick's time of day."""
    rows = log("live", "trade_log")
    return rows.set_index(rows["timestamp"].dt.strftime("%H:%M"))


def missed():
    return ticks().query("status == 'missed'").index.tolist()


def journalled_bars():
    rows = [
        bar for entry in entries("bars") if entry["index"] == "BANKNIFTY" for bar in entry["bars"]
    ]
    return sorted((datetime.fromisoformat(time), *prices) for time, *prices in rows if DAY in time)


def true_bars(until="09:39"):
    bars = synthetic_bars("BANKNIFTY", "minute", DAY, DAY)
    return list(bars[bars["datetime"] <= at(until)][["datetime", *PRICES]].itertuples(False, None))
