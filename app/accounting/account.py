"""An account turns signals into orders in the index, its future or its options."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from app.accounting.choice import Choice, PlannedHold, days_held
from app.accounting.costs import Rates, load_rates
from app.accounting.marks import Marks
from app.accounting.round_trips import ContractRouter, Refusal, Route, index_routes
from app.accounting.signals import direction, held_long
from app.accounting.sizing import Sizer
from app.accounting.statement import Statement, draw_up
from app.accounting.tariff import Tariff
from app.dataio.contracts import (
    BarStore,
    ContractDay,
    ContractSource,
    named_bars,
    open_chain,
    require_near_index,
    save_chain,
)
from app.models.instruments import Contract
from app.settings.verdict import VerdictSettings
from app.wording import count


class Opening(NamedTuple):
    contract: Contract | None  # None for the index
    side: Literal["buy", "sell"]
    lot: int
    units: int


@dataclass(frozen=True)
class Account:
    settings: VerdictSettings
    index: str
    marks: Marks
    rates: Rates
    chain: BarStore | None = None  # None for the index
    lots_from_files: bool = True

    @property
    def name(self) -> str:
        """What is traded, as in "at-the-money BANKNIFTY options"."""
        offset = self.settings.strike_offset
        if self.settings.trade == "index":
            return f"the {self.index} index"
        if self.settings.trade == "future":
            return f"{self.index} futures"
        if not offset:
            return f"at-the-money {self.index} options"
        where = "out of" if offset > 0 else "in"
        return f"{self.index} options {count(abs(offset), 'strike')} {where} the money"

    @property
    def slippage(self) -> float:
        """The points that an order loses, if it slips."""
        settings = self.settings
        by_contract = {"future": settings.future_slippage, "option": settings.option_slippage}
        return by_contract.get(settings.trade, settings.slippage)

    @property
    def tariff(self) -> Tariff:
        return Tariff(self.rates, self.slippage, option=self.settings.trade == "option")

    @property
    def notes(self) -> tuple[str, ...]:
        return self.chain.notes if self.chain else ()

    @property
    def synthetic(self) -> bool:
        return bool(self.chain and self.chain.synthetic)

    @property
    def bars(self) -> pd.DataFrame:
        """The traded bars of each `contract` that was read, for whole days."""
        return named_bars(self.chain.rows if self.chain else {})

    def price(self, signals: pd.DataFrame, limits: bool = True) -> Statement:
        """The statement of `signals`, which are in order of time.

        Without `limits` each is priced alone, so they may overlap: the daily loss and the equity
        decline none.
        """
        settings = self.settings
        if not limits:
            settings = replace(settings, daily_loss=None, margin=None)
        routes = self._routes(signals)
        units = self._units(settings, signals, routes)
        return draw_up(signals, routes, units, self.tariff, self.marks)

    def opening(self, signals: pd.DataFrame) -> Opening | Refusal:
        """The order that opens what the last signal holds: its entry, or its latest roll.

        It is chosen and sized as `price` will, but before any bar has filled it.
        """
        routes, contract = self._routes(signals), None
        last = routes[-1]
        if self.chain:
            *rolled, holding = self._holdings([signals.tail(1)], self.chain.expiries)[0]
            if (contract := holding.contract) and len(last.trips) >= len(rolled):
                router, sign = self._router(self.chain), direction(signals)[-1]
                last.trips[len(rolled) :] = [router.before_its_fill(contract, holding.start, sign)]
                last.refusal = None
        units = self._units(self.settings, signals, routes)
        if last.refusal:
            return last.refusal
        trip = last.trips[-1]
        return Opening(contract, "buy" if trip.sign > 0 else "sell", trip.lot, units[-1])

    def buy_and_hold(self) -> Statement:
        """`lots` held long through the run. It has no stop, so no limit applies to it."""
        unlimited = replace(self, settings=replace(self.settings, risk=None))
        return unlimited.price(self._held_long(), limits=False)

    def at_latest_rates(self) -> "Account":
        """This account with the table's last charges and lot size on every date."""
        return replace(self, rates=self.rates.latest(), lots_from_files=False)

    def save(self, record: Path) -> None:
        """Keep the contract bars that were read, so that pricing them again needs no data."""
        if self.chain:
            save_chain(record, self.settings.trade, self.chain)

    def _held_long(self) -> pd.DataFrame:
        lot = self.rates.lot_size(self.index, self.marks.days)
        changes = np.flatnonzero(np.diff(lot, prepend=0))
        # A contract takes on a new lot size at a roll. The index is bought anew for it.
        return held_long(self.marks, changes if self.settings.trade == "index" else changes[:1])

    def _units(
        self, settings: VerdictSettings, signals: pd.DataFrame, routes: list[Route]
    ) -> list[int]:
        sizer = Sizer(settings, self.tariff)
        stop_distances = (signals["entry_price"] - signals["first_stop"]).abs().round(6).tolist()
        return [size for sizes in map(sizer.units, routes, stop_distances) for size in sizes]

    def _routes(self, signals: pd.DataFrame) -> list[Route]:
        if self.chain is None:
            return index_routes(signals, self.index, self.marks, self.rates)
        planned = self._holdings([signals], self.chain.expiries)
        return self._router(self.chain).routes(signals, planned)

    def _router(self, chain: BarStore) -> ContractRouter:
        return ContractRouter(chain, self.marks, self.rates, self.lots_from_files)

    def _holdings(
        self, frames: Iterable[pd.DataFrame], expiries: Mapping[date, datetime]
    ) -> list[list[PlannedHold]]:
        choice = Choice(self.index, self.settings, self.rates)
        return [each for frame in frames for each in choice.holdings(frame, self.marks, expiries)]


def open_account(
    settings: VerdictSettings,
    index: str,
    marks: Marks,
    signals: Iterable[pd.DataFrame] = (),
    *,
    record: Path | None = None,
    source: ContractSource | None = None,
) -> Account:
    """The account for `settings.trade` in `index`, over the days of `marks`.

    Contract bars come from `source` if it has them, and else from the folder `record`. Those for
    `signals` and for buy and hold are read now, in one pass.
    """
    account = _without_bars(settings, index, marks)
    if settings.trade == "index":
        return account
    chain = open_chain(index, settings.trade, source, record)
    planned = account._holdings([*signals, account._held_long()], chain.expiries)
    account._router(chain).load(planned)
    if chain.origin:
        require_near_index(chain.origin, chain.rows, marks.last_time, marks.last)
    return replace(account, chain=chain)


def contracts_needed(
    settings: VerdictSettings,
    index: str,
    marks: Marks,
    signals: Iterable[pd.DataFrame],
    expiries: Mapping[date, datetime],
) -> set[ContractDay]:
    """Each contract that `signals` or buy and hold are traded in, with each day that it is held.

    `expiries` gives the time from which each is known. The days include weekends and holidays.
    """
    account = _without_bars(settings, index, marks)
    return days_held(account._holdings([*signals, account._held_long()], expiries))


def _without_bars(settings: VerdictSettings, index: str, marks: Marks) -> Account:
    rates = load_rates(settings.rates)
    rates.require_index(index)
    return Account(settings, index, marks, rates)
