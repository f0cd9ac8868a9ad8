"""Writing prices and times in a prompt, either as they are or disguised to hide the date."""

import math
from dataclasses import dataclass
from datetime import date, datetime

from app.market import Candle, View
from app.market.clock import stamp
from app.models import TradePlan

BLIND_LEVEL = 1000.0


@dataclass(frozen=True)
class Blinding:
    scale: float = 1.0
    hidden_today: date | None = None

    @classmethod
    def blind(cls, view: View) -> "Blinding":
        """Scale prices so that today opened at 1000, and count days back from today."""
        return cls(BLIND_LEVEL / view.day_open, view.time.date())

    @property
    def is_blind(self) -> bool:
        return self.hidden_today is not None

    def for_another_index(self, rows: list[Candle]) -> "Blinding":
        """Scale each index separately: their ratio would reveal the date."""
        if not (self.is_blind and rows):
            return self
        return Blinding(BLIND_LEVEL / rows[-1].close, self.hidden_today)

    def price(self, price: float) -> str:
        return "n/a" if math.isnan(price) else f"{price * self.scale:.2f}"

    def short(self, points: float) -> str:
        """Round to a whole point, or to a tenth at the smaller blind scale."""
        places = 1 if self.is_blind else 0
        rounded = round(points * self.scale, places) + 0.0  # never -0
        return "n/a" if math.isnan(points) else f"{rounded:.{places}f}"

    def short_day(self, moment: datetime) -> str:
        return self.day(moment) if self.is_blind else f"{moment:%b} {moment.day}"

    def day(self, moment: datetime) -> str:
        if self.hidden_today is None:
            return moment.date().isoformat()
        days_ago = (self.hidden_today - moment.date()).days
        return f"today-{days_ago}d" if days_ago else "today"

    def when(self, moment: datetime) -> str:
        return f"{self.day(moment)} {moment:%H:%M}" if self.is_blind else stamp(moment)

    def to_real(self, plan: TradePlan) -> TradePlan:
        if not self.is_blind:
            return plan
        names = ("entry_at", "target", "stoploss")
        return plan.model_copy(update={n: round(getattr(plan, n) / self.scale, 2) for n in names})
