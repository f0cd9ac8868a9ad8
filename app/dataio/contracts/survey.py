"""A first pass over contract files: which contract each row belongs to, and on which days."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache
from pathlib import Path

from app.dataio.contracts import layout, naming
from app.dataio.contracts.expiries import Expiries, settle_expiries
from app.dataio.contracts.naming import Cells, FileName, Name, Unnamed
from app.dataio.contracts.spans import SheetMap, Span, spans_in
from app.dataio.contracts.tickers import Ticker
from app.dataio.readers.finding import data_files
from app.dataio.readers.headers import PRICES, MissingColumn, key
from app.dataio.readers.sheet import Unsettled
from app.errors import InputError
from app.market.session import CLOSE, OPEN
from app.settings.reading import Labels, ReadOptions

KEPT_BYTES = 200 * 2**20  # of text files, which are slow to parse: about two months of a chain
_Stamp = tuple[Path, int, int, int]  # a file, and what changes when it does


@dataclass(frozen=True, eq=False)
class Survey:
    """What the files of one input hold of `index`."""

    path: Path
    index: str
    options: ReadOptions  # with what the files showed about how to read them
    files: dict[Path, list[Span]]

    def spans(self) -> Iterator[Span]:
        return (span for spans in self.files.values() for span in spans)

    @cached_property
    def expiries(self) -> Expiries:
        return settle_expiries(self.index, self.spans())

    @cached_property
    def minute_labels(self) -> Labels | None:
        """Which end of its minute a time marks, if the sheets that show it agree."""
        opens: dict[SheetMap, int] = {}
        closes: set[SheetMap] = set()
        for span in self.spans():
            if (minute := span.first.hour * 60 + span.first.minute) in (OPEN, OPEN + 1):
                opens[span.sheet] = min(minute, opens.get(span.sheet, minute))
            if span.last.hour * 60 + span.last.minute >= CLOSE:
                closes.add(span.sheet)
        by_start = OPEN in opens.values()
        by_end = any(opens.get(sheet) == OPEN + 1 for sheet in closes)
        return None if by_start == by_end else "start" if by_start else "end"


def survey(path: Path, index: str, options: ReadOptions) -> Survey:
    """Remembered while the files stay as they are: a run asks for its prompts and its verdict."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    files = (data_files(path) if path.is_dir() else None) or [path]
    return _survey(path, tuple(map(_stamp, files)), index, options)


def _stamp(file: Path) -> _Stamp:
    status = file.stat()
    return file, status.st_ino, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=2)  # futures and options
def _survey(path: Path, stamps: tuple[_Stamp, ...], index: str, options: ReadOptions) -> Survey:
    found = _read_files(path, [file for file, *_ in stamps], index, options)
    _name_spans(found)
    untyped = (
        span for span in found.spans() if isinstance(span.name, Unnamed) and span.name.untyped
    )
    span = next(untyped, None)
    if (
        span
        and "type" not in options.column
        and (title := layout.type_column(span.sheet.file, options))
    ):
        told = replace(options, column={**options.column, "type": title})
        return _survey(path, stamps, index, told)
    return found


def _read_files(path: Path, files: Iterable[Path], index: str, options: ReadOptions) -> Survey:
    spans: dict[Path, list[Span]] = {}
    doubtful, without_bars, reader = [], [], _Reader(KEPT_BYTES)
    for file in files:
        try:
            spans[file] = reader.read(file, options)
        except Unsettled:
            doubtful.append(file)
        except MissingColumn as fault:
            if set(PRICES) & set(map(key, fault.titles)):
                raise
            spans[file] = []  # an empty download, a log or a list of instruments
            without_bars.append(fault)
    if without_bars and not (doubtful or any(spans.values())):
        raise max(without_bars, key=lambda fault: len(fault.titles))
    # A file of 01/02/2024 alone reads two ways. Those of later days show which is meant.
    sheets = {span.sheet for each in spans.values() for span in each}
    orders = {order for sheet in sheets for order in sheet.date_orders}
    if len(orders) == 1 and not options.date_order:
        options = replace(options, date_order=orders.pop())
    spans |= {file: reader.read(file, options) for file in doubtful}
    return Survey(path, index, options, dict(sorted(spans.items())))


@dataclass
class _Reader:
    room: int  # the bytes of sheets that may still be kept

    def read(self, file: Path, options: ReadOptions) -> list[Span]:
        if file.stat().st_size < 8:  # a line end at most
            return []
        found = []
        for at, sheet in enumerate(layout.sheets_of(file, layout.NAMES_AND_TIMES, options)):
            found += (spans := spans_in(sheet, file, at, options))
            self.room -= sum(column.nbytes for column in sheet.cells.values())
            if spans and "close" in sheet.cells and self.room > 0:
                spans[0].sheet.kept = sheet
        return found


def _name_spans(found: Survey) -> None:
    first_days: dict[str, date] = {}
    for span in found.spans():
        day = span.first.date()
        first_days[span.sheet.name] = min(day, first_days.get(span.sheet.name, day))
    file_names = naming.file_names(found.index, found.path, first_days)
    known: dict[tuple[Cells, FileName], Name] = {}  # a contract comes back in each day's file
    for span in found.spans():
        clues, last = (span.cells, file_names[span.sheet.name]), span.last.date()
        name = known.get(clues) or naming.name_of(found.index, *clues, span.first.date(), last)
        if not isinstance(name, Unnamed):
            known[clues] = name
        elif span.sheet.one_series:
            raise InputError(
                f"{span.sheet.name} is a rolling series: its strike changes from row to row, so it "
                "follows no contract that could be held. Export each strike's own bars, with "
                "their expiry."
            )
        if isinstance(name, Ticker) and name.expiry and last > name.expiry:
            problem = f"it has a bar on {last}, after its expiry of {name.expiry}. Correct the file"
            name = Unnamed(problem, name.kind)
        span.name = name
