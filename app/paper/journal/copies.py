"""`orders.jsonl`: the journal's orders, one a line, for the user's own programs."""

import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from app.dataio.readers import Table
from app.paper.journal.entries import NewOrders, Ticket
from app.paper.journal.state import LiveState, time_column
from app.storage import formats
from app.storage.files import write_atomic


class DataCopies:
    def __init__(self, directory: Path, calendar: Path | None) -> None:
        self._directory, self._calendar = directory, calendar
        self._written: dict[str, Table] = {}

    def write(self, state: LiveState) -> None:
        for name, table in state.inputs().items():
            if self._written.get(name) is not table:
                path = self._directory / f"{name}.parquet"
                path.parent.mkdir(exist_ok=True)
                write_atomic(path, table.frame.to_parquet(index=False))
                self._written[name] = table
        if self._calendar and self._calendar.is_file():
            write_atomic(self._directory / "calendar.toml", self._calendar.read_bytes())


def altered_copies(directory: Path, state: LiveState) -> Iterator[Path]:
    """The copies that hold a row which the journal does not. A copy may lag behind it."""
    for name, table in state.inputs().items():
        path = directory / f"{name}.parquet"
        if path.exists() and not _is_part_of(path, table.frame, time_column(name)):
            yield path


def _is_part_of(path: Path, whole: pd.DataFrame, time: str) -> bool:
    try:
        copy = pd.read_parquet(path)
        rows = [frame[copy.columns].astype({time: "datetime64[us]"}) for frame in (whole, copy)]
    except (pa.ArrowException, KeyError, ValueError):
        return False
    return bool(pd.concat(rows).duplicated().iloc[len(whole) :].all())


ORDERS_FILE = "orders.jsonl"


def write_orders(out_dir: Path, state: LiveState) -> bool:
    """Append what the file lacks, so that `tail -f` meets each order once. True if it lacked any.

    It needs no sync: after a kill or a power cut, the next start completes it from the journal.
    """
    path, content = out_dir / ORDERS_FILE, _content(state)
    written = path.read_bytes() if path.exists() else b""
    if content.startswith(written):
        with path.open("ab") as file:
            file.write(content[len(written) :])
    else:
        write_atomic(path, content)
    return written != content


def has_other_orders(written: bytes, state: LiveState) -> bool:
    """Whether the file's content holds what the journal does not. It may lag behind."""
    return not _content(state).startswith(written)


def _content(state: LiveState) -> bytes:
    rehearsal = state.start.mode == "rehearsal"
    lines = (_line(entry, ticket, rehearsal) for entry in state.orders for ticket in entry.orders)
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()


def _line(entry: NewOrders, ticket: Ticket, rehearsal: bool) -> dict[str, object]:
    contract = ticket.contract
    return {
        "format_version": formats.ORDERS.version,
        "time": entry.at.isoformat(timespec="seconds"),
        **ticket.model_dump(mode="json"),
        "contract": contract.name,
        "index": contract.index,
        "type": contract.kind,
        "expiry": None if contract.kind == "INDEX" else str(contract.expiry),
        "strike": contract.strike or None,
        "late": entry.is_late(ticket),
        "rehearsal": rehearsal,
    }
