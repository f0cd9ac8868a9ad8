"""Loading a data directory: find each input, read it, and refuse what does not fit."""

import logging
import shlex
from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import cache, partial
from pathlib import Path

import pandas as pd

from app.dataio import candles
from app.dataio.calendars import load_calendar
from app.dataio.contracts.source import ContractSource
from app.dataio.data import Data, assemble
from app.dataio.options import (
    CONTRACT_INPUTS,
    DEFAULTS,
    ReadOptions,
    flag_of,
    index_symbol,
    inputs_of,
)
from app.dataio.readers import Table, find_input, find_series, read_input, read_series
from app.dataio.readers.expiries import known_from
from app.dataio.readers.table import Source
from app.errors import InputError
from app.market.bars import Bars
from app.market.calendar import Calendar
from app.market.chain import Move

log = logging.getLogger(__name__)

Sources = Mapping[str, str | Path | pd.DataFrame]


def load_data(
    data_dir: str | Path,
    files: Sources | None = None,
    options: ReadOptions = DEFAULTS,
    hourly_labels: str | None = None,
    *,
    index: str = "BANKNIFTY",
    calendar: str | Path | Calendar | None = None,
    series: Sources | None = None,
) -> Data:
    """Read a data directory.

    Args:
        data_dir: The folder in which inputs are found by name.
        files: Inputs that lie elsewhere, by name: each a file, a folder or a DataFrame.
        options: How to read a file that could be read in two ways.
        hourly_labels: Whether an hourly row's time is its "start" or its "end". None finds out.
        index: The index to trade. Its inputs are named after it, as in `nifty_1m`.
        calendar: A table of holidays and hours. By default, `calendar.toml` in `data_dir`, if any.
        series: Series beside those in the `series` folder, by name: each a file or a DataFrame.
    """
    data_dir, index = Path(data_dir), index_symbol(index)
    if not isinstance(calendar, Calendar):
        calendar = load_calendar(calendar, data_dir)
    given = _with_paths(files or {})
    contracts = ContractSource(data_dir, _contract_files(given), options, calendar)
    read = partial(read_input, options=options, index=index, calendar=calendar)
    inputs = _find_inputs(data_dir, given, index)
    given_series = {name.lower(): source for name, source in _with_paths(series or {}).items()}
    faults: list[str] = []
    tables = _read_each(inputs, read, faults)
    own_series = _read_each(
        find_series(data_dir) | given_series,
        lambda name, source: read_series(source, options, name=name),
        faults,
    )
    if faults:
        raise InputError("\nerror: ".join(faults))
    listed = tables.get("expiries")
    data = assemble(
        tables,
        hourly_labels,
        index=index,
        calendar=calendar,
        series=own_series,
        expiries=cache(
            partial(known_from, listed) if listed else partial(_expiries, contracts, index)
        ),
        moves=tuple if listed else cache(partial(_moves, contracts, index)),
    )
    _refuse_misfits(data)
    return data


def _find_inputs(data_dir: Path, given: dict[str, Source], index: str) -> dict[str, Source]:
    names = inputs_of(index)
    if unknown := [name for name in given if name not in (*names, *CONTRACT_INPUTS)]:
        raise InputError(
            f"A run on {index} has no input called {unknown[0]!r}. "
            f"Its inputs are {', '.join((*names, *CONTRACT_INPUTS))}."
        )
    sources = {name: given[name] if name in given else find_input(data_dir, name) for name in names}
    if sources[names[0]] is None:
        raise _no_minute_bars(data_dir, index)
    return {name: source for name, source in sources.items() if source is not None}


def _no_minute_bars(data_dir: Path, index: str) -> InputError:
    name, folder = inputs_of(index)[0], shlex.quote(str(data_dir))
    fault = f"has no {name}.csv, .parquet or .xlsx" if data_dir.is_dir() else "is not a directory"
    of_index = "" if index == "BANKNIFTY" else f" --index {index}"
    return InputError(
        f"{data_dir} {fault}. Download real bars with `banknifty fetch {folder}{of_index}`, or "
        f"make up some with `banknifty sample {folder}`. For bars of your own, give their folder "
        f"with --data-dir, or their file with {flag_of(name)}."
    )


def _with_paths(sources: Sources) -> dict[str, Source]:
    return {
        name: source if isinstance(source, pd.DataFrame) else Path(source)
        for name, source in sources.items()
        if source is not None
    }


def _contract_files(given: dict[str, Source]) -> dict[str, Path]:
    for name in CONTRACT_INPUTS:
        if isinstance(given.get(name), pd.DataFrame):
            raise InputError(f"{name} cannot be a DataFrame. Save it, and give its path.")
    return {name: path for name in CONTRACT_INPUTS if isinstance(path := given.get(name), Path)}


def _expiries(contracts: ContractSource, index: str) -> dict[date, datetime]:
    """Take the expiries from the contract files. A bad file does not stop a run on the index."""
    try:
        return contracts.expiries(index)
    except InputError as fault:
        log.warning("The days to expiry are not known. %s", fault)
        return {}


def _moves(contracts: ContractSource, index: str) -> list[Move]:
    try:
        return contracts.moves(index)
    except InputError:  # `_expiries` warns of the same fault
        return []


def _read_each(
    sources: Mapping[str, Source], read: Callable[[str, Source], Table], faults: list[str]
) -> dict[str, Table]:
    """Read every source, and add each refusal to `faults`, so that one try shows them all."""
    tables = {}
    for name, source in sources.items():
        try:
            tables[name] = read(name, source)
        except InputError as fault:
            faults.append(str(fault))
    return tables


def _refuse_misfits(data: Data) -> None:
    for table in (data.tables.get("nifty_daily"), *data.series.values()):
        if table:
            candles.refuse_early_dates(table, data.calendar)
    if hourly := data.tables.get(data.hourly_name):
        candles.refuse_another_series(hourly, Bars.of(data.df_bn_1m), data.index)
