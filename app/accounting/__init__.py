"""Signals -> orders -> charges -> equity. The verdict and the pairs backtest share it."""

from app.accounting.account import Account, Opening, contracts_needed, open_account
from app.accounting.costs import Rates, load_rates, round_trip_points
from app.accounting.marks import Marks, dates
from app.accounting.round_trips import Refusal
from app.accounting.signals import STILL_OPEN, direction, signals_of
from app.accounting.statement import Statement, closed
from app.accounting.tariff import COSTS
from app.dataio.contracts import ContractSource, NoContractBars

__all__ = [
    "COSTS",
    "STILL_OPEN",
    "Account",
    "ContractSource",
    "Marks",
    "NoContractBars",
    "Opening",
    "Rates",
    "Refusal",
    "Statement",
    "closed",
    "contracts_needed",
    "dates",
    "direction",
    "load_rates",
    "open_account",
    "round_trip_points",
    "signals_of",
]
