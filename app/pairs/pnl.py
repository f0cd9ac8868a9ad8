"""The earnings and costs of changes of position, in index points, marked at each close.

The strategy holds one unit of each index, but futures come in lots of unequal size. So each order
is priced as whole lots, and its cost in points is that cost divided by its units.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.accounting import performance
from app.accounting.costs import load_rates
from app.config import VerdictSettings
from app.market.session import Floats
from app.pairs.prices import INDICES, Prices
from app.pairs.strategy import EXPOSURE_LIMIT, FILLS, LEGS

Figures = dict[str, Any]
Positions = NDArray[np.int64]  # one column for each leg

TITLES = {
    "total_trades_per_leg": "Changes a leg",
    "total_spread_entries": "Entries",
    "total_pnl": "P&L",
    "max_drawdown": "Max drawdown",
    "annualized_sharpe": "Sharpe",
}
PLACES = dict(zip(TITLES, (0, 0, 2, 2, 4), strict=True))


@dataclass(frozen=True, eq=False)
class Holdings:
    """Trades as they were filled."""

    prices: Prices
    targets: Positions  # for each trade, the position that it leaves
    fill_bars: NDArray[np.int64]  # for each trade, the bar at whose close it was filled
    held: Positions  # for each bar, the position that earned its move

    @classmethod
    def of(cls, trades: pd.DataFrame, prices: Prices, fill: str) -> "Holdings":
        bars = trades["bar"].to_numpy(np.int64) + FILLS[fill]
        targets = trades[list(LEGS)].to_numpy(np.int64)
        latest = np.searchsorted(bars, np.arange(len(prices)), side="right")
        fill_bars = np.maximum(bars - 1, 0)  # a user's trade at bar 0 has no close before it
        return cls(prices, targets, fill_bars, np.vstack([[0, 0], targets])[latest])

    @property
    def orders(self) -> Positions:
        return np.diff(self.targets, axis=0, prepend=0)

    @property
    def pnl(self) -> Floats:
        closes = self.prices.closes
        return np.asarray((self.held * np.diff(closes, axis=0, prepend=closes[:1])).sum(axis=1))

    def pnl_after(self, costs: Floats) -> Floats:
        """Each bar's points, less each trade's `costs` on the bar of its fill."""
        return self.pnl - np.bincount(self.fill_bars, costs, len(self.prices))

    def figures(self, cost_bps: float = 0) -> Figures:
        """The graded figures, in which each order pays `cost_bps` of each leg's value."""
        traded = (np.abs(self.orders) * self.prices.closes[self.fill_bars]).sum(axis=1)
        bars = np.flatnonzero(self.held.any(axis=1))
        notional = self.held[bars] * self.prices.closes[bars]
        exposure = np.abs(notional.sum(axis=1)) / np.abs(notional).sum(axis=1)
        breaches = bars[exposure > EXPOSURE_LIMIT]
        return {
            "total_trades_per_leg": int(np.count_nonzero(self.orders, axis=0).max()),
            "total_spread_entries": int(self.targets.any(axis=1).sum()),
            **performance_of(self.pnl_after(traded * cost_bps / 10_000), self.prices),
            "max_exposure_ratio": float(exposure.max()) if len(bars) else None,
            "exposure_breaches": len(breaches),
            "first_exposure_breach": self.prices.when(breaches[0]) if len(breaches) else None,
        }


def daily(pnl: Floats, prices: Prices) -> Floats:
    return _rounded(np.add.reduceat(pnl, prices.day_starts))


def performance_of(pnl: Floats, prices: Prices) -> Figures:
    return {
        "total_pnl": float(_rounded(pnl.sum())),
        "max_drawdown": float(_rounded(performance.drawdown(pnl.cumsum()).max())),
        "annualized_sharpe": performance.sharpe(daily(pnl, prices)),
    }


def exposure_words(figures: Figures) -> str:
    if figures["max_exposure_ratio"] is None:
        return "nothing was held"
    most = f"at most {figures['max_exposure_ratio']:.2f}"
    if not (breaches := figures["exposure_breaches"]):
        return f"{most}, within the limit of {EXPOSURE_LIMIT:.2f} on every bar held"
    return (
        f"{most}: BREACHES the limit of {EXPOSURE_LIMIT:.2f} on {breaches:,} of the bars held, "
        f"first at {figures['first_exposure_breach']}"
    )


def _rounded(points: Any) -> Floats:
    """Round a sum, as its float error would give a Sharpe to days that earned nothing."""
    return np.asarray(np.round(points, 6) + 0.0)  # adding 0.0 turns -0.0 into 0.0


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
    """Price the strategy's own trades, in which entries and exits take turns."""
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
