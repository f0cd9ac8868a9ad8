"""A run of trade plans, whose signals on the index are priced there, in futures or in options."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from app.accounting import (
    Account,
    ContractSource,
    Marks,
    Statement,
    dates,
    direction,
    open_account,
    signals_of,
)
from app.findings.priced_run.base import PricedRun
from app.findings.priced_run.jumped import jumped_entries
from app.findings.priced_run.opposite import mirrored, replayed
from app.findings.rows import Rows, bar_rows
from app.market.session import Floats
from app.results import RECORD_DIR, Run
from app.settings.verdict import Instrument, VerdictSettings


@dataclass(frozen=True)
class SignalSets:
    """Every set of signals that a verdict prices. They are the same for each instrument."""

    own: pd.DataFrame
    replayed: pd.DataFrame
    mirrored: pd.DataFrame
    rules: pd.DataFrame

    @classmethod
    def of(cls, run: Run) -> "SignalSets":
        own = signals_of(run.stats_log, run.prices)
        rules = own
        if run.info.decider != "rules":
            rules = signals_of(run.rule_stats_log, run.prices, own_plans=False)
        return cls(own, replayed(own, run), mirrored(own), rules)


@dataclass(frozen=True)
class PricedSignals(PricedRun):
    account: Account
    signals: SignalSets = field(kw_only=True)

    @classmethod
    def of(
        cls,
        run: Run,
        settings: VerdictSettings,
        contracts: ContractSource | None,
        signals: SignalSets,
    ) -> "PricedSignals":
        account = open_account(
            settings,
            run.info.index,
            Marks.of(run.prices),
            [signals.own, signals.replayed, signals.mirrored, signals.rules],
            record=run.out_dir / RECORD_DIR,
            source=contracts,
        )
        own = account.price(signals.own)
        rules = own if signals.rules is signals.own else account.price(signals.rules)
        return cls(run, settings, account, own, {"rules": rules}, signals=signals)

    def priced_in(self, instrument: Instrument, contracts: ContractSource | None) -> PricedRun:
        other = self.of(self.run, replace(self.settings, trade=instrument), contracts, self.signals)
        return other.between(self.first_day, self.last_day)

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """The trades taken, each with what its other side would have made."""
        ledger, signals = self.statement.ledger, self.signals

        def net_of(other_side: pd.DataFrame) -> "pd.Series[float]":
            priced = self.account.price(other_side.loc[ledger.index], limits=False)
            return priced.ledger["net_inr"].reindex(ledger.index)

        # The other side of a call is a put, which has prices of its own.
        in_options = self.settings.trade == "option"
        negated = ledger["net_inr"] - 2 * ledger["gross_inr"]
        return ledger.assign(
            opposite_inr=net_of(signals.replayed),
            opposite_exit_time=signals.replayed["exit_time"].loc[ledger.index],
            mirrored_inr=net_of(signals.mirrored) if in_options else negated,
        )

    @cached_property
    def jumped(self) -> Statement:
        """The entries that never filled because a bar jumped over them, priced on the index."""
        signals = jumped_entries(self.run, self.signals.own)
        signals = signals[self._counts(dates(signals["entry_time"]))]
        return self._index_account().price(signals, limits=False)

    def _risked(self, entered: Rows) -> Floats:
        """The distance to its widest stop, or the index's widest day so far if that is less."""
        ledger, stats = self.ledger, self.run.stats_log
        to_stop = direction(stats) * (stats["entry_price"] - stats["stoploss"])
        widest = ledger["entry_time"].map(to_stop.groupby(stats["entry_time"]).max())
        moves = _widest_moves(self.run.bars, self.marks)[entered]
        return np.asarray(np.minimum(widest.to_numpy(float), moves) * ledger["units"], float)

    def _priced_at_latest_rates(self) -> Statement:
        return self.account.at_latest_rates().price(self.signals.own)


def _widest_moves(bars: pd.DataFrame, marks: Marks) -> Floats:
    """For each day, the index's widest range on any day so far, counting the night before it."""
    first, end = (bar_rows(bars, pd.Series(days)) for days in (marks.days, marks.days + 1))
    high, low = bars["high"].to_numpy(), bars["low"].to_numpy()
    before = np.append(marks.first[:1], marks.last[:-1])
    ranges = [
        high[start:stop].max(initial=close) - low[start:stop].min(initial=close)
        for start, stop, close in zip(first, end, before, strict=True)
    ]
    return np.maximum.accumulate(np.array(ranges, dtype=float))
