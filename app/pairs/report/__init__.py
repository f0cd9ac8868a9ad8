"""report.html: the result under both fills and after costs, and each round trip and day."""

import math
from pathlib import Path

from app.accounting import COSTS
from app.findings.rounding import waterfall
from app.market.session import Floats, minute_of_day
from app.pairs import summary
from app.pairs.backtest import Backtest
from app.pairs.pnl import PLACES, TITLES, Figures, daily, exposure_words
from app.pairs.report.trips import orders_of, round_trips
from app.pairs.signals import spread_of
from app.pairs.strategy import EXPOSURE_LIMIT, SIDES
from app.reporting.page import chart_times, records, write_page


def write_report(path: Path, backtest: Backtest, metrics: Figures) -> None:
    prices, net = backtest.prices, metrics["after_costs"]
    spread = spread_of(prices.nifty, prices.banknifty, backtest.strategy)
    costs = {COSTS[item]: points for item, points in net["cost_items"].items()}
    trips = round_trips(backtest)
    data = {
        "strategy": metrics["strategy"],
        "fill": backtest.fill,
        "sides": SIDES,
        "days": chart_times(prices.days),
        "day_starts": [*prices.day_starts.tolist(), len(prices)],
        "equity": {
            fill: {
                "gross": _rounded(daily(holdings.pnl, prices).cumsum()),
                "net": _rounded(daily(backtest.net_pnl(fill), prices).cumsum()),
            }
            for fill, holdings in backtest.holdings.items()
        },
        "minutes": minute_of_day(prices.time).tolist(),
        "spread": _rounded(spread),
        "z": _rounded(backtest.z),
        "orders": records(orders_of(backtest, trips)),
        "trips": records(trips),
    }
    warnings = [note for note in prices.notes if note.startswith("Warning")]
    if metrics["exposure_breaches"]:
        warnings.append("The exposure limit was breached.")
    losses = trips[trips["net"] < 0]
    write_page(
        path,
        Path(__file__).parent,
        ["detail", "report"],
        data,
        m=metrics,
        notes=metrics["notes"],
        extent=prices.extent,
        warnings=warnings,
        largest_loss=next(losses.nsmallest(1, "net").itertuples(), None),
        missing_days=prices.missing_days,
        over_missing_days=trips[trips["missing_days"] != ""],
        summary=summary,
        exposure=exposure_words(metrics),
        limit=EXPOSURE_LIMIT,
        titles=TITLES,
        places=PLACES,
        steps=waterfall(metrics["total_pnl"], costs, net["total_pnl"], places=2),
    )


def _rounded(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.round(2).tolist()]
