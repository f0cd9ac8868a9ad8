"""A run priced in rupees beside its baselines: what the metrics and the report are drawn from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from app.results import Run
from app.session import Floats
from app.verdict import ledger as ledgers
from app.verdict.costs import Rates, load_rates
from app.verdict.ledger import Marks, dates
from app.verdict.luck import CoinFlips, coin_flips
from app.verdict.opposite import opposite_trades
from app.verdict.settings import VerdictSettings


@dataclass(frozen=True)
class Study:
    run: Run
    settings: VerdictSettings
    rates: Rates
    marks: Marks
    ledger: pd.DataFrame  # with `opposite_inr`, each trade's net P&L on the other side
    rule_ledger: pd.DataFrame

    @cached_property
    def daily_pnl(self) -> Floats:
        return ledgers.daily_pnl(self.ledger, self.marks)

    @cached_property
    def hold_ledger(self) -> pd.DataFrame:
        trades = ledgers.buy_and_hold(self.marks, self.rates)
        return ledgers.price(trades, self.rates, self.settings)

    @cached_property
    def flips(self) -> CoinFlips | None:
        return flips_of(self.ledger)

    def split(self, cutoff: np.datetime64) -> tuple["Study", "Study"]:
        """The trades entered up to `cutoff`, and those after it, each with its own days.

        A trade held over the cutoff stays whole, so the earlier part lasts until it has closed.
        """
        both = (self.ledger, self.rule_ledger)
        early = [ledger[dates(ledger["entry_time"]) <= cutoff] for ledger in both]
        late = [ledger[dates(ledger["entry_time"]) > cutoff] for ledger in both]
        end = np.concatenate([[cutoff], *(dates(ledger["exit_time"]) for ledger in early)]).max()
        days = self.marks.days
        return (
            replace(self, marks=self.marks[days <= end], ledger=early[0], rule_ledger=early[1]),
            replace(self, marks=self.marks[days > cutoff], ledger=late[0], rule_ledger=late[1]),
        )


def study_run(run: Run, settings: VerdictSettings) -> Study:
    rates = load_rates(settings.rates)
    trades = ledgers.trades_of(run.stats_log, run.trade_log)
    opposite = ledgers.price(opposite_trades(trades, run), rates, settings)
    return Study(
        run,
        settings,
        rates,
        Marks.of(run.trade_log),
        ledgers.price(trades, rates, settings).assign(opposite_inr=opposite["net_inr"]),
        ledgers.price(ledgers.trades_of(run.rule_stats_log, run.trade_log), rates, settings),
    )


def flips_of(ledger: pd.DataFrame) -> CoinFlips | None:
    if ledger.empty:
        return None
    return coin_flips(ledger["net_inr"].to_numpy(float), ledger["opposite_inr"].to_numpy(float))
