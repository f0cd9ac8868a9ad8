"""The rules and the state of trading, as frozen values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Literal, NamedTuple

from app.models.baskets import BasketPlan
from app.models.instruments import Contract
from app.models.orders import (
    NOTHING_CLOSED,
    Basket,
    Declined,
    Event,
    Fill,
    OpenLeg,
    Tally,
    trade_id,
)
from app.models.replies import MarketPlan, Side, SummaryBankNifty, SummaryMorning, TradePlan

Holding = tuple[Contract, int, float]  # a contract, its units (negative if sold) and its price

Phase = Literal["morning", "intrahour", "closing"]
ExitReason = Literal["target", "stoploss", "flip", "no_trade", "day_end", "square_off"]


@dataclass(frozen=True, slots=True)
class Limits:
    """The money that a run of baskets may use and lose."""

    capital: float
    daily_loss: float | None
    margin: Callable[[Sequence[Holding], float, date], float]  # at an index price, on a day
    most_margin: float = math.inf  # no unit needs more than its price and this share of the index

    def equity(self, tally: Tally, held: Sequence[OpenLeg]) -> float:
        """The capital and the P&L so far, before costs."""
        return self.capital + tally.total + sum(one.pnl for one in held)


@dataclass(frozen=True, slots=True)
class Rules:
    independent_days: bool = False
    delay: int = 0  # minutes from a tick until its plan takes effect
    fill_gaps: bool = False
    square_off: time | None = None
    limits: Limits | None = None

    def square_off_on(self, day: datetime) -> datetime:
        """The moment from which nothing may be held on that day."""
        return datetime.combine(day, self.square_off) if self.square_off else datetime.max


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

    @property
    def trade_id(self) -> str:
        return trade_id(self.entry_time)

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

    @property
    def points(self) -> float:
        return self.position.sign * (self.exit_price - self.position.entry_price)


State = Position | Trade | None
"""The progress of a plan: flat (None), holding (a Position) or finished (a Trade)."""


Plan = MarketPlan | TradePlan | BasketPlan | None  # a checkpoint restores only these classes


@dataclass(frozen=True, slots=True)
class Decision:
    """A decider's whole answer at a tick. With no plan the tick is invalid: see `fault`."""

    plan: Plan
    summary: SummaryMorning | SummaryBankNifty | None = None
    fault: str | None = None
    news: str | None = None  # as the decider was shown it
    mended: bool = False  # the model was asked again for the levels alone
    asked: bool = True
    missed: bool = False  # a live tick that could not be answered in time
    arrived: datetime | None = None  # when a live answer came

    @staticmethod
    def of(answer: "Decision | Plan") -> "Decision":
        """Take a decider's answer, which may be a bare plan, as a decision."""
        return answer if isinstance(answer, Decision) else Decision(answer)


@dataclass(frozen=True, slots=True)
class Change:
    event: Literal["entry", "levels", "exit"]
    time: datetime
    state: Position | Trade  # after the change


class Signal(NamedTuple):
    """A change to a position on the index, with the tick whose plan caused it, if a plan did."""

    change: Change
    plan_time: datetime | None


@dataclass(frozen=True, slots=True)
class Pending:
    """A tick's answer, on its way to the market."""

    plan: Plan
    time: datetime  # of its tick
    effective_at: datetime
    closing: bool  # it may not open a position
    price: float | None = None  # the last price at its tick


@dataclass(frozen=True, slots=True)
class Turn:
    """An earlier tick of the day, as later prompts recall it."""

    time: datetime
    phase: Phase
    since: datetime
    before: tuple[Change, ...]  # from the tick before until this one was asked
    plan: Plan
    after: tuple[Change, ...]  # what the plan did at once
    holding: Side | None  # when the tick was over


@dataclass(frozen=True, slots=True)
class Book:
    """The state that one tick hands to the next."""

    position: Position | None = None
    plan: MarketPlan | TradePlan | None = None  # waiting for its entry, or guarding the position
    morning_summary: SummaryMorning | None = None
    last_trade: Trade | None = None
    pending: tuple[Pending, ...] = ()
    today: tuple[Turn, ...] = ()
    plan_price: float | None = None  # the last price when `plan` was made
    basket: Basket | None = None
    tally: Tally = NOTHING_CLOSED
    unseen: tuple[Fill | Declined, ...] = ()  # since the decider was last asked
    plan_time: datetime | None = None  # the tick at which `plan` was made
    ended: Basket | None = None  # today, by no plan, so a new entry keeps its limits


class Step(NamedTuple):
    """The record of one tick, and of what happened since the one before."""

    time: datetime
    phase: Phase
    last_price: float
    decision: Decision
    effective_at: datetime  # from when the decision counts
    changes: list[Change]
    book: Book
    events: tuple[Event, ...] = ()  # of a basket
    signals: tuple[Signal, ...] = ()  # of a position on the index
