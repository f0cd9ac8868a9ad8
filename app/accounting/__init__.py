"""Signals or baskets -> one ledger of orders and fills -> a statement in rupees."""

from app.accounting.account import Account
from app.accounting.costs import Rates, load_rates, round_trip_points
from app.accounting.marks import Marks, dates
from app.accounting.signals import STILL_OPEN, Thinking, direction, signals_of
from app.accounting.statement import COSTS, Statement, closed
from app.dataio.contracts.source import ContractSource
from app.dataio.contracts.store import NoContractBars

__all__ = [
    "COSTS",
    "STILL_OPEN",
    "Account",
    "ContractSource",
    "Marks",
    "NoContractBars",
    "Rates",
    "Statement",
    "Thinking",
    "closed",
    "dates",
    "direction",
    "load_rates",
    "round_trip_points",
    "signals_of",
]
