"""An index's futures or options, with bars for only the days that were asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.errors import InputError
from app.market.bars import PRICES
from app.models.instruments import Contract

ContractDay = tuple[Contract, date]

# One traded bar.
BAR = np.dtype(
    [
        ("datetime", "datetime64[s]"),  # its start
        *((name, float) for name in PRICES),
        ("volume", float),  # NaN where the file gives none
        ("lot", int),  # 0 where the file gives none
        ("minutes", np.int16),  # how long it lasts; 0 in the records of releases before 0.2.0
        ("stale_open", bool),  # its file opens bars at the last close
    ]
)
Rows = NDArray[Any]  # of BAR, in order of time
NO_ROWS: Rows = np.empty(0, BAR)


class NoContractBars(InputError):
    """Neither the data nor the record has the contracts that were asked for."""


@dataclass(frozen=True)
class Fetched:
    frame: pd.DataFrame  # the fields of BAR, and each `contract` by its place in `contracts`
    contracts: Sequence[Contract]
    notes: tuple[str, ...] = ()
    synthetic: bool = False

    @property
    def rows(self) -> dict[Contract, Rows]:
        if self.frame.empty:
            return {}
        edges = np.searchsorted(self.frame["contract"], np.arange(1, len(self.contracts)))
        return dict(zip(self.contracts, np.split(as_rows(self.frame), edges), strict=True))


@dataclass
class BarStore:
    index: str
    expiries: Mapping[date, datetime]  # each with the start of the first bar that showed it
    fetch: Callable[[set[ContractDay]], Fetched]
    notes: tuple[str, ...] = ()
    synthetic: bool = False
    origin: Path | None = None  # the file or folder; None for a run's record
    loaded: set[ContractDay] = field(default_factory=set)  # some of these have no bars
    rows: dict[Contract, Rows] = field(default_factory=dict)

    def load(self, days: set[ContractDay]) -> None:
        if missing := days - self.loaded:
            fetched = self.fetch(missing)
            self.add(missing, fetched.rows)
            self.notes = tuple(dict.fromkeys(self.notes + fetched.notes))
            self.synthetic = self.synthetic or fetched.synthetic

    def add(self, days: set[ContractDay], rows: Mapping[Contract, Rows]) -> None:
        """Take in the bars of `days`, which are not loaded yet. Other days are left out."""
        for contract, wanted in by_contract(days).items():
            if contract in rows:
                day_of_row = rows[contract]["datetime"].astype("datetime64[D]")
                kept = rows[contract][np.isin(day_of_row, np.array(wanted, "datetime64[D]"))]
                joined = np.concatenate([self.bars_of(contract), kept])
                self.rows[contract] = joined[np.argsort(joined["datetime"], kind="stable")]
        self.loaded |= days

    def bars_of(self, contract: Contract) -> Rows:
        return self.rows.get(contract, NO_ROWS)


def days_of(contract: Contract, first: date, last: date) -> set[ContractDay]:
    return {(contract, first + timedelta(days=n)) for n in range((last - first).days + 1)}


def by_contract(days: set[ContractDay]) -> dict[Contract, list[date]]:
    """Contracts and days are both in order."""
    grouped: dict[Contract, list[date]] = {}
    for contract, day in days:
        grouped.setdefault(contract, []).append(day)
    return {contract: sorted(grouped[contract]) for contract in sorted(grouped)}


def as_rows(frame: pd.DataFrame) -> Rows:
    """A field that the frame lacks is 0."""
    rows = np.zeros(len(frame), BAR)
    for name in set(BAR.names or ()) & set(frame):
        rows[name] = frame[name]
    return rows


def named_bars(rows: Mapping[Contract, Rows]) -> pd.DataFrame:
    """All the bars in one frame, with each contract's name."""
    contracts = sorted(rows)
    frame = pd.DataFrame(np.concatenate([NO_ROWS, *(rows[contract] for contract in contracts)]))
    codes = np.repeat(np.arange(len(contracts)), [len(rows[contract]) for contract in contracts])
    names = pd.Index([contract.name for contract in contracts], dtype=str)
    frame.insert(0, "contract", pd.Series(pd.Categorical.from_codes(codes, names)))
    return frame
