"""What a journal holds. `at` is when the run learned of a thing, in naive India time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, NaiveDatetime

from app.market import chain
from app.market.calendar import Calendar
from app.market.clock import Tick
from app.models import Change, Decision, ExitReason, Position, Side, Trade
from app.models.instruments import Contract
from app.paper.feed.bars import IndexBar, Open
from app.storage import formats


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


LATE = timedelta(minutes=5)  # after which an order is no longer the one that the run made


def _with_nan(bar: object) -> object:
    """JSON has no NaN, so a volume or an open interest that is not known is written as null."""
    return [math.nan if one is None else one for one in bar] if isinstance(bar, list) else bar


def _without(retired: str) -> BeforeValidator:
    """Drop a key that earlier releases wrote."""

    def dropped(given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if name != retired}

    return BeforeValidator(dropped)


_ContractBar = Annotated[chain.IndexBar, BeforeValidator(_with_nan)]
_Calendar = Annotated[Calendar, _without("ticks_in_halts")]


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
    config: Annotated[dict[str, Any], _without("prompt_edition")]
    # What a restart must not change.
    settings: Annotated[dict[str, Any], BeforeValidator(formats.upgraded_settings)]
    templates: dict[str, str]
    inputs: dict[str, StoredInput]
    hourly_labels: str | None
    calendar: _Calendar
    expiries: dict[date, NaiveDatetime]  # those of the history's contract files
    rates: str = ""  # the text of --rates, in a run of baskets


class NewCalendar(_Entry):
    """The calendar has changed since the start, as when a new year is added to it."""

    kind: Literal["calendar"] = "calendar"
    calendar: _Calendar


class NewExpiries(_Entry):
    """Expiries that the broker lists for the first time."""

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
    """Rows of news, sentiment, transcripts, a series or contract bars."""

    kind: Literal["rows"] = "rows"
    source: str
    input: str
    keys: list[str]  # by which each row is recognised when it is seen again
    rows: list[dict[str, JsonValue]]


class NewContractBars(_Entry):
    """For baskets: the finished bars of each contract, a day at a time, and each new expiry."""

    kind: Literal["contract bars"] = "contract bars"
    expiries: dict[str, dict[date, NaiveDatetime]]  # with its first bar, for futures and options
    bars: list[tuple[Contract, Annotated[list[_ContractBar], Field(min_length=1)]]]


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
    """What was decided at a tick, or that it was missed."""

    kind: Literal["answer"] = "answer"
    tick: Tick
    asked: NaiveDatetime | None  # None if the decider never saw the tick
    decision: Decision


class NewFill(_Entry):
    kind: Literal["fill"] = "fill"
    fill: IndexFill


class Ticket(BaseModel):
    """An order as the user is told of it. docs/reference/forward.md describes the fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str
    trade: str
    due: NaiveDatetime
    purpose: Literal["entry", "exit", "roll out", "roll in", "cancel"]
    reason: str | None = None
    side: Literal["buy", "sell"]
    contract: Contract
    lots: int
    units: int
    last_price: float | None
    stop: float | None
    target: float | None
    levels_of: Literal["index", "contract"]


class NewOrders(_Entry):
    """Orders that go out together."""

    kind: Literal["orders"] = "orders"
    trade: str
    orders: list[Ticket]
    declined: str | None  # why an order that a plan called for does not go out

    def is_late(self, ticket: Ticket) -> bool:
        return self.at - ticket.due > LATE


class Trouble(_Entry):
    """Something stopped working. With no text, it works again."""

    kind: Literal["trouble"] = "trouble"
    topic: str
    text: str | None


Entry = Annotated[
    Start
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
