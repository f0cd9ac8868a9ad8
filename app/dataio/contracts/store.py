"""An index's futures or options on the days that were asked for, and a run's record of them.

The record is one Parquet file for each instrument. Its metadata holds the expiries and the days
that were asked for, so a day that had no bars is told apart from one that was never read.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from app.errors import CheckpointError, InputError
from app.market.bars import PRICES
from app.market.session import Floats, Times, day_bounds
from app.models.instruments import Contract
from app.storage.formats import Document, Format
from app.storage.parquet import read_parquet, write_parquet

ContractDay = tuple[Contract, date]

# One traded bar, as the cache, the engine, the verdict and the record all have it.
BAR = np.dtype(
    [
        ("datetime", "datetime64[s]"),  # its start
        *((name, float) for name in PRICES),
        ("volume", float),  # in units; NaN where that is not known
        ("oi", float),  # NaN where the file gives none
        ("lot", np.int32),  # 0 where the file gives none
        ("minutes", np.int16),  # how long it lasts; 0 in the records of releases before 0.2.0
        ("stale_open", bool),  # its contract's bars open at the last close
    ],
    align=True,
)
Rows = NDArray[Any]  # of BAR, in order of time
Fetched = dict[Contract, Rows]
NO_ROWS: Rows = np.empty(0, BAR)

# How far a price may lie from the contract's worth at expiry, as a share of the index.
MAX_GAP = {"FUT": 0.1, "CE": 0.25, "PE": 0.25}
_FORMAT = Format(4)  # each version has added columns
_KEY = b"banknifty"


class NoContractBars(InputError):
    """The contracts that were asked for are in neither the data nor the run's record."""


@dataclass
class BarStore:
    """The bars that have been loaded so far. `fetch` gives those of further days."""

    index: str
    expiries: Mapping[date, datetime]  # each with the start of the first bar that showed it
    fetch: Callable[[set[ContractDay]], Fetched]
    notes: tuple[str, ...] = ()
    synthetic: bool = False
    origin: Path | None = None  # the file or folder; None for a run's record
    strikes: Sequence[float] = ()  # all that the files have
    loaded: set[ContractDay] = field(default_factory=set)  # some of these have no bars
    rows: dict[Contract, Rows] = field(default_factory=dict)

    def load(self, days: set[ContractDay]) -> None:
        if missing := days - self.loaded:
            self.add(missing, self.fetch(missing))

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
    """Group the days by contract, with both in order."""
    grouped: dict[Contract, list[date]] = {}
    for contract, day in days:
        grouped.setdefault(contract, []).append(day)
    return {contract: sorted(grouped[contract]) for contract in sorted(grouped)}


def named_bars(rows: Mapping[Contract, Rows]) -> pd.DataFrame:
    """All the bars in one frame, with each contract's name."""
    contracts = sorted(rows)
    frame = pd.DataFrame(np.concatenate([NO_ROWS, *(rows[contract] for contract in contracts)]))
    codes = np.repeat(np.arange(len(contracts)), [len(rows[contract]) for contract in contracts])
    names = pd.Index([contract.name for contract in contracts], dtype=str)
    frame.insert(0, "contract", pd.Series(pd.Categorical.from_codes(codes, names)))
    return frame


def require_near_index(
    path: Path, rows: Mapping[Contract, Rows], times: Times, prices: Floats
) -> None:
    """Refuse a contract that ends most of its days far from the index's `prices` at `times`."""
    last = day_bounds(times)[1] - 1
    index_on = dict(zip(times[last].astype("datetime64[D]").tolist(), prices[last], strict=True))
    for contract, bars in rows.items():
        ends = bars[day_bounds(bars["datetime"])[1] - 1]
        days = ends["datetime"].astype("datetime64[D]").tolist()
        index = np.array([index_on.get(day, np.nan) for day in days])
        gain = index - contract.strike
        worth = np.maximum(-gain if contract.kind == "PE" else gain, 0)
        far = np.abs(ends["close"] - worth) > MAX_GAP[contract.kind] * index
        if 2 * far.sum() > np.isfinite(index).sum():
            at = int(far.argmax())
            raise InputError(
                f"{path}: {contract.name} closes at {ends['close'][at]:,.2f} on {days[at]}, with "
                f"the index at {index[at]:,.2f}. That is another instrument's price, or one in "
                f"paise. Give {contract.index}'s contracts in rupees, or choose another --index."
            )


def save_chain(record: Path, instrument: str, chain: BarStore) -> None:
    """Write the chain's bars, and keep an earlier verdict's so that it can be priced again."""
    kept = BarStore(chain.index, chain.expiries, chain.fetch)
    kept.add(chain.loaded, chain.rows)
    with suppress(NoContractBars):  # a damaged record is replaced
        if (earlier := load_chain(record, instrument)) and earlier.index == chain.index:
            kept.add(earlier.loaded - chain.loaded, earlier.rows)
    document = {
        "format_version": _FORMAT.version,
        "index": chain.index,
        "expiries": {str(expiry): seen.isoformat() for expiry, seen in chain.expiries.items()},
        "notes": chain.notes,
        "strikes": chain.strikes,
        "synthetic": chain.synthetic,
        "contracts": [
            asdict(contract) | {"days": days, "rows": len(kept.bars_of(contract))}
            for contract, days in by_contract(kept.loaded).items()
        ],
    }
    table = pa.Table.from_pandas(named_bars(kept.rows), preserve_index=False)
    record.mkdir(parents=True, exist_ok=True)
    table = table.replace_schema_metadata({_KEY: json.dumps(document, default=str)})
    write_parquet(record / f"{instrument}_bars.parquet", table)


def load_chain(record: Path, instrument: str) -> BarStore | None:
    if not (path := record / f"{instrument}_bars.parquet").exists():
        return None
    try:
        table = read_parquet(path)
        document = json.loads(table.schema.metadata[_KEY])
        version = int(document["format_version"])
        chain = None if version > _FORMAT.version else _chain(path, table, document)
    except (CheckpointError, ValueError, LookupError, TypeError):
        raise NoContractBars(
            f"{path} is damaged. Give --data-dir, and it is written anew from the contract files."
        ) from None
    _FORMAT.refuse_newer(path, version)
    return chain


def _chain(path: Path, table: pa.Table, document: Document) -> BarStore:
    def not_kept(days: set[ContractDay]) -> Fetched:
        contract, day = min(days)
        raise NoContractBars(
            f"{path} lacks bars that these settings need, such as {contract.name} on {day}. "
            "Give --data-dir, the folder with the contract files."
        )

    expiries = {
        date.fromisoformat(expiry): datetime.fromisoformat(seen)
        for expiry, seen in document["expiries"].items()
    }
    index, notes = document["index"], tuple(document["notes"])
    chain = BarStore(index, expiries, not_kept, notes, document["synthetic"])
    chain.strikes = document.get("strikes", ())
    rows = np.zeros(len(table), BAR)
    rows["oi"] = np.nan  # earlier releases did not keep it
    for name in set(table.column_names) - {"contract"}:
        rows[name] = table[name]
    for item in document["contracts"]:
        contract = Contract(index, date.fromisoformat(item["expiry"]), item["kind"], item["strike"])
        chain.rows[contract], rows = rows[: item["rows"]], rows[item["rows"] :]
        chain.loaded |= {(contract, date.fromisoformat(day)) for day in item["days"]}
    return chain
