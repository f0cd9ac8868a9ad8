"""How many lots each order is for, and which entries the limits decline.

Each answer uses only what was known when the order went out: quotes, and never its own fill.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from app.accounting.fills import TradedPrice
from app.accounting.ledger import Line
from app.accounting.statement import Tariff
from app.config import TradingSettings
from app.models.baskets import MAX_LOTS
from app.wording import inr


class NotTraded(Exception):
    """An order does not go out, or is given up. The message says why."""

    def __init__(
        self,
        cause: Literal["too short", "no bars", "no price", "risk", "daily loss", "equity"],
        why: str,
    ) -> None:
        super().__init__(why)
        self.cause = cause


@dataclass
class Sizer:
    """Sizes orders in order of time, and keeps count of what the earlier ones made."""

    settings: TradingSettings
    tariff: Tariff
    _closing: list[tuple[Line, Line, TradedPrice | None]] = field(default_factory=list)
    _settled: dict[date, float] = field(default_factory=lambda: defaultdict(float))  # net rupees
    _stopped_on: date | None = None

    def lots(self, order: Line, lot: int, stop_distance: float) -> int:
        """Size an opening order, whose price is the last that is known. Raises NotTraded."""
        settings, today = self.settings, order.time.date()
        if settings.daily_loss and order.purpose == "entry":
            if -self._results(order.time).get(today, 0.0) >= settings.daily_loss:
                self._stopped_on = today
            if self._stopped_on == today:
                limit = inr(settings.daily_loss)
                raise NotTraded("daily loss", f"The day's trades had lost the limit of {limit}.")

        lots, is_option = settings.lots, settings.trade == "option"
        if settings.risk:
            risked = lot * (_quote(order) if is_option else stop_distance)
            lots = min(int(settings.risk / risked + 1e-9) if risked else 0, MAX_LOTS)
            if lots < 1:
                raise NotTraded(
                    "risk", f"One lot would risk {inr(risked)}, over {inr(settings.risk)}."
                )

        if settings.margin:
            needed = _quote(order) * lots * lot * (1 if is_option else settings.margin / 100)
            equity = settings.capital + sum(self._results(order.time).values())
            if needed > equity:
                raise NotTraded("equity", f"It needs {inr(needed)}, and equity was {inr(equity)}.")
        return lots

    def count(self, opened: Line, closing: Line, sold: TradedPrice | None) -> None:
        """Take note of a position whose `closing` order has gone out, and of that order's fill."""
        if self.settings.daily_loss or self.settings.margin:
            self._closing.append((opened, closing, sold))

    def _results(self, now: datetime) -> dict[date, float]:
        """What positions had made before `now`, for each day on which some were closed."""
        waiting = []
        for opened, order, sold in self._closing:
            if sold and sold.time < now:
                closed = order._replace(time=sold.time, price=sold.price)
                self._settled[sold.time.date()] += self.tariff.net(opened, closed)
            else:
                waiting.append((opened, order, sold))
        self._closing, results = waiting, self._settled.copy()
        for opened, order, _ in waiting:  # its fill is not known yet, so its quote stands in
            results[now.date()] += self.tariff.net(opened, order)
        return results


def _quote(order: Line) -> float:
    if order.price is None:
        name = order.contract and order.contract.name
        raise NotTraded("no price", f"{name} had not traded that day, so it could not be sized.")
    return order.price
