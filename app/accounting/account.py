"""An account: the prices, the rates and the settings with which a run's orders are worked out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from app.accounting.baskets import basket_details
from app.accounting.costs import Rates
from app.accounting.fills import index_tape
from app.accounting.holds import Schedule
from app.accounting.ledger import Line, ledger_of, ledger_of_baskets
from app.accounting.marks import Marks
from app.accounting.router import Router
from app.accounting.signals import Thinking, held_long
from app.accounting.sizing import Sizer
from app.accounting.statement import Statement, Tariff, draw_up
from app.config import TradingSettings
from app.dataio.contracts.source import ContractSource, open_chain
from app.dataio.contracts.store import (
    BarStore,
    ContractDay,
    NoContractBars,
    named_bars,
    require_near_index,
    save_chain,
)
from app.models.instruments import instrument_of
from app.wording import count

CODE = Thinking()


@dataclass(frozen=True)
class Account:
    settings: TradingSettings
    index: str
    rates: Rates
    ticks: pd.DataFrame  # the `timestamp`, `phase` and `last_price` of each
    index_bars: pd.DataFrame
    stores: Mapping[str, BarStore] = field(default_factory=dict)  # contracts' bars, by instrument
    missing_days: Sequence[date] = ()  # across which no signal is held

    @cached_property
    def marks(self) -> Marks:
        return Marks.of(self.ticks)

    @property
    def tariff(self) -> Tariff:
        return Tariff(self.rates, self.index, self.settings)

    @cached_property
    def schedule(self) -> Schedule:
        store = self.stores.get(self.settings.trade)
        tape = index_tape(self.index_bars)
        return Schedule(
            self.settings, self.index, self.rates, self.marks, tape, store, self.missing_days
        )

    def orders_for(
        self, signals: pd.DataFrame, thinking: Thinking = CODE, limits: bool = True
    ) -> list[Line]:
        """Follow signals by the order rule.

        Without `limits` each signal stands alone, so they may overlap, and neither the daily loss
        nor the equity declines one.
        """
        settings = self.settings if limits else replace(self.settings, daily_loss=None, margin=None)
        store, sizer = self.stores.get(settings.trade), Sizer(settings, self.tariff)
        return Router(self.schedule, store, sizer, thinking).lines(signals)

    def price(
        self, signals: pd.DataFrame, thinking: Thinking = CODE, limits: bool = True
    ) -> Statement:
        return draw_up(ledger_of(self.orders_for(signals, thinking, limits)), self.tariff, signals)

    def price_baskets(self, basket_log: pd.DataFrame) -> Statement:
        ledger = ledger_of_baskets(basket_log, self.index)
        return draw_up(ledger, self.tariff, basket_details(ledger, self.rates, self._index_at))

    def buy_and_hold(self) -> Statement:
        """Hold `lots` long through the run. With no stop, no limit or missing day applies."""
        unlimited = replace(self, settings=replace(self.settings, risk=None), missing_days=())
        return unlimited.price(self._held_long(), limits=False)

    def contracts_needed(self, *signals: tuple[pd.DataFrame, Thinking]) -> set[ContractDay]:
        """List each contract and day in which these signals, or buy and hold, are traded."""
        held = replace(self.schedule, missing_days=()).days_held(self._held_long(), CODE)
        return held.union(*(self.schedule.days_held(*each) for each in signals))

    def with_contracts(
        self,
        *signals: tuple[pd.DataFrame, Thinking],
        source: ContractSource | None,
        record: Path | None = None,
    ) -> "Account":
        """Read the bars that the signals need, from `source` or else from the folder `record`."""
        if (trade := self.settings.trade) == "index":
            return self
        store = open_chain(self.index, trade, source, record, self.rates.contract_lot)
        account = replace(self, stores={trade: store})
        store.load(account.contracts_needed(*signals))
        if store.origin:
            require_near_index(store.origin, store.rows, self.marks.last_time, self.marks.last)
        return account

    def with_legs(
        self, ledger: pd.DataFrame, source: ContractSource | None, record: Path | None = None
    ) -> "Account":
        """Read the bars of a basket's legs, where they can be had. Only the charts need them."""
        held: dict[str, set[ContractDay]] = {}
        rows = ledger[ledger["event"].isin(["fill", "mark"])]
        for contract, day in zip(rows["contract"], rows["time"].dt.date, strict=True):
            held.setdefault(instrument_of(contract.kind), set()).add((contract, day))
        stores = {}
        for instrument in sorted(held.keys() - {"index"}):
            with suppress(NoContractBars):
                stores[instrument] = open_chain(
                    self.index, instrument, source, record, self.rates.contract_lot
                )
                stores[instrument].load(held[instrument])
        return replace(self, stores=stores)

    def at_latest_rates(self, statement: Statement) -> Statement:
        """Price the same fills with the table's last charges.

        Where --lots gave their size, they also get the last lot size.
        """
        rates, ledger = self.rates.latest(), statement.ledger
        if not (self.settings.trade == "basket" or self.settings.risk):
            lot = int(rates.lot_size(self.index, date.max))
            ledger = ledger.assign(units=np.sign(ledger["units"]) * ledger["lots"] * lot)
        return draw_up(ledger, replace(self.tariff, rates=rates), statement.details)

    def save(self, record: Path) -> None:
        """Keep the contract bars that were read, so that pricing them again needs no data."""
        for instrument, store in self.stores.items():
            save_chain(record, instrument, store)

    @property
    def name(self) -> str:
        """What is traded, as in "at-the-money BANKNIFTY options"."""
        index, offset = self.index, self.settings.strike_offset
        where = f"{count(abs(offset), 'strike')} {'out of' if offset > 0 else 'in'} the money"
        return {
            "index": f"the {index} index",
            "future": f"{index} futures",
            "option": f"{index} options {where}" if offset else f"at-the-money {index} options",
            "basket": f"baskets of {index} contracts",
        }[self.settings.trade]

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for store in self.stores.values() for note in store.notes))

    @property
    def synthetic(self) -> bool:
        return any(store.synthetic for store in self.stores.values())

    @property
    def bars(self) -> pd.DataFrame:
        """The traded bars of each `contract` that was read, for whole days."""
        stores = self.stores.values()
        return named_bars({one: rows for store in stores for one, rows in store.rows.items()})

    def _held_long(self) -> pd.DataFrame:
        lot = self.rates.lot_size(self.index, self.marks.days)
        changes = np.flatnonzero(np.diff(lot, prepend=0))
        # A contract takes on a new lot size at a roll. The index is bought anew for it.
        return held_long(self.marks, changes if self.settings.trade == "index" else changes[:1])

    def _index_at(self, time: datetime) -> float:
        """The index's price at the last tick up to `time`."""
        ticks = int(self.ticks["timestamp"].searchsorted(time, side="right"))
        return float(self.ticks["last_price"].iloc[ticks - 1])
