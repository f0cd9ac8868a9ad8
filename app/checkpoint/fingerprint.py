"""A digest of each input as far as a tick, kept up as the run goes: no row is hashed twice."""

import hashlib
from bisect import bisect_left, bisect_right
from datetime import date, datetime, timedelta
from typing import Protocol

import numpy as np

from app.market.clock import Tick
from app.market.market import Candles, Market
from app.market.texts import Texts
from app.models import Phase


class Fingerprint(Protocol):
    def up_to(self, time: datetime, phase: Phase) -> dict[str, str]:
        """A digest of each input as far as that tick. `time` must not go back between calls."""


class DataFingerprint:
    def __init__(
        self, market: Market, with_expiries: bool = False, chain_from: date | None = None
    ) -> None:
        self._chain_day, self._chain_sum = chain_from, 0  # the sum is of the days before it
        self._market, self._with_expiries = market, with_expiries
        self._columns: dict[str, list[hashlib._Hash]] = {}
        self._rows: dict[str, int] = {}

    def up_to(self, time: datetime, phase: Phase) -> dict[str, str]:
        market, name = self._market, "banknifty_1m"
        last_price = market.last_price(Tick(time, phase, time))
        bars = market.minutes[self._advance(name, market.minutes.count_before(time))]
        columns = bars.time.view(np.int64), bars.open, bars.high, bars.low, bars.close
        digests = {
            # A morning's price is the open of a bar that is not yet counted.
            name: f"{self._feed(name, *map(np.ascontiguousarray, columns))}@{last_price!r}",
            "banknifty_hourly": self._candles("banknifty_hourly", market.hourly, time),
            "nifty_daily": self._candles("nifty_daily", market.nifty_daily, time),
        }
        for name, texts, count in (
            ("news", market.news, bisect_left),
            ("sentiment", market.sentiment, bisect_right),
            ("transcript", market.transcript, bisect_right),
        ):
            digests[name] = self._texts(name, texts, count(texts.known_at, time)) if texts else ""
        digests["nifty_1m"] = self._nifty(time)
        digests["series"] = " ".join(self._series(name, time) for name in sorted(market.series))
        if self._with_expiries:
            seen = sorted(day for day, first_seen in market.expiries().items() if first_seen < time)
            digests["contracts' expiry"] = hashlib.sha256(str(seen).encode()).hexdigest()[:16]
        if market.chain and market.chain.expiries and self._chain_day:
            while self._chain_day < time.date():
                self._chain_sum += market.chain.digest_of(self._chain_day)
                self._chain_day += timedelta(days=1)
            today = market.chain.day(time.date()).before(time).digest()
            digests["contract"] = f"{(self._chain_sum + today) % 2**64:016x}"
        return digests

    def _nifty(self, time: datetime) -> str:
        if (bars := self._market.nifty_minutes) is None:
            return ""
        bars = bars[self._advance("nifty_1m", bars.count_before(time))]
        return self._feed("nifty_1m", *map(np.ascontiguousarray, (bars.open, bars.close)))

    def _series(self, name: str, time: datetime) -> str:
        series, key = self._market.series[name], f"series/{name}"
        rows = self._advance(key, series.count_before(time))
        pairs = zip(series.times[rows], series.values[rows], strict=True)
        text = "".join(f"{at}={float(value)!r};" for at, value in pairs)
        return f"{name}:{self._feed(key, text.encode())}"

    def _candles(self, name: str, candles: Candles, time: datetime) -> str:
        rows = self._advance(name, bisect_right(candles.known_at, time))
        # Rounded, since another NumPy may differ in a computed indicator's last bits.
        values = np.nan_to_num(candles.values[rows].round(4), nan=-1.0) + 0.0
        return self._feed(name, "".join(map(str, candles.times[rows])).encode(), values)

    def _texts(self, name: str, texts: Texts, count: int) -> str:
        rows = self._advance(name, count)
        pairs = zip(texts.known_at[rows], texts.items[rows], strict=True)
        return self._feed(name, "".join(f"{at}{len(item)}:{item}" for at, item in pairs).encode())

    def _advance(self, name: str, count: int) -> slice:
        rows = slice(self._rows.get(name, 0), count)
        self._rows[name] = count
        return rows

    def _feed(self, name: str, *columns: bytes | np.ndarray) -> str:
        """Add rows to a digest. Each column has its own hash, so batching changes nothing."""
        hashes = self._columns.setdefault(name, [hashlib.sha256() for _ in columns])
        for running, column in zip(hashes, columns, strict=True):
            running.update(column if isinstance(column, bytes) else column.data)
        return hashlib.sha256(b"".join(running.digest() for running in hashes)).hexdigest()[:16]
