"""The parts that all services share: pauses, retries, and the checks on their bars."""

import importlib
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, timedelta
from functools import partial
from gzip import BadGzipFile
from time import sleep
from types import ModuleType
from typing import ClassVar, Literal, NamedTuple
from zoneinfo import ZoneInfo

import pandas as pd
from urllib3.exceptions import HTTPError

from app.config import environment
from app.dataio.readers.bars import SLIGHTLY
from app.errors import BankNiftyError, InputError, ServerError
from app.market.calendar import Calendar
from app.market.session import TIMEZONE
from app.models.instruments import Kind
from app.threads import Result, done_within, started
from app.wording import count

Interval = Literal["minute", "daily"]
Say = Callable[[str], None]

DAY = timedelta(days=1)
PRICES = ["open", "high", "low", "close"]
TIMEOUT = 30  # seconds for one request
WAITS = (1, 3, 10, 30, 60)  # seconds before each new try
FEED_DELAY = 30  # minutes after the close, by which a delayed feed has caught up
# What the clients raise on a malformed reply.
GARBLED = (LookupError, TypeError, ValueError, AttributeError, BadGzipFile, EOFError)


class Unavailable(Exception):
    """A failure that may pass: a rate limit, an outage, a garbled reply."""


class Listing(NamedTuple):
    """A future or an option, as a broker lists it."""

    code: str  # by which the broker is asked for its bars
    expiry: date
    kind: Kind
    strike: float
    lot: int
    exchange: str  # NSE or BSE
    symbol: str  # the trading symbol that the broker shows to its users


class Source(ABC):
    """A service that has bars. `say` is given each line that the user should read."""

    name: ClassVar[str]
    pause: ClassVar[float]  # seconds before each request
    window: ClassVar[Mapping[Interval, int]]  # the most days that one request may span
    indices: ClassVar[Mapping[str, str]] = {}  # its own codes, where they are not NSE's names
    whole_after: ClassVar[int] = 1  # minutes from a bar's start until it is sure to be final
    when_silent: ClassVar[str] = "Try again later."  # the cure for a reply with no bars
    advice: ClassVar[str | None] = None  # for those who leave a forward run going

    def __init__(self, say: Say, calendar: Calendar) -> None:
        self.say, self.calendar = say, calendar

    @abstractmethod
    def request(
        self, symbol: str | Listing, interval: Interval, first: date, last: date
    ) -> pd.DataFrame:
        """Ask once for bars, and return `datetime` with its zone and the prices, or no rows."""

    def first_minute_day(self, today: date) -> date | None:
        """The oldest day for which the service has minute bars, if it states one."""
        return None

    def require_index(self, index: str) -> None:
        if self.indices and index not in self.indices:
            raise InputError(
                f"{self.name}'s code for {index} is not known here. "
                "Use --source openalgo, or your own files."
            )

    def listings(self, index: str) -> list[Listing]:
        """The index's futures and options that have not expired."""
        raise InputError(
            f"{self.name} has no futures or options. Use --source upstox, kite or openalgo."
        )

    def wait_turn(self) -> None:
        """Pause before a request, to stay within the rate limit."""
        sleep(self.pause)

    def estimate(self, requests: int) -> str:
        """Estimate the time from the pauses alone, as in "about 130 requests and 2 minutes"."""
        minutes = math.ceil(requests * self.pause / 60)
        return f"about {count(requests, 'request')} and {count(minutes, 'minute')}"

    def windows(self, first: date, last: date) -> list[tuple[date, date]]:
        """Split a span of days into those that one request for minute bars may ask for."""
        size = self.window["minute"]
        starts = (first + n * DAY for n in range(0, (last - first).days + 1, size))
        return [(start, min(start + (size - 1) * DAY, last)) for start in starts]

    def patiently(self, request: Callable[[], Result]) -> Result:
        """Make one request in its turn, and wait out a rate limit or an outage."""
        self.wait_turn()
        waits = list(WAITS)
        while True:
            try:
                return attempt(request)
            except Unavailable as failure:
                if not waits:
                    raise ServerError(
                        f"{self.name} failed {len(WAITS) + 1} times in a row ({failure}). "
                        "What was fetched is saved: run the same command later to go on."
                    ) from None
                self.say(f"{self.name} failed ({failure}). Trying again in {waits[0]} s.")
                sleep(waits.pop(0))

    def bars(
        self, symbol: str | Listing, interval: Interval, first: date, last: date
    ) -> pd.DataFrame:
        """The usable bars from `first` to `last`, both inclusive."""
        reply = self.patiently(partial(self.request, symbol, interval, first, last))
        bars, calendar = _in_india_time(reply, interval), self.calendar
        if isinstance(symbol, Listing):
            symbol, calendar = symbol.symbol, calendar.for_contracts()
        if bars.empty:
            return bars
        # Sources append the live bar to a reply that did not ask for it.
        asked: pd.Series[bool] = bars["datetime"].dt.date.between(first, last)
        if interval == "minute":
            starts = bars["datetime"].to_numpy("datetime64[s]")
            asked &= calendar.keeps(starts)
        bars = bars[asked]
        sound = is_sound(bars)
        if not sound.all():
            self.say(
                f"{symbol}: left out bars with a missing or impossible price: {(~sound).sum():,}, "
                f"the first at {bars['datetime'][~sound].min()}."
            )
        return bars[sound].drop_duplicates("datetime")

    def minutes(self, symbol: str | Listing, first: date, last: date) -> pd.DataFrame:
        """Ask once, for a live feed, and return every minute bar, finished or not."""
        self.wait_turn()
        request = partial(self.request, symbol, "minute", first, last)
        return attempt(lambda: _in_india_time(request(), "minute"))


def attempt(request: Callable[[], Result]) -> Result:
    """Make a request, and turn whatever a service's client raises into Unavailable.

    No fault of a client may end a run of months. Its message is left out, as it may quote a key.
    """
    try:
        return request()
    except (Unavailable, BankNiftyError):
        raise
    except GARBLED:
        raise Unavailable("a reply that could not be read") from None
    except (OSError, HTTPError) as error:
        raise Unavailable(f"no connection: {type(error).__name__}") from None
    except Exception as error:
        raise Unavailable(type(error).__name__) from None


def _in_india_time(bars: pd.DataFrame, interval: Interval) -> pd.DataFrame:
    """The bars, oldest first, each labelled by its start in naive India time."""
    if bars.empty:
        bars = pd.DataFrame(columns=["datetime", *PRICES], dtype=float)
    times = pd.to_datetime(bars["datetime"], utc=True).dt.tz_convert(TIMEZONE)
    starts = times.dt.tz_localize(None).dt.floor("min" if interval == "minute" else "D")
    return bars.assign(datetime=starts).sort_values("datetime", kind="stable")


def is_sound(bars: pd.DataFrame) -> "pd.Series[bool]":
    """Mark the bars that the readers accept. Any other would stop every run on its file."""
    prices = bars[PRICES]
    return (
        (prices > 0).all(axis=1)
        & (bars["high"] >= bars["low"])
        & (prices.max(axis=1) <= bars["high"] * (1 + SLIGHTLY))
        & (prices.min(axis=1) >= bars["low"] * (1 - SLIGHTLY))
    )


def in_time(call: Callable[..., Result], *arguments: object, **options: object) -> Result:
    """Make a call, and raise Unavailable if it takes longer than TIMEOUT.

    The clients' own timeouts count only silence, so a server that sends a byte now and then would
    hold a run for ever.
    """
    future = started(partial(call, *arguments, **options))
    if not done_within(TIMEOUT, future):
        raise Unavailable(f"no whole answer in {TIMEOUT} s")
    return future.result()


def import_client(package: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise InputError(
            f"This source needs {package} ({error}). "
            f'In a clone of this project, run: pip install ".[{extra}]"'
        ) from None


def read_key(name: str, variables: Mapping[str, str] | None = None) -> str:
    key = (variables or environment()).get(name, "").strip()
    if not key:
        raise InputError(
            f"{name} is not set. Put it in the environment or in .env, "
            "or use `--source upstox`, which needs no account."
        )
    if not re.fullmatch(r"[!-~]+", key):
        raise InputError(f"{name} holds a space or a character that no key has. Copy it again.")
    return key


def brief(message: object, keys: Iterable[str] = ()) -> str:
    """Put a client's message on one line, without the `keys`. Some quote a request or a page."""
    text = str(message)
    for key in keys:
        text = text.replace(key, "***")
    return one_line(text)[:200]


def one_line(text: str) -> str:
    """Text from outside, made safe to print."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def now() -> datetime:
    """The time in India, whatever this machine's own zone."""
    return datetime.now(ZoneInfo(TIMEZONE)).replace(tzinfo=None)


def last_finished_day(interval: Interval, calendar: Calendar) -> date:
    """The last day whose bars are final. An evening session can still change today's daily bar."""
    today = now().date()
    final_at = calendar.hours_of_bars(today).close + timedelta(minutes=FEED_DELAY)
    return today if interval == "minute" and now() >= final_at else today - DAY


def finished_span(
    finished: date, start: date | None, end: date | None, usual: timedelta
) -> tuple[date, date]:
    """The days that the user asked for, up to the last `finished` one."""
    last = min(end or date.max, finished)
    if start and start > last:
        raise InputError(f"--start is after {last}, the last finished day. Choose an earlier one.")
    return start or last - usual, last
