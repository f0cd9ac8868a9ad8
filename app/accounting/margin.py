"""An estimate of the margin that a basket needs. The exchange's own model, SPAN, is not run."""

from collections.abc import Sequence
from datetime import date
from functools import partial

from app.accounting.costs import Rates, load_rates
from app.models.rules import Holding, Limits
from app.settings.verdict import TradingSettings


def limits_for(index: str, settings: TradingSettings) -> Limits:
    rates = load_rates(settings.rates)
    rates.require_index(index)
    return Limits(settings.capital, settings.daily_loss, partial(margin, rates))


def margin(rates: Rates, held: Sequence[Holding], index_price: float, day: date) -> float:
    """The worst loss in a large move, plus a share of each future's and sold option's exposure."""
    exposure, expiry_day = (
        index_price * float(rates.on(item, day)) / 100
        for item in ("margin_exposure_pct", "margin_expiry_day_pct")
    )
    total = worst_loss(rates, held, index_price, day)
    for contract, units, _ in held:
        if not contract.strike:
            total += abs(units) * exposure
        elif units < 0:
            total -= units * (exposure + (expiry_day if contract.expiry == day else 0))
    return round(total, 2)


def worst_loss(rates: Rates, held: Sequence[Holding], index_price: float, day: date) -> float:
    """Rupees lost at expiry, with the index anywhere within the table's move of its price."""
    move = index_price * float(rates.on("margin_move_pct", day)) / 100

    def profit(at: float) -> float:
        total = 0.0
        for contract, units, price in held:
            above = at - contract.strike
            worth = {"CE": max(above, 0), "PE": max(-above, 0)}
            total += units * (worth.get(contract.kind, price + at - index_price) - price)
        return total

    # The payoff is straight between strikes, so its lowest point is at a strike or at an end.
    strikes = [one.strike for one, _, _ in held if abs(one.strike - index_price) < move]
    return max(0.0, -min(map(profit, [index_price - move, *strikes, index_price + move])))
