"""Our trades beside backtesting.py's for the same orders, each difference traced to a fill rule.

An entry is sent to both only where we were flat, and each side then follows the later plans by
itself. So a difference stays inside its own trade. A rule explains a difference only where the
bars show its cause, and the prices are the ones that the rule gives.
"""

import random
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from app.backtest import run_backtest
from app.config import AppConfig, LLMConfig, Paths
from app.market import View
from app.models import TradePlan
from app.results import Run, load_run
from benchmarks.measure import real_market
from benchmarks.peer import place

SAME, UNFILLED, UNEXPLAINED = "same trade", "filled by neither", "UNEXPLAINED"
RULES = {
    "entry price": "the bar opens past a limit: it fills at that open, we at the limit",
    "entry skipped": "a whole bar lies past the entry: it fills there, we wait for a touch",
    "exit while we waited": "it entered on such a bar, and left before we held for a whole bar",
    "stop on the entry bar": "we count it; it looks only from the next bar",
    "target on the entry bar": "we count one that came after the entry; it looks from the next bar",
    "unproven target": "it counts a target on a stop order's entry bar; we want proof of the order",
    "open past the target": "the bar then reaches the stop: we leave at the open, it at the stop",
}
DECIDERS = {"the rules": "rules", "random brackets": "benchmarks.fills:RandomBrackets"}


class RandomBrackets:
    """Seeded orders on both sides of the price, some so tight that one bar holds all of them."""

    def decide(self, view: View) -> TradePlan:
        dice = random.Random(str(view.time))
        side, sign = dice.choice([("long", 1), ("short", -1)])
        if dice.random() < 0.1:
            return TradePlan.no_trade("A random pause.")
        entry = view.last_price + dice.uniform(-40, 40)
        target, stoploss = (entry + way * sign * 2 ** dice.uniform(2, 9) for way in (1, -1))
        return TradePlan(
            status="Trade",
            brief_reason="A random bracket.",
            type=side,
            entry_at=round(entry, 1),
            target=round(target, 1),
            stoploss=round(stoploss, 1),
        )


class Fill(NamedTuple):
    bar: int
    price: float


class RoundTrip(NamedTuple):
    entry: Fill
    exit: Fill | None  # None while it is open


@dataclass(frozen=True)
class Book:
    """A run in backtesting.py's terms, where time is the number of a bar."""

    bars: pd.DataFrame
    orders: pd.DataFrame  # one for each tick, sent after the bar `bar`
    trades: dict[int, RoundTrip]  # ours, by the `bar` of the order that opened them

    @classmethod
    def of(cls, run: Run) -> "Book":
        ticks, stats = run.trade_log, run.stats_log
        bars = _with_opening_bars(run.bars, ticks[ticks["phase"] == "morning"])
        held = stats.drop_duplicates("timestamp", keep="last").set_index("timestamp")
        holding = held["open_position"].reindex(ticks["timestamp"], method="ffill")
        sign = ticks["type"].map({"long": 1, "short": -1}).fillna(0).astype(int)
        orders = ticks[["entry_at", "target", "stoploss", "last_price"]].assign(
            bar=bars.index.searchsorted(ticks["timestamp"]) - 1,
            sign=sign,
            valid=ticks["status"] != "invalid",
            enters=(sign != 0) & (ticks["phase"] != "closing") & ~holding.eq(True).to_numpy(),
        )
        return cls(bars, orders, _round_trips(run, bars.index, orders["bar"].to_numpy()))


def _with_opening_bars(minutes: pd.DataFrame, mornings: pd.DataFrame) -> pd.DataFrame:
    """backtesting.py acts only after a bar, so each morning's opening price becomes a bar of its
    own. The first is there twice, because it never acts on its first bar. The last close
    becomes a bar too, or the last order could not be filled."""
    bars = minutes.set_index("datetime").rename(columns=str.title)
    times = pd.DatetimeIndex(mornings["timestamp"] - pd.Timedelta(minutes=1))
    opening = pd.DataFrame(dict.fromkeys(bars.columns, mornings["last_price"].to_numpy()), times)
    last = bars[-1:].shift(1, freq="min").assign(**dict.fromkeys(bars, bars["Close"].iloc[-1]))
    return pd.concat([opening[:1].shift(-1, freq="min"), opening, bars, last]).sort_index()


def _round_trips(run: Run, times: pd.Index, sent: np.ndarray) -> dict[int, RoundTrip]:
    stats, trips = run.stats_log, {}
    mornings = set(run.trade_log.loc[run.trade_log["phase"] == "morning", "timestamp"])
    for row in stats[stats["event"].isin(["entry", "exit"])].itertuples():
        entry, leave = Fill(times.get_loc(row.entry_time), row.entry_price), None
        if row.event == "exit":
            # A flatten, or a level that the night jumped, fills at the last price before the tick.
            at_tick = row.exit_reason not in ("stoploss", "target") or row.timestamp in mornings
            leave = Fill(int(times.searchsorted(row.exit_time)) - at_tick, row.exit_price)
        trips[int(sent[sent.searchsorted(entry.bar) - 1])] = RoundTrip(entry, leave)
    return trips


def trace(book: Book, their_trades: pd.DataFrame) -> dict[int, list[str]]:
    """For each order that could open a trade: how it went, or the rules behind its differences."""
    theirs = {
        tag: RoundTrip(Fill(entered, paid), None if pd.isna(left) else Fill(int(left), got))
        for tag, entered, paid, left, got in their_trades.itertuples(index=False)
    }
    evidence = _Evidence(book)
    found = {
        order.bar: evidence.explain(order, book.trades.get(order.bar), theirs.get(order.bar))
        for order in book.orders[book.orders["enters"]].itertuples()
    }
    return {bar: [UNEXPLAINED] for bar in (*book.trades, *theirs)} | found


class _Evidence:
    """Prices here are multiplied by the order's sign, so that a short reads as a long."""

    def __init__(self, book: Book) -> None:
        self._prices = book.bars.to_numpy()
        self._orders = {order.bar: order for order in book.orders.itertuples()}

    def explain(self, order: Any, ours: RoundTrip | None, theirs: RoundTrip | None) -> list[str]:
        # Nothing excuses a trade of ours that is not the one which our own rules give.
        entry = self._first_touch(order)
        leave, standing = self._way_out(order, entry.bar) if entry else (None, order)
        if ours != (entry and RoundTrip(entry, leave)) or (ours and not theirs):
            return [UNEXPLAINED]
        if ours == theirs:
            return [SAME if ours else UNFILLED]
        rules = []
        if entry != theirs.entry:
            rules.append(self._entry_rule(order, entry, theirs.entry))
        if ours and ours.exit != theirs.exit:
            rules.append(self._exit_rule(order, standing, ours, theirs))
        return rules

    def _bar(self, bar: int, sign: int) -> tuple[float, float, float, float]:
        """The open, the worst price, the best price and the close."""
        open_, high, low, close = sign * self._prices[bar]
        return open_, min(high, low), max(high, low), close

    def _first_touch(self, order: Any) -> Fill | None:
        for bar in range(order.bar + 1, len(self._prices)):
            if self._prices[bar, 2] <= order.entry_at <= self._prices[bar, 1]:
                return Fill(bar, order.entry_at)
            if bar in self._orders:
                break
        return None

    def _way_out(self, order: Any, entered: int) -> tuple[Fill | None, Any]:
        """Our exit, worked out bar by bar without the simulator, and the order that then stood."""
        sign = order.sign
        for bar in range(entered, len(self._prices)):
            open_, worst, best, close = self._bar(bar, sign)
            stop, target = sign * order.stoploss, sign * order.target
            if bar > entered and not stop < open_ < target:
                return Fill(bar, sign * open_), order
            if worst <= stop:
                return Fill(bar, order.stoploss), order
            proven = bar > entered or open_ <= sign * order.entry_at or close >= target
            if best >= target and proven:
                return Fill(bar, order.target), order
            if (later := self._orders.get(bar)) and later.valid:
                if later.sign != sign:
                    return Fill(bar, sign * close), order
                order = later
        return None, order

    def _entry_rule(self, order: Any, ours: Fill | None, theirs: Fill) -> str:
        open_ = self._prices[theirs.bar, 0]
        came_from = np.sign(order.last_price - order.entry_at) or order.sign
        jumped = np.sign(order.entry_at - open_) == came_from
        its_price = open_ if came_from == order.sign else order.entry_at  # a limit, or a stop order
        if not jumped or theirs.price != its_price or (ours and ours.bar < theirs.bar):
            return UNEXPLAINED
        return "entry price" if ours and ours.bar == theirs.bar else "entry skipped"

    def _exit_rule(self, order: Any, standing: Any, ours: RoundTrip, theirs: RoundTrip) -> str:
        sign, entered = order.sign, ours.entry.bar
        held_on = theirs.exit is None or theirs.exit.bar > entered or self._flattened(theirs.exit)
        if held_on and ours.exit == (entered, order.stoploss):
            return "stop on the entry bar"
        if held_on and ours.exit == (entered, order.target):
            return "target on the entry bar"
        if theirs.exit is None:
            return UNEXPLAINED

        left, price = theirs.exit.bar, sign * theirs.exit.price
        levels = standing if left > entered else order
        stop, target = sign * levels.stoploss, sign * levels.target
        open_, worst, best, _ = self._bar(left, sign)
        at_stop = worst <= stop and price == min(open_, stop)
        at_target = worst > stop and best >= target and price == max(open_, target)
        if left > entered:
            both = at_stop and open_ >= target and ours.exit == (left, sign * open_)
            return "open past the target" if both else UNEXPLAINED
        if theirs.entry.bar < entered:
            return "exit while we waited" if at_stop or at_target else UNEXPLAINED
        return "unproven target" if at_target else UNEXPLAINED

    def _flattened(self, fill: Fill) -> bool:
        return fill.bar in self._orders and fill.price == self._prices[fill.bar, 3]


def tally(traced: dict[int, list[str]]) -> Counter[str]:
    return Counter(rule for rules in traced.values() for rule in rules)


def book_of(data_dir: Path, decider: str, out_dir: Path, end: str | None = None) -> Book:
    light = {"end": end, "excel": False, "report": False}
    run_backtest(AppConfig(Paths(data_dir, out_dir), LLMConfig(), decider, **light))
    return Book.of(load_run(out_dir))


def report(title: str, traced: dict[int, list[str]]) -> None:
    counts = tally(traced)
    alike = counts[SAME] + counts[UNFILLED]
    print(
        f"{title}: {len(traced):,} entry orders; {counts[SAME]:,} same trades, "
        f"{counts[UNFILLED]:,} filled by neither, {len(traced) - alike:,} differ, "
        f"{counts[UNEXPLAINED]:,} unexplained (target: 0)"
    )
    for rule in filter(counts.get, RULES):
        print(f"  {counts[rule]:>6,}  {rule}: {RULES[rule]}")
    if counts[UNEXPLAINED]:
        raise SystemExit("Some differences from backtesting.py follow from no fill rule.")


def main() -> None:
    data, name = real_market()
    for title, decider in DECIDERS.items():
        with tempfile.TemporaryDirectory() as scratch:
            book = book_of(data, decider, Path(scratch))
        traced = trace(book, place(book.bars, book.orders))
        report(f"fills beside backtesting.py, {title} on {name}", traced)


if __name__ == "__main__":
    main()
