"""Upstox: minute bars since 2022 with no account, and expired contracts for those with one."""

import gzip
import json
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any, ClassVar

import pandas as pd

from app.config import environment
from app.errors import InputError, ServerError
from app.fetch.source import (
    DAY,
    GARBLED,
    PRICES,
    TIMEOUT,
    Interval,
    Listing,
    Say,
    Source,
    Unavailable,
    brief,
    in_time,
    now,
    read_key,
)
from app.market.calendar import Calendar
from app.market.session import TIMEZONE
from app.models.instruments import exchange_of

TOKEN = "UPSTOX_ACCESS_TOKEN"
INDICES = {
    "BANKNIFTY": "NSE_INDEX|Nifty Bank",
    "NIFTY": "NSE_INDEX|Nifty 50",
    "FINNIFTY": "NSE_INDEX|Nifty Fin Service",
    "MIDCPNIFTY": "NSE_INDEX|NIFTY MID SELECT",
    "SENSEX": "BSE_INDEX|SENSEX",
    "BANKEX": "BSE_INDEX|BANKEX",
    "INDIAVIX": "NSE_INDEX|India VIX",
}
UNITS = {"minute": "minutes", "daily": "days"}
# The contracts on offer today. The SDK has no call for this file, which needs no login.
INSTRUMENTS = "https://assets.upstox.com/market-quote/instruments/exchange/{}.json.gz"
GET_A_TOKEN = (
    "To get a token, log in at https://account.upstox.com/developer/apps, open the Analytics tab "
    "and choose Generate Token. It lasts a year, and cannot place orders. "
    f"Put it in .env as {TOKEN}=..., and run the same command again."
)
NEEDS_PLUS = "UDAPI1149"


class Upstox(Source):
    name = "Upstox"
    pause = 0.91  # the tightest of its limits is 2,000 requests in 30 minutes
    # Its limit on minute bars is one calendar month, and February has only 28 days.
    window: ClassVar[Mapping[Interval, int]] = {"minute": 28, "daily": 1800}
    indices = INDICES
    whole_after = 2  # its newest bar may come from a cache

    def __init__(self, say: Say, calendar: Calendar) -> None:
        import upstox_client  # it takes half a second, which no other source should wait for

        super().__init__(say, calendar)
        client = upstox_client.ApiClient()
        client.pool.close()  # these threads serve only asynchronous calls
        # Its own retries would come with no pause, and count against the rate limit.
        client.rest_client.pool_manager.connection_pool_kw["retries"] = False
        self._token = read_key(TOKEN) if environment().get(TOKEN, "").strip() else ""
        if self._token:
            # The SDK would leave the token off the calls that it marks as needing no login.
            client.set_default_header("Authorization", f"Bearer {self._token}")
            client.configuration.access_token = self._token
        self._download = client.rest_client.GET
        self._history = upstox_client.HistoryV3Api(client)
        self._expired = upstox_client.ExpiredInstrumentApi(client)
        self._refusal = upstox_client.rest.ApiException

    def first_minute_day(self, today: date) -> date:
        return date(2022, 1, 1)

    def request(
        self, symbol: str | Listing, interval: Interval, first: date, last: date
    ) -> pd.DataFrame:
        key = symbol.code if isinstance(symbol, Listing) else INDICES[symbol]
        if key.count("|") == 2:  # an expired contract's key ends with its expiry
            call = self._expired.get_expired_historical_candle_data
            candles = self._data(call, key, "1minute", str(last), str(first))["candles"]
        else:
            candles = self._candles(key, UNITS[interval], first, last)
        bars = pd.DataFrame(candles, columns=["datetime", *PRICES, "volume", "oi"])
        times = pd.to_datetime(bars.pop("datetime"), format="%Y-%m-%dT%H:%M:%S%z", utc=True)
        return bars.astype(float).assign(datetime=times)

    def listings(self, index: str) -> list[Listing]:
        packed = self._body(self._download, INSTRUMENTS.format(exchange_of(index)))
        rows = json.loads(gzip.decompress(packed))
        return [_listing(row) for row in rows if row.get("underlying_symbol") == index]

    def expiries(self, index: str) -> list[date]:
        """The past expiries whose contracts Upstox still has, oldest first."""
        if not self._token:
            raise InputError(f"Upstox gives expired contracts only with a token. {GET_A_TOKEN}")
        days = self._data(self._expired.get_expiries, INDICES[index])
        return sorted(set(map(date.fromisoformat, days)))

    def expired(self, index: str, instrument: str, expiry: date) -> list[Listing]:
        """The index's contracts that expired on that day. `instrument` is future or option."""
        call = getattr(self._expired, f"get_expired_{instrument}_contracts")
        return list(map(_listing, self._data(call, INDICES[index], str(expiry))))

    def _candles(self, key: str, unit: str, first: date, last: date) -> list[Any]:
        """Ask for the history, which ends with yesterday, and then for today's bars."""
        today, api, candles = now().date(), self._history, []
        if first < today:
            days = str(min(last, today - DAY)), str(first)
            candles += self._data(api.get_historical_candle_data1, key, unit, 1, *days)["candles"]
        if first < today <= last:
            self.wait_turn()
        if today <= last:
            candles += self._data(api.get_intra_day_candle_data, key, unit, 1)["candles"]
        return candles

    def _data(self, call: Callable[..., Any], *arguments: object) -> Any:
        return json.loads(self._body(call, *arguments))["data"]

    def _body(self, call: Callable[..., Any], *arguments: object) -> bytes:
        """Make one of the SDK's calls, but skip its parsing, which lets garbled replies pass."""
        options = {"_preload_content": False, "_request_timeout": TIMEOUT}
        try:
            return in_time(lambda: bytes(call(*arguments, **options).data))
        except self._refusal as error:
            code, what = self._reason(error)
            if not 400 <= error.status < 500 or error.status in (408, 429):
                raise Unavailable(what) from None
            cure = "What was fetched is saved."
            if code == NEEDS_PLUS:
                cure = "Expired contracts need the Upstox Plus plan. Turn it on in your account."
            elif error.status in (401, 403):
                fault = f"{TOKEN} is wrong or has expired" if self._token else "It wants a token"
                cure = f"{fault}. {GET_A_TOKEN}"
            raise ServerError(f"Upstox refused the request ({what}). {cure}") from None

    def _reason(self, refusal: Any) -> tuple[str, str]:
        """Upstox's code for a refusal, and its words without the token."""
        try:
            error = json.loads(refusal.body)["errors"][0]
            words = f"{error['errorCode']}: {error['message']}"
        except GARBLED:
            return "", f"HTTP {refusal.status}" if refusal.status else "no secure connection"
        return error["errorCode"], brief(words, filter(None, [self._token]))


def _listing(row: dict[str, Any]) -> Listing:
    if isinstance(row["expiry"], str):
        expiry = date.fromisoformat(row["expiry"])
    else:  # the file of instruments gives milliseconds
        expiry = pd.Timestamp(row["expiry"], unit="ms", tz=TIMEZONE).date()
    return Listing(
        str(row["instrument_key"]),
        expiry,
        row["instrument_type"],
        0.0 if row["instrument_type"] == "FUT" else float(row["strike_price"]),
        int(row["lot_size"]),
        row["exchange"],
        row["trading_symbol"],
    )
