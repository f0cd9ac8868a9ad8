"""Copies of what the journal holds: its folder as a data directory, and `orders.jsonl`."""

import json
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow as pa

from app.dataio.contracts.naming import MONTHS
from app.dataio.readers import Table
from app.models.instruments import SEGMENTS, Contract, exchange_of
from app.paper.journal.entries import NewOrders, Ticket
from app.paper.journal.file import SERIES
from app.paper.journal.state import LiveState, time_column
from app.storage.files import write_atomic
from app.storage.formats import Document, Format

ORDERS, ORDERS_FILE = Format(2), "orders.jsonl"
_INSTRUMENTS = ("future", "option")


class DataCopies:
    """The writer of one file for each input. Contract bars are copied only from a broker."""

    def __init__(self, state: LiveState, calendar: Path, with_contracts: bool) -> None:
        self._state, self._calendar, self._with_contracts = state, calendar, with_contracts
        self._written: dict[str, Table] = {}
        self._sizes: dict[date, dict[Contract, int]] = {}  # each day's bars, as last written

    def write(self) -> None:
        state = self._state
        for name, table in state.inputs().items():
            if self._written.get(name) is not table:
                # A series is read only if its header says which zone its times are in.
                zone = {"datetime": "datetime_ist"} if name.startswith(SERIES) else {}
                _write(state.directory / f"{name}.parquet", table.frame.rename(columns=zone))
                self._written[name] = table
        if self._calendar.is_file():
            write_atomic(state.directory / "calendar.toml", self._calendar.read_bytes())
        self.write_contracts()

    def write_contracts(self) -> None:
        for day, bars in self._state.contracts.days.items() if self._with_contracts else ():
            if self._sizes.get(day, {}) != (sizes := {one: len(bars[one]) for one in bars}):
                for path, frame in _contract_copies(self._state, [day]):
                    if len(frame):
                        _write(path, frame)
                self._sizes[day] = sizes


def altered_copies(state: LiveState) -> Iterator[Path]:
    """The copies that hold a row which the journal does not. A copy may lag behind it."""
    for name, table in state.inputs().items():
        path = state.directory / f"{name}.parquet"
        if not _is_part_of(path, table.frame, time_column(name)):
            yield path
    yield from altered_contract_copies(state, list(state.contracts.days))


def altered_contract_copies(state: LiveState, days: Iterable[date]) -> Iterator[Path]:
    if any((state.directory / f"{instrument}s_1m").exists() for instrument in _INSTRUMENTS):
        copies = _contract_copies(state, days)
        yield from (path for path, frame in copies if not _is_part_of(path, frame, "datetime"))


def _contract_copies(state: LiveState, days: Iterable[date]) -> Iterator[tuple[Path, pd.DataFrame]]:
    for day in days:
        for instrument in _INSTRUMENTS:
            path = state.directory / f"{instrument}s_1m" / f"{day}.parquet"
            yield path, state.contracts.table(day, instrument)


def _write(path: Path, frame: pd.DataFrame) -> None:
    path.parent.mkdir(exist_ok=True)
    write_atomic(path, frame.to_parquet(index=False))


def _is_part_of(path: Path, whole: pd.DataFrame, time: str) -> bool:
    if not path.exists():
        return True
    try:
        copy = pd.read_parquet(path).rename(columns={"datetime_ist": time})
        rows = [frame[copy.columns].astype({time: "datetime64[us]"}) for frame in (whole, copy)]
    except (pa.ArrowException, KeyError, ValueError):
        return False
    return bool(pd.concat(rows).duplicated().iloc[len(whole) :].all())


def complete_orders(out_dir: Path, state: LiveState) -> bool:
    """Bring `orders.jsonl` up to the journal, and say whether it lacked any order.

    What it lacks is appended, so that `tail -f` meets each order once.
    """
    path, content = out_dir / ORDERS_FILE, _text(_rows(state, state.orders))
    written = path.read_bytes() if path.exists() else b""
    if content.startswith(written):
        with path.open("ab") as file:
            file.write(content[len(written) :])
    else:
        write_atomic(path, content)
    return written.count(b"\n") < content.count(b"\n")


def append_orders(out_dir: Path, state: LiveState) -> None:
    """Add the journal's latest orders. No sync is needed, as the next start completes the file."""
    if not (path := out_dir / ORDERS_FILE).exists():
        complete_orders(out_dir, state)
        return
    with path.open("ab") as file:
        file.write(_text(_rows(state, state.orders[-1:])))


def has_other_orders(written: bytes, state: LiveState) -> bool:
    """Say whether `orders.jsonl` holds anything that the journal does not. It may lag behind."""
    rows = list(_rows(state, state.orders))
    forms = [rows, map(_in_format_1, rows)] if state.is_old else [rows]
    return not any(_text(form).startswith(written) for form in forms)


def trading_symbol(contract: Contract) -> str | None:
    """The exchange's own symbol, such as NIFTY26JANFUT, NIFTY26JAN25200PE or NIFTY2620325150PE."""
    if contract.kind == "INDEX":
        return None
    expiry = contract.expiry
    is_months_last = date.fromordinal(expiry.toordinal() + 7).month != expiry.month
    if contract.kind == "FUT" or is_months_last:
        when = MONTHS[expiry.month - 1]
    else:
        when = f"{'123456789OND'[expiry.month - 1]}{expiry:%d}"
    strike = f"{contract.strike:g}" if contract.strike else ""
    return f"{contract.index}{expiry:%y}{when}{strike}{contract.kind}"


def _text(rows: Iterable[Document]) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def _rows(state: LiveState, entries: list[NewOrders]) -> Iterator[Document]:
    return (_row(entry, one, not state.is_forward) for entry in entries for one in entry.orders)


def _row(entry: NewOrders, ticket: Ticket, rehearsal: bool) -> Document:
    contract, is_index = ticket.contract, ticket.contract.kind == "INDEX"
    return {
        "format_version": ORDERS.version,
        "time": entry.at.isoformat(timespec="seconds"),
        **ticket.model_dump(mode="json"),
        "order_type": {"stop": "stop", "target": "limit"}.get(ticket.purpose, "market"),
        "contract": contract.name,
        "symbol": ticket.symbol or trading_symbol(contract),
        "exchange": None if is_index else SEGMENTS[exchange_of(contract.index)],
        "index": contract.index,
        "type": contract.kind,
        "expiry": None if is_index else str(contract.expiry),
        "strike": contract.strike or None,
        "late": entry.is_late(ticket),
        "rehearsal": rehearsal,
    }


def _in_format_1(row: Document) -> Document:
    """Give a row the form in which an earlier release wrote it, for comparison with its file."""
    added = ("order_id", "action", "symbol", "most_units", "price", "order_type", "exchange")
    purpose = "cancel" if row["action"] == "cancel" else row["purpose"]
    kept = {name: value for name, value in row.items() if name not in added}
    return kept | {"format_version": 1, "purpose": purpose}
