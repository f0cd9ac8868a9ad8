"""The answers that a model may give.

Cache keys hold these classes' names and schemas. A class docstring would enter its schema.
"""

from typing import ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, PrivateAttr

Side = Literal["long", "short"]

MAX_ENTRY_DISTANCE = 0.10  # of the last price
MAX_LEVEL = 1e15  # far beyond any price, and short of overflowing when scaled or mirrored


class Reply(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Token(NamedTuple):
    """A piece of a model's reply, and the pieces that were likeliest in its place."""

    text: str
    chances: dict[str, float]  # each from 0 to 1, by the piece's exact spelling


class ReplyWithTokens(Reply):
    """A reply for which the server is also asked how likely each token was."""

    top_logprobs: ClassVar[int] = 5  # chances for each token. Some services give no more
    _tokens: tuple[Token, ...] = PrivateAttr(())

    @property
    def tokens(self) -> tuple[Token, ...]:
        """The message's last tokens. Empty if the server gave no chances, or a reasoning field."""
        return self._tokens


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
        """A plan to be flat: it closes any position. The logs and the report show `reason`."""
        return cls(
            status="No trade", brief_reason=reason, type="none", entry_at=0, target=0, stoploss=0
        )

    @staticmethod
    def at_market(side: Side, target: float, stoploss: float, reason: str = "") -> "MarketPlan":
        """A plan that enters at the next bar's open, and pays slippage. Only code can make one.

        Args:
            side: "long" or "short".
            target: where to take the profit.
            stoploss: where to take the loss.
            reason: shown in the logs and the report.
        """
        return MarketPlan(
            status="Trade",
            brief_reason=reason,
            type=side,
            entry_at=0,  # the engine puts the last price here
            target=target,
            stoploss=stoploss,
            order="market",
        )

    @property
    def side(self) -> Side | None:
        """The side to be on. A No trade has none, whatever its other fields say."""
        return None if self.status == "No trade" or self.type == "none" else self.type

    def fault(self, last_price: float) -> str | None:
        """Say why this plan cannot be traded, in words fit to send back to its author."""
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


class MarketPlan(TradePlan):
    order: Literal["market"]


class SummaryBankNifty(Reply):
    major_concern: str
    sentiment: Literal["bullish", "bearish"]
    reasoning: str
    trade_strategy: str
    news_summary: str


class DecisionOutput(Reply):
    summary_banknifty: SummaryBankNifty
    trade: TradePlan
