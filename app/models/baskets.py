"""A basket plan: the futures and options that a decider wants to hold."""

from collections.abc import Sequence
from datetime import date, time
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, SerializerFunctionWrapHandler, model_serializer

from app.models.instruments import Contract
from app.models.replies import Reply

BuyOrSell = Literal["buy", "sell"]

MAX_LEGS = 20
MAX_LOTS = 100_000
LIMITS = ("max_loss", "take_profit", "exit_at")


class Leg(Reply):
    """One contract of a basket, with its own exits.

    Args:
        side: "buy" or "sell".
        type: "CE", "PE", "FUT", or "INDEX" for a stand-in future that needs only index bars.
        lots: how many lots.
        offset: strikes out of the money from the one nearest the last price; negative is in the
            money. By default 0.
        strike: the strike itself, in place of `offset`.
        expiry: by default the nearest.
        stop_pct: the loss that closes the leg, in per cent of its entry price. 0 is a stop at
            the entry price.
        target_pct: the gain that closes it.
        trail: the stop follows the best price so far, at this per cent of the first entry price.
            True means at `stop_pct`.
        stop: the stop as a price, in place of `stop_pct`.
        target: the target as a price, in place of `target_pct`.
        premium: choose the strike whose last price is nearest this, in place of `offset`.
        delta: choose the strike whose delta is nearest this, whatever its sign.
    """

    side: BuyOrSell
    type: Literal["CE", "PE", "FUT", "INDEX"]
    lots: int = 1
    offset: int | None = None
    strike: float | None = None
    expiry: date | None = None
    stop_pct: float | None = None
    target_pct: float | None = None
    trail: bool | float | None = None
    stop: float | None = None
    target: float | None = None
    premium: float | None = None
    delta: float | None = None

    @property
    def sign(self) -> int:
        return 1 if self.side == "buy" else -1

    @property
    def is_option(self) -> bool:
        return self.type in ("CE", "PE")

    @property
    def trail_pct(self) -> float | None:
        return self.stop_pct if self.trail is True else self.trail or None

    def contract(self, index: str) -> Contract:
        """The contract of a leg whose strike and expiry have been filled in."""
        return Contract(index, self.expiry or date.max, self.type, self.strike or 0.0)

    def with_lots(self, lots: int) -> "Leg":
        return self.model_copy(update={"lots": lots})

    def fault(self) -> str | None:
        """Say why no market could trade this leg, as the end of a sentence that names it."""
        if not 1 <= self.lots <= MAX_LOTS:
            return f"needs from 1 to {MAX_LOTS:,} lots"
        for name in ("strike", "premium", "stop", "target", "target_pct", "trail_pct"):
            if (value := getattr(self, name)) is not None and value <= 0:
                return f"needs a {name.replace('trail_pct', 'trail')} above 0"
        return self._fault_of_contract() or self._fault_of_exits()

    def _fault_of_contract(self) -> str | None:
        if self.delta is not None and not 0 < abs(self.delta) < 1:
            return "needs a delta between 0 and 1, as in 0.2"
        ways = [name for name in ("offset", "strike", "premium", "delta") if getattr(self, name)]
        if ways and not self.is_option:
            return f"is no option, so it takes no {ways[0]}"
        if len(ways) > 1:
            return f"has both {ways[0]} and {ways[1]}: give one"
        if self.type == "INDEX" and self.expiry:
            return "never expires, so it takes no expiry"
        return None

    def _fault_of_exits(self) -> str | None:
        for name in ("stop", "target"):
            if getattr(self, name) and getattr(self, f"{name}_pct") is not None:
                return f"has both {name} and {name}_pct: give one"
        if (self.stop_pct or 0) < 0:
            return "needs a stop_pct of 0 or more. To lock in a gain, give stop as a price"
        if self.trail is True and self.stop_pct is None:
            return "has no stop to trail: give stop_pct, or a per cent as trail"
        if self.stop and self.target and self.sign * (self.target - self.stop) <= 0:
            return f"needs its target {'above' if self.side == 'buy' else 'below'} its stop"
        falls_to = "stop_pct" if self.side == "buy" else "target_pct"
        if (getattr(self, falls_to) or 0) > 100:
            return f"has a {falls_to} over 100, but a price cannot fall below 0"
        return None

    def __str__(self) -> str:
        """Describe the leg, as in `sell 1 CE offset 2, stop 25%`."""
        words = [self.side, str(self.lots), self.type]
        if self.strike:
            words.append(f"{self.strike:g}")
        elif self.premium or self.delta:
            words.append(f"premium {self.premium:g}" if self.premium else f"delta {self.delta:g}")
        elif self.is_option:
            words.append(f"offset {self.offset or 0}")
        if self.expiry:
            words.append(f"of {self.expiry}")
        shares = {"stop": self.stop_pct, "target": self.target_pct, "trail": self.trail_pct}
        prices = {"stop": self.stop, "target": self.target}
        exits = [f"{name} {pct:g}%" for name, pct in shares.items() if pct is not None]
        exits += [f"{name} at {price:.2f}" for name, price in prices.items() if price is not None]
        return ", ".join([" ".join(words), *exits])


class BasketPlan(Reply):
    """The position that is wanted. The engine trades the difference from what is held.

    A plan that leaves out `max_loss`, `take_profit` or `exit_at` keeps that of the open basket,
    or of one that was stopped out today. Give None to clear one.

    Example:
        legs = [Leg(side="sell", type=kind, stop_pct=25) for kind in ("CE", "PE")]
        BasketPlan(legs=legs, exit_at=time(15, 15), reason="Sell the morning's premium.")

    Args:
        legs: all that should be held. A leg that stays keeps its entry price.
        max_loss: close everything at this loss, in rupees before costs, closed legs included.
        take_profit: close everything at this gain.
        exit_at: close everything at this time today. Without it the basket may be held overnight.
        reason: shown in the logs and the report.
    """

    legs: Annotated[Sequence[Leg], AfterValidator(tuple)] | None  # None changes nothing
    max_loss: float | None = None
    take_profit: float | None = None
    exit_at: time | None = None
    reason: str = ""

    @classmethod
    def keep(cls, reason: str = "") -> "BasketPlan":
        """Change nothing."""
        return cls(legs=None, reason=reason)

    @classmethod
    def close(cls, reason: str = "") -> "BasketPlan":
        """Close everything."""
        return cls(legs=(), reason=reason)

    @property
    def side(self) -> None:
        """Give None: unlike a TradePlan, a basket is neither long nor short."""

    @property
    def brief_reason(self) -> str:
        return self.reason

    def keeping(self, limits: dict[str, Any]) -> "BasketPlan":
        """Copy this plan, and take from `limits` each limit that it leaves out."""
        return self.model_copy(update={name: limits[name] for name in self._left_out()})

    def _left_out(self) -> list[str]:
        return [name for name in LIMITS if name not in self.model_fields_set]

    @model_serializer(mode="wrap")
    def _without_what_is_left_out(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Omit the limits that were left out, as a null would be read back as "clear it"."""
        return {name: value for name, value in dump(self).items() if name not in self._left_out()}

    def fault(self, last_price: float) -> str | None:
        """Say why this plan cannot be traded, in words fit to send back to its author."""
        legs = self.legs or ()
        if len(legs) > MAX_LEGS:
            return f"a basket has at most {MAX_LEGS} legs, not {len(legs)}"
        for number, leg in enumerate(legs, 1):
            if fault := leg.fault():
                return f"leg {number} ({leg}) {fault}"
        if self.legs is None and any(getattr(self, name) is not None for name in LIMITS):
            return "a plan that sets a limit must also list the legs that are to stay"
        for name in ("max_loss", "take_profit"):
            if (rupees := getattr(self, name)) is not None and rupees <= 0:
                return f"{name} is an amount in rupees above 0, not {rupees:g}"
        if self.exit_at and self.exit_at.tzinfo:
            return "exit_at is India time, and takes no time zone"
        return None

    def __str__(self) -> str:
        if not self.legs:
            return "keep" if self.legs is None else "close"
        limits = {"max loss": self.max_loss, "take profit": self.take_profit}
        parts = [*map(str, self.legs), *(f"{name} ₹{x:g}" for name, x in limits.items() if x)]
        return "; ".join([*parts, f"exit at {self.exit_at:%H:%M}"] if self.exit_at else parts)
