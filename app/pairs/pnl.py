"""Changes of position -> P&L in index points, one unit a leg, marked at each close."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.accounting import performance
from app.market.session import Floats
from app.pairs.prices import Prices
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
        return cls(prices, targets, bars - 1, np.vstack([[0, 0], targets])[latest])

    @property
    def orders(self) -> Positions:
        return np.diff(self.targets, axis=0, prepend=0)

    @property
    def pnl(self) -> Floats:
        closes = self.prices.closes
        return np.asarray((self.held * np.diff(closes, axis=0, prepend=closes[:1])).sum(axis=1))

    def figures(self) -> Figures:
        bars = np.flatnonzero(self.held.any(axis=1))
        notional = self.held[bars] * self.prices.closes[bars]
        exposure = np.abs(notional.sum(axis=1)) / np.abs(notional).sum(axis=1)
        breaches = bars[exposure > EXPOSURE_LIMIT]
        return {
            "total_trades_per_leg": int(np.count_nonzero(self.orders, axis=0).max()),
            "total_spread_entries": int(self.targets.any(axis=1).sum()),
            **performance_of(self.pnl, self.prices),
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
    """Rounded, as the error of a float sum would give a Sharpe to days that earned nothing."""
    return np.asarray(np.round(points, 6) + 0.0)  # adding 0.0 turns -0.0 into 0.0
