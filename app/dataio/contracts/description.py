"""What `banknifty check` says of contract files."""

from collections import Counter

import numpy as np
import pandas as pd

from app.dataio.contracts.days import DayReader
from app.dataio.contracts.listing import Listing, list_contracts, some
from app.dataio.contracts.survey import Survey
from app.models.instruments import instrument_of
from app.wording import count

MAX_NOTES = 10


def describe(survey: Survey) -> list[str]:
    listings = [list_contracts(survey, instrument) for instrument in ("future", "option")]
    found = [listing for listing in listings if listing.spans]
    for listing in found or sorted(listings, key=lambda listing: not listing.unnamed):
        listing.usable()
    reader, traded, lots = DayReader(listings), Counter[str](), set[int]()
    for day in pd.date_range(min(f.first_day for f in found), max(f.last_day for f in found)):
        if len(bars := reader.bars(day.date())):
            lots.update(bars["lot"].unique().tolist())
            for number, rows in zip(*np.unique(bars["contract"], return_counts=True), strict=True):
                traded[instrument_of(reader.contracts[number].kind)] += rows
    lines = [f"{survey.path}: {count(len(survey.files), 'file')}"]
    for listing in found:
        lines += _summary(listing, traded[listing.instrument])
    sizes = ", ".join(map(str, sorted(lots - {0})))
    lines.append(f"  lot sizes: {sizes or 'none in the files, so those of the rates table count'}")
    if others := sorted(listings[0].others):
        lines.append(f"  not used: the rows of {some(others)}")
    if reader.synthetic:
        lines.append("  Synthetic contracts: not a real market.")
    return lines + [f"  {note}" for note in list(reader.notes)[:MAX_NOTES]]


def _summary(listing: Listing, traded: int) -> list[str]:
    contracts = sorted(listing.spans)
    rows = sum(span.rows for spans in listing.spans.values() for span in spans)
    lines = [
        f"  {count(len(contracts), f'{listing.survey.index} {listing.instrument}')}, from "
        f"{listing.first_day} to {listing.last_day}: {count(rows, 'bar')}, "
        f"of which {traded:,} can fill an order",
        f"  expiries: {some(list(map(str, listing.expiries)))}",
    ]
    if len(contracts) == 1:
        lines[1] = f"  contract: {contracts[0].name}"
    elif listing.instrument == "option":
        strikes = [contract.strike for contract in contracts]
        lines.append(f"  strikes: {min(strikes):g} to {max(strikes):g}")
    return lines
