"""How many units each round trip gets, and which entries the limits decline.

Each answer uses only what was known when the order went out: quotes, and never its own fill.
"""

from dataclasses import dataclass, field
from datetime import date, datetime

from app.accounting.round_trips import Refusal, RoundTrip, Route
from app.accounting.tariff import Tariff
from app.models.baskets import MAX_LOTS
from app.settings.verdict import VerdictSettings
from app.wording import inr


@dataclass
class Sizer:
    """Walks the signals in order of time, and keeps count of what they made."""

    settings: VerdictSettings
    tariff: Tariff
    _taken: list[tuple[RoundTrip, int]] = field(default_factory=list)  # not yet in `_settled`
    _settled: dict[date, float] = field(default_factory=dict)  # net rupees, by the day of closing
    _stopped_on: date | None = None

    def units(self, route: Route, stop_distance: float) -> list[int]:
        """The units of each round trip. The first round trip that is refused ends the route."""
        sizes: list[int] = []
        for trip in route.trips:
            size = self._size(trip, stop_distance, is_entry=not sizes)
            if isinstance(size, Refusal):
                route.trips, route.refusal = route.trips[: len(sizes)], size
                break
            sizes.append(size)
            self._taken.append((trip, size))
        return sizes

    def _size(self, trip: RoundTrip, stop_distance: float, is_entry: bool) -> int | Refusal:
        settings, quote, now = self.settings, trip.opening.quote, trip.opening.caused
        if settings.daily_loss and is_entry:
            if -self._results(now).get(now.date(), 0.0) >= settings.daily_loss:
                self._stopped_on = now.date()
            if self._stopped_on == now.date():
                limit = inr(settings.daily_loss)
                return Refusal("daily loss", f"The day's trades had lost the limit of {limit}.")

        units = settings.lots * trip.lot
        if settings.risk:
            points = quote if self.tariff.option else stop_distance
            if points is None:
                return _no_quote(trip)
            lots = int(settings.risk / (points * trip.lot) + 1e-9) if points else 0
            if lots < 1:
                reason = f"One lot would risk {inr(points * trip.lot)}, over {inr(settings.risk)}."
                return Refusal("risk", reason)
            units = min(lots, MAX_LOTS) * trip.lot

        if settings.margin:
            if quote is None:
                return _no_quote(trip)
            needed = quote * units * (1 if self.tariff.option else settings.margin / 100)
            equity = settings.capital + sum(self._results(now).values())
            if needed > equity:
                return Refusal("equity", f"It needs {inr(needed)}, and equity was {inr(equity)}.")
        return units

    def _results(self, now: datetime) -> dict[date, float]:
        """What the round trips have made by `now`, for each day on which some were closed."""
        unsettled = [(trip, units) for trip, units in self._taken if trip.closing.time > now]
        for trip, units in self._taken:
            if trip.closing.time <= now:
                day, net = (
                    trip.closing.time.date(),
                    self.tariff.net(trip, units, trip.closing.price),
                )
                self._settled[day] = self._settled.get(day, 0.0) + net
        self._taken = unsettled
        results = dict(self._settled)
        for trip, units in unsettled:  # its closing order is out, but the fill is not known yet
            net = self.tariff.net(trip, units, trip.closing.quote or trip.opening.price)
            results[now.date()] = results.get(now.date(), 0.0) + net
        return results


def _no_quote(trip: RoundTrip) -> Refusal:
    return Refusal(
        "no price", f"{trip.contract} had not traded that day, so it could not be sized."
    )
