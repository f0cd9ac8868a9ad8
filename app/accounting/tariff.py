"""What orders cost: the charges of their date, and slippage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.accounting.costs import CHARGES, Rates
from app.accounting.round_trips import PricedOrder, RoundTrip
from app.market.session import Floats

COSTS = {**CHARGES, "slippage": "Slippage"}


@dataclass(frozen=True)
class Tariff:
    rates: Rates
    slippage: float  # points
    option: bool

    def costs(self, orders: Sequence[PricedOrder], units: Floats) -> dict[str, Floats]:
        """Rupees for each of COSTS, and the `slipped_units`. A sell has negative `units`."""
        days = pd.DatetimeIndex([order.time for order in orders]).to_numpy("datetime64[D]")
        price = np.array([order.price for order in orders], float)
        filled = np.abs(units) * [order.filled for order in orders]
        slipped = filled * [order.slips for order in orders]
        # An option that is nearly worthless cannot be sold for less than nothing.
        points = np.where(units > 0, self.slippage, np.minimum(self.slippage, price))
        charges = self.rates.charges(days, units > 0, price, filled, self.option)
        return {**charges, "slippage": slipped * points, "slipped_units": slipped}

    def net(self, trip: RoundTrip, units: int, closing_price: float) -> float:
        """What a round trip makes after costs, if it closes at that price on its exit day."""
        closing = trip.closing._replace(time=trip.closing.caused, price=closing_price, filled=True)
        costs = self.costs([trip.opening, closing], trip.sign * np.array([units, -units]))
        gross = trip.sign * units * (closing_price - trip.opening.price)
        return float(gross - sum(costs[item].sum() for item in COSTS))
