"""What has changed in the charges and the lot since a run's days, and what that does to it."""

from typing import NamedTuple

from app.accounting import COSTS, Statement, dates
from app.findings.priced_run import PricedRun
from app.market.session import Floats


class Waterfall(NamedTuple):
    gross: float
    costs: dict[str, float]
    net: float


class TodaysCharges(NamedTuple):
    changes: list[str]  # clauses
    today: Waterfall


def todays_charges(priced: PricedRun) -> TodaysCharges:
    rates, days = priced.account.rates, dates(priced.trades["entry_time"])
    fills, latest, changes = priced.statement.fills, priced.at_latest_rates, []
    in_options = fills["contract"].str.endswith(("CE", "PE"))
    taxes = {"stt_pct": ("a future", ~in_options), "option_stt_pct": ("an option", in_options)}
    for item, (sold, orders) in taxes.items():
        then, now = rates.on(item, days), rates.latest().on(item, days)
        if orders.any() and (then != now).any():
            changes.append(f"STT on selling {sold} was {_span(then)}% and is {_span(now)}%")
    was, would_be = (_span(one.trades["units"].to_numpy()) for one in (priced.statement, latest))
    if was != would_be:
        changes.append(f"a trade was {was} units and would be {would_be}")
    return TodaysCharges(changes, gross_to_net(latest))


def gross_to_net(statement: Statement) -> Waterfall:
    total = statement.trades[["gross_inr", "net_inr", *COSTS]].sum()
    costs = {name: total[item] for item, name in COSTS.items()}
    return Waterfall(total["gross_inr"], costs, total["net_inr"])


def _span(values: Floats) -> str:
    return " to ".join(dict.fromkeys(f"{end:g}" for end in (values.min(), values.max())))
