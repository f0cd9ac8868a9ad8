"""Two level days with a small synthetic chain, and a decider that follows a script."""

from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np

from app.engine import Engine
from app.market.chain import Bar, Chain, ChainDay
from app.market.clock import ticks_of
from app.models import BasketPlan, Declined, Fill, Rules
from app.models.instruments import Contract
from tests.support.markets import data_of, level_bars

MONDAY, TUESDAY, THURSDAY = date(2024, 1, 1), date(2024, 1, 2), date(2024, 1, 4)
LOT = 10
CALL = Contract("BANKNIFTY", THURSDAY, "CE", 1000.0)
PUT = Contract("BANKNIFTY", THURSDAY, "PE", 1000.0)
INDEX = data_of(banknifty_1m=level_bars(MONDAY, TUESDAY, price=1000.0)).market()
TICKS = ticks_of(INDEX.minutes.time, INDEX.calendar)


def when(text):
    """ "10:15" is on Monday, and "Tue 10:15" on Tuesday."""
    day = TUESDAY if text.startswith("Tue") else MONDAY
    return datetime.fromisoformat(f"{day} {text[-5:]}")


def bars_of(changes=(), silent=(), price=100.0):
    """A bar for each minute. A change is a new level, or one bar's (open, high, low, close)."""
    changes, bars = {when(at): to for at, to in dict(changes).items()}, []
    for time in INDEX.minutes.time.tolist():
        change = changes.get(time, price)
        prices = change if isinstance(change, tuple) else (change,) * 4
        price = prices[-1]
        if not any(when(first) <= time <= when(last) for first, last in silent):
            bars.append(Bar(time, *prices, volume=1000.0, open_interest=1000.0 + len(bars)))
    return bars


def market_of(contracts, index=INDEX, **options):
    def read(day):
        rows = [
            (code, bar)
            for code, bars in enumerate(contracts.values())
            for bar in bars
            if bar.time.date() == day
        ]
        if not rows:
            return ChainDay()
        codes, bars = zip(*rows, strict=True)
        columns = dict(zip(Bar._fields, map(np.array, zip(*bars, strict=True)), strict=True))
        columns["time"] = columns["time"].astype("datetime64[s]")
        return ChainDay(tuple(contracts), np.array(codes), columns)

    expiries = {}
    for contract, bars in contracts.items():
        seen = expiries.setdefault("future" if contract.kind == "FUT" else "option", {})
        if bars:
            seen[contract.expiry] = min(bars[0].time, seen.get(contract.expiry, datetime.max))
    chain = Chain("BANKNIFTY", read, expiries, lambda day: 100.0, lambda *_: LOT, **options)
    return replace(index, chain=chain)


class Session:
    def __init__(self, plans, call=None, put=None, market=None, ticks=TICKS, **rules):
        self.market = market or market_of({CALL: call or bars_of(), PUT: put or bars_of()})
        self.plans, self.views, self.steps = {when(at): p for at, p in plans.items()}, {}, []
        self.book = Engine(self.market, self, Rules(**rules)).run(ticks, self.steps.append)
        self.events = [event for step in self.steps for event in step.events]
        self.filled = [event for event in self.events if isinstance(event, Fill)]
        self.declined = [event.why for event in self.events if isinstance(event, Declined)]

    def decide(self, view):
        self.views[_short(view.time)] = view
        plan = self.plans.get(view.time, BasketPlan.keep())
        return plan(view) if callable(plan) else plan

    @property
    def fills(self):
        return [
            (_short(fill.time), fill.order.side, fill.order.contract.kind, fill.price)
            for fill in self.filled
        ]

    @property
    def reasons(self):
        return [fill.order.reason for fill in self.filled if not fill.order.opens]


def _short(time):
    return f"{time:%a %H:%M}" if time - when("00:00") > timedelta(days=1) else f"{time:%H:%M}"
