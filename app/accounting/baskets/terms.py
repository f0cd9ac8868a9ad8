"""The chain that the engine trades: the files' bars, with the table's strikes and lots."""

from datetime import date
from functools import partial

from app.accounting.costs import load_rates
from app.dataio.calendars import load_calendar
from app.dataio.contracts import ContractSource
from app.market.calendar import Calendar
from app.market.chain import Chain
from app.models.instruments import Contract
from app.settings.verdict import VerdictSettings


def chain_for(
    source: ContractSource, index: str, settings: VerdictSettings, calendar: Calendar | None = None
) -> Chain:
    """`calendar` is the index's. By default it is that of the data directory."""
    rates = load_rates(settings.rates)
    rates.require_index(index)

    def lot_size(contract: Contract, day: date) -> int:
        if contract.kind == "INDEX":
            return int(rates.lot_size(index, day))
        return rates.contract_lot(contract)

    days = source.days(index, calendar or load_calendar(data_dir=source.data_dir))
    step = partial(rates.strike_step, index)
    return Chain(index, days.read, days.expiries, step, lot_size, settings.min_days_to_expiry)
