"""Bars of futures and options: which contracts the files hold, and the bars of a few of them."""

from app.dataio.contracts.nearness import require_near_index
from app.dataio.contracts.record import save_chain
from app.dataio.contracts.source import ContractSource, open_chain
from app.dataio.contracts.store import (
    BarStore,
    ContractDay,
    NoContractBars,
    Rows,
    days_of,
    named_bars,
)

__all__ = [
    "BarStore",
    "ContractDay",
    "ContractSource",
    "NoContractBars",
    "Rows",
    "days_of",
    "named_bars",
    "open_chain",
    "require_near_index",
    "save_chain",
]
