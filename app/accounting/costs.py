"""What an order in a future or an option costs, at the rates of its date.

The rates are in rates.toml, and a user's own file may replace any of them. Days, prices and units
may each be one value or an array, so a whole run is priced in one call.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from app.errors import InputError
from app.market.session import Floats, Times
from app.models.instruments import Contract, exchange_of, index_named
from app.storage.formats import Format, read_toml

BUILT_IN = Path(__file__).with_name("rates.toml")
FORMAT = Format(3, error=InputError)  # each version has only added items

CHARGES = {
    "brokerage": "Brokerage",
    "stt": "STT",
    "exchange": "Exchange charge",
    "sebi": "SEBI fee",
    "stamp": "Stamp duty",
    "gst": "GST",
}
# Each of these items is followed by an underlying's name, as in `lot_nifty`.
LOT, WEEKLY_LOT, STRIKE_STEP = "lot_", "weekly_lot_", "strike_step_"
FREEZE, SLIPPAGE = "freeze_", "slippage_points_"
_PREFIXES = (LOT, WEEKLY_LOT, STRIKE_STEP, FREEZE, SLIPPAGE)
_SHARE_OF_SLIPPAGE = {"index": 1.0, "future": 0.5, "option": 0.25}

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
            raise InputError(
                f"The lot size of {index} is not known, only those of {', '.join(self.indices)}. "
                f"Give {LOT}{index.lower()} in a file for --rates."
            )

    def lot_size(self, index: str, days: Days) -> Floats:
        return self.on(LOT + index.lower(), days)

    def contract_lot(self, contract: Contract) -> int:
        weekly = WEEKLY_LOT + contract.index.lower()
        own = int(self.on(weekly, contract.expiry)) if weekly in self.schedules else 0
        return own or int(self.lot_size(contract.index, contract.expiry))

    def strike_step(self, index: str, day: date, strikes: Iterable[float] = ()) -> float:
        """The points between two strikes: the table's, or else the usual gap between `strikes`."""
        item = STRIKE_STEP + index.lower()
        if item in self.schedules:
            return float(self.on(item, day))
        if gaps := [high - low for low, high in pairwise(sorted(set(strikes)))]:
            return mode(sorted(gaps))
        raise InputError(
            f"The gap between the strikes of {index} is not known, and its files do not show it "
            f"on {day}. Give {item} in a file for --rates."
        )

    def slippage(self, index: str, instrument: str, price: ArrayLike) -> Floats:
        """The points lost on an order at `price` in the "index", a "future" or an "option"."""
        item = SLIPPAGE + index.lower()
        if item in self.schedules:
            points = self.on(item, date.max) * _SHARE_OF_SLIPPAGE[instrument]
            return np.full(np.shape(price), points)
        item = "option_slippage_pct" if instrument == "option" else "slippage_pct"
        return np.asarray(np.multiply(price, self.on(item, date.max) / 100))

    def charges(
        self,
        days: Days,
        buy: ArrayLike,
        price: ArrayLike,
        units: ArrayLike,
        option: bool = False,
        *,
        index: str,
        lot: ArrayLike | None = None,
    ) -> dict[str, Floats]:
        """Rupees for each of CHARGES. `lot` is the contract's, and by default that of the day."""
        turnover = np.multiply(price, units)

        def share(item: str) -> Floats:
            return np.asarray(turnover * self.on(item, days) / 100)

        def brokerage_of_one_order(size: ArrayLike) -> Floats:
            value = np.multiply(price, size)
            if option:
                return np.where(value > 0, self.on("option_brokerage_inr", days), 0.0)
            by_value = value * self.on("brokerage_pct", days) / 100
            return np.asarray(np.minimum(self.on("brokerage_inr", days), by_value))

        most = self.largest_order(index, days, lot)
        full_orders, rest = np.divmod(units, most)
        brokerage = full_orders * brokerage_of_one_order(most) + brokerage_of_one_order(rest)
        prefix = "option_" if option else ""
        usual = f"{prefix}exchange_pct"
        own = f"{exchange_of(index).lower()}_{usual}"
        exchange, sebi = share(own if own in self.schedules else usual), share("sebi_pct")
        return {
            "brokerage": brokerage,
            "stt": np.where(buy, 0.0, share(f"{prefix}stt_pct")),
            "exchange": exchange,
            "sebi": sebi,
            "stamp": np.where(buy, share(f"{prefix}stamp_pct"), 0.0),
            "gst": (brokerage + exchange + sebi) * self.on("gst_pct", days) / 100,
        }

    def settlement_charges(
        self,
        days: Days,
        buy: ArrayLike,
        price: ArrayLike,
        units: ArrayLike,
        option: bool,
        strike: ArrayLike,
        index: str,
        lot: ArrayLike | None = None,
    ) -> dict[str, Floats]:
        """Rupees for each of CHARGES, on contracts that are settled in cash at expiry.

        `price` is an option's payoff or a future's final value, and `buy` is the side that closes
        the position. Brokerage is paid on all but a worthless option, and STT by whoever exercises.
        """
        brokerage = self.charges(days, buy, price, units, option, index=index, lot=lot)["brokerage"]
        on_payoff = np.multiply(price, self.on("exercise_stt_pct", days))
        on_strike = np.multiply(strike, self.on("exercise_strike_stt_pct", days))
        exercised = option & np.logical_not(buy) & np.greater(price, 0)
        return dict.fromkeys(CHARGES, np.zeros_like(brokerage)) | {
            "brokerage": brokerage,
            "stt": np.where(exercised, np.multiply(on_payoff + on_strike, units) / 100, 0.0),
            "gst": brokerage * self.on("gst_pct", days) / 100,
        }

    def largest_order(self, index: str, days: Days, lot: ArrayLike | None) -> Floats:
        """The most units that one order may hold: whole lots, within the freeze quantity."""
        item = FREEZE + index.lower()
        if item not in self.schedules:
            return np.asarray(2.0**53)  # in effect, no limit
        lot = self.lot_size(index, days) if lot is None else lot
        return np.asarray(np.maximum(np.floor_divide(self.on(item, days), lot), 1) * lot)


def load_rates(path: Path | None = None) -> Rates:
    """Load the built-in table, with each item that the file at `path` gives replaced by it."""
    if path is None:
        return _built_in()
    given = {_with_plain_name(item): rows for item, rows in _read(path).items()}
    _refuse_unknown_items(path, list(given))
    # A user's lots hold for weekly options too, and their exchange charges for BSE too.
    overruled = {prefix + item for item in given for prefix in ("weekly_", "bse_")}
    kept = {item: rows for item, rows in _built_in().schedules.items() if item not in overruled}
    return Rates(kept | given)


def round_trip_points(index: str, day: date, price: float) -> float | None:
    """The built-in charges for buying and selling one lot of the future at `price`, in points.

    None for an index that the built-in table lacks.
    """
    rates = _built_in()
    if index not in rates.indices:
        return None
    lot = rates.lot_size(index, day)
    charges = rates.charges(day, [True, False], [price] * 2, lot, index=index)
    return float(np.sum(list(charges.values())) / lot)


@cache
def _built_in() -> Rates:
    return Rates(_read(BUILT_IN))


def _with_plain_name(item: str) -> str:
    """Spell an item's underlying as --index does, so that lot_bajaj-auto is lot_bajajauto."""
    for prefix in filter(item.startswith, _PREFIXES):
        if not (name := item.removeprefix(prefix)).isalnum():
            return prefix + index_named(name).lower()
    return item


def _refuse_unknown_items(path: Path, items: list[str]) -> None:
    built_in = _built_in()
    known = [index.lower() for index in built_in.indices]
    names = [item.removeprefix(LOT).lower() for item in items if item.startswith(LOT)]
    for name in set(names) - set(known):
        # Any name may be a new underlying, so a slip of the pen would otherwise go unnoticed.
        if meant := get_close_matches(index_named(name).lower(), known, cutoff=0.88):
            raise InputError(f"{path}: unknown item {LOT + name!r}. Write {LOT}{meant[0]}.")
    general = [item for item in built_in.schedules if not item.startswith(_PREFIXES)]
    allowed = {*general, *(prefix + name for prefix in _PREFIXES for name in known + names)}
    for item in items:
        if item not in allowed:
            raise InputError(
                f"{path}: unknown item {item!r}. Use {', '.join(general)}; or, before an "
                f"underlying's name in lower case, {', '.join(_PREFIXES)}. A new underlying needs "
                "its lot."
            )


class _Rate(BaseModel):
    """One row of an item."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    start: date = Field(alias="from")
    value: float = Field(ge=0, le=1_000_000)
    source: str = ""


class _Percent(_Rate):
    value: float = Field(ge=0, le=100)


class _Units(_Rate):
    value: float = Field(ge=1, le=1_000_000, multiple_of=1)


class _Gap(_Rate):
    value: float = Field(gt=0, le=1_000_000)


def _read(path: Path) -> dict[str, _Schedule]:
    table = read_toml(path, BUILT_IN)
    version = table.pop("format_version", None)
    if type(version) is not int or version < 1:
        raise InputError(f"{path} must start with the line `format_version = {FORMAT.version}`.")
    FORMAT.refuse_newer(path, version)
    return {item: _schedule(f"{path}: {item}", item, given) for item, given in table.items()}


def _schedule(place: str, item: str, given: Any) -> _Schedule:
    if not isinstance(given, list):
        given = [{"from": date.min, "value": given}]  # a bare number holds for every date
    if not given:
        raise InputError(f"{place} has no rows. Add one, or leave the item out.")
    if len(given) > 1 and "slippage" in item:
        raise InputError(f"{place} does not change with the date. Give one number.")
    rows = [_row(f"{place}, row {number}", item, row) for number, row in enumerate(given, 1)]
    for number, (before, row) in enumerate(pairwise(rows), 2):
        if row.start <= before.start:
            raise InputError(f"{place}, row {number}: put the dates in rising order.")
    starts = np.array([row.start for row in rows], dtype="datetime64[D]")
    return starts, np.array([row.value for row in rows], dtype=float)


def _row(place: str, item: str, given: Any) -> _Rate:
    model = _Rate
    if item.endswith("_pct"):
        model = _Percent
    elif item.startswith((LOT, FREEZE)):
        model = _Units
    elif item.startswith(STRIKE_STEP):
        model = _Gap
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
    example = "Write a row as { from = 2024-10-01, value = 20 }, with no quotes."
    if first["type"] in ("missing", "extra_forbidden", "model_type"):
        raise InputError(f"{place} needs `from` and `value`, and may have a `source`. {example}")
    rule = first["msg"].removeprefix("Input ")
    raise InputError(f"{place}: `{first['loc'][0]}` {rule}, not {first['input']!r}. {example}")
