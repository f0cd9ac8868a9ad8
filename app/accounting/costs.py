"""What an order in NSE's index futures or options costs, at the rates of its date.

Every argument may be one value or an array, so a whole run is priced in one call.
"""

from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from app.accounting.rates_file import BUILT_IN, LOT, STRIKE_STEP, WEEKLY_LOT, Row, read_rates
from app.errors import InputError
from app.market.session import Floats, Times
from app.models.instruments import Contract

CHARGES = {
    "brokerage": "Brokerage",
    "stt": "STT",
    "exchange": "NSE charge",
    "sebi": "SEBI fee",
    "stamp": "Stamp duty",
    "gst": "GST",
}

Days = date | str | Times
_Schedule = tuple[Times, Floats]  # the days on which a value starts, and the values


@dataclass(frozen=True)
class Rates:
    schedules: dict[str, _Schedule]

    @property
    def indices(self) -> list[str]:
        return [item.removeprefix(LOT).upper() for item in self.schedules if item.startswith(LOT)]

    def on(self, item: str, days: Days) -> Floats:
        """The value of one item of the table. Days before its first row take that row."""
        starts, values = self.schedules[item]
        row = np.searchsorted(starts, np.asarray(days, dtype="datetime64[D]"), side="right") - 1
        return np.asarray(values[np.maximum(row, 0)])

    def latest(self) -> "Rates":
        """A table in which each item has its last value on every date."""
        return Rates(
            {item: (starts[-1:], values[-1:]) for item, (starts, values) in self.schedules.items()}
        )

    def require_index(self, index: str) -> None:
        if index not in self.indices:
            name = index.lower()
            raise InputError(
                f"The lot size of {index} is not known, only those of {', '.join(self.indices)}. "
                f"Give {LOT}{name} and {STRIKE_STEP}{name} in a file for --rates."
            )

    def lot_size(self, index: str, days: Days) -> Floats:
        return self.on(LOT + index.lower(), days)

    def contract_lot(self, contract: Contract) -> int:
        weekly = WEEKLY_LOT + contract.index.lower()
        own = int(self.on(weekly, contract.expiry)) if weekly in self.schedules else 0
        return own or int(self.lot_size(contract.index, contract.expiry))

    def strike_step(self, index: str, day: date) -> float:
        return float(self.on(STRIKE_STEP + index.lower(), day))

    def charges(
        self, days: Days, buy: ArrayLike, price: ArrayLike, units: ArrayLike, option: bool = False
    ) -> dict[str, Floats]:
        """Rupees for each of CHARGES, on orders in a future or an option of any index."""
        turnover = np.multiply(price, units)

        def share(item: str) -> Floats:
            return np.asarray(turnover * self.on(f"{item}_pct", days) / 100)

        if option:
            brokerage = np.where(turnover > 0, self.on("option_brokerage_inr", days), 0.0)
        else:
            brokerage = np.minimum(self.on("brokerage_inr", days), share("brokerage"))
        prefix = "option_" if option else ""
        exchange, sebi = share(f"{prefix}exchange"), share("sebi")
        return {
            "brokerage": brokerage,
            "stt": np.where(buy, 0.0, share(f"{prefix}stt")),
            "exchange": exchange,
            "sebi": sebi,
            "stamp": np.where(buy, share(f"{prefix}stamp"), 0.0),
            "gst": (brokerage + exchange + sebi) * self.on("gst_pct", days) / 100,
        }


def load_rates(path: Path | None = None) -> Rates:
    """The built-in table, with each item that the file at `path` gives replaced by it."""
    if path is None:
        return _built_in()
    built_in, given = _built_in().schedules, read_rates(path)
    names = [item.removeprefix(LOT).lower() for item in given if item.startswith(LOT)]
    new_indices = [name for name in names if STRIKE_STEP + name in given]
    known = [*built_in, *(prefix + name for name in new_indices for prefix in (LOT, STRIKE_STEP))]
    for item in given:
        if item not in known:
            raise InputError(
                f"{path}: unknown item {item!r}. Use {', '.join(built_in)}. "
                f"A new index needs both {LOT}name and {STRIKE_STEP}name, in lower case."
            )
    replaced = {WEEKLY_LOT + name for name in names}  # the user's lots hold for weeklies too
    kept = {item: schedule for item, schedule in built_in.items() if item not in replaced}
    return Rates(kept | {item: _schedule(rows) for item, rows in given.items()})


def round_trip_points(index: str, day: date, price: float) -> float | None:
    """The built-in charges for buying and selling one lot of the future at `price`, in points.

    None for an index that the built-in table lacks.
    """
    rates = _built_in()
    if index not in rates.indices:
        return None
    lot = rates.lot_size(index, day)
    return float(np.sum(list(rates.charges(day, [True, False], [price] * 2, lot).values())) / lot)


@cache
def _built_in() -> Rates:
    return Rates({item: _schedule(rows) for item, rows in read_rates(BUILT_IN).items()})


def _schedule(rows: list[Row]) -> _Schedule:
    starts = np.array([row.start for row in rows], dtype="datetime64[D]")
    return starts, np.array([row.value for row in rows], dtype=float)
