"""Finding the header among a file's first rows, and the wanted columns in it."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from app.errors import InputError
from app.market.bars import PRICES
from app.models.instruments import INDICES, index_named

MAX_COLUMNS = 2_000
HEAD_ROWS = 50  # how far down a header is looked for
CLOCK = "time of day"  # a column that completes the dates in `Layout.time`
LABEL = "first column"  # where "Total" or a comment would stand
TIME_NAMES = ("datetime", "timestamp", "date", "time")
# BANKNIFTY-I, BANKNIFTY_F1, BANKNIFTY1!, banknifty_futures
INDEX_FUTURE = re.compile(r"(?i)(NIFTY|SENSEX|BANKEX)([ _-](I+|F\d|FUT(URES?)?)(?![A-Z0-9])|\d!)")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """The columns to look for. A column that holds neither numbers nor times holds text."""

    names: Mapping[str, Sequence[str]]  # each name, and other headers for it, best first
    optional: Sequence[str] = ()
    numbers: Sequence[str] = ()
    time: str | None = None
    midnight_is_date: bool = False  # whether 00:00, in any zone, means "no time of day"
    any_header: str | None = None  # the name that takes the only column left over
    keeps_spare: bool = False  # whether the columns that serve no name are read too
    chosen: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by --column

    @property
    def required(self) -> list[str]:
        return [name for name in self.names if name not in self.optional]

    def told(self, column: Mapping[str, str | Sequence[str]]) -> "Layout":
        """Add the headers that the user chose with `ReadOptions.column`."""
        names = {key(name): name for name in self.names}
        chosen = {
            names[key(name)]: [headers] if isinstance(headers, str) else headers
            for name, headers in column.items()
            if key(name) in names
        }
        return replace(self, chosen=chosen)


@dataclass(frozen=True)
class Header:
    titles: Row
    positions: dict[str, int]
    rows_above_data: int
    ticker: str | None = None  # the instrument, where the header or a spare column names it
    spare: dict[str, int] = field(default_factory=dict)  # see `Layout.keeps_spare`

    def twins(self, name: str) -> dict[str, int]:
        """The other columns that have the title of column `name`."""
        position = self.positions[name]
        title = key(self.titles[position])
        return {
            f"column {other + 1}": other
            for other, other_title in enumerate(self.titles)
            if title and other != position and key(other_title) == title
        }

    @property
    def to_read(self) -> dict[str, int]:
        """The wanted columns, their twins, any spare ones, and the first column."""
        twins = {twin: at for name in self.positions for twin, at in self.twins(name).items()}
        return {**self.positions, **twins, **self.spare, LABEL: 0}


class MissingColumn(InputError):
    def __init__(self, message: str, header: Header) -> None:
        super().__init__(message)
        self.titles = header.titles  # of the row that was most like a header
        self.found = len(header.positions)  # how many of the wanted columns it has


@lru_cache(maxsize=4096)  # a folder's files repeat their headers
def key(title: str) -> str:
    """Reduce a title to its letters and digits, so that `<OPEN>` and ` Open ` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", title).casefold())


def says_utc(title: str) -> bool:
    return bool(re.search(r"^(utc|gmt)|(utc|gmt)$", key(title)))


def says_ist(title: str) -> bool:
    return key(title).endswith("ist")


def find_header(head: Sequence[Row], name: str, layout: Layout) -> Header:
    """The first row of `head` that has every required column. `name` is for messages."""
    misses: list[MissingColumn] = []
    for index, row in enumerate(head):
        if len(row) > MAX_COLUMNS:
            raise InputError(
                f"{name} is past the limit of {MAX_COLUMNS:,} columns. "
                "Keep only the columns that you need."
            )
        if not "".join(row).strip():
            continue
        header = _header_at(head, index, layout)
        if not misses and set(PRICES) <= set(layout.required):
            header = _no_header(header.titles, index, layout) or header
        elif layout.required == [layout.time] and _is_date_alone(header.titles):
            header = Header(["column 1"], {layout.required[0]: 0}, index)  # a bare list of dates
        if all(wanted in header.positions for wanted in layout.required):
            return header
        misses.append(_missing(name, header, layout))
    raise nearest(misses or [_missing(name, Header([], {}, 0), layout)])


def header_of(titles: Row, name: str, layout: Layout, texts: Row = ("",)) -> Header:
    """Match titles that are already known. `texts` holds the text cells of the first row."""
    return find_header([titles, texts], name, layout)


def nearest(misses: Sequence[MissingColumn]) -> MissingColumn:
    """Pick the failure that explains best: the most columns found, and then the widest row."""

    def likeness(miss: MissingColumn) -> tuple[int, int]:
        return miss.found, max((at for at, title in enumerate(miss.titles) if title), default=-1)

    return max(misses, key=likeness)


def _header_at(head: Sequence[Row], index: int, layout: Layout) -> Header:
    titles = [" ".join(title.split()) for title in head[index]]
    last, ticker = index, None
    # yfinance names the time column on a row of its own, up to two rows under the others.
    for below, row in enumerate(head[index + 1 : index + 3], index + 1):
        if "open" in layout.names and row and key(row[0]) in TIME_NAMES and not any(row[1:]):
            titles[0], last = row[0], below
            above = head[max(below - 2, 0) : below]
            ticker = next((row[1] for row in above if row[1:] and key(row[0]) == "ticker"), None)
            break
    positions = _match(titles, layout)
    first = head[index + 1] if index + 1 < len(head) else []
    unnamed = first and not titles[0] and not re.fullmatch(r"\s*\d{1,7}\s*", first[0])
    if positions and layout.time and unnamed:
        positions.setdefault(layout.time, 0)  # pandas' unnamed index, unless it counts rows
    if "symbol" in layout.names and "open" in layout.names:  # an index is named under any header
        for at, cell in enumerate(first[: len(titles)]):
            is_name = index_named(cell[:60]) in INDICES or INDEX_FUTURE.search(cell[:60])
            if is_name and not ticker and at not in positions.values():
                positions.setdefault("symbol", at)
                ticker = cell.strip()
    if layout.any_header and positions and layout.any_header not in positions:
        left = [at for at, title in enumerate(titles) if title and at not in positions.values()]
        if len(left) == 1 and not _is_date(titles[left[0]]):  # not a title like "Date: 1/1/24"
            positions[layout.any_header] = left[0]
    unused = (at for at, title in enumerate(titles) if title and at not in positions.values())
    spare = {f"column {at + 1}": at for at in unused} if layout.keeps_spare else {}
    return Header(titles, positions, last + 1, ticker, spare)


def _match(titles: Row, layout: Layout) -> dict[str, int]:
    """Give each name a column of its own. The headers that the user chose are matched first."""
    spellings = ([key(title) for title in titles], [_key_without_unit(title) for title in titles])
    usual = [(name, (name, *others)) for name, others in layout.names.items()]
    positions: dict[str, int] = {}
    for name, headers in (*layout.chosen.items(), *usual):
        matches = (
            position
            for header in map(key, headers)
            for keys in spellings
            for position, found in enumerate(keys)
            if found and found == header and position not in positions.values()
        )
        if name not in positions and (position := next(matches, None)) is not None:
            positions[name] = position
    return positions


def _key_without_unit(title: str) -> str:
    """Drop a unit or a zone: `Close (₹)` is `close`, and `timestamp_utc` is `timestamp`."""
    return re.sub(r"^(utc|gmt)|(utc|gmt|ist)$", "", key(re.sub(r"\(.*\)|\[.*\]", "", title[:200])))


def _missing(name: str, header: Header, layout: Layout) -> MissingColumn:
    missing = [wanted for wanted in layout.required if wanted not in header.positions]
    listed = ", ".join([repr(title[:30]) for title in header.titles if title][:20]) or "none"
    flags = " ".join(f"--column {wanted}=HEADER" for wanted in missing)
    return MissingColumn(
        f"{name} has no column for {', '.join(missing)}. The columns found are: {listed}. "
        f"Say which is which with {flags}, or add what is missing to the file.",
        header,
    )


def _no_header(row: Row, index: int, layout: Layout) -> Header | None:
    """Name the columns of a first row that holds [symbol,] date, [time,] and four prices."""
    names = ["symbol"] if re.match(r"\^?[A-Za-z]", row[0]) and not _is_date(row[0]) else []
    rest = row[len(names) :]
    if len(rest) < 5 or not _is_date(rest[0]):
        return None
    names.append("datetime")
    if re.match(r"\d\d?:\d\d|0\d{3}(\d\d)?$", rest[1]):
        names.append(CLOCK)
    prices = row[len(names) : len(names) + 4]
    if len(prices) < 4 or not all(re.fullmatch(r"₹? ?[\d.,]+", cell) for cell in prices):
        return None
    titles = [f"column {position + 1}" for position in range(len(row))]
    guessed = {name: position for position, name in enumerate([*names, *PRICES])}
    return Header(titles, guessed | _match(titles, layout), index)


def _is_date_alone(row: Row) -> bool:
    return len(row) == 1 and _is_date(row[0]) and not re.search("[,;\t|]", row[0])


def _is_date(cell: str) -> bool:
    return bool(re.match(r"\d{8}|\d{1,4}[-/. ]\w{1,9}[-/. ]\d\d", cell))
