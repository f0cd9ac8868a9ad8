"""The futures, or the options, in one input's converted files: their bars and real expiries."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.dataio.contracts.cache import Converted, ConvertedFiles
from app.dataio.contracts.converting import CONTRACT_STEP, KIND_CODES, SERIES
from app.dataio.contracts.naming import LAST_WEEK
from app.dataio.contracts.store import BAR, ContractDay, Rows
from app.errors import InputError
from app.market.bars import PRICES
from app.market.chain import Move
from app.models.instruments import Contract, instrument_of
from app.wording import count, listed

MAX_MOVE = timedelta(days=5)  # two weekly expiries are further apart, even after a holiday
# The periods in which an index had an option expiry in every week.
WEEKLIES = {
    "BANKNIFTY": (date(2016, 5, 26), date(2024, 11, 13)),
    "NIFTY": (date(2019, 2, 14), date.max),
}

LotSize = Callable[[Contract], int]  # for files that count volume in lots, and give no lot

_HABITS = {
    "stale": "most bars open at the last close, which is no trade of their own minute, so orders "
    "fill at a bar's close",
    "running": "the volume is the day's running total, so each bar gets what it adds to that, and "
    "a bar that adds nothing had no trade",
    "in_lots": "the volume counts lots, so it is multiplied by the lot size",
}
_BORROWED_BARS = 5  # in judging one contract or sheet, the whole input counts as so many bars
_EPOCH = date(1970, 1, 1)


class Joined(NamedTuple):
    """The bars of several contracts, one after another, and how many each has."""

    contracts: list[Contract]
    sizes: NDArray[np.intp]
    bars: Rows

    def apart(self) -> dict[Contract, Rows]:
        return dict(zip(self.contracts, np.split(self.bars, self.sizes.cumsum())[:-1], strict=True))


class Catalog:
    """The contracts of one instrument. No bar is read until it is asked for."""

    def __init__(self, files: ConvertedFiles, instrument: str, holidays: Sequence[date]) -> None:
        self.files, self.instrument, self._holidays = files, instrument, holidays
        self._sheets = sheets = files.sheets
        self._dropped = Counter[str]()  # rows of overlapping files, for the notes
        frame = pd.DataFrame(np.concatenate([np.empty(0, SERIES), *(s.series for s in sheets)]))
        frame["sheet"] = np.arange(len(sheets)).repeat([len(sheet.series) for sheet in sheets])
        frame["future"] = frame["kind"] == KIND_CODES.index("FUT")
        by_expiry = frame.groupby(["future", "expiry", "month_only"])
        bounds = by_expiry.agg({"first": "min", "last": "max"}).to_records().tolist()
        lives = {
            Stated("future" if future else "option", day.date(), month_only): (first, last)
            for future, day, month_only, first, last in bounds
        }
        self.settled = SettledExpiries(lives, holidays)
        days = np.array([self.settled.days[stated] for stated in lives], "datetime64[D]")
        frame["expiry"] = days[by_expiry.ngroup().to_numpy(int)]

        frame = frame[frame["future"] == (instrument == "future")]
        by_contract = frame.groupby(["expiry", "kind", "strike"])
        firsts = by_contract["first"].min().reset_index().to_records(index=False).tolist()
        self._numbers: dict[Contract, int] = {}
        self.expiries: dict[date, datetime] = {}  # each with the start of its first bar
        for number, (expiry, kind, strike, first) in enumerate(firsts):
            day = expiry.date()
            self._numbers[Contract(files.index, day, KIND_CODES[kind], strike)] = number
            self.expiries[day] = min(first, self.expiries.get(day, first))
        self.contracts = list(self._numbers)
        self.strikes = sorted({contract.strike for contract in self.contracts} - {0})
        frame = frame.assign(contract=by_contract.ngroup()).sort_values(["contract", "first"])
        self.series = np.asarray(_with_habits(frame).to_records(index=False))
        self._days = self.series["first"].astype("datetime64[D]")
        self._keys = self.series["contract"] * CONTRACT_STEP + self._days.view(np.int64)
        self.days: list[date] = np.unique(self._days).tolist()  # those with any bar
        self.synthetic = any(sheets[at].found.synthetic for at in frame["sheet"].unique())

    def series_of(self, days: date | Iterable[ContractDay]) -> NDArray[Any]:
        """The series of every contract on one day, or those of some contracts on some days."""
        if isinstance(days, date):
            return np.asarray(self.series[self._days == np.datetime64(days)])
        known = [(self._numbers[one], day) for one, day in days if one in self._numbers]
        keys = sorted(number * CONTRACT_STEP + (day - _EPOCH).days for number, day in known)
        bounds = (self._keys.searchsorted(keys, side).tolist() for side in ("left", "right"))
        return self.series[[at for found in map(range, *bounds) for at in found]]

    def read(self, days: date | set[ContractDay], lot_size: LotSize | None = None) -> Joined:
        """Read the traded bars of `days`, with each minute's own volume in units."""
        series = self.series_of(days)
        try:
            bars, of_bar = self._gather(series)
        except OSError:
            return self._anew.read(days, lot_size)
        if series["overlaps"].any():
            bars, of_bar = self._distinct(series, bars, of_bar)
        if series["running"].any():
            traded = _undo_running_totals(bars, series[["contract", "running"]][of_bar])
            bars, of_bar = bars[traded], of_bar[traded]
        if series["stale"].any():
            bars["stale_open"] = series["stale"][of_bar]
        if series["in_lots"].any():
            contracts = (self.contracts[number] for number in series["contract"])
            lots = np.array([lot_size(one) if lot_size else np.nan for one in contracts])
            lots = np.where(bars["lot"] > 0, bars["lot"], lots[of_bar])
            bars["volume"] *= np.where(series["in_lots"][of_bar], lots, 1)
        numbers, firsts = np.unique(series["contract"], return_index=True)
        sizes = np.diff(of_bar.searchsorted(firsts), append=len(bars))
        return Joined([self.contracts[at] for at in numbers[sizes > 0]], sizes[sizes > 0], bars)

    def usable(self) -> "Catalog":
        """Return this catalog, or refuse it if it is empty or faulty rows may belong in it."""
        files, unnamed = self.files, self.unnamed
        serious = [rows for rows in unnamed if not (rows["beside_contracts"] and rows["apart"])]
        if unnamed and not self.contracts:
            raise InputError(f"{(serious or unnamed)[0]['fault']}.")
        if serious and not files.options.drop_bad_rows:
            fault = serious[0]["fault"]
            raise InputError(f"{fault}. To go on without such rows, add --drop-bad-rows.")
        if not self.contracts:
            wanted = f"{files.path} holds no {files.index} {self.instrument}s"
            if others := listed(files.others):
                raise InputError(f"{wanted}, but contracts of {others}. Choose with --index.")
            raise InputError(f"{wanted}. Put their bars in it, or choose another --trade.")
        return self

    def origin_of(self, day: date) -> object:
        """Give all that determines the day's bars, or None if the table of lots does too."""
        series = self.series_of(day)
        entries = [self._sheets[at].entry for at in np.unique(series["sheet"])]
        return None if series["in_lots"].any() else (entries, series.tobytes())

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """List what was dropped or assumed. Bars that contradict each other are refused here."""
        files = self.files
        notes = [note for one, note in self.settled.notes.items() if one[0] == self.instrument]
        if self.instrument == "option" and self.contracts:
            gaps = list(weeks_missing(files.index, self.expiries, self.days[0], self.days[-1]))
            notes += gaps if len(gaps) <= 3 else [f"{gaps[0]}; there are {len(gaps)} such gaps"]
        if empty := [file.name for file, sheets in files.files.items() if not sheets]:
            notes.append(f"left out {count(len(empty), 'file')} with no bars: {listed(empty)}")
        if unnamed := self.unnamed:
            rows = count(sum(each["rows"] for each in unnamed), "row")
            notes.append(f"left out {rows} of no known contract, from {unnamed[0]['fault']}")
        for habit, note in _HABITS.items():
            if len(marked := np.unique(self.series["contract"][self.series[habit]])):
                notes.append(f"in {listed([self.contracts[at].name for at in marked], 1)}, {note}")
        self._dropped.clear()
        for day in np.unique(self._days[self.series["overlaps"] > 0]).tolist():
            self.read(day)
        notes += (f"dropped {count(rows, f'{what} row')}" for what, rows in self._dropped.items())
        return (*(f"{files.path.name}: {note}." for note in notes), *self._notes_of_sheets())

    def _notes_of_sheets(self) -> Iterator[str]:
        """Yield the sheets' notes. Of those that differ only in their figures, give the first."""
        alike: dict[str, list[tuple[Converted, str]]] = {}
        for sheet in self._sheets:
            for note in sheet.found.notes:
                alike.setdefault(re.sub(r"\d[\d,-]*", "", note), []).append((sheet, note))
        for (sheet, note), *rest in alike.values():
            name = sheet.name.removeprefix(str(self.files.path)).lstrip("/\\ ")
            more = f" and {len(rest):,} more like it" if rest else ""
            yield f"{self.files.path.name}{f' ({name}{more})' if name else more}: {note}"

    @cached_property
    def unnamed(self) -> list[dict[str, Any]]:
        """The rows of no known contract that may be of this instrument."""
        return [
            rows | {"fault": f"{sheet.name}, row {rows['row']}: {rows['problem']}"}
            for sheet in self._sheets
            for rows in sheet.found.unnamed
            if not rows["kind"] or instrument_of(rows["kind"]) == self.instrument
        ]

    @cached_property
    def _anew(self) -> "Catalog":
        return Catalog(self.files.anew(), self.instrument, self._holidays)

    def _gather(self, series: NDArray[Any]) -> tuple[Rows, NDArray[np.intp]]:
        """The bars of these series, one after another, and the series that each belongs to."""
        bars, ends = np.empty(series["traded"].sum(), BAR), series["traded"].cumsum().tolist()
        places = sorted(zip(series[["sheet", "start", "traded"]].tolist(), ends, strict=True))
        for sheet, group in groupby(places, lambda place: place[0][0]):
            parts = [(start, bars[end - size : end]) for (_, start, size), end in group]
            self.files.copy_bars(self._sheets[sheet], parts)
        return bars, np.arange(len(series)).repeat(series["traded"])

    def _distinct(
        self, series: NDArray[Any], bars: Rows, of_bar: NDArray[np.intp]
    ) -> tuple[Rows, NDArray[np.intp]]:
        """Leave one bar for each minute of each contract, and count the others."""
        key = ["contract", "datetime"]
        frame = pd.DataFrame(bars).assign(contract=series["contract"][of_bar])
        frame = frame.drop_duplicates([*key, *PRICES]).sort_values(key)
        clashing = frame.duplicated(key, keep=False)
        if clashing.any() and not self.files.options.drop_bad_rows:
            pair = frame[clashing][:2]
            names = {self._sheets[at].name for at in series["sheet"][of_bar[pair.index]]}
            contract, time = pair[key].iloc[0]
            raise InputError(
                f"{' and '.join(sorted(names))}: {self.contracts[contract].name} has several bars "
                f"for {time:%Y-%m-%d %H:%M}. Keep one bar for each minute of each contract, or add "
                "--drop-bad-rows to go on without them."
            )
        self._dropped += Counter(duplicate=len(bars) - len(frame), clashing=int(clashing.sum()))
        kept = frame.index[~clashing]
        return bars[kept], of_bar[kept]


def _with_habits(series: pd.DataFrame) -> pd.DataFrame:
    """Mark the series that show each of `_HABITS`, and those that overlap the one before."""

    def share(part: "pd.Series[int]", whole: "pd.Series[int]", by: str, least: int) -> Any:
        """Give the share in each contract or sheet, drawn to the input's if it has few bars."""
        overall = part.sum() / whole.sum() if part.sum() >= least else 0
        part, whole = (counts.groupby(series[by]).transform("sum") for counts in (part, whole))
        return (part + _BORROWED_BARS * overall) / (whole + _BORROWED_BARS)

    # A series that begins before the last one has ended comes from an overlapping file.
    follows = (series["contract"].diff() == 0) & (series["first"] <= series["last"].shift())
    return series.assign(
        # Of ten bars that move, about one opens at the last close, or eight if the opens are stale.
        stale=share(series["repeated"], series["moved"], "contract", least=3) > 0.6,
        # A minute's own volume falls about as often as it rises.
        running=share(series["rises"], series["rises"] + series["falls"], "sheet", least=12) > 0.95,
        in_lots=share(series["odd"], series["traded"], "sheet", least=1) > 0.5,
        overlaps=series["overlaps"] + follows,
    )


def _undo_running_totals(bars: Rows, series: NDArray[Any]) -> NDArray[np.bool_]:
    """Give each bar of a running total its own volume, and mark the bars that had trades."""
    days = [series["contract"], bars["datetime"].astype("datetime64[D]")]
    totals = pd.Series(bars["volume"]).groupby(days).cummax()
    added = totals - totals.groupby(days).shift(fill_value=0)
    bars["volume"] = np.where(series["running"], added, bars["volume"])
    return np.asarray(bars["volume"] != 0)


class Stated(NamedTuple):
    """An expiry of the futures or of the options, as rows give it."""

    instrument: str
    day: date
    month_only: bool


class SettledExpiries:
    """The day on which each stated expiry came. `lives` gives each one's first and last bar."""

    def __init__(self, lives: Mapping[Stated, tuple[datetime, datetime]], holidays: Sequence[date]):
        self.lives, self._open_days = lives, np.busdaycalendar(holidays=holidays)
        self._files_end = max((last.date() for _, last in lives.values()), default=date.min)
        self.days: dict[Stated, date] = {}
        self.moves: list[Move] = []
        self.open_months: set[date] = set()  # the last days of months that are still unsettled
        self.notes: dict[Stated, str] = {}
        # The latest first, so that an expiry that was moved twice ends on its last date.
        for expiry in sorted(lives, key=lambda expiry: lives[expiry][::-1], reverse=True):
            settle = self._day_in_month if expiry.month_only else self._real_day
            self.days[expiry] = settle(expiry)

    def _day_in_month(self, expiry: Stated) -> date:
        month = (one for one in self.lives if one.month_only and one.day == expiry.day)
        last = max(self.lives[one][1] for one in month).date()
        if expiry.day.replace(day=LAST_WEEK) <= last < self._files_end:
            return last  # the contract expired, as its bars stop while others go on
        self.open_months.add(expiry.day)
        self.notes[expiry] = (
            f"the tickers of {expiry.day:%B %Y} give no day of expiry, and their bars do not "
            "show it, so the month's last day stands in"
        )
        return expiry.day

    def _real_day(self, expiry: Stated) -> date:
        last = self.lives[expiry][1].date()
        for other in sorted(self.days, key=self.lives.__getitem__):
            alike = other.instrument == expiry.instrument and not other.month_only
            near, began = abs(other.day - expiry.day) <= MAX_MOVE, self.lives[other][0].date()
            if alike and near and last < began < expiry.day:
                self.moves.append(Move(expiry.instrument, expiry.day, self.days[other], began))
                self.notes[expiry] = (
                    f"the {expiry.instrument}s of {expiry.day} stop on {last}, and those of "
                    f"{other.day} begin after that, so they are read as one moved expiry"
                )
                return self.days[other]
        open_day: Any = np.busday_offset(expiry.day, 0, "backward", busdaycal=self._open_days)
        day: date = max(last, open_day.item())
        if day < expiry.day:
            self.notes[expiry] = f"the market is closed on {expiry.day}, so that expiry is {day}"
        return min(day, expiry.day)


def weeks_missing(index: str, expiries: Iterable[date], first: date, last: date) -> Iterator[str]:
    """A note on each gap in the weekly `expiries` of option files from `first` to `last`."""
    since, until = WEEKLIES.get(index, (date.max, date.max))
    for before, expiry in pairwise([date.min, *expiries]):
        # A holiday may follow an expiry. From the day after that, the next is at most a week off.
        start = max(before + timedelta(days=2), first, since)
        if start <= min(last, until) and min(expiry, until) - start > timedelta(days=7):
            yield (
                f"a weekly expiry is missing between {max(before, first)} and {expiry}, so the "
                f"trades of those days go to the options of {expiry}"
            )
