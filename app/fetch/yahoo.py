"""Yahoo Finance: a month of minute bars and years of daily ones, with no account."""

import logging
from collections.abc import Mapping
from datetime import date
from typing import ClassVar

import pandas as pd

from app.fetch.source import (
    DAY,
    FEED_DELAY,
    PRICES,
    TIMEOUT,
    Interval,
    Listing,
    Say,
    Source,
    Unavailable,
    brief,
    import_client,
)
from app.market.calendar import Calendar

INDICES = {"BANKNIFTY": "^NSEBANK", "NIFTY": "^NSEI", "NIFTY50": "^NSEI", "SENSEX": "^BSESN"}
INTERVALS = {"minute": "1m", "daily": "1d"}
# Yahoo's own reasons for having no bars. yfinance does not pass on the HTTP status.
NO_BARS = ("Data doesn't exist", "No data found")


class Yahoo(Source):
    name = "Yahoo"
    pause = 0.5  # Yahoo states no limit, but enforces one
    window: ClassVar[Mapping[Interval, int]] = {"minute": 7, "daily": 36_500}
    indices = INDICES
    whole_after = FEED_DELAY

    def __init__(self, say: Say, calendar: Calendar) -> None:
        super().__init__(say, calendar)
        self._yfinance = import_client("yfinance", "yahoo")
        self._yfinance.config.debug.hide_exceptions = False  # or an outage looks like a holiday
        logging.getLogger("yfinance").addHandler(logging.NullHandler())

    def first_minute_day(self, today: date) -> date:
        return today - 29 * DAY  # whole days within Yahoo's 30

    def request(
        self, symbol: str | Listing, interval: Interval, first: date, last: date
    ) -> pd.DataFrame:
        assert isinstance(symbol, str)  # Yahoo has no listings
        # yfinance caches replies, even failed ones, and would give each new try the same one.
        self._yfinance.data.YfData.cache_get.cache_clear()
        try:
            history = self._yfinance.Ticker(INDICES.get(symbol, f"{symbol}.NS")).history(
                start=first,
                end=last + DAY,
                interval=INTERVALS[interval],
                auto_adjust=False,
                actions=False,
                timeout=TIMEOUT,  # for the whole request, as curl counts it
            )
        except self._yfinance.exceptions.YFTickerMissingError as error:
            reason = getattr(error, "yahoo_reason", None)
            if reason is None or reason.startswith(NO_BARS):
                return pd.DataFrame()
            raise Unavailable(brief(error)) from None
        except self._yfinance.exceptions.YFException as error:
            raise Unavailable(brief(error)) from None
        bars: pd.DataFrame = history.rename(columns=lambda name: name.lower().replace(" ", "_"))
        for name in [*PRICES, "adj_close"]:
            # Yahoo keeps 32-bit prices, and so sends 48203.45 as 48203.44921875.
            bars[name] = bars[name].to_numpy("float32").astype(str).astype(float)
        return bars.reset_index(names="datetime")
