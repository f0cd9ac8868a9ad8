"""An estimate of the margin that a basket needs. The exchange's own model, SPAN, is not run."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import NamedTuple

from app.accounting.costs import Rates, load_rates
from app.config import TradingSettings
from app.models.state import Holding, Limits


class _Shares(NamedTuple):
    """One day's margin rates. Each field is an item of rates.toml, as a share of 1."""

    move: float
    exposure: float
    far: float
    far_exposure: float
    expiry_day: float
    calendar: float
    expiry_day_offset: float


class Margin:
    """Works out the margin of what is held, with the index at some price, on some day."""

    def __init__(self, rates: Rates) -> None:
        def shares_on(day: date) -> _Shares:
            return _Shares(
                *(float(rates.on(f"margin_{n}_pct", day)) / 100 for n in _Shares._fields)
            )

        self._shares = cache(shares_on)

    def __call__(self, held: Sequence[Holding], index_price: float, day: date) -> float:
        shares, groups = self._shares(day), defaultdict(list)
        for holding in held:  # only the contracts of one group can hedge each other
            groups[holding[0].expiry == day and not shares.expiry_day_offset].append(holding)
        total = 0.0
        for group in groups.values():
            move = index_price * shares.move
            spreads = (
                index_price * shares.calendar * _hedged_across_expiries(group, index_price, move)
            )
            total += max(0.0, spreads - _lowest_profit(group, index_price, move))
            total += index_price * _exposure(group, index_price, day, shares)
        return round(total, 2)

    def worst_loss(self, held: Sequence[Holding], index_price: float, day: date) -> float:
        """Rupees lost at expiry, with the index anywhere within the table's move of its price."""
        return max(0.0, -_lowest_profit(held, index_price, index_price * self._shares(day).move))


def limits_for(index: str, settings: TradingSettings) -> Limits:
    rates = load_rates(settings.rates)
    rates.require_index(index)
    items = ("move", "exposure", "far_exposure", "expiry_day", "calendar")
    most = sum(float(rates.schedules[f"margin_{item}_pct"][1].max()) for item in items) / 100
    return Limits(settings.capital, settings.daily_loss, Margin(rates), most)


def _profit(held: Sequence[Holding], index_price: float, at: float) -> float:
    """What the holdings make if the index moves from its price, and they expire with it `at`."""
    total = 0.0
    for contract, units, price in held:
        if contract.strike:
            above = at - contract.strike
            total += units * (max(above if contract.kind == "CE" else -above, 0.0) - price)
        else:
            total += units * (at - index_price)
    return total


def _lowest_profit(held: Sequence[Holding], index_price: float, move: float) -> float:
    # The payoff is straight between strikes, so its lowest point is at a strike or at an end.
    strikes = {one.strike for one, _, _ in held if abs(one.strike - index_price) < move}
    ends = index_price - move, index_price + move
    return min(_profit(held, index_price, at) for at in (*ends, *strikes))


def _hedged_across_expiries(held: Sequence[Holding], index_price: float, move: float) -> float:
    """The units of the index that some expiries are long of while others are short."""
    if len(expiries := {contract.expiry for contract, _, _ in held}) == 1:
        return 0.0
    deltas = []
    for expiry in sorted(expiries):
        own = [holding for holding in held if holding[0].expiry == expiry]
        up, down = (_profit(own, index_price, index_price + by) for by in (move, -move))
        deltas.append((up - down) / (2 * move))
    return _matched(deltas)


def _exposure(held: Sequence[Holding], index_price: float, day: date, shares: _Shares) -> float:
    """The extreme loss margin on futures and sold options, in units of the index."""
    futures = [units for contract, units, _ in held if not contract.strike]
    # A calendar spread of futures pays on a third of one side, in place of both sides.
    total = shares.exposure * (sum(map(abs, futures)) - (2 - 1 / 3) * _matched(futures))
    for contract, units, _ in held:
        if contract.strike and units < 0:
            out = (contract.strike / index_price - 1) * (1 if contract.kind == "CE" else -1)
            share = shares.far_exposure if out > shares.far else shares.exposure
            total -= units * (share + (shares.expiry_day if contract.expiry == day else 0))
    return total


def _matched(sizes: Sequence[float]) -> float:
    """How much of the long sizes is met by short ones."""
    return (sum(map(abs, sizes)) - abs(sum(sizes))) / 2
