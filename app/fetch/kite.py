"""Zerodha's Kite Connect: years of minute bars, and contracts, for those with an account."""

from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from dotenv import dotenv_values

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
from app.models.instruments import SEGMENTS, exchange_of

TOKEN = "KITE_ACCESS_TOKEN"
INDICES = {
    "BANKNIFTY": "260105",
    "NIFTY": "256265",
    "FINNIFTY": "257801",
    "MIDCPNIFTY": "288009",
    "SENSEX": "265",
    "BANKEX": "274441",
}
INTERVALS = {"minute": "minute", "daily": "day"}
CURES = {
    "TokenException": (
        f"An access token expires at 06:00. Log in again, and set the new {TOKEN} in .env."
    ),
    "PermissionException": "Your Kite Connect app needs a plan that includes historical data.",
}


class Kite(Source):
    name = "Kite"
    pause = 0.35  # the limit is three requests a second
    window: ClassVar[Mapping[Interval, int]] = {"minute": 60, "daily": 2000}
    indices = INDICES
    advice = (
        f"Kite's token expires at 06:00 each day. Put the new {TOKEN} in .env before the open: "
        "it is taken with no restart."
    )

    def __init__(self, say: Say, calendar: Calendar) -> None:
        super().__init__(say, calendar)
        keys = read_key("KITE_API_KEY"), read_key(TOKEN)
        kiteconnect = import_client("kiteconnect", "kite")
        self._env_file = Path(".env").absolute()  # a decider may change directory
        self._errors = kiteconnect.exceptions
        self._client = kiteconnect.KiteConnect(*keys, timeout=TIMEOUT)

    def request(
        self, symbol: str | Listing, interval: Interval, first: date, last: date
    ) -> pd.DataFrame:
        code = symbol.code if isinstance(symbol, Listing) else INDICES[symbol]
        span = f"{first} 00:00:00", f"{last} 23:59:59"
        rows = self._ask(self._client.historical_data, code, *span, INTERVALS[interval])
        bars = pd.DataFrame(rows, columns=["date", *PRICES, "volume"])
        return bars[[*PRICES, "volume"]].astype(float).assign(datetime=bars["date"])

    def listings(self, index: str) -> list[Listing]:
        exchange = exchange_of(index)
        return [
            Listing(
                str(row["instrument_token"]),
                row["expiry"],
                row["instrument_type"],
                row["strike"],
                row["lot_size"],
                exchange,
                row["tradingsymbol"],
            )
            for row in self._ask(self._client.instruments, SEGMENTS[exchange])
            if row["name"] == index
        ]

    def _ask(self, call: Callable[..., Any], *arguments: object) -> Any:
        try:
            return in_time(call, *arguments)
        except self._errors.KiteException as error:
            what = brief(error, (self._client.api_key, self._client.access_token))
            if isinstance(error, self._errors.TokenException) and self._take_new_token():
                raise Unavailable("the token had expired, so the one in .env is taken") from None
            if error.code in (408, 429) or error.code >= 500:
                raise Unavailable(what) from None
            cure = CURES.get(type(error).__name__, "What was fetched is saved.")
            raise ServerError(f"Kite refused the request ({what}). {cure}") from None

    def _take_new_token(self) -> bool:
        """Take the token in .env, and say if it is new. A running process's own cannot change."""
        try:
            saved = dotenv_values(self._env_file, encoding="utf-8-sig")
            token = read_key(TOKEN, {TOKEN: saved.get(TOKEN) or ""})
        except (InputError, OSError, UnicodeError):
            return False
        is_new = bool(token != self._client.access_token)
        self._client.set_access_token(token)
        return is_new
