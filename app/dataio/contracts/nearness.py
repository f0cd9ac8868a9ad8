"""Whether prices can be those of an index's contracts, whatever the files call them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from app.dataio.contracts.store import Rows
from app.errors import InputError
from app.market.session import Floats, Times, day_bounds
from app.models.instruments import Contract

# How far a price may lie from the contract's worth at expiry, as a share of the index.
MAX_GAP = {"FUT": 0.1, "CE": 0.25, "PE": 0.25}


def require_near_index(
    path: Path, rows: Mapping[Contract, Rows], times: Times, prices: Floats
) -> None:
    """Refuse a contract that ends most of its days far from the index's `prices` at `times`."""
    last = day_bounds(times)[1] - 1
    index_on = dict(zip(times[last].astype("datetime64[D]").tolist(), prices[last], strict=True))
    for contract, bars in rows.items():
        ends = bars[day_bounds(bars["datetime"])[1] - 1]
        days = ends["datetime"].astype("datetime64[D]").tolist()
        index = np.array([index_on.get(day, np.nan) for day in days])
        gain = index - contract.strike
        worth = np.maximum(-gain if contract.kind == "PE" else gain, 0)
        far = np.abs(ends["close"] - worth) > MAX_GAP[contract.kind] * index
        if 2 * far.sum() > np.isfinite(index).sum():
            at = int(far.argmax())
            raise InputError(
                f"{path}: {contract.name} closes at {ends['close'][at]:,.2f} on {days[at]}, with "
                f"the index at {index[at]:,.2f}. That is another instrument's price, or one in "
                f"paise. Give {contract.index}'s contracts in rupees, or choose another --index."
            )
