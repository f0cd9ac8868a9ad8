"""The names of the inputs, and what a user can say about how to read them."""

from collections.abc import Mapping
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator
from pydantic.dataclasses import dataclass

from app.flags import CHECKED, Group, Settings
from app.models.instruments import index_named

READING = Group("reading files (needed only when a message asks)")

DateOrder = Literal["day-first", "month-first"]
Labels = Literal["start", "end"]
DecimalMark = Literal["point", "comma"]

_ZONE_NAMES = {"IST": "Asia/Kolkata", "UTC": "UTC", "GMT": "UTC"}


def index_symbol(name: str) -> str:
    """Give the name under which an underlying is traded, such as BAJAJAUTO for BAJAJ-AUTO.

    A name of letters and digits is not translated, as stored runs and their files go by it.
    """
    return name.upper() if name.isalnum() else index_named(name)


def inputs_of(index: str) -> tuple[str, ...]:
    """The inputs of a run that trades `index`. Its minute and hourly bars come first."""
    traded = (f"{index.lower()}_1m", f"{index.lower()}_hourly")
    context = ("nifty_daily", "nifty_1m", "sentiment", "transcript", "news", "expiries")
    return tuple(dict.fromkeys(traded + context))


INPUTS = inputs_of("BANKNIFTY")
CONTRACT_INPUTS = ("futures_1m", "options_1m")


def flag_of(name: str) -> str:
    """The flag that points at the input called `name`."""
    if name not in (*INPUTS, *CONTRACT_INPUTS) and name.endswith(("_1m", "_hourly")):
        name = "index_" + name.rpartition("_")[2]
    return "--" + name.replace("_", "-")


def _zone(name: str) -> str:
    try:
        return ZoneInfo(_ZONE_NAMES.get(name.upper(), name)).key
    except (KeyError, ValueError, OSError):
        raise ValueError("should be a time zone such as UTC, IST or America/New_York") from None


Zone = Annotated[str, AfterValidator(_zone)]


def _name_and_header(text: str) -> tuple[str, str]:
    name, _, header = (part.strip() for part in text.partition("="))
    if not name or not header:
        raise ValueError(f"write NAME=HEADER, as in open=into, not {text!r}")
    return name, header


@dataclass(frozen=True, config=CHECKED)
class ReadOptions(Settings):
    """Settings for a file that could be read two ways. None leaves the question to the file.

    The options hold for all inputs, but never against a file's own evidence: a file with the date
    25/01/2024 is read day first, whatever `date_order` says. `column` is a mapping, as in
    `{"open": "into"}`, with a tuple of headers where the files differ.
    """

    drop_bad_rows: bool = READING.flag(False, "go on without bad rows, and list them")
    date_order: DateOrder | None = READING.flag(None, "how to read a date like 01/02/2024")
    timezone: Zone | None = READING.flag(
        None, "the zone of minute and hourly bars that state none", "ZONE"
    )
    text_timezone: Zone | None = READING.flag(
        None, "the zone of news, sentiment, transcripts and series that state none", "ZONE"
    )
    minute_labels: Labels | None = READING.flag(
        None, "whether a minute bar's time is its start or its end"
    )
    decimal: DecimalMark | None = READING.flag(None, "the decimal mark in a number like 48,292")
    symbol: str | None = READING.flag(
        None, "the instrument to take from a file that holds several", "NAME"
    )
    column: Mapping[str, str | tuple[str, ...]] = READING.flag(
        {},
        "your file's header for a column, as in open=into; repeat it for each column",
        "NAME=HEADER",
        parse=_name_and_header,
        hash=False,
    )


DEFAULTS = ReadOptions()
