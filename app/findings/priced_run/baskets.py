"""A run of baskets, which chose its own contracts."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from app.accounting import ContractSource, Statement
from app.accounting.baskets import BasketAccount, open_basket_account
from app.findings.priced_run.base import PricedRun
from app.findings.rows import Rows
from app.market.session import Floats
from app.models import BasketPlan
from app.results import RECORD_DIR, Run
from app.settings.verdict import VerdictSettings


@dataclass(frozen=True)
class PricedBaskets(PricedRun):
    account: BasketAccount

    @classmethod
    def of(
        cls, run: Run, settings: VerdictSettings, contracts: ContractSource | None
    ) -> "PricedBaskets":
        log, record = run.basket_log, run.out_dir / RECORD_DIR
        account = open_basket_account(
            settings, run.info.index, log, run.prices, record=record, source=contracts
        )
        baselines: dict[str, Statement] = {}
        if run.habit_log is not None:
            baselines["habit"] = account.price(run.habit_log)
        return cls(run, settings, account, account.price(log), baselines)

    @property
    def habit(self) -> str | None:
        """The baseline's basket and its time of entry, in words."""
        if self.run.habit_log is None or (plans := plans_of(self.run.habit_log)).empty:
            return None
        return f"every day at {plans.index[0]:%H:%M}, {plans.iloc[0]}"

    def _risked(self, entered: Rows) -> Floats:
        return self.ledger["risked_inr"].to_numpy(float)

    def _priced_at_latest_rates(self) -> Statement:
        return self.account.at_latest_rates().price(self.run.basket_log)


def plans_of(basket_log: pd.DataFrame) -> "pd.Series[Any]":
    """Each BasketPlan that asked for a change, by its tick."""
    rows = basket_log[basket_log["event"] == "plan"]
    plans = [BasketPlan.model_validate_json(text) for text in rows["note"]]
    return pd.Series(dict(zip(rows["event_time"], plans, strict=True)), dtype=object)
