"""Our fills beside backtesting.py's, for the same orders."""

from dataclasses import replace

import pandas as pd
import pytest

from app import simulator
from benchmarks import fills
from benchmarks.fills import RULES, SAME, UNEXPLAINED, UNFILLED, Fill, RoundTrip
from benchmarks.peer import place
from tests.support.paths import SAMPLE

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["2024-01-31", pytest.param(None, marks=pytest.mark.long)])
def on_nse(request, nse_2024, tmp_path_factory):
    """January, or all the days."""
    books = [
        fills.book_of(nse_2024, decider, tmp_path_factory.mktemp("run"), request.param)
        for decider in fills.DECIDERS.values()
    ]
    return [(book, place(book.bars, book.orders)) for book in books]


def test_every_difference_on_real_bars_follows_from_a_fill_rule(on_nse):
    counts = [fills.tally(fills.trace(book, theirs)) for book, theirs in on_nse]
    assert all(count[SAME] > 10 for count in counts)
    assert set(counts[0] + counts[1]) <= {SAME, UNFILLED, *RULES}


@pytest.mark.long
@pytest.mark.parametrize("on_nse", [None], indirect=True)
def test_every_fill_rule_is_needed(on_nse):
    counts = [fills.tally(fills.trace(book, theirs)) for book, theirs in on_nse]
    assert set(RULES) <= set(counts[0] + counts[1])


def moved(fill, bars=0, points=0):
    return Fill(fill.bar + bars, fill.price + points)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda trip: RoundTrip(moved(trip.entry, points=0.05), trip.exit),
        lambda trip: RoundTrip(moved(trip.entry, bars=1), trip.exit),
        lambda trip: RoundTrip(trip.entry, moved(trip.exit, points=0.05)),
        lambda trip: RoundTrip(trip.entry, moved(trip.exit, bars=1)),
        lambda trip: RoundTrip(trip.entry, None),
        lambda trip: None,
    ],
    ids=["entry price", "entry time", "exit price", "exit time", "no exit", "no trade"],
)
def test_no_rule_excuses_a_wrong_trade(on_nse, spoil):
    for book, theirs in on_nse:
        wrong = {order: spoil(trip) for order, trip in book.trades.items() if trip.exit}
        traced = fills.trace(replace(book, trades=book.trades | wrong), theirs)
        assert [order for order in wrong if UNEXPLAINED not in traced[order]] == []


def test_no_rule_excuses_a_price_of_theirs_that_the_bars_do_not_give(on_nse):
    book, theirs = on_nse[1]
    traced = fills.trace(book, theirs.assign(EntryPrice=theirs["EntryPrice"] + 0.01))
    assert all(UNEXPLAINED in traced[order] for order in theirs["Tag"])

    agreed = [order for order, rules in fills.trace(book, theirs).items() if rules == [SAME]]
    traced = fills.trace(book, theirs.assign(ExitPrice=theirs["ExitPrice"] + 0.01))
    assert all(traced[order] == [UNEXPLAINED] for order in agreed if book.trades[order].exit)


def test_a_simulator_that_fills_a_gap_at_its_level_is_caught(tmp_path, monkeypatch):
    bars = pd.read_parquet(SAMPLE / "banknifty_1m.parquet")
    bars[bars["datetime"] < "2024-01-20"].to_parquet("banknifty_1m.parquet", index=False)

    def counts(name):
        book = fills.book_of(tmp_path, fills.DECIDERS["random brackets"], tmp_path / name)
        return fills.tally(fills.trace(book, place(book.bars, book.orders)))

    sound = counts("sound")
    assert sound[SAME] > 25
    assert not sound[UNEXPLAINED]
    monkeypatch.setattr(simulator, "exit_at_open", lambda *_: None)
    assert counts("broken")[UNEXPLAINED]
