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
    "entry price": "the bar opens past the entry: it fills at the open, we at the entry",
    "entry skipped": "a whole bar lies past the entry: it fills at the open, we wait for a touch",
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
    own. The first is there twice, because it never acts on its first bar."""
    bars = minutes.set_index("datetime").rename(columns=str.title)
    times = pd.DatetimeIndex(mornings["timestamp"] - pd.Timedelta(minutes=1))
    opening = pd.DataFrame(dict.fromkeys(bars.columns, mornings["last_price"].to_numpy()), times)
    return pd.concat([opening[:1].shift(-1, freq="min"), opening, bars]).sort_index()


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
        self._orders, self._sent = book.orders, book.orders["bar"].to_numpy()

    def explain(self, order: Any, ours: RoundTrip | None, theirs: RoundTrip | None) -> list[str]:
        if ours == theirs:
            return [SAME if ours else UNFILLED]
        if theirs is None:
            return [UNEXPLAINED]
        rules = []
        if ours is None or ours.entry != theirs.entry:
            rules.append(self._entry_rule(order, ours and ours.entry, theirs.entry))
        if ours and ours.exit != theirs.exit:
            rules.append(self._exit_rule(order, ours, theirs))
        return rules

    def _bar(self, bar: int, sign: int) -> tuple[float, float, float, float]:
        """The open, the worst price, the best price and the close."""
        open_, high, low, close = sign * self._prices[bar]
        return open_, min(high, low), max(high, low), close

    def _entry_rule(self, order: Any, ours: Fill | None, theirs: Fill) -> str:
        open_ = self._prices[theirs.bar, 0]
        came_from = np.sign(order.last_price - order.entry_at) or order.sign
        if theirs.price != open_ or np.sign(order.entry_at - open_) != came_from:
            return UNEXPLAINED
        expires = self._sent[min(order.Index + 1, len(self._sent) - 1)]
        high, low = self._prices[order.bar + 1 : expires + 1, 1:3].T
        touches = order.bar + 1 + np.flatnonzero((low <= order.entry_at) & (order.entry_at <= high))
        if ours != (Fill(touches[0], order.entry_at) if len(touches) else None):
            return UNEXPLAINED
        return "entry price" if ours and ours.bar == theirs.bar else "entry skipped"

    def _exit_rule(self, order: Any, ours: RoundTrip, theirs: RoundTrip) -> str:
        sign, entered = order.sign, ours.entry.bar
        entry, target, stop = sign * order.entry_at, sign * order.target, sign * order.stoploss
        open_, worst, best, close = self._bar(entered, sign)
        at_stop, at_target = Fill(entered, order.stoploss), Fill(entered, order.target)
        reached, proven = worst > stop and best >= target, open_ <= entry or close >= target
        due = at_stop if worst <= stop else at_target if reached and proven else None
        if due != (ours.exit if ours.exit in (at_stop, at_target) else None):
            return UNEXPLAINED
        if theirs.exit is None or theirs.exit.bar > entered or self._flattened(theirs.exit):
            if due:
                return "stop on the entry bar" if due == at_stop else "target on the entry bar"
        elif theirs.entry.bar < entered:
            first, low, high, _ = self._bar(theirs.exit.bar, sign)
            level = min(first, stop) if low <= stop else max(first, target) if high >= target else 0
            return "exit while we waited" if sign * theirs.exit.price == level else UNEXPLAINED
        elif reached and not proven and sign * theirs.exit.price == max(open_, target):
            return "unproven target"
        return self._later_exit_rule(sign, ours.exit, theirs.exit)

    def _flattened(self, fill: Fill) -> bool:
        return fill.bar in self._sent and fill.price == self._prices[fill.bar, 3]

    def _later_exit_rule(self, sign: int, ours: Fill | None, theirs: Fill | None) -> str:
        if ours is None or theirs is None or ours.bar != theirs.bar:
            return UNEXPLAINED
        standing = self._orders[(self._sent < ours.bar) & self._orders["valid"]].iloc[-1]
        open_, worst, _, _ = self._bar(ours.bar, sign)
        both = open_ >= sign * standing["target"] and worst <= sign * standing["stoploss"]
        priced = (sign * ours.price, theirs.price) == (open_, standing["stoploss"])
        return "open past the target" if both and priced else UNEXPLAINED


def tally(traced: dict[int, list[str]]) -> Counter[str]:
    return Counter(rule for rules in traced.values() for rule in rules)


def book_of(data_dir: Path, decider: str, out_dir: Path) -> Book:
    light = {"checkpoint_interval": 60.0, "excel": False, "report": False}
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
