"""A run priced in rupees beside its baselines: what the metrics and the report are drawn from."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.accounting import (
    Account,
    ContractSource,
    Marks,
    Statement,
    Thinking,
    dates,
    direction,
    load_rates,
    signals_of,
)
from app.config import Instrument, VerdictSettings, fitted_to_run
from app.findings.bill import daily_bill
from app.findings.luck import CoinFlips
from app.findings.opposite import mirrored, replayed
from app.findings.profit import PAST_THE_STOP
from app.findings.rows import Rows, bar_rows
from app.findings.track_record import TrackRecord
from app.market.session import Floats, Times
from app.models import BasketPlan
from app.results import RECORD_DIR, Run

# Does a piece of work, or recalls its result by name. A sweep's cells share their baselines so.
Once = Callable[[str, Callable[[], Statement]], Statement]


def every_time(name: str, work: Callable[[], Statement]) -> Statement:
    return work()


@dataclass(frozen=True)
class SignalSets:
    """Every set of signals that a verdict prices. They are the same for each instrument."""

    own: pd.DataFrame
    replayed: pd.DataFrame
    mirrored: pd.DataFrame
    rules: pd.DataFrame | None  # None where the rules made the run itself

    @classmethod
    def of(cls, run: Run, marks: Marks) -> "SignalSets":
        own = signals_of(run.signal_log, marks)
        rules = None if run.baseline_log is None else signals_of(run.baseline_log, marks)
        return cls(own, replayed(own, run), mirrored(own), rules)

    def timed(self, thinking: Thinking) -> list[tuple[pd.DataFrame, Thinking]]:
        """Pair each set with its thinking time. The rules are code, whoever decided the run."""
        sets = [(signals, thinking) for signals in (self.own, self.replayed, self.mirrored)]
        return sets if self.rules is None else [*sets, (self.rules, Thinking())]


@dataclass(frozen=True)
class PricedRun:
    """The whole of a run, or after `between`, the trades entered on some of its days."""

    run: Run
    settings: VerdictSettings
    account: Account
    thinking: Thinking
    whole: Statement  # of the whole run
    baselines: dict[str, Statement]  # likewise, by name: "rules" or "habit"
    signals: SignalSets | None = None  # None for baskets
    once: Once = every_time
    first_day: np.datetime64 | None = None  # of the entries that count; None sets no limit
    last_day: np.datetime64 | None = None

    @cached_property
    def statement(self) -> Statement:
        return self._own_part(self.whole)

    @cached_property
    def trades(self) -> pd.DataFrame:
        """The trades taken. One on a signal also has what its other side would have made."""
        trades = self.statement.trades
        if self.signals is None:
            return trades

        def of_each(table: pd.DataFrame, column: str) -> NDArray[Any]:
            return table.set_index("trade_id")[column].reindex(trades["trade_id"]).to_numpy()

        def net_of(other_side: pd.DataFrame) -> NDArray[Any]:
            taken = other_side[other_side["trade_id"].isin(trades["trade_id"])]
            other = self.account.price(taken, self.thinking, limits=False)
            # A replay that is over before its order goes out is no trade, and costs nothing.
            unsent = other.declined["trade_id"][other.declined["cause"] == "too short"]
            return np.where(trades["trade_id"].isin(unsent), 0.0, of_each(other.trades, "net_inr"))

        # The other side of a call is a put, which has prices of its own.
        in_options = self.settings.trade == "option"
        negated = trades["net_inr"] - 2 * trades["gross_inr"]
        return trades.assign(
            opposite_inr=net_of(self.signals.replayed),
            opposite_exit_time=of_each(self.signals.replayed, "exit_time"),
            mirrored_inr=net_of(self.signals.mirrored) if in_options else negated,
        )

    @cached_property
    def marks(self) -> Marks:
        """A trade held over `last_day` stays whole, so the days go on until it has closed."""
        marks = self.account.marks
        if self.last_day is None:
            return marks[self._counts(marks.days)]
        parts = [self.statement, *map(self._own_part, self.baselines.values())]
        end = np.concatenate([[self.last_day], *(dates(one.changes["day"]) for one in parts)])
        held_over = (marks.days > self.last_day) & (marks.days <= end.max())
        return marks[self._counts(marks.days) | held_over]

    @cached_property
    def ticks(self) -> pd.DataFrame:
        """The rows of trade_log from `first_day` to `last_day`."""
        log = self.run.trade_log
        return log[self._counts(dates(log["timestamp"]))]

    @cached_property
    def daily_pnl(self) -> Floats:
        return self.statement.daily_pnl(self.marks)

    @cached_property
    def baseline_daily_pnl(self) -> dict[str, Floats]:
        """The daily P&L of buy and hold, and then of each of `baselines`."""
        daily = {n: self._own_part(one).daily_pnl(self.marks) for n, one in self.baselines.items()}
        held = self.hold_statement.daily_pnl(self.account.marks)
        return {"buy_and_hold": self._on_own_days(held), **daily}

    @cached_property
    def hold_statement(self) -> Statement:
        """Buy and hold. For a part of a run the index is bought anew.

        A contract is not, as that would need bars that the record does not keep.
        """
        account = self.account
        if self.settings.trade in ("index", "basket"):
            ticks = account.ticks[np.isin(dates(account.ticks["timestamp"]), self.marks.days)]
            account = replace(account, settings=replace(self.settings, trade="index"), ticks=ticks)
        return self.once(f"holding from {self.first_day} to {self.last_day}", account.buy_and_hold)

    @cached_property
    def track_record(self) -> TrackRecord:
        days = self.marks.days
        bill = self._on_own_days(daily_bill(self.run, self.settings, self.account.marks.days))
        entered = np.searchsorted(days, dates(self.trades["entry_time"]))
        risked = np.zeros(len(days))
        np.maximum.at(risked, entered, self._risked(entered))
        open_ended = self.run.info.mode != "backtest"
        return TrackRecord(self.trades, days, self.daily_pnl, bill, risked, open_ended)

    @property
    def flips(self) -> CoinFlips | None:
        return self.track_record.flips

    @cached_property
    def at_latest_rates(self) -> Statement:
        """The same trades, had they paid today's charges. Signals also get today's lot."""
        return self._own_part(self.account.at_latest_rates(self.whole))

    def between(self, first: np.datetime64 | None, last: np.datetime64 | None) -> "PricedRun":
        """Keep the trades that were entered from `first` to `last`. None sets no limit."""
        firsts = [day for day in (first, self.first_day) if day is not None]
        lasts = [day for day in (last, self.last_day) if day is not None]
        return replace(self, first_day=max(firsts, default=None), last_day=min(lasts, default=None))

    def priced_in(self, instrument: Instrument, contracts: ContractSource | None) -> "PricedRun":
        """Price the same signals in another instrument."""
        settings = replace(self.settings, trade=instrument)
        other = price_run(self.run, settings, contracts, self.signals)
        return other.between(self.first_day, self.last_day)

    def _risked(self, entered: Rows) -> Floats:
        """The most that each trade stood to lose. `entered` has the number of its day.

        For a signal, that is the way to its widest stop, or the index's widest day so far if less.
        """
        trades, log = self.trades, self.run.signal_log
        if self.signals is None:
            # This loss already assumes that no stop fills, so the test need not add to it.
            return np.asarray(trades["risked_inr"] / PAST_THE_STOP, float)
        stops = (direction(log) * log["stop"]).groupby(log["trade_id"]).min()
        widest = direction(trades) * trades["entry_price"] - stops[trades["trade_id"]].to_numpy()
        moves = _widest_moves(self.run.bars, self.marks)[entered]
        return np.asarray(np.minimum(widest.to_numpy(float), moves) * trades["units"], float)

    def _counts(self, days: Times) -> NDArray[np.bool_]:
        counts = np.ones(len(days), bool)
        if self.first_day is not None:
            counts &= days >= self.first_day
        if self.last_day is not None:
            counts &= days <= self.last_day
        return counts

    def _own_part(self, whole: Statement) -> Statement:
        if self.first_day is None and self.last_day is None:
            return whole
        part = whole.where(self._counts(dates(whole.trades["entry_time"])))
        declined = part.declined[self._counts(dates(part.declined["entry_time"]))]
        return replace(part, declined=declined)

    def _on_own_days(self, by_day_of_the_run: Floats) -> Floats:
        return by_day_of_the_run[np.isin(self.account.marks.days, self.marks.days)]


def price_run(
    run: Run,
    settings: VerdictSettings,
    contracts: ContractSource | None = None,
    signals: SignalSets | None = None,
    once: Once = every_time,
) -> PricedRun:
    """Price a run in the instrument of `settings`.

    Args:
        run: the run to price.
        settings: the instrument, size and costs. Baskets are priced as such by default.
        contracts: where to read contract bars. None uses those in the run's record.
        signals: the run's, if they have been worked out already.
        once: shares the baselines among runs with the same bars, ticks and settings.
    """
    settings = fitted_to_run(settings, run.settings, run.info.mode)
    account, thinking = account_of(run, settings), thinking_of(run, settings.thinking_time)
    record, baseline = run.out_dir / RECORD_DIR, run.baseline_log
    if run.info.baskets:
        own = account.price_baskets(run.basket_log)
        habit = (
            {} if baseline is None or baseline.empty else {"habit": account.price_baskets(baseline)}
        )
        account = account.with_legs(own.ledger, contracts, record)
        return PricedRun(run, settings, account, thinking, own, habit)
    signals = signals or SignalSets.of(run, account.marks)
    account = account.with_contracts(*signals.timed(thinking), source=contracts, record=record)
    own = account.price(signals.own, thinking)
    if account.stores:  # each run's record must get the contract bars that its baselines read
        once = every_time
    rules = own if signals.rules is None else once("rules", partial(account.price, signals.rules))
    return PricedRun(run, settings, account, thinking, own, {"rules": rules}, signals, once)


def account_of(run: Run, settings: VerdictSettings) -> Account:
    """Open the run's account, with no contract's bars yet."""
    rates = load_rates(settings.rates)
    rates.require_index(run.info.index)
    missing = sorted(map(date.fromisoformat, run.info.missing_days))
    leaves_before = missing if run.info.leaves_before_missing_days else []
    # A paper run's orders fill only on the bars that have come so far.
    bars = run.bars if run.order_bars is None or run.latest else run.order_bars
    return Account(settings, run.info.index, rates, run.prices, bars, {}, leaves_before)


def thinking_of(run: Run, given_minutes: int | None) -> Thinking:
    """Work out when the decider was thinking, from the stored time of its calls."""
    ticks = run.trade_log[run.trade_log["asked"]]
    starts = ticks["timestamp"].to_numpy("datetime64[m]")
    if run.info.mode != "backtest":  # it has its real times
        ends = ticks["effective_at"].to_numpy("datetime64[m]")
        usual = math.ceil(np.median((ends - starts).astype(int))) if len(starts) else 1
        return Thinking(usual, starts.tolist(), ends.tolist())
    seconds: dict[str, float] = defaultdict(float)
    for call in run.calls:
        seconds[call.tag] += call.latency_s
    measured = math.ceil(np.median(list(seconds.values())) / 60) if seconds else 1
    if (minutes := given_minutes or measured) <= 1:
        return Thinking()  # every order waits a minute anyway
    if run.info.agent:  # at its other ticks it was only code
        starts = starts[np.isin(starts, np.array(list(seconds), starts.dtype))]
    return Thinking(minutes, starts.tolist(), (starts + minutes).tolist())


def plans_of(basket_log: pd.DataFrame) -> "pd.Series[Any]":
    """Read each BasketPlan that asked for a change, by its tick."""
    rows = basket_log[basket_log["event"] == "plan"]
    plans = [BasketPlan.model_validate_json(text) for text in rows["note"]]
    return pd.Series(dict(zip(rows["event_time"], plans, strict=True)), dtype=object)


def _widest_moves(bars: pd.DataFrame, marks: Marks) -> Floats:
    """Give each day the index's widest daily range so far, counting the night before."""
    first, end = (bar_rows(bars, pd.Series(days)) for days in (marks.days, marks.days + 1))
    high, low = bars["high"].to_numpy(), bars["low"].to_numpy()
    before = np.append(marks.first[:1], marks.last[:-1])
    ranges = [
        high[start:stop].max(initial=close) - low[start:stop].min(initial=close)
        for start, stop, close in zip(first, end, before, strict=True)
    ]
    return np.maximum.accumulate(np.array(ranges, dtype=float))
