"""One day of the chain: its candles, its last trades and its digest."""

from datetime import date, datetime, timedelta

import numpy as np

from app.market.chain import Bar, ChainDay, LastTrade, candles
from app.models.instruments import Contract

CALL, PUT = (Contract("BANKNIFTY", date(2024, 1, 10), kind, 48_000) for kind in ("CE", "PE"))


def at(minute):
    return datetime(2024, 1, 8, 9, minute)


def bar(minute, price, volume, interest):
    return Bar(at(minute), price, price + 2, price - 2, price + 1, volume, interest)


CALLS = [bar(15, 100, 15, 7), bar(19, 90, 30, 8), bar(26, 95, 45, 9), bar(30, 99, 60, 10)]


def day_of(**changes):
    bars = [CALLS[2], bar(20, 50, 75, 3), CALLS[0], CALLS[3], CALLS[1]]
    columns = dict(zip(Bar._fields, map(np.array, zip(*bars, strict=True)), strict=True))
    columns["time"] = columns["time"].astype("datetime64[s]")
    return ChainDay((CALL, PUT), np.array([0, 1, 0, 0, 0]), columns | changes)


def test_only_finished_candles_with_trades_are_given():
    assert candles(CALLS, timedelta(minutes=5), at(15), at(34)) == [
        Bar(at(15), 100, 102, 88, 91, 45, 8),
        Bar(at(25), 95, 97, 93, 96, 45, 9),
    ]


def test_the_last_trades_are_those_of_bars_that_began_earlier():
    day = day_of()
    assert day.last_trades(at(15)) == {}
    assert day.last_trades(at(20)) == {CALL: LastTrade(at(19), 91, 45, 8)}
    assert day.last_trades(at(30)) == {CALL: (at(26), 96, 90, 9), PUT: (at(20), 51, 75, 3)}


def test_the_digest_is_that_of_stored_checkpoints():
    assert day_of().digest() == day_of(stale_open=np.ones(5, bool)).digest() == 8975450571116930937
