"""What the strategy's orders cost as futures, in index points and in rupees.

The strategy holds one unit of each index, but futures come in lots of unequal size. So each order
is priced as whole lots, and its cost in points is that over its units.
"""

from dataclasses import dataclass

import numpy as np

from app.accounting.costs import load_rates
from app.market.session import Floats
from app.pairs.pnl import Holdings
from app.settings.verdict import VerdictSettings

INDICES = ("NIFTY", "BANKNIFTY")


@dataclass(frozen=True, eq=False)
class Costs:
    items: dict[str, Floats]  # points for each trade, both legs together
    # The same trades in whole lots of each future, which is not one unit for one.
    gross_inr: float
    costs_inr: float
    lot_sizes: list[list[int]]  # each (NIFTY, BANKNIFTY) pair of lot sizes traded, in order

    @property
    def points(self) -> Floats:
        return np.asarray(sum(self.items.values()))


def costs_of(holdings: Holdings, settings: VerdictSettings) -> Costs:
    """For the strategy's own trades, in which entries and exits take turns."""
    rates, prices, orders = load_rates(settings.rates), holdings.prices, holdings.orders
    days, fills = prices.time[holdings.fill_bars], prices.closes[holdings.fill_bars]
    entered = days[np.arange(len(days)) // 2 * 2]  # an exit closes what its entry opened
    lots = np.column_stack([rates.lot_size(index, entered) for index in INDICES])
    units = lots * settings.lots

    legs = [
        rates.charges(days, orders[:, n] > 0, fills[:, n], units[:, n], index=index, lot=lots[:, n])
        for n, index in enumerate(INDICES)
    ]
    rupees = {item: np.column_stack([leg[item] for leg in legs]) for item in legs[0]}
    slippage = [rates.slippage(index, "index", fills[:, leg]) for leg, index in enumerate(INDICES)]
    points = np.column_stack(slippage) if settings.slippage is None else settings.slippage
    rupees["slippage"] = units * points  # every order is a market order
    still_held = (holdings.targets * units)[-1:] * prices.closes[-1]
    return Costs(
        items={item: (cost / units).sum(axis=1) for item, cost in rupees.items()},
        gross_inr=round(float(still_held.sum() - (orders * units * fills).sum()), 2),
        costs_inr=round(float(sum(cost.sum() for cost in rupees.values())), 2),
        lot_sizes=[list(pair) for pair in dict.fromkeys(map(tuple, lots.astype(int).tolist()))],
    )
