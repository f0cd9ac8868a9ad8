"""The structures that a model may choose from, and which of them can be traded at a tick."""

from typing import Literal, NamedTuple

from app.market import View
from app.market.quotes import Quote
from app.models import Leg
from app.models.baskets import BuyOrSell


class LegShape(NamedTuple):
    """One leg of a structure, before its width and its stop are chosen."""

    side: BuyOrSell
    type: Literal["CE", "PE"]
    widths: int  # how far out of the money
    has_stop: bool


# A leg that covers another has no stop, since its exit would leave that one uncovered.
STRUCTURES = {
    name: tuple(LegShape(*row) for row in rows)  # type: ignore[arg-type]
    for name, rows in {
        "short straddle": [("sell", "CE", 0, True), ("sell", "PE", 0, True)],
        "long straddle": [("buy", "CE", 0, True), ("buy", "PE", 0, True)],
        "short strangle": [("sell", "CE", 1, True), ("sell", "PE", 1, True)],
        "long strangle": [("buy", "CE", 1, True), ("buy", "PE", 1, True)],
        "bull call spread": [("buy", "CE", 0, False), ("sell", "CE", 1, False)],
        "bear put spread": [("buy", "PE", 0, False), ("sell", "PE", 1, False)],
        "bull put spread": [("sell", "PE", 0, True), ("buy", "PE", 1, False)],
        "bear call spread": [("sell", "CE", 0, True), ("buy", "CE", 1, False)],
        "iron condor": [
            *(("sell", "CE", 1, True), ("sell", "PE", 1, True)),
            *(("buy", "CE", 2, False), ("buy", "PE", 2, False)),
        ],
        "iron fly": [
            *(("sell", "CE", 0, True), ("sell", "PE", 0, True)),
            *(("buy", "CE", 1, False), ("buy", "PE", 1, False)),
        ],
        "long call": [("buy", "CE", 0, True)],
        "long put": [("buy", "PE", 0, True)],
        "short call": [("sell", "CE", 1, True)],
        "short put": [("sell", "PE", 1, True)],
    }.items()
}
WIDTHS = range(1, 5)  # in strikes
OFFSETS = sorted({row.widths * w for rows in STRUCTURES.values() for row in rows for w in WIDTHS})
STOPS = range(10, 101)  # in per cent of a leg's entry price


class Offer(NamedTuple):
    """The structures that can be traded at a tick, each at any width up to `widest`."""

    structures: tuple[str, ...]
    widest: int


def legs_of(structure: str, width: int, stop_pct: int, lots: int) -> list[Leg]:
    return [
        Leg(
            side=row.side,
            type=row.type,
            lots=lots,
            offset=row.widths * width,
            stop_pct=stop_pct if row.has_stop else None,
        )
        for row in STRUCTURES[structure]
    ]


def offer_at(view: View, chain: list[Quote]) -> Offer:
    # At the open every price is yesterday's, and the engine waits for a trade.
    usable = {(q.type, q.offset) for q in chain if view.phase == "morning" or q.is_fresh}

    def can_trade(structure: str, width: int) -> bool:
        return all((row.type, row.widths * width) in usable for row in STRUCTURES[structure])

    structures = tuple(name for name in STRUCTURES if can_trade(name, WIDTHS[0]))
    too_wide = (w for w in WIDTHS if not all(can_trade(name, w) for name in structures))
    return Offer(structures, next(too_wide, WIDTHS.stop) - 1)
