"""The futures and options that a run of baskets trades on, as far as its journal has them."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime

from app.market.chain import Bar, ChainDay
from app.models.instruments import Contract
from app.models.orders import MINUTE
from app.paper.journal.entries import NewContractBars


@dataclass(frozen=True, eq=False)
class GrowingDay(ChainDay):
    by_contract: dict[Contract, list[Bar]] = field(default_factory=dict)

    def bars(self, contract: Contract) -> list[Bar]:
        return self.by_contract.get(contract, [])


class ContractBars:
    def __init__(self) -> None:
        self.days: dict[date, GrowingDay] = defaultdict(GrowingDay)
        self.expiries: dict[str, dict[date, datetime]] = {}  # as a Chain has them
        self.until = datetime.min  # the end of the latest bar

    def add(self, entry: NewContractBars) -> None:
        for instrument, expiries in entry.expiries.items():
            self.expiries.setdefault(instrument, {}).update(expiries)
        for contract, bars in entry.bars:
            self.days[bars[0].time.date()].by_contract.setdefault(contract, []).extend(bars)
            self.until = max(self.until, bars[-1].time + MINUTE)

    def last_time(self, contract: Contract, day: date) -> datetime:
        bars = self.days[day].bars(contract)
        return bars[-1].time if bars else datetime.min

    def forget_before(self, day: date) -> None:
        for old in [other for other in self.days if other < day]:
            del self.days[old]
