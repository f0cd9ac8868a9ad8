"""The verdict's figures. Each field is a key of metrics.json: see docs/reference/verdict.md.

A figure that is undefined is None, never NaN or 0. Money is in rupees, and days are ISO dates.
"""

from dataclasses import dataclass
from typing import Literal

from app.accounting.performance import ratio
from app.config import Traded, VerdictSettings
from app.findings.direction import Score
from app.findings.standing import Standing
from app.results import Mode


@dataclass(frozen=True)
class Returns:
    """Figures of the daily P&L, in which an open position counts at its last price."""

    net_inr: float
    return_pct: float
    sharpe: float | None
    sortino: float | None
    max_drawdown_inr: float | None
    max_drawdown_pct: float | None


@dataclass(frozen=True)
class Significance:
    """The coin flips (`p_value`, `p_worse`) and the test of profit."""

    p_value: float | None
    p_worse: float | None
    p_profit: float | None
    e_value: float | None
    p_value_corrected: float | None  # allowing for the variants tried
    p_profit_corrected: float | None
    days_needed: int | None
    tries_survived: int | None  # the most variants that could be tried, with both tests passing


@dataclass(frozen=True)
class Drawdown:
    peak_day: str
    trough_day: str
    recovered_day: str | None


@dataclass(frozen=True)
class Results(Significance, Returns):
    """The figures that need only a track record. Counts and averages are of closed trades."""

    first_day: str | None
    last_day: str | None
    days: int
    trades: int
    traded: bool  # it took a position, even if that is still open
    net_after_bill_inr: float
    drawdown: Drawdown | None
    win_rate_pct: float | None
    profit_factor: float | None
    expectancy_inr: float | None


@dataclass(frozen=True)
class PeriodFigures(Results):
    """The figures that are given for the whole run, and again for each side of a cutoff."""

    total_pnl_pct: float | None
    gross_inr: float
    costs_inr: float
    cost_items_inr: dict[str, float]
    time_in_market_pct: float | None
    time_long_pct: float | None
    breakeven_slippage: float | None
    return_pct_interval: list[float] | None
    sharpe_interval: list[float] | None
    baselines: dict[str, Returns]
    direction: Score | None


@dataclass(frozen=True)
class Cutoff:
    date: str
    before: PeriodFigures | None  # None for a side with no days
    after: PeriodFigures | None


@dataclass(frozen=True)
class TickCounts:
    ticks: int
    asked_ticks: int
    invalid_ticks: int
    missed_ticks: int
    trade_plans: int
    mended_ticks: int

    @property
    def invalid_pct(self) -> float | None:
        """The invalid ticks, in percent of those that were asked."""
        return ratio(self.invalid_ticks * 100, self.asked_ticks)


@dataclass(frozen=True)
class SignalCounts:
    total: int
    taken: int
    missing_prices: int
    declined: dict[str, int]  # by cause


@dataclass(frozen=True)
class OpenPosition:
    side: str
    entry_time: str
    contract: str  # the one that it is in now; empty if its orders have been closed
    price_note: str
    units: int
    last_price: float
    unrealized_pct: float
    entry_price: float
    target: float
    stoploss: float
    gross_inr: float
    costs_inr: float
    net_inr: float


@dataclass(frozen=True)
class OpenBasket:
    entry_time: str
    legs: str  # those that are still open
    price_note: str
    gross_inr: float
    costs_inr: float
    net_inr: float


@dataclass(frozen=True)
class BasketFigures:
    peak_margin_inr: float | None  # an estimate
    return_on_margin_pct: float | None
    slippage_assumed: dict[str, float]  # points, for each instrument that was traded
    stops: int  # the legs that a stop closed
    stop_gap_inr: float  # what they would have cost more at their bars' worst prices
    stale_trades: list[int]  # those with a price that was old or late
    habit: str | None  # the baseline, in words
    p_habit: float | None  # of doing as well on the tested days by skipping as many at random
    is_its_habit: bool  # it entered the same basket at the same time every day


@dataclass(frozen=True)
class Subtotal:
    """A group of trades, by their numbers, and their P&L after costs."""

    trades: list[int]
    net_inr: float


@dataclass(frozen=True)
class Timing:
    """The decider's schedule and thinking time, and what its signals alone were worth."""

    thinking_minutes: int
    delay: int
    too_slow: bool  # a model thought for longer than its baskets' --delay, or its plans' --every
    simulated_inr: float | None  # gross, at the simulator's prices; None for baskets
    old_fills: bool  # release 0.2.0 filled its baskets, by rules that were corrected since
    asked: str  # when in the day the decider was asked, in words


@dataclass(frozen=True)
class Loss:
    trade: int
    gross_inr: float


@dataclass(frozen=True)
class ChosenDays:
    """The part of a run that is judged, as by `report --start` and `--end`. None is no limit."""

    start: str | None
    end: str | None

    def __str__(self) -> str:
        return f"from {self.start or 'the start'} to {self.end or 'the end'}"


@dataclass(frozen=True)
class Ruin:
    day: str
    equity_inr: float


@dataclass(frozen=True)
class Pricing:
    """The run's signals, priced in one instrument."""

    priced_in: str
    trades: int
    declined: int
    traded: bool
    gross_inr: float
    costs_inr: float
    net_inr: float
    missing_prices: int


@dataclass(frozen=True)
class Bill:
    calls: int
    cached_calls: int
    uncounted_calls: int
    ticks_without_calls: int
    prompt_tokens: int | None
    completion_tokens: int | None
    cost: float | None  # in the currency of the prices
    cost_inr: float | None
    unpriced_models: list[str]  # others that an agent asked, and that have no --model-price


@dataclass(frozen=True)
class Share:
    """The rupees that one cause makes up of a result, and the result without them."""

    kind: Literal["trade", "day", "gaps", "overnight", "old_rates"]
    inr: float
    without_inr: float


@dataclass(frozen=True)
class TradeShare(Share):
    trade: int
    day: str  # of its exit
    gap: bool  # a gap past its level added to it
    open: bool = False  # then `day` is that of its last price


@dataclass(frozen=True)
class DayShare(Share):
    day: str


@dataclass(frozen=True)
class GroupShare(Share):
    trades: int


@dataclass(frozen=True)
class Metrics(PeriodFigures, TickCounts):
    """The full set of figures for one run."""

    decider: str
    model: str | None
    labels: list[str]
    synthetic: bool
    blind: bool
    mode: Mode
    index: str
    instrument: Traded
    priced_in: str
    slippage_assumed: float  # points
    complete: bool
    planned_ticks: int
    signals: SignalCounts
    open_position: OpenPosition | OpenBasket | None
    ruin: Ruin | None
    rests_on: list[Share]
    held_across_missing_days: list[str]
    trades_across_missing_days: Subtotal
    left_before_missing_days: bool  # those trades' orders closed before the gap in the bars
    timing: Timing
    losses_over_risk: list[Loss]  # the worst first
    basket: BasketFigures | None
    part: ChosenDays | None
    pricings: dict[Traded, Pricing]
    cutoff: Cutoff | None
    model_bill: Bill | None
    settings: VerdictSettings
    standing: Standing | None = None  # among the runs that it was compared with

    @property
    def tried(self) -> int:
        """The variants that the corrected p-values allow for, counting this one."""
        return max(self.settings.tried, self.standing.tried if self.standing else 1)

    @property
    def sides_of_cutoff(self) -> tuple[PeriodFigures, PeriodFigures] | None:
        """The figures before and after the model's cutoff, if the run has days on both sides."""
        if self.cutoff and self.cutoff.before and self.cutoff.after:
            return self.cutoff.before, self.cutoff.after
        return None

    @property
    def may_remember(self) -> bool:
        """True if a model could have met some of these days in training, and recognise them."""
        exposed = self.cutoff is None or self.cutoff.before is not None
        recognisable = not self.blind and not self.synthetic
        asked_a_model = self.decider == "model" or bool(self.model or self.model_bill)
        return asked_a_model and self.mode != "forward" and exposed and recognisable

    @property
    def tested(self) -> PeriodFigures:
        """The days on which a profit is tested: where it matters, those after the cutoff."""
        sides = self.sides_of_cutoff
        return sides[1] if sides and self.may_remember else self

    @property
    def custom_decider(self) -> bool:
        return self.decider not in ("model", "rules")
