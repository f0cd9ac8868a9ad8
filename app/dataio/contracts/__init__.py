"""Bars of futures and options.

Each file is converted once (`sheets`, `naming`, `converting`) and kept in the `cache`. A `catalog`
joins the converted files, and `source` hands their bars to the engine, the verdict and `check`.
"""

from app.dataio.contracts.source import ContractSource, open_chain
from app.dataio.contracts.store import (
    BarStore,
    ContractDay,
    NoContractBars,
    Rows,
    days_of,
    named_bars,
    require_near_index,
    save_chain,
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
