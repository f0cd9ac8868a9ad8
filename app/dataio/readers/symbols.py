"""Which instrument a file of bars holds. Two are never joined into one series of prices."""

import re
import shlex
from calendar import month_abbr
from collections.abc import Collection, Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from app.dataio.readers.days import times_of
from app.dataio.readers.headers import key
from app.dataio.readers.reading import Reading, Table
from app.dataio.readers.table import Part, joined
from app.errors import InputError
from app.models.instruments import index_named

JUMP = 0.25  # more than an index may move before trading halts for the day
KINDS_OF_INSTRUMENT = ("INDEX", "INDICES", "IDX", "SPOT", "EQ", "NSE")
MONTH = "|".join(month_abbr[1:])
# BANKNIFTY24JANFUT, BANKNIFTY2411048000CE
DATED_CONTRACT = re.compile(rf"(?i)({MONTH})[\d _-]*FUT|\d{{4}}[ _]?(CE|PE)\b")
# Those, and BANKNIFTY 25JAN24, BANKNIFTY-II, BANKNIFTY_F1, BANKNIFTY1!
CONTRACT = re.compile(
    rf"{DATED_CONTRACT.pattern}|FUT(?![A-Z])|\d\d[ -]?({MONTH})|[ _-](I+|F\d)\b|\d!$"
)


def keep_one_instrument(reading: Reading, parts: Sequence[Part]) -> None:
    """Leave one instrument's rows in `parts`, and record its name if the files give one."""
    for part in parts:
        if "symbol" not in part.frame and (symbol := _symbol_outside_the_rows(part)):
            part.frame = part.frame.assign(symbol=symbol)
    if named := [part for part in parts if "symbol" in part.frame]:
        _choose_symbol(reading, named)
    if dated := [part for part in parts if "expiry" in part.frame]:
        _refuse_two_expiries(reading, joined(dated).sort_values("datetime", kind="stable"))
    for part in parts:
        part.frame = part.frame.drop(columns=["symbol", "expiry"], errors="ignore")


def _symbol_outside_the_rows(part: Part) -> str | None:
    file = PurePath(part.sheet.name).name.partition(".")[0]
    return part.sheet.header.ticker or (file if DATED_CONTRACT.search(file) else None)


def _names_an_instrument(symbol: str) -> bool:
    """A broker's token, or a word such as INDEX, names nothing that could be compared."""
    named = index_named(symbol)
    return bool(named) and not named.isdigit() and named not in KINDS_OF_INSTRUMENT


def _choose_symbol(reading: Reading, parts: Sequence[Part]) -> None:
    frame = joined(parts).sort_values("datetime", kind="stable")
    keys = {symbol: key(symbol) for symbol in frame["symbol"].unique() if symbol}
    symbols = {its_key: symbol for symbol, its_key in keys.items()}
    listed = _listed(symbols.values())
    if len(symbols) == 1:
        elsewhere = None if _names_an_instrument(listed) else parts[0].sheet.header.ticker
        reading.instrument = elsewhere or listed
        reading.how.append(f"symbol {reading.instrument}")
    elif chosen := _called(reading.options.symbol or "", symbols):
        reading.instrument = symbols[chosen[0]]
        reading.note(f"took {_listed([symbols[each] for each in chosen])} out of {listed}")
        for part in parts:
            part.frame = part.frame.loc[part.frame["symbol"].map(keys).isin(chosen)]
    elif symbols:
        frame = frame.loc[frame["symbol"] != ""]
        prices_agree = frame.drop_duplicates(["datetime", "close"])["datetime"].is_unique
        if not (prices_agree and len(set(map(index_named, keys))) == 1):
            _require_a_renaming(reading, frame, frame["symbol"].map(keys), symbols.values())
        reading.instrument = frame["symbol"].iloc[-1]
        reading.note(f"the symbol changes but the prices carry on, so {listed} are read as one")


def _called(name: str, symbols: dict[str, str]) -> list[str]:
    """The keys of the symbols that `name` means. A file's own spelling can tell two apart."""
    if key(name) in symbols:
        return [key(name)]
    return [
        at for at, symbol in symbols.items() if name and index_named(symbol) == index_named(name)
    ]


def _require_a_renaming(
    reading: Reading, frame: pd.DataFrame, keys: "pd.Series[str]", symbols: Collection[str]
) -> None:
    """A company that is renamed carries on where it was, and its old name does not come back."""
    changes = np.flatnonzero(keys.to_numpy()[1:] != keys.to_numpy()[:-1])
    before, after = frame.iloc[changes], frame.iloc[changes + 1]
    second = f"the second begins at {reading.place(after.index[0])}"
    if any(map(CONTRACT.search, symbols)):
        raise InputError(
            f"{reading.path} holds more than one contract ({_listed(symbols)}); {second}. The step "
            "between them would count as profit. Choose one with --symbol NAME, or give the "
            "index's own bars here and the contracts as futures_1m or options_1m."
        )
    jumps = abs(after["open"].to_numpy() / before["close"].clip(lower=1e-9).to_numpy() - 1)
    overlap = times_of(before) == times_of(after)
    if len(changes) >= len(symbols) or (jumps > JUMP).any() or overlap.any():
        told = reading.options.symbol
        unmatched = f"None is called {told}. " if told else ""
        raise InputError(
            f"{reading.path} holds more than one instrument ({_listed(symbols)}); {second}. "
            f"{unmatched}Choose one with --symbol NAME, as in --symbol {shlex.quote(min(symbols))}."
        )


def _refuse_two_expiries(reading: Reading, frame: pd.DataFrame) -> None:
    expiries = frame["expiry"][frame["expiry"].str.contains(r"[1-9]")].drop_duplicates()
    if len(expiries) > 1:
        raise InputError(
            f"{reading.path} holds more than one contract (expiring {_listed(list(expiries))}); "
            f"the second begins at {reading.place(expiries.index[1])}. The step between them "
            "would count as profit. Give contracts as futures_1m or options_1m. If these are the "
            "index's own prices, remove the expiry column."
        )


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:10]) + (", ..." if len(names) > 10 else "")


def misnamed(table: Table, read_as: str) -> str | None:
    """A sentence, if the file names another instrument than the one that it is read as."""
    named = table.instrument or ""
    if not _names_an_instrument(named) or index_named(named) == read_as:
        return None
    return f"{table.source.name} names its instrument {named}, but it is read as {read_as}."
