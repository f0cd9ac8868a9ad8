"""The account of a run of baskets. Its log has the fills, so pricing adds only costs and margin."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import pandas as pd

from app.accounting.baskets.statement import BasketStatement, contract_of, draw_up
from app.accounting.costs import Rates, load_rates
from app.accounting.marks import Marks
from app.dataio.contracts import (
    BarStore,
    ContractDay,
    ContractSource,
    NoContractBars,
    named_bars,
    open_chain,
    save_chain,
)
from app.errors import InputError
from app.models.instruments import instrument_of
from app.settings.verdict import VerdictSettings


@dataclass(frozen=True)
class BasketAccount:
    settings: VerdictSettings
    index: str
    marks: Marks
    rates: Rates
    index_prices: "pd.Series[float]"  # at each tick
    stores: Mapping[str, BarStore]  # the legs' bars, by instrument

    @property
    def name(self) -> str:
        return f"baskets of {self.index} contracts"

    @property
    def slippage(self) -> float:
        """The points that an order in an option loses."""
        return self.settings.option_slippage

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for store in self.stores.values() for note in store.notes))

    @property
    def synthetic(self) -> bool:
        return any(store.synthetic for store in self.stores.values())

    @property
    def bars(self) -> pd.DataFrame:
        """The traded bars of each `contract` on the days that it was held."""
        stores = self.stores.values()
        return named_bars({one: rows for store in stores for one, rows in store.rows.items()})

    def price(self, basket_log: pd.DataFrame) -> BasketStatement:
        settings = self.settings
        slippages = {
            "index": settings.slippage,
            "future": settings.future_slippage,
            "option": settings.option_slippage,
        }
        return draw_up(basket_log, self.index, self.rates, slippages, self._index_at)

    def at_latest_rates(self) -> "BasketAccount":
        """This account with the table's last charges on every date. The lots stay as traded."""
        return replace(self, rates=self.rates.latest())

    def save(self, record: Path) -> None:
        """Keep the legs' bars, so that the report can be drawn again with no data."""
        for instrument, store in self.stores.items():
            save_chain(record, instrument, store)

    def _index_at(self, time: datetime) -> float:
        ticks = int(self.index_prices.index.searchsorted(time, side="right"))
        return float(self.index_prices.iloc[ticks - 1])


def open_basket_account(
    settings: VerdictSettings,
    index: str,
    basket_log: pd.DataFrame,
    trade_log: pd.DataFrame,
    *,
    record: Path | None = None,
    source: ContractSource | None = None,
) -> BasketAccount:
    """The legs' bars come from `source`, or else from the folder `record`. No figure needs them."""
    rates = load_rates(settings.rates)
    held: dict[str, set[ContractDay]] = {"future": set(), "option": set()}
    rows = basket_log[basket_log["event"].isin(["fill", "mark"]) & (basket_log["type"] != "INDEX")]
    for row, day in zip(rows.itertuples(), rows["event_time"].dt.date, strict=True):
        contract = contract_of(index, row)
        held[instrument_of(contract.kind)].add((contract, day))
    stores = {}
    for instrument, days in held.items():
        if days:
            with suppress(NoContractBars):
                stores[instrument] = open_chain(index, instrument, source, record)
                stores[instrument].load(days)
    prices = trade_log.set_index("timestamp")["last_price"]
    return BasketAccount(settings, index, Marks.of(trade_log), rates, prices, stores)


def require_trade(settings: VerdictSettings, baskets: bool) -> None:
    """Refuse to price a run of baskets as signals, or the reverse."""
    if baskets and settings.trade != "basket":
        raise InputError(
            f"This run chose its own contracts, so it cannot be priced with --trade "
            f"{settings.trade}. Give --trade basket, or leave the flag out."
        )
    if not baskets and settings.trade == "basket":
        raise InputError(
            "This run's plans were on the index, so it has no baskets to price. Give --trade "
            "index, future or option, or start a new run with --trade basket."
        )
