"""Entries and exits, as they are announced."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from app.models import Change, ExitReason, Position, Side, Trade


@dataclass(frozen=True)
class IndexFill:
    time: datetime
    side: Side  # of the position, for an exit too
    price: float
    exit_reason: ExitReason | None = None  # None for an entry
    pnl_pct: float | None = None


def fills_in(changes: Iterable[Change], since: datetime) -> Iterator[IndexFill]:
    """A fill may come twice. `since` is the tick from which the changes were played."""
    for change in changes:
        state = change.state
        # A trade that opens and closes between two looks is one change, but two fills.
        held: Position = state.position if isinstance(state, Trade) else state
        if held.entry_time >= since:
            yield IndexFill(held.entry_time, held.side, held.entry_price)
        if isinstance(state, Trade):
            yield IndexFill(
                change.time, held.side, state.exit_price, state.exit_reason, state.pnl_pct
            )
