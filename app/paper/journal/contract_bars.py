"""The bars of futures and options, as far as a run's journal has them."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date, datetime

import numpy as np
import pandas as pd

from app.dataio.contracts.store import BAR, BarStore, ContractDay, Rows
from app.market.chain import Bar, ChainDay, LastTrade
from app.models.instruments import Contract, instrument_of
from app.models.orders import MINUTE
from app.paper.journal.entries import NewContractBars, NewExpiries

DayOfBars = dict[Contract, list[Bar]]
# What a BarStore's rows call each field of a Bar.
_COLUMNS = [{"time": "datetime", "open_interest": "oi"}.get(name, name) for name in Bar._fields]


@dataclass(frozen=True, eq=False)
class GrowingDay(ChainDay):
    """A day to which bars are still being added. Only those before `until` are shown."""

    by_contract: DayOfBars = field(default_factory=dict)
    until: datetime = datetime.max

    def bars(self, contract: Contract) -> list[Bar]:
        bars = self.by_contract.get(contract, [])
        return bars[: bisect_left(bars, (self.until,))]

    def last_trades(self, before: datetime) -> dict[Contract, LastTrade]:
        trades = {}
        for contract, whole in self.by_contract.items():
            if bars := whole[: bisect_left(whole, (min(before, self.until),))]:
                last, volume = bars[-1], sum(bar.volume for bar in bars)
                trades[contract] = LastTrade(last.time, last.close, volume, last.open_interest)
        return trades


class ContractBars:
    def __init__(self) -> None:
        self.days: dict[date, DayOfBars] = defaultdict(dict)
        self.expiries: dict[str, dict[date, datetime]] = {}  # as a Chain has them
        self.moved: dict[date, date] = {}  # an expiry that was listed, and its new date
        self.until = datetime.min  # no more bars from before this time are waited for
        self._minutes: dict[Contract, int] = {}  # how long its bars last

    def add(self, entry: NewContractBars) -> None:
        for instrument, expiries in entry.expiries.items():
            self.expiries.setdefault(instrument, {}).update(expiries)
        for contract, bars in entry.bars:
            self.days[bars[0].time.date()].setdefault(contract, []).extend(bars)
            self._minutes[contract] = entry.minutes
        ends = [bars[-1].time + MINUTE for _, bars in entry.bars]
        self.until = max([self.until, *([entry.whole_until] if entry.whole_until else ends)])

    def add_expiries(self, entry: NewExpiries) -> None:
        """Add new expiries. Where one has moved, its contracts' bars take the new date."""
        known, moved = self.expiries.get(entry.of, {}), entry.moved
        self.expiries[entry.of] = {moved.get(day, day): seen for day, seen in known.items()}
        self.expiries[entry.of] |= entry.known_from
        self.moved |= moved
        for bars in self.days.values():
            for contract in [one for one in bars if one.expiry in moved]:
                if instrument_of(contract.kind) == entry.of:
                    bars[replace(contract, expiry=moved[contract.expiry])] = bars.pop(contract)

    def last_time(self, contract: Contract, day: date) -> datetime:
        bars = self.days[day].get(contract)
        return bars[-1].time if bars else datetime.min

    def forget_before(self, day: date) -> None:
        for old in [other for other in self.days if other < day]:
            del self.days[old]

    def day(self, day: date, until: datetime = datetime.max) -> GrowingDay:
        """One day, as a basket's desk reads it."""
        return GrowingDay(by_contract=self.days[day], until=until)

    def store(self, index: str, instrument: str) -> BarStore:
        """The bars as the order rule reads them."""

        def fetch(wanted: set[ContractDay]) -> dict[Contract, Rows]:
            bars: DayOfBars = defaultdict(list)
            for contract, day in sorted(wanted):
                bars[contract] += self.days.get(day, {}).get(contract, [])
            return {c: _as_rows(own, self._minutes.get(c, 1)) for c, own in bars.items()}

        return BarStore(index, self.expiries.get(instrument, {}), fetch)

    def table(self, day: date, instrument: str) -> pd.DataFrame:
        """One day's futures or options, with the columns of a contract file."""
        rows = [
            (one.index, str(one.expiry), one.kind, one.strike, bar.lot, *bar[:7])
            for one, bars in self.days[day].items()
            if instrument_of(one.kind) == instrument
            for bar in bars
        ]
        names = ["symbol", "expiry", "type", "strike", "lot", "datetime", *Bar._fields[1:6], "oi"]
        return pd.DataFrame(rows, columns=names)


def bars_of_rows(rows: Rows) -> list[Bar]:
    return list(map(Bar, *(rows[column].tolist() for column in _COLUMNS)))


def _as_rows(bars: list[Bar], minutes: int) -> Rows:
    rows = np.zeros(len(bars), BAR)
    for column, values in zip(_COLUMNS, zip(*bars, strict=True), strict=False):
        rows[column] = values
    rows["minutes"] = minutes
    return rows
