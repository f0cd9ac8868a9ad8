"""One sheet of a vendor's file, converted to the tidy form that everything else reads."""

import os
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.dataio.contracts import naming
from app.dataio.contracts.naming import Cells, Ticker, Unnamed
from app.dataio.contracts.sheets import BAR_COLUMNS, RowSpans, spans_in
from app.dataio.contracts.store import BAR
from app.dataio.options import ReadOptions
from app.dataio.readers import conventions
from app.dataio.readers.conventions import DAY, Closes, Days, labelled_by_end, times_of, usual_step
from app.dataio.readers.reading import STRIDE, Reading
from app.dataio.readers.sheet import Sheet
from app.dataio.readers.table import Part, parse_sheets, require_numbers, unreadable
from app.dataio.readers.times import midnight
from app.errors import InputError
from app.market.bars import PRICES
from app.market.session import OPEN, in_session, minute_of_day
from app.models.instruments import Kind

KIND_CODES: tuple[Kind, ...] = ("CE", "FUT", "PE")
CONTRACT_STEP = 2**20  # more than any count of days since the epoch
_DAY_SECONDS = DAY * 60
_BUSY_DAY = 300  # minutes with a bar. Whatever trades so often also trades in the first minute
LIKELY_LABELS = "likely_labels"  # a quiet file's answer, which counts if no file proves its labels
_FLAGS = ("date_order", "minute_labels")  # options that the input's other files may settle

# One contract's day in one sheet. The counts from `moved` on show the habits of its vendor.
SERIES = np.dtype(
    [
        ("kind", int),  # its place in KIND_CODES
        ("strike", float),
        ("expiry", "datetime64[D]"),  # as the file states it
        ("month_only", bool),
        ("first", "datetime64[s]"),  # this and the next two count bars with no trade too
        ("last", "datetime64[s]"),
        ("rows", int),
        ("start", int),  # where its traded bars begin among the sheet's
        ("traded", int),
        ("moved", int),  # bars that close a point or more from the last close
        ("repeated", int),  # those of them that open at the last close
        ("rises", int),  # of the volume, from one bar to the next
        ("falls", int),
        ("odd", int),  # volumes that are no whole number of lots
        ("overlaps", int),  # bars at the same time as another
    ]
)


@dataclass(frozen=True)
class Request:
    """An input whose contracts are wanted, with all that determines how it is read."""

    path: Path  # a file or a folder
    index: str
    options: ReadOptions
    closes: Closes
    growing: bool  # a program is appending to its files


@dataclass
class Findings:
    """Everything that converting one sheet found out, apart from its bars."""

    sheet: str  # the part of the sheet's name that follows its file's path
    # Other files may settle each of _FLAGS, and whether a date in the file's name is an "expiry".
    # The sheet either proves the answer to such a question or assumes it. "" stands for no answer.
    proves: dict[str, str] = field(default_factory=dict)
    assumes: dict[str, str] = field(default_factory=dict)
    unnamed: list[dict[str, Any]] = field(default_factory=list)  # rows of no known contract
    others: list[str] = field(default_factory=list)  # other underlyings
    notes: list[str] = field(default_factory=list)
    synthetic: bool = False
    fault: str | None = None  # not raised at once, as what other files prove may cure it


class Conversion:
    """The work on one sheet. Its results are `found`, and the `bars` that `series` divides up."""

    def __init__(self, sheet: Sheet, file: Path, request: Request, proven: dict[str, str]) -> None:
        """Prepare the work. `proven` has the answers of the input's other sheets."""
        self._sheet, self._file, self._dates = sheet, file, naming.dates_in(file, request.path)
        self._closes, options = request.closes, request.options
        told: Any = {name: getattr(options, name) or proven.get(name) or None for name in _FLAGS}
        assumes = {name: proven.get(name, "") for name in (*_FLAGS, *map(str, self._dates))}
        self._options, self._growing = replace(options, **told), proven.get("growing", "")
        self.found = Findings(sheet.name.removeprefix(str(file)), assumes=assumes)
        self.series, self.bars = np.empty(0, SERIES), np.empty(0, BAR)

    def convert(self, index: str) -> None:
        """Convert the rows that belong to contracts of `index`."""
        if not len((sheet := self._whole_lines()).rows):
            return
        spans = spans_in(sheet, self._options)
        self._prove("date_order", spans.date_order)
        tickers, contract_of_row = self._name(spans, index)
        if not tickers:
            return
        if not (named := contract_of_row >= 0).all():
            sheet, contract_of_row = sheet.take(np.flatnonzero(named)), contract_of_row[named]
        columns = BAR_COLUMNS.told(self._options.column)
        reading, (part,) = parse_sheets(self._file, [sheet], columns, self._options)
        if len(part.frame):
            part.frame["contract"] = contract_of_row[part.frame.index % STRIDE]
            self._settle_times(reading, part)
            every, places = part.frame, _places(part.frame)
            if (places[1:] < places[:-1]).any():
                every = every.take(places.argsort(kind="stable"))
            self.series, self.bars = _tidy(tickers, every, _traded(reading, sheet, every))
        table = reading.table(part.frame)
        self.found.notes += [note.removeprefix(f"{self._file.name}: ") for note in table.notes]
        self.found.synthetic = table.synthetic

    def _prove(self, question: str, answer: str | None) -> None:
        if answer:
            self.found.proves[question] = answer
            del self.found.assumes[question]

    def _whole_lines(self) -> Sheet:
        """Return the sheet, without its last line if a program is still writing that."""
        sheet, size = self._sheet, len(self._sheet.rows)
        if self._file.suffix.lower() not in (".csv", ".tsv", ".txt"):
            return sheet
        with self._file.open("rb") as stream:
            stream.seek(-1, os.SEEK_END)
            if stream.read() in b"\r\n":
                return sheet
        self.found.assumes["growing"] = self._growing  # a growing file may end inside a number
        last_two = (
            [sheet.text(name, max(size - back, 0)) for back in (2, 1)] for name in sheet.cells
        )
        if not (self._growing or any(above and not last for above, last in last_two)):
            return sheet
        self.found.notes.append("the last line is unfinished, so it was left out.")
        return sheet.take(np.arange(size - 1))

    def _name(self, spans: RowSpans, index: str) -> tuple[list[Ticker], NDArray[np.intp]]:
        """The sheet's contracts, and each row's place among them, or -1 if it is of none."""
        sheet, found, first_day = self._sheet, self.found, min(filter(None, spans.first_days))
        for day, says_expiry in self._dates.items():  # bars before a date show that it is an expiry
            self._prove(str(day), "expiry" if says_expiry or first_day < day else None)
        expiry = next((day for day in self._dates if found.assumes.get(str(day)) != ""), None)
        file = Cells(naming.ticker_in(Path(sheet.name).name, index), expiry)

        tickers: dict[Ticker, int] = {}
        numbers = np.full(len(spans.cells), -1)
        for at, (cells, first, last) in enumerate(zip(*spans[:3], strict=True)):
            name = first and naming.name_of(index, cells, file, first, last)
            if isinstance(name, Ticker):
                numbers[at] = tickers.setdefault(name, len(tickers))
            elif isinstance(name, Unnamed) and spans.one_series:
                raise InputError(
                    f"{sheet.name} is a rolling series: its strike changes from row to row, so it "
                    "follows no contract that could be held. Export each strike's own bars, with "
                    "their expiry."
                )
            elif isinstance(name, Unnamed):
                # Unlike a faulty row, a series such as the index has its own ticker or sheet.
                apart = bool(name.kind or cells.ticker or len(numbers) == 1)
                rows = sheet.rows[spans.of_row == at]
                facts = {"row": int(rows[0]), "rows": len(rows), "apart": apart}
                found.unnamed.append(name._asdict() | facts)
            elif name and name not in found.others:
                found.others.append(name)
        return list(tickers), numbers[spans.of_row]

    def _settle_times(self, reading: Reading, part: Part) -> None:
        """Label each bar by its start in India time, and say how many minutes it lasts.

        All contracts share a few hundred times a day, so each distinct time is looked at once.
        """
        times = times_of(part.frame)
        code, _ = pd.factorize(times.view(np.int64), size_hint=DAY)
        # Codes are given in order of first sight, so their running maximum rises at each new one.
        firsts = np.maximum.accumulate(code).searchsorted(np.arange(code.max() + 1))
        firsts = firsts[times[firsts].argsort()]
        distinct = {"datetime": times[firsts], "code": code[firsts]}
        clock = Part(part.sheet, pd.DataFrame(distinct, part.frame.index[firsts]), part.zoned)
        part.frame["minutes"] = np.int16(_bar_length(reading, clock))
        conventions.place_in_india(reading, clock, "minute", in_session)
        conventions.to_whole_minutes(reading, clock)
        labels = times_of(clock.frame)
        conventions.label_by_start(reading, [clock], self._closes, of_contracts=True)
        if (labels != times_of(clock.frame)).any():
            # A quiet contract may miss the first minute and have a stray bar at the close. That
            # proves nothing, so the other files may overrule it.
            days = Days.of(np.unique(labels))
            if (shown := labelled_by_end(days, self._closes, of_contracts=True)).any():
                self.found.proves[LIKELY_LABELS] = "end"
            is_sure = (shown & (days.sizes > _BUSY_DAY)).any()
            self._prove("minute_labels", "end" if is_sure else None)
        elif OPEN in minute_of_day(labels):
            self._prove("minute_labels", "start")

        settled = np.full(len(firsts), np.datetime64("NaT", "s"))
        settled[clock.frame["code"].to_numpy()] = times_of(clock.frame)
        part.frame["datetime"] = settled[code]
        if np.isnat(settled).any():  # a day in another zone was dropped
            part.frame = part.frame.dropna(subset="datetime")


def _bar_length(reading: Reading, part: Part) -> int:
    """The length of the sheet's bars in minutes. Ticks and daily bars are refused."""
    times = times_of(part.frame)
    daily = (times == midnight(times)).all()
    if daily or round(usual_step(times) or 1, 1) < 1:
        found = "one bar a day" if daily else "ticks, or bars of a few seconds"
        raise InputError(
            f"{part.sheet.name} holds {found}, and not 1-minute bars. "
            "Export it again at the 1-minute interval."
        )
    gaps = np.diff(np.unique(times.astype("datetime64[m]"))).astype(int)
    gaps = gaps[gaps < DAY / 2]
    # A contract that seldom trades has long gaps too, and a few may share a factor by chance.
    length = int(np.gcd.reduce(gaps)) if len(gaps) >= 10 else 1
    if length > 1:
        reading.note(f"the bars are {length} minutes apart, so orders wait longer for a fill")
    return length


def _traded(reading: Reading, sheet: Sheet, frame: pd.DataFrame) -> pd.DataFrame:
    """The sound bars on which something traded."""

    def no_count(name: str, row: int) -> str:
        return f"{name} is {reading.written(row, name)}, not a count"

    def no_prices(row: int) -> str:
        prices = ", ".join(f"{name} {frame[name].loc[row]:g}" for name in PRICES)
        return f"the prices cannot be right ({prices})"

    for name in (name for name in ("volume", "lot") if name in frame):
        bad = unreadable(reading, frame, name) | (frame[name].to_numpy() < 0)
        frame = reading.reject(frame, bad, partial(no_count, name))
    if "volume" in frame:
        traded = frame["volume"].to_numpy() > 0
    else:
        traded = (frame[list(PRICES)].to_numpy() != _last_closes(frame)[:, None]).any(axis=1)
        note = "with no volume column, a bar counts as traded unless it repeats the last close"
        after_close = f"column {sheet.header.positions['close'] + 2}"
        if after_close in sheet.header.titles:  # the file has no header
            note += f'. If {after_close} is the volume, add --column volume="{after_close}"'
        reading.note(note)
    frame = frame if traded.all() else frame[traded]
    for name in PRICES:
        frame = require_numbers(reading, frame, name)
    # Some vendors write 0 for the open of a contract's first bar of the day.
    frame = reading.skip(frame, frame["open"].to_numpy() == 0, "with an open of 0")
    open_, high, low, close = (frame[name].to_numpy() for name in PRICES)
    return reading.reject(frame, (open_ <= 0) | (low <= 0) | (close <= 0) | (high < low), no_prices)


def _tidy(
    tickers: list[Ticker], every: pd.DataFrame, traded: pd.DataFrame
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The series of `every` row, and the `traded` bars. Both are in order of contract and time."""
    bars = np.zeros(len(traded), BAR)
    for name in ("datetime", *PRICES, "volume", "oi", "minutes"):
        bars[name] = traded.get(name, np.nan)
    bars["lot"] = traded["lot"].fillna(0) if "lot" in traded else 0

    places, contract_days = _places(traded), _places(every) // _DAY_SECONDS
    starts = np.flatnonzero(np.append(True, contract_days[1:] != contract_days[:-1]))
    edges = np.append(places.searchsorted(contract_days[starts] * _DAY_SECONDS), len(bars))
    series, times = np.zeros(len(starts), SERIES), times_of(every)
    names = [(KIND_CODES.index(kind), strike or 0, *rest) for kind, strike, *rest in tickers]
    named = np.array(names, SERIES.descr[: len(Ticker._fields)])
    series[list(Ticker._fields)] = named[every["contract"].to_numpy()[starts]]
    series["rows"] = np.diff(starts, append=len(every))
    series["first"], series["last"] = times[starts], times[starts + series["rows"] - 1]
    series["start"], series["traded"] = edges[:-1], np.diff(edges)

    last, volume = _last_closes(traded), np.fmax(bars["volume"], 0).astype(int)  # NaN becomes 0
    change, days = np.diff(volume, prepend=0), np.unique(edges)
    change[days[:-1]] = 0
    # Synthetic prices come from a formula, so their opens are never stale.
    moved = (np.abs(bars["close"] - last) >= 1) & np.asarray(traded.get("synthetic", 0) != 1)
    # Units come in whole lots. Every index's lot is a multiple of 5, and any other lot is a factor
    # of all of a day's volumes.
    if (odd := volume % 5 != 0).any():
        odd &= (np.gcd.reduceat(volume, days[:-1]) == 1).repeat(np.diff(days))
    marks = {
        "moved": moved,
        "repeated": moved & (bars["open"] == last),
        "rises": change > 0,
        "falls": change < 0,
        "odd": odd,
        "overlaps": places[1:] == places[:-1],
    }
    for name, marked in marks.items():
        series[name] = np.diff(np.flatnonzero(marked).searchsorted(edges))
    return series, bars


def _last_closes(frame: pd.DataFrame) -> NDArray[np.float64]:
    """The close of the row before, or NaN where that is another contract's."""
    last, contracts = np.roll(frame["close"].to_numpy(), 1), frame["contract"].to_numpy()
    last[:1] = last[1:][contracts[1:] != contracts[:-1]] = np.nan
    return last


def _places(frame: pd.DataFrame) -> NDArray[np.int64]:
    """A number for each row that rises with its contract, and then with its time in seconds."""
    contracts = frame["contract"].to_numpy() * (CONTRACT_STEP * _DAY_SECONDS)
    return np.asarray(contracts + times_of(frame).view(np.int64))
