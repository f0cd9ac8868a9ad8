"""What a model may answer, and the state of a trade. Frozen values, with no I/O."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

Phase = Literal["morning", "intrahour", "closing"]
Side = Literal["long", "short"]
ExitReason = Literal["target", "stoploss", "flip", "no_trade", "day_end"]

MAX_ENTRY_DISTANCE = 0.10  # of the last price
MAX_LEVEL = 1e15  # far beyond any price, and short of overflowing when scaled or mirrored


class Reply(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SummaryMorning(Reply):
    major_concern_nifty50: str
    trade_reasoning_nifty50: str
    trade_strategy_nifty50: str
    major_concern_banknifty: str
    trade_reasoning_banknifty: str
    trade_strategy_banknifty: str


class TradePlan(Reply):
    status: Literal["No trade", "Trade"]
    brief_reason: str
    type: Literal["long", "short", "none"]
    entry_at: float
    target: float
    stoploss: float

    @classmethod
    def no_trade(cls, reason: str) -> "TradePlan":
        return cls(
            status="No trade", brief_reason=reason, type="none", entry_at=0, target=0, stoploss=0
        )

    @property
    def side(self) -> Side | None:
        """The side to be on. A No trade has none, whatever its other fields say."""
        return None if self.status == "No trade" or self.type == "none" else self.type

    def fault(self, last_price: float) -> str | None:
        """Why this plan cannot be traded, in words fit to send back to its author."""
        if self.status == "No trade":
            return None
        if self.type == "none":
            return 'a "Trade" needs the type "long" or "short"'
        if self.type == "long" and not 0 < self.stoploss < self.entry_at < self.target:
            return f"a long needs 0 < stoploss < entry_at < target, but has {self._levels()}"
        if self.type == "short" and not 0 < self.target < self.entry_at < self.stoploss:
            return f"a short needs 0 < target < entry_at < stoploss, but has {self._levels()}"
        if max(self.target, self.stoploss) > MAX_LEVEL:
            return f"a level is too large to be a price: it has {self._levels()}"
        if not abs(self.entry_at - last_price) <= MAX_ENTRY_DISTANCE * last_price:
            return (
                f"entry_at {self.entry_at} is over {MAX_ENTRY_DISTANCE:.0%} "
                f"from the last price, {last_price:.2f}"
            )
        return None

    def _levels(self) -> str:
        return f"stoploss {self.stoploss}, entry_at {self.entry_at} and target {self.target}"


class SummaryBankNifty(Reply):
    major_concern: str
    sentiment: Literal["bullish", "bearish"]
    reasoning: str
    trade_strategy: str
    news_summary: str


class DecisionOutput(Reply):
    summary_banknifty: SummaryBankNifty
    trade: TradePlan


@dataclass(frozen=True, slots=True)
class Position:
    side: Side
    entry_time: datetime
    entry_price: float
    target: float
    stoploss: float

    @property
    def sign(self) -> int:
        return 1 if self.side == "long" else -1

    def pnl_pct(self, price: float) -> float:
        """The gain at `price`, in percent of the entry, before costs."""
        return self.sign * (price - self.entry_price) / self.entry_price * 100 + 0.0  # never -0.0

    def stopped_at(self, price: float) -> bool:
        return self.sign * (price - self.stoploss) <= 0

    def reached_target_at(self, price: float) -> bool:
        return self.sign * (price - self.target) >= 0

    def with_levels_of(self, plan: TradePlan) -> "Position":
        return Position(self.side, self.entry_time, self.entry_price, plan.target, plan.stoploss)


@dataclass(frozen=True, slots=True)
class Trade:
    """A position that has been closed."""

    position: Position
    exit_time: datetime
    exit_price: float
    exit_reason: ExitReason

    @property
    def pnl_pct(self) -> float:
        return self.position.pnl_pct(self.exit_price)


State = Position | Trade | None
"""Where a plan has got to: flat (None), holding (a Position) or finished (a Trade)."""


@dataclass(frozen=True, slots=True)
class Decision:
    """A decider's whole answer at a tick. With no plan the tick is invalid: see `fault`."""

    plan: TradePlan | None
    summary: SummaryMorning | SummaryBankNifty | None = None
    fault: str | None = None
    news: str | None = None  # as the decider was shown it


@dataclass(frozen=True, slots=True)
class Book:
    """All that one tick hands to the next."""

    position: Position | None = None
    plan: TradePlan | None = None  # waiting for its entry, or guarding the position
    morning_summary: SummaryMorning | None = None
    last_trade: Trade | None = None


class Step(NamedTuple):
    """All that happened at one tick."""

    time: datetime
    phase: Phase
    last_price: float
    decision: Decision
    changes: list[tuple[str, Position | Trade]]  # "entry", "levels" or "exit", and the new state
    book: Book
