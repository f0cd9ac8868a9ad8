"""The contract bars that a verdict used, kept with the run: one Parquet file for each instrument.

The file's metadata holds the expiries, and the days that were asked for. So a day that had no bars
is told apart from one that was never read.
"""

import json
from datetime import date, datetime
from pathlib import Path

import pyarrow as pa

from app.dataio.contracts.store import (
    BarStore,
    ContractDay,
    Fetched,
    NoContractBars,
    as_rows,
    by_contract,
    named_bars,
)
from app.errors import CheckpointError
from app.models.instruments import Contract
from app.storage import formats
from app.storage.parquet import read_parquet, write_parquet

_KEY = b"banknifty"


def save_chain(record: Path, instrument: str, chain: BarStore) -> None:
    """Days that an earlier verdict kept stay, so that its settings can still be priced."""
    kept = BarStore(chain.index, chain.expiries, chain.fetch)
    kept.add(chain.loaded, chain.rows)
    if earlier := _earlier(record, instrument, chain.index):
        kept.add(earlier.loaded - chain.loaded, earlier.rows)

    document = {
        "format_version": formats.CONTRACT_BARS.version,
        "index": chain.index,
        "expiries": {str(expiry): seen.isoformat() for expiry, seen in chain.expiries.items()},
        "notes": chain.notes,
        "synthetic": chain.synthetic,
        "contracts": [
            {
                "expiry": str(contract.expiry),
                "kind": contract.kind,
                "strike": contract.strike,
                "days": list(map(str, days)),
                "rows": len(kept.bars_of(contract)),
            }
            for contract, days in by_contract(kept.loaded).items()
        ],
    }
    table = pa.Table.from_pandas(named_bars(kept.rows), preserve_index=False)
    record.mkdir(parents=True, exist_ok=True)
    write_parquet(
        _path(record, instrument), table.replace_schema_metadata({_KEY: json.dumps(document)})
    )


def load_chain(record: Path, instrument: str) -> BarStore | None:
    path = _path(record, instrument)
    if not path.exists():
        return None
    try:
        table = read_parquet(path)
        document = json.loads(table.schema.metadata[_KEY])
        version = int(document["format_version"])
        chain = None if version > formats.CONTRACT_BARS.version else _chain(path, table, document)
    except (CheckpointError, ValueError, LookupError, TypeError):
        raise DamagedRecord(
            f"{path} is damaged. Give --data-dir, and it is written anew from the contract files."
        ) from None
    formats.CONTRACT_BARS.refuse_newer(path, version)
    return chain


class DamagedRecord(NoContractBars):
    """The kept bars cannot be read. The run itself is whole."""


def _earlier(record: Path, instrument: str, index: str) -> BarStore | None:
    try:
        chain = load_chain(record, instrument)
    except DamagedRecord:
        return None
    return chain if chain and chain.index == index else None


def _chain(path: Path, table: pa.Table, document: formats.Document) -> BarStore:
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
    rows = as_rows(table.to_pandas())
    for item in document["contracts"]:
        contract = Contract(index, date.fromisoformat(item["expiry"]), item["kind"], item["strike"])
        chain.rows[contract], rows = rows[: item["rows"]], rows[item["rows"] :]
        chain.loaded |= {(contract, date.fromisoformat(day)) for day in item["days"]}
    return chain


def _path(record: Path, instrument: str) -> Path:
    return record / f"{instrument}_bars.parquet"
