"""The entries of a journal. `at` is when the run learned of a thing, in naive India time."""

import math
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, NaiveDatetime

from app.config import TradingSettings
from app.market.calendar import Calendar
from app.market.chain import Bar, Move
from app.market.clock import Tick
from app.models import Decision, ExitReason, Side
from app.models.instruments import Contract

LATE = timedelta(minutes=5)  # after which an order is no longer the one that the run made


class IndexBar(NamedTuple):
    time: datetime  # its start
    open: float
    high: float
    low: float
    close: float


class Open(NamedTuple):
    """The one price of an unfinished minute that can no longer change."""

    time: datetime
    price: float


@dataclass(frozen=True)
class IndexFill:
    time: datetime
    side: Side  # of the position, for an exit too
    price: float
    exit_reason: ExitReason | None = None  # None for an entry
    pnl_pct: float | None = None


def _with_nan(bar: object) -> object:
    """Read null as NaN. JSON has no NaN for a volume or an open interest that is not known."""
    return [math.nan if one is None else one for one in bar] if isinstance(bar, list) else bar


_ContractBar = Annotated[Bar, BeforeValidator(_with_nan)]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")

    at: NaiveDatetime


class StoredInput(BaseModel):
    """One input as it stood at the start. Its rows are in the journal's `history` folder."""

    sha256: str
    source: str  # the name of the user's file
    notes: tuple[str, ...]
    instrument: str | None
    synthetic: bool


class Start(_Entry):
    kind: Literal["start"] = "start"
    format_version: int
    release: str
    mode: Literal["forward", "rehearsal"]
    first_tick: NaiveDatetime  # no tick comes before this
    # All that `verify` needs to build the same decider.
    config: dict[str, Any]
    # What a restart must not change.
    settings: dict[str, Any]
    templates: dict[str, str]
    inputs: dict[str, StoredInput]
    hourly_labels: str | None
    calendar: Calendar
    expiries: dict[date, NaiveDatetime]  # those of the history's contract files
    rates: str = ""  # the text of --rates, in a run of baskets


class NewTerms(_Entry):
    """The settings that the orders depend on. A restart may change them."""

    kind: Literal["terms"] = "terms"
    trading: TradingSettings  # without the path of --rates
    rates: str  # the text of --rates
    end: NaiveDatetime  # no bar from this time on is played
    # These three are what a backtest knows from its files, and only a rehearsal has them.
    missing_days: list[date] = []
    auction_prices: dict[date, float] = {}
    moves: list[Move] = []


class NewCalendar(_Entry):
    """The calendar has changed since the start, as when a new year is added to it."""

    kind: Literal["calendar"] = "calendar"
    calendar: Calendar


class NewExpiries(_Entry):
    """Expiries that a run of plans sees listed for the first time."""

    kind: Literal["expiries"] = "expiries"
    of: str  # "future" or "option"
    known_from: dict[date, NaiveDatetime]
    moved: dict[date, date] = {}  # an expiry that was listed before, and its new date


class FirstPrice(_Entry):
    """The traded index's first price of a day, seen before its first minute had finished."""

    kind: Literal["opening"] = "opening"
    open: Open


class NewBars(_Entry):
    kind: Literal["bars"] = "bars"
    source: str
    index: str
    bars: list[IndexBar] = Field(min_length=1)


class IgnoredBars(_Entry):
    """Bars that differ from those first seen, or came after their time had been acted on."""

    kind: Literal["revised", "late"]
    index: str
    bars: list[IndexBar]


class NewRows(_Entry):
    """Rows of news, sentiment, transcripts or a series."""

    kind: Literal["rows"] = "rows"
    source: str
    input: str
    keys: list[str]  # by which each row is recognised when it is seen again
    rows: list[dict[str, JsonValue]]


class NewContractBars(_Entry):
    """Finished bars of futures or options. Each contract's list is of one day."""

    kind: Literal["contract bars"] = "contract bars"
    bars: list[tuple[Contract, Annotated[list[_ContractBar], Field(min_length=1)]]]
    minutes: int = 1  # how long each bar lasts
    # For baskets: each new expiry of futures and of options, with its first bar.
    expiries: dict[str, dict[date, NaiveDatetime]] = {}
    # For baskets on a broker: no more bars from before this time are waited for.
    whole_until: NaiveDatetime | None = None


class ModelReply(_Entry):
    kind: Literal["reply"] = "reply"
    sent: NaiveDatetime | None  # None for a reply from a cache
    use: tuple[str, int, str, int]  # its tick, question, schema and attempt
    request: str
    response: str
    seconds: float
    cached: bool
    format: int


class TickAnswer(_Entry):
    """The decision at a tick, which may be that the tick was missed."""

    kind: Literal["answer"] = "answer"
    tick: Tick
    asked: NaiveDatetime | None  # None if the decider never saw the tick
    decision: Decision


class NewFill(_Entry):
    kind: Literal["fill"] = "fill"
    fill: IndexFill


class Ticket(BaseModel):
    """One instruction to the user. docs/reference/forward.md describes the fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str
    order_id: str
    trade: str
    due: NaiveDatetime
    action: Literal["place", "move", "cancel", "filled", "settled"]
    purpose: Literal["entry", "exit", "roll out", "roll in", "stop", "target"]
    reason: str | None = None
    side: Literal["buy", "sell"]
    contract: Contract
    symbol: str | None = None  # the broker's, where there is one
    lots: int
    units: int
    most_units: int | None = None  # in one order, where the exchange allows fewer than `units`
    price: float | None = None  # at which the order rests
    last_price: float | None = None
    stop: float | None = None
    target: float | None = None
    levels_of: Literal["index", "contract"]

    def bare(self) -> "Ticket":
        """Copy it without the facts of the broker and the exchange, which the bars do not give."""
        return self.model_copy(update={"symbol": None, "most_units": None})

    @property
    def lot_size(self) -> int:
        return self.units // max(self.lots, 1)

    @property
    def rests(self) -> bool:
        return self.purpose in ("stop", "target")

    @property
    def opens(self) -> bool:
        return self.purpose in ("entry", "roll in")


class NewOrders(_Entry):
    """Orders that go out together."""

    kind: Literal["orders"] = "orders"
    trade: str
    orders: list[Ticket]
    declined: str | None = None  # why an order that a plan called for does not go out
    cause: str | None = None  # the ledger's word for that

    def is_late(self, ticket: Ticket) -> bool:
        return self.at - ticket.due > LATE


class Trouble(_Entry):
    """A fault with a feed, a file or the model. An entry with no text ends the fault."""

    kind: Literal["trouble"] = "trouble"
    topic: str
    text: str | None


Entry = Annotated[
    Start
    | NewTerms
    | NewCalendar
    | NewExpiries
    | FirstPrice
    | NewBars
    | IgnoredBars
    | NewRows
    | NewContractBars
    | ModelReply
    | TickAnswer
    | NewFill
    | NewOrders
    | Trouble,
    Field(discriminator="kind"),
]
