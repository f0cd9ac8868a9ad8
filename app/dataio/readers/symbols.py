"""Find the instrument that a file holds, and never join two into one series of prices."""

import re
import shlex
from calendar import month_abbr
from collections.abc import Collection, Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from app.dataio.readers.conventions import times_of
from app.dataio.readers.headers import INDEX_FUTURE, key
from app.dataio.readers.reading import Reading, Table
from app.dataio.readers.table import Part, joined
from app.errors import InputError
from app.models.instruments import INDICES, index_named
from app.wording import count

JUMP = 0.25  # more than an index may move before trading halts for the day
KINDS_OF_INSTRUMENT = ("INDEX", "INDICES", "IDX", "SPOT", "EQ", "NSE")
MONTH = "|".join(month_abbr[1:])
# BANKNIFTY24JANFUT, BANKNIFTY2411048000CE
DATED_CONTRACT = re.compile(rf"(?i)({MONTH})[\d _-]*FUT|\d{{4}}[ _]?(CE|PE)\b")
# Those, and BANKNIFTY 25JAN24, BANKNIFTY-II, BANKNIFTY_F1, BANKNIFTY1!
CONTRACT = re.compile(
    rf"{DATED_CONTRACT.pattern}|FUT(?![A-Z])|(FUT|OPT)IDX|\d\d[ -]?({MONTH})|[ _-](I+|F\d)\b|\d!$"
)
NO_EXPIRY = r"^([^1-9]*|-1|(0001|1899|19[078]0)-.*)$"  # what vendors write for an index or a share
AS_CONTRACTS = "Give the index's own bars here, and contracts as futures_1m or options_1m."


def keep_one_instrument(reading: Reading, parts: Sequence[Part], index: str | None = None) -> None:
    """Leave one instrument's rows in `parts`, and record its name if the files give one.

    With `index`, the rows must be that index's own.
    """
    for part in parts:
        if "symbol" not in part.frame and (symbol := _symbol_outside_the_rows(part)):
            part.frame = part.frame.assign(symbol=symbol)
    if named := [part for part in parts if "symbol" in part.frame]:
        _choose_symbol(reading, named, index)
    if index and reading.instrument:
        _refuse_another_instrument(reading, reading.instrument, index)
    if dated := [part for part in parts if "expiry" in part.frame]:
        frame = joined(dated).sort_values("datetime", kind="stable")
        _refuse_expiries(reading, frame, allowed=0 if index else 1)
    for part in parts:
        part.frame = part.frame.drop(columns=["symbol", "expiry"], errors="ignore")


def misnamed(table: Table, index: str) -> str | None:
    """Word a warning if the file names another instrument, and only --symbol let it pass."""
    named = table.instrument or ""
    if not _names_an_instrument(named) or _means(named, index):
        return None
    return f"{table.source.name} names its instrument {named}, but it is read as {index}."


def _symbol_outside_the_rows(part: Part) -> str | None:
    file = PurePath(part.sheet.name).name.partition(".")[0]
    is_contract = DATED_CONTRACT.search(file) or INDEX_FUTURE.search(file)
    return part.sheet.header.ticker or (file if is_contract else None)


def _names_an_instrument(symbol: str) -> bool:
    """Tell a name from a broker's token or a word such as INDEX, which cannot be compared."""
    named = index_named(symbol)
    return bool(named) and not named.isdigit() and named not in KINDS_OF_INSTRUMENT


def _is_contract(symbol: str) -> bool:
    return bool(CONTRACT.search(symbol) or INDEX_FUTURE.search(symbol))


def _means(symbol: str, index: str) -> bool:
    named = index_named(re.sub(r"(?i)[ _-]spot$", "", symbol))
    return named == index_named(index) and not _is_contract(symbol)


def _refuse_another_instrument(reading: Reading, symbol: str, index: str) -> None:
    if _is_contract(symbol):
        raise InputError(
            f"{reading.path} holds the contract {symbol}, not the index {index}. A contract has "
            f"its own prices and charges, and a roll would count as profit. {AS_CONTRACTS}"
        )
    confirmed = key(reading.options.symbol or "") == key(symbol)
    if _names_an_instrument(symbol) and not (_means(symbol, index) or confirmed):
        raise InputError(
            f"{reading.path} names its instrument {symbol}, but would be read as {index}. Give "
            f"the right file, or the right --index. If the prices are {index}'s and only the name "
            f"is wrong, add --symbol {shlex.quote(symbol)}, or correct the name."
        )


def _choose_symbol(reading: Reading, parts: Sequence[Part], index: str | None) -> None:
    frame = joined(parts).sort_values("datetime", kind="stable")
    keys = {symbol: key(symbol) for symbol in frame["symbol"].unique() if symbol}
    symbols = {its_key: symbol for symbol, its_key in keys.items()}
    listed = _listed(symbols.values())
    if not symbols:
        return
    if len(symbols) == 1:
        elsewhere = None if _names_an_instrument(listed) else parts[0].sheet.header.ticker
        reading.instrument = elsewhere or listed
        reading.how.append(f"symbol {reading.instrument}")
        return
    own = [its_key for its_key, symbol in symbols.items() if index and _means(symbol, index)]
    if index and not own and all(map(_is_contract, symbols.values())):
        _refuse_another_instrument(reading, min(symbols.values()), index)
    chosen = _called(reading.options.symbol or "", symbols)
    if own:  # --symbol holds for all inputs, so it may be meant for another
        chosen = [its_key for its_key in chosen if its_key in own]
    if not chosen:
        frame = frame.loc[frame["symbol"] != ""]
        if not (fault := _why_not_one(reading, frame, keys)):
            reading.instrument = frame["symbol"].iloc[-1]
            reading.note(f"the symbol changes but the prices carry on, so {listed} are read as one")
            return
        if len(own) in (0, len(symbols)):
            raise InputError(fault)
        chosen = own
    reading.instrument = symbols[chosen[0]]
    reading.note(f"took {_listed([symbols[each] for each in chosen])} out of {listed}")
    for part in parts:
        part.frame = part.frame.loc[part.frame["symbol"].map(keys).isin(chosen)]


def _called(name: str, symbols: dict[str, str]) -> list[str]:
    """The keys of the symbols that `name` means. A file's own spelling can tell two apart."""
    if key(name) in symbols:
        return [key(name)]
    return [
        at for at, symbol in symbols.items() if name and index_named(symbol) == index_named(name)
    ]


def _why_not_one(reading: Reading, frame: pd.DataFrame, keys: dict[str, str]) -> str | None:
    """Say why rows with several symbols are not one instrument. None if they are.

    A company that is renamed carries on where it was, and its old name does not come back.
    """
    names = set(map(index_named, keys))
    if len(names) == 1 and frame.drop_duplicates(["datetime", "close"])["datetime"].is_unique:
        return None
    in_order = frame["symbol"].map(keys).to_numpy()
    changes = np.flatnonzero(in_order[1:] != in_order[:-1])
    before, after = frame.iloc[changes], frame.iloc[changes + 1]
    which = f"({_listed(keys)}); the second begins at {reading.place(after.index[0])}"
    told = reading.options.symbol
    unmatched = f"None is called {told}. " if told else ""
    cure = f"{unmatched}Choose one with --symbol NAME, as in --symbol {shlex.quote(min(keys))}."
    if any(map(_is_contract, keys)):
        return (
            f"{reading.path} holds more than one contract {which}. "
            f"The step between them would count as profit. {cure}"
        )
    jumps = abs(after["open"].to_numpy() / before["close"].clip(lower=1e-9).to_numpy() - 1) > JUMP
    overlaps = times_of(before) == times_of(after)
    comes_back = len(changes) >= len(set(keys.values()))
    if len(names & INDICES) > 1 or comes_back or jumps.any() or overlaps.any():
        return f"{reading.path} holds more than one instrument {which}. {cure}"
    return None


def _refuse_expiries(reading: Reading, frame: pd.DataFrame, allowed: int) -> None:
    expiries = frame["expiry"].drop_duplicates()
    expiries = expiries[~expiries.str.match(NO_EXPIRY)]
    if len(expiries) > allowed:
        raise InputError(
            f"{reading.path} holds {count(len(expiries), 'contract')} (expiring "
            f"{_listed(list(expiries))}), as {reading.place(expiries.index[allowed])} shows. A "
            f"roll would count as profit. {AS_CONTRACTS} If these are the index's own prices, "
            "remove the expiry column."
        )


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:10]) + (", ..." if len(names) > 10 else "")
