"""The second pass over contract files: the traded bars of some of their spans."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.dataio.contracts import layout
from app.dataio.contracts.listing import Listing
from app.dataio.contracts.spans import SheetMap, Span
from app.dataio.contracts.store import ContractDay, Fetched, by_contract
from app.dataio.contracts.survey import Survey
from app.dataio.readers import conventions
from app.dataio.readers.days import DAY, time_at, times_of, usual_step
from app.dataio.readers.headers import PRICES, Layout
from app.dataio.readers.reading import STRIDE, Reading
from app.dataio.readers.sheet import Sheet
from app.dataio.readers.table import Part, parse_sheets, require_numbers, unreadable
from app.dataio.readers.times import midnight
from app.errors import InputError
from app.market.session import in_session
from app.models.instruments import Contract
from app.wording import count

# Some vendors open each bar at the last close. Of the bars that move by a point or more, about one
# in ten opens there in a true file, and eight in ten do in theirs.
STALE_SHARE = 0.6


def read_days(listing: Listing, days: set[ContractDay]) -> Fetched:
    """The bars of those contracts, from each sheet that has one of those days."""
    wanted = by_contract(days)
    spans = {
        span: number
        for number, contract in enumerate(wanted)
        for span in listing.spans.get(contract, ())
        if any(span.overlaps(day, day) for day in wanted[contract])
    }
    if not spans:
        return Fetched(pd.DataFrame(), [])
    return read_bars(listing.survey, spans, list(wanted), layout.BARS)


def read_bars(
    survey: Survey, spans: Mapping[Span, int], contracts: Sequence[Contract], columns: Layout
) -> Fetched:
    """In order of contract and time. Each span is given with its place in `contracts`."""
    numbers: dict[SheetMap, dict[int, int]] = {}
    for span, number in spans.items():
        numbers.setdefault(span.sheet, {})[span.number] = number
    sheets, contract_of_row = zip(*_pick(survey, numbers, columns), strict=True)
    options = survey.options
    # A few days of one contract may not show how times are labelled. The whole input does.
    if not options.minute_labels and all((span.last - span.first).days < 5 for span in spans):
        options = replace(options, minute_labels=survey.minute_labels)
    reading, parts = parse_sheets(survey.path, sheets, columns, options)
    for part, numbered in zip(parts, contract_of_row, strict=True):
        whole = len(part.frame) == len(numbered)
        part.frame["contract"] = numbered if whole else numbered[part.frame.index % STRIDE]
    parts = [part for part in parts if len(part.frame)]
    _settle_times(reading, parts)
    frames = [_traded(reading, part) for part in parts]
    frame = _without_duplicates(reading, frames, contracts)
    frame["lot"] = frame["lot"].fillna(0).astype(int) if "lot" in frame else 0
    for name in {"volume", "oi"} - set(frame):
        frame[name] = np.nan
    table = reading.table(frame)
    return Fetched(frame, contracts, table.notes, table.synthetic)


def _pick(
    survey: Survey, numbers: Mapping[SheetMap, Mapping[int, int]], columns: Layout
) -> Iterator[tuple[Sheet, NDArray[np.intp]]]:
    """The wanted rows of each sheet, and the number of each one's contract."""
    in_order = sorted(numbers, key=lambda where: (where.file, where.position))
    for file, group in groupby(in_order, lambda where: where.file):
        maps = {where.position: where for where in group}
        unread = {position for position, where in maps.items() if not where.kept}
        sheets = layout.sheets_of(file, columns, survey.options, only=unread)
        for where in maps.values():
            sheet = where.kept or next(sheets, None)
            # A program may still be adding rows. The survey does not know them, so they are left.
            if sheet is None or len(sheet.rows) < len(where.span_of_row):
                raise InputError(f"{where.name} changed while it was being read. Try again.")
            of_span = np.full(int(where.span_of_row.max()) + 1, -1)
            of_span[list(numbers[where])] = list(numbers[where].values())
            rows = np.flatnonzero((of_span >= 0).take(where.span_of_row))
            picked = sheet if len(rows) == len(sheet.rows) else sheet.take(rows)
            yield picked, of_span[where.span_of_row[rows]]


def _settle_times(reading: Reading, parts: Sequence[Part]) -> None:
    """Label each bar by its start in India time, and say how many minutes it lasts.

    All contracts share a few hundred times a day, so each distinct time is looked at once.
    """
    clocks, codes = [], []
    for part in parts:
        times = times_of(part.frame)
        code, _ = pd.factorize(times.view(np.int64), size_hint=DAY)
        # Codes are given in order of first sight, so their running maximum rises at each new one.
        firsts = np.maximum.accumulate(code).searchsorted(np.arange(code.max() + 1))
        firsts = firsts[times[firsts].argsort()]
        distinct = pd.DataFrame(
            {"datetime": times[firsts], "code": code[firsts]}, part.frame.index[firsts], copy=False
        )
        clock = Part(part.sheet, distinct, part.zoned)
        part.frame["minutes"] = np.int16(_bar_length(reading, clock))
        conventions.place_in_india(reading, clock, "minute", in_session)
        conventions.to_whole_minutes(reading, clock)
        clocks.append(clock)
        codes.append(code)
    conventions.label_by_start(reading, clocks)
    for part, clock, code in zip(parts, clocks, codes, strict=True):
        settled = np.full(code.max() + 1, np.datetime64("NaT", "s"))
        settled[clock.frame["code"].to_numpy()] = times_of(clock.frame)
        part.frame["datetime"] = settled[code]
        if np.isnat(settled).any():
            part.frame = part.frame.dropna(subset="datetime")


def _bar_length(reading: Reading, part: Part) -> int:
    """In minutes. Longer bars are read, as a contract that seldom trades looks much the same."""
    times = times_of(part.frame)
    step = usual_step(times) or 1
    daily = (times == midnight(times)).all()
    if daily or round(step, 1) < 1:
        found = "one bar a day" if daily else "ticks, or bars of a few seconds"
        raise InputError(
            f"{part.sheet.name} holds {found}, and not 1-minute bars. "
            "Export it again at the 1-minute interval."
        )
    if step > 1:
        reading.note(
            f"the bars are {step:.0f} minutes apart, so orders wait longer for a fill", part.sheet
        )
    gaps = np.diff(np.unique(times.astype("datetime64[m]"))).astype(int)
    gaps = gaps[gaps < DAY / 2]
    return int(np.gcd.reduce(gaps)) if len(gaps) >= 10 else 1  # fewer may share a factor by chance


def _traded(reading: Reading, part: Part) -> pd.DataFrame:
    """The sound bars on which something traded, in order of contract and time."""
    frame = _in_order(part.frame)
    for name in (name for name in ("volume", "lot") if name in frame):
        bad = unreadable(reading, frame, name) | (frame[name].to_numpy() < 0)
        frame = reading.reject(frame, bad, partial(_no_count, reading, name))
    if "volume" in frame:
        traded = frame["volume"].to_numpy() > 0
    else:
        traded = (frame[list(PRICES)].to_numpy() != _last_closes(frame)[:, None]).any(axis=1)
        reading.note(_no_volume(part.sheet), part.sheet)
    frame = frame if traded.all() else frame[traded]
    if not _prices_are_sound(frame).all():
        frame = _without_bad_prices(reading, frame)
    frame["stale_open"] = stale = _opens_are_stale(frame)
    if stale:
        reading.note(
            "most bars open at the last close, which is no trade of their own minute, so orders "
            "fill at a bar's close",
            part.sheet,
        )
    return frame


def _prices_are_sound(frame: pd.DataFrame) -> NDArray[np.bool_]:
    open_, high, low, close = (frame[name].to_numpy() for name in PRICES)
    return np.asarray((open_ > 0) & (low > 0) & (close > 0) & (high >= low))


def _without_bad_prices(reading: Reading, frame: pd.DataFrame) -> pd.DataFrame:
    for name in PRICES:
        frame = require_numbers(reading, frame, name)
    # Some vendors write 0 for the open of a contract's first bar of the day.
    frame = reading.skip(frame, frame["open"] == 0, "with an open of 0")

    def why(row: int) -> str:
        prices = ", ".join(f"{name} {frame[name].loc[row]:g}" for name in PRICES)
        return f"the prices cannot be right ({prices})"

    return reading.reject(frame, ~_prices_are_sound(frame), why)


def _no_volume(sheet: Sheet) -> str:
    note = "there is no volume column, so a bar counts as traded unless it repeats the last close"
    after_close = f"column {sheet.header.positions['close'] + 2}"
    if after_close in sheet.header.titles:  # the file has no header
        note += f'. If {after_close} is the volume, add --column volume="{after_close}"'
    return note


def _opens_are_stale(frame: pd.DataFrame) -> bool:
    if "synthetic" in frame and frame["synthetic"].any():
        return False  # a formula's price is as good at the open as at the close
    last = _last_closes(frame)
    moved = np.abs(frame["close"].to_numpy() - last) >= 1
    repeats = np.count_nonzero(moved & (frame["open"].to_numpy() == last))
    return bool(repeats >= 3 and repeats > STALE_SHARE * np.count_nonzero(moved))


def without_stale_opens(frame: pd.DataFrame) -> pd.DataFrame:
    """Open those bars at their close. A high or low that is only the last close gives way too."""
    last, opens = _last_closes(frame), frame["open"]
    repeats = frame["stale_open"] & ((opens == last) | np.isnan(last))
    ends = {name: repeats & (frame[name] == opens) for name in ("high", "low")}
    replaced = {"open": frame["stale_open"], **ends}
    return frame.assign(
        **{name: frame[name].mask(at, frame["close"]) for name, at in replaced.items()}
    )


def _last_closes(frame: pd.DataFrame) -> NDArray[np.float64]:
    """The close of the row before, or NaN where that is another contract's."""
    follows = np.diff(frame["contract"], prepend=-1) == 0
    return np.where(follows, np.roll(frame["close"], 1), np.nan)


def _no_count(reading: Reading, name: str, row: int) -> str:
    return f"{name} is {reading.written(row, name)}, not a count"


def _places(frame: pd.DataFrame) -> NDArray[np.int64]:
    """A number for each row that rises with its contract, and then with its time."""
    return np.asarray(frame["contract"].to_numpy() * 2**34 + times_of(frame).view(np.int64))


def _in_order(frame: pd.DataFrame) -> pd.DataFrame:
    places = _places(frame)
    in_order = (places[1:] >= places[:-1]).all()
    return frame if in_order else frame.take(np.argsort(places, kind="stable"))


def has_duplicates(frame: pd.DataFrame) -> bool:
    """Whether some contract has two bars at one time."""
    return not np.diff(np.sort(_places(frame), kind="stable")).all()


def _without_duplicates(
    reading: Reading, frames: Sequence[pd.DataFrame], contracts: Sequence[Contract]
) -> pd.DataFrame:
    frame = _in_order(pd.concat(frames)) if len(frames) > 1 else frames[0]
    if not has_duplicates(frame):
        return frame
    key = ["contract", "datetime"]
    distinct = frame.drop_duplicates([*key, *PRICES])
    if copies := len(frame) - len(distinct):
        reading.note(f"dropped {count(copies, 'duplicate row')}")

    def clash(row: int) -> str:
        name = contracts[distinct["contract"].loc[row]].name
        return f"{name} has several bars for {time_at(distinct, row):%Y-%m-%d %H:%M}"

    cure = "Keep one bar for each minute of each contract"
    return reading.reject(distinct, distinct.duplicated(key, keep=False), clash, cure)
