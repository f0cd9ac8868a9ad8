"""Markets to play in: one read from a data directory, or a made-up one with no edge in it."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from app.dataio.readers import ReadOptions, read_bars, read_table
from app.dataio.readers.finding import holds_data
from app.errors import InputError
from app.indicators_env.market import INDEX, Stock, StockMarket

_KNOWN_SECTORS = {
    "auto": "ASHOKLEY BAJAJ-AUTO EICHERMOT HEROMOTOCO M&M MARUTI TMPV TVSMOTOR",
    "banking": "AXISBANK BANKBARODA FEDERALBNK HDFCBANK ICICIBANK INDUSINDBK KOTAKBANK PNB SBIN",
    "fmcg": "BRITANNIA COLPAL DABUR GODREJCP HINDUNILVR ITC MARICO NESTLEIND TATACONSUM",
    "it": "COFORGE HCLTECH INFY LTM MPHASIS PERSISTENT TCS TECHM WIPRO",
    "pharma": "AUROPHARMA CIPLA DIVISLAB DRREDDY LUPIN SUNPHARMA TORNTPHARM",
}
_NEW_SYMBOLS = {"TATAMOTORS": "TMPV", "LTIM": "LTM"}
_SYMBOL = ("ticker", "stock")

Value = TypeVar("Value")

_DAYS = pd.bdate_range("2018-01-01", "2023-12-29")


def load_market(data_dir: Path | str, options: ReadOptions | None = None) -> StockMarket:
    """Read a market from files.

    Args:
        data_dir: Holds SYMBOL.csv for each stock, and perhaps NIFTY50.csv, sectors.csv and
            corporate_actions.csv.
        options: How to read a file that could be read in two ways.
    """
    folder, options = Path(data_dir), options or ReadOptions()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a directory. Name one with a daily file for each stock.")
    notes: list[str] = []
    synthetic = False

    def daily(path: Path) -> pd.DataFrame:
        nonlocal synthetic
        table = read_bars(path, "daily", options)
        notes.extend(table.notes)
        synthetic |= table.synthetic
        return table.frame.set_index("datetime")

    files = _files(folder)
    listing, actions, index = (files.pop(n, None) for n in ("SECTORS", "CORPORATE_ACTIONS", INDEX))
    for old, new in _NEW_SYMBOLS.items():
        if old in files and new in files:
            notes.append(f"Left out {files.pop(old).name}: {new} is the same stock, renamed.")
    sectors = _as_in_files(_read_sectors(listing, options) if listing else known_sectors(), files)
    factors = _as_in_files(_read_factors(actions, options) if actions else {}, files)
    if unplaced := sorted(files.keys() - sectors.keys()):
        notes.append(f"Left out, as sectors.csv gives them no sector: {', '.join(unplaced)}.")
    for path, symbols in ((listing, sectors.keys()), (actions, factors.keys())):
        if path and (absent := sorted(symbols - files.keys())):
            notes.append(f"{path.name} names stocks that have no file: {', '.join(absent)}.")

    placed = sorted(files.keys() & sectors.keys())
    counts = pd.Series([sectors[symbol] for symbol in placed]).value_counts()
    if not (counts >= 3).any():
        raise InputError(
            f"{folder} has no three stocks of one sector. Give each stock a daily file named "
            "SYMBOL.csv, and list them in sectors.csv under the header symbol,sector."
        )
    stocks = [Stock(s, sectors[s], daily(files[s]), factors.get(s, {})) for s in placed]
    nifty = daily(index) if index else None
    return StockMarket(stocks, nifty, notes, synthetic)


def _symbol(name: object) -> str:
    """The symbol in a name: tcs.csv, TCS.NS.csv and TCS all mean TCS."""
    return str(name).strip().split(".")[0].upper()


def _as_in_files(by_symbol: dict[str, Value], files: Collection[str]) -> dict[str, Value]:
    """Copy `by_symbol`, with a renamed stock under whichever of its two names its file has."""
    found = dict(by_symbol)
    for old, new in _NEW_SYMBOLS.items():
        filed, other = (old, new) if old in files else (new, old)
        if filed in files and other in found:
            found.setdefault(filed, found.pop(other))
    return found


def _files(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if not (holds_data(Path(path.name)) or (path.is_dir() and not path.name.startswith("."))):
            continue
        if (other := files.setdefault(_symbol(path.name), path)) != path:
            raise InputError(f"{other} and {path.name} go by the same name. Keep one of them.")
    return files


def known_sectors() -> dict[str, str]:
    return {symbol: name for name, symbols in _KNOWN_SECTORS.items() for symbol in symbols.split()}


def _rows(path: Path, frame: pd.DataFrame) -> Iterator[tuple[str, dict[str, object]]]:
    """Each row's symbol and its other cells, none of them empty."""
    for number, row in enumerate(frame.to_dict("records"), 1):
        for column, cell in row.items():
            if pd.isna(cell) or not str(cell).strip():
                raise InputError(f"{path}: entry {number} has no {column}. Fill it in.")
        yield _symbol(row["symbol"]), {str(column): cell for column, cell in row.items()}


def _read_sectors(path: Path, options: ReadOptions) -> dict[str, str]:
    table = read_table(path, {"symbol": _SYMBOL, "sector": ("industry",)}, options=options)
    sectors: dict[str, str] = {}
    for symbol, row in _rows(path, table.frame):
        sector = str(row["sector"]).strip().lower()
        if sectors.setdefault(symbol, sector) != sector:
            raise InputError(f"{path}: {symbol} is in {sectors[symbol]} and {sector}. Keep one.")
    return sectors


def _read_factors(path: Path, options: ReadOptions) -> dict[str, dict[pd.Timestamp, float]]:
    columns = {"symbol": _SYMBOL, "date": ("ex_date", "ex-date"), "factor": ("price_factor",)}
    table = read_table(path, columns, time="date", options=options)
    factors: dict[str, dict[pd.Timestamp, float]] = defaultdict(dict)
    for symbol, row in _rows(path, table.frame):
        day = pd.Timestamp(str(row["date"])).normalize()
        try:
            factor = float(Fraction(str(row["factor"]).strip().replace(",", ".")))
        except (ValueError, ZeroDivisionError, OverflowError):
            factor = 0
        if factor <= 0:
            raise InputError(
                f"{path}: the factor of {symbol} on {day.date()} is {row['factor']!r}. Give what "
                "the price was multiplied by, such as 0.5 or 2/3, or 1 for a real move."
            )
        # A split and a bonus can share an ex-date.
        factors[symbol][day] = factors[symbol].get(day, 1) * factor
    return factors


@functools.cache
def synthetic_market() -> StockMarket:
    """Make five sectors of four random walks, the same on every call."""
    random = np.random.RandomState(0)  # unlike Generator, its stream is fixed across versions

    def noise(size: float) -> pd.Series:
        return pd.Series(random.normal(0, size, len(_DAYS)), _DAYS)

    def bars(price: float, returns: pd.Series) -> pd.DataFrame:
        close = price * (1 + returns).cumprod()
        frame = pd.DataFrame({"open": close.shift(fill_value=price) * (1 + noise(0.003))})
        frame["close"] = close
        frame["high"] = frame[["open", "close"]].max(axis=1) * (1 + noise(0.006).abs())
        frame["low"] = frame[["open", "close"]].min(axis=1) * (1 - noise(0.006).abs())
        frame["volume"] = (1e6 * (1 + noise(0.6).abs())).round()
        return frame.round(2)

    market, stocks = 0.0004 + noise(0.009), []
    for sector in ("auto", "banking", "fmcg", "it", "pharma"):
        shared = market + noise(0.007)
        for letter in "ABCD":
            daily = bars(random.uniform(300, 3000), shared + noise(0.012))
            stocks.append(Stock(f"SYNTHETIC-{sector.upper()}-{letter}", sector, daily, {}))
    return StockMarket(stocks, bars(10_000, market), synthetic=True)
