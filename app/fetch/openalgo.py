"""The user's own OpenAlgo server, which stands in front of many Indian brokers."""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from typing import Any, ClassVar, cast

import pandas as pd

from app.config import environment
from app.errors import InputError, ServerError
from app.fetch.source import (
    PRICES,
    TIMEOUT,
    Interval,
    Listing,
    Say,
    Source,
    Unavailable,
    brief,
    import_client,
    in_time,
    read_key,
)
from app.market.calendar import Calendar
from app.models.instruments import SEGMENTS, Kind, exchange_of

KEY, HOST = "OPENALGO_API_KEY", "OPENALGO_HOST"
INTERVALS = {"minute": "1m", "daily": "D"}
LOG_IN = "Log in to your broker in OpenAlgo: its session ends each night."
CURES = dict.fromkeys((401, 403), f"Check {KEY}. {LOG_IN}")
CURES[404] = f"Check that {HOST} is the server's address."
# OpenAlgo spells a contract's symbol alike for every broker. Its `name` and `instrumenttype` vary.
_SYMBOL = re.compile(r"(?P<underlying>.+?)\d\d[A-Z]{3}\d\d[\d.]*(?P<kind>FUT|CE|PE)")


class OpenAlgo(Source):
    name = "OpenAlgo"
    pause = 0.35  # the server passes on three requests a second
    window: ClassVar[Mapping[Interval, int]] = {"minute": 30, "daily": 2000}
    when_silent = LOG_IN
    advice = "OpenAlgo's broker session ends each night. Log in there again before the open."

    def __init__(self, say: Say, calendar: Calendar) -> None:
        super().__init__(say, calendar)
        self._key = read_key(KEY)
        host = environment().get(HOST, "").strip().rstrip("/")
        if not host.startswith(("http://", "https://")):
            raise InputError(
                f"Set {HOST} to your OpenAlgo server's address, such as http://127.0.0.1:5000, "
                "in the environment or in .env."
            )
        # The client's part for market data alone, which has no way to place an order.
        client = import_client("openalgo.data", "openalgo").DataAPI
        self._client = client(self._key, host, timeout=TIMEOUT)

    def request(
        self, symbol: str | Listing, interval: Interval, first: date, last: date
    ) -> pd.DataFrame:
        if isinstance(symbol, Listing):
            code, exchange = symbol.code, SEGMENTS[symbol.exchange]
        else:
            code, exchange = symbol, f"{exchange_of(symbol)}_INDEX"
        rows = self._rows(
            self._client.history,
            symbol=code,
            exchange=exchange,
            interval=INTERVALS[interval],
            start_date=str(first),
            end_date=str(last),
        )
        return rows.reindex(columns=[*PRICES, "volume"]).astype(float).reset_index(names="datetime")

    def listings(self, index: str) -> list[Listing]:
        exchange = exchange_of(index)
        rows = self._rows(self._client.instruments, exchange=SEGMENTS[exchange])
        return [
            Listing(
                row["symbol"],
                datetime.strptime(row["expiry"], "%d-%b-%y").date(),
                cast(Kind, named["kind"]),
                float(row["strike"]),
                int(row["lotsize"]),
                exchange,
                row["symbol"],
            )
            for row in rows.to_dict("records")
            if (named := _SYMBOL.fullmatch(str(row["symbol"]))) and named["underlying"] == index
        ]

    def _rows(self, call: Callable[..., Any], **options: str) -> pd.DataFrame:
        """Make one of the client's calls, which returns a failure as a dict and raises nothing."""
        reply = in_time(call, **options)
        if isinstance(reply, pd.DataFrame):
            return reply
        if reply.get("error_type") == "no_data":
            return pd.DataFrame()
        what = brief(reply.get("message", "an empty reply"), [self._key])
        status = reply.get("code", 0)
        if 400 <= status < 500 and status not in (408, 429):
            cure = CURES.get(status, "See OpenAlgo's own log.")
            raise ServerError(f"OpenAlgo refused the request ({what}). {cure}")
        # The server passes on any error of the broker's as a 500, an expired session among them.
        raise Unavailable(f"{what}. {LOG_IN.rstrip('.')}" if status in (200, 500) else what)
