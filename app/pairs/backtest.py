"""One pairs backtest: its trades under each fill, its costs and its figures."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from app.config import VerdictSettings
from app.market.session import Floats
from app.pairs.pnl import Costs, Figures, Holdings, costs_of, performance_of
from app.pairs.prices import Prices
from app.pairs.strategy import FILLS, LEGS, SIDES, PairsStrategy, trades_from, z_scores
from app.storage import formats

KIND = "pairs"
_SETTINGS = ("lots", "capital", "slippage", "rates", "model_cutoff", "price_in", "price_out")


@dataclass(frozen=True, eq=False)
class Backtest:
    prices: Prices
    strategy: PairsStrategy
    fill: str
    settings: VerdictSettings
    cost_bps: float  # for the graded figures alone
    z: Floats
    trades: pd.DataFrame
    holdings: dict[str, Holdings]  # by fill
    costs: dict[str, Costs]

    @classmethod
    def run(
        cls,
        prices: Prices,
        strategy: PairsStrategy,
        fill: str,
        settings: VerdictSettings,
        cost_bps: float = 0,
    ) -> "Backtest":
        z = z_scores(prices.nifty, prices.banknifty, strategy)
        trades = trades_from(z, strategy)
        holdings = {name: Holdings.of(trades, prices, name) for name in FILLS}
        costs = {name: costs_of(each, settings) for name, each in holdings.items()}
        return cls(prices, strategy, fill, settings, cost_bps, z, trades, holdings, costs)

    def net_pnl(self, fill: str) -> Floats:
        """Each bar's points after costs."""
        return self.holdings[fill].pnl_after(self.costs[fill].points)

    def metrics(self) -> Figures:
        """The content of metrics.json, with the chosen fill's figures at the top."""
        prices, settings = self.prices, self.settings.as_json()
        fills = {fill: self._figures(fill) for fill in FILLS}
        side = int(self.trades[LEGS[0]].iloc[-1]) if len(self.trades) else 0
        return {
            "format_version": formats.METRICS.version,
            "kind": KIND,
            "synthetic": prices.synthetic,
            "labels": prices.labels,
            "fill": self.fill,
            "cost_bps": self.cost_bps,
            **fills[self.fill],
            "open_position": SIDES[side] if side else None,
            "bars": len(prices),
            "days": len(prices.days),
            "first_bar": prices.when(0),
            "last_bar": prices.when(-1),
            "fills": fills,
            "strategy": asdict(self.strategy),
            "settings": {name: settings[name] for name in _SETTINGS},
            "notes": list(prices.notes),
        }

    def trade_table(self) -> pd.DataFrame:
        """The trades, with the signal behind each and its fill."""
        prices, holdings = self.prices, self.holdings[self.fill]
        bars = self.trades["bar"].to_numpy()
        fills = prices.closes[holdings.fill_bars]
        round_trips = np.full(len(bars), np.nan)  # shown on the exits, which are the odd rows
        round_trips[1::2] = (holdings.targets[:-1] * np.diff(fills, axis=0)).sum(axis=1)[::2]
        return self.trades.assign(
            bar_time=prices.time[bars],
            signal_z=self.z[bars - 1].round(6),
            fill=self.fill,
            nifty_price=fills[:, 0],
            banknifty_price=fills[:, 1],
            pnl_points=round_trips.round(6),
            cost_points=self.costs[self.fill].points.round(6),
            synthetic=prices.synthetic,
        )

    def _figures(self, fill: str) -> Figures:
        costs = self.costs[fill]
        net_inr = round(costs.gross_inr - costs.costs_inr, 2)
        return {
            **self.holdings[fill].figures(self.cost_bps),
            "before_costs": performance_of(self.holdings[fill].pnl, self.prices),
            "after_costs": {
                **performance_of(self.net_pnl(fill), self.prices),
                "costs": round(float(costs.points.sum()), 6),
                "cost_items": {
                    item: round(float(points.sum()), 6) for item, points in costs.items.items()
                },
            },
            "in_lots": {
                "lot_sizes": costs.lot_sizes,
                "gross_inr": costs.gross_inr,
                "costs_inr": costs.costs_inr,
                "net_inr": net_inr,
                "return_pct": net_inr / self.settings.capital * 100,
            },
        }
