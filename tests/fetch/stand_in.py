"""A local server with the wire formats and limits of Upstox, Kite, OpenAlgo and Yahoo."""

import contextlib
import gzip
import json
import threading
import zlib
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
import pandas as pd

from tests.fetch.confine import NOW

KEYS = {"KITE_API_KEY": "key-5f2a9c", "KITE_ACCESS_TOKEN": "token-81be07"}
OPENALGO_KEY = "algo-3c7d1e90"
UPSTOX_TOKEN = "eyJ0.analytics-4d9a71"
UPSTOX_LIMITS = {1: 50, 60: 500, 1800: 2000}  # seconds, and the most requests within them
UPSTOX_SPANS = {"minute": pd.DateOffset(months=1), "daily": pd.DateOffset(years=10)}
# The long closure lets a test span two of Kite's pages with few bars, which are slow to parse.
HOLIDAYS = pd.date_range("2023-11-03", "2023-12-27").union(pd.to_datetime(["2024-03-08"]))
SHORT_SATURDAY = pd.date_range("2024-03-02 09:15", periods=45, freq="min")
PRICES = ["open", "high", "low", "close"]
DAY = pd.Timedelta(days=1)
INDIA = pd.Timedelta(hours=5, minutes=30)
NAMES = {"260105": "BANKNIFTY", "256265": "NIFTY50", "^NSEBANK": "BANKNIFTY", "^NSEI": "NIFTY50"}
NAMES |= {"BANKNIFTY": "BANKNIFTY", "NIFTY": "NIFTY50", "SENSEX": "SENSEX", "265": "SENSEX"}
NAMES |= {"NSE_INDEX|Nifty Bank": "BANKNIFTY", "NSE_INDEX|Nifty 50": "NIFTY50"}
NAMES |= {"BSE_INDEX|SENSEX": "SENSEX", "NSE_INDEX|India VIX": "VIX", "^BSESN": "SENSEX"}


def synthetic_bars(symbol, interval, first, last):
    """Made-up prices that depend only on the symbol and the time."""
    days = pd.date_range(pd.Timestamp(first).normalize(), last)
    days = days[(days.day_of_week < 5) & ~days.isin(HOLIDAYS)].to_numpy()
    if interval == "minute":
        times = pd.DatetimeIndex((days[:, None] + np.arange(555, 930).astype("m8[m]")).ravel())
        if pd.Timestamp(first) <= SHORT_SATURDAY[0].normalize() <= pd.Timestamp(last):
            times = times.union(SHORT_SATURDAY)
    else:
        times = pd.DatetimeIndex(days)
    minutes = times.to_numpy().astype("M8[m]").astype(float) + zlib.crc32(symbol.encode())
    close = 40_000 + 900 * np.sin(minutes / 7001) + 60 * np.sin(minutes / 53)
    prices = {"open": close - 1.5, "high": close + 9, "low": close - 9, "close": close}
    return pd.DataFrame(prices).round(2).assign(datetime=times)[["datetime", *PRICES]]


@dataclass(frozen=True)
class Ask:
    symbol: str
    interval: str
    first: pd.Timestamp
    last: pd.Timestamp


def upstox_error(status, code, message):
    error = {"errorCode": code, "message": message, "propertyPath": None, "invalidValue": None}
    return status, {"status": "error", "errors": [error]}


def upstox_data(data):
    return 200, {"status": "success", "data": data}


BAD_TOKEN = upstox_error(401, "UDAPI100050", "Invalid token used to access API")
TOO_MANY = upstox_error(429, "UDAPI10005", "Too Many Request Sent")
NO_PLUS = upstox_error(403, "UDAPI1149", "This API is available with an Upstox Plus plan")


def kite_error(status, kind, message):
    return status, {"status": "error", "message": message, "data": None, "error_type": kind}


def openalgo_error(status, message):
    return status, {"status": "error", "message": message}


def openalgo_symbol(expiry, kind, strike):
    return f"BANKNIFTY{expiry:%d%b%y}{strike or ''}{kind}".upper()


def yahoo_error(status, code, description):
    return status, {"chart": {"result": None, "error": {"code": code, "description": description}}}


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.now = pd.Timestamp(NOW)
        self.market = synthetic_bars
        self.token = KEYS["KITE_ACCESS_TOKEN"]
        self.contracts = {}  # a code of digits -> (expiry, kind, strike)
        self.underlying, self.lot = "BANKNIFTY", 15  # of those contracts, on Upstox
        self.pauses = []  # the client's, in seconds. Their sum is the clock of the rate limits
        self.upstox_times = []  # of each request, by that clock
        self.history_needs_token, self.has_plus = False, True
        self.asks = []
        self.hosts = set()
        # Given each request for bars. It may return a (status, body) to send in their place.
        self.interfere = lambda ask: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def fail(self, numbers, reply):
        """Answer the requests with these numbers, counted from 1, with `reply`."""
        self.interfere = lambda ask: reply if len(self.asks) in numbers else None

    def answer(self, host, path, query, headers):
        self.hosts.add(host)
        if host == "api":  # OpenAlgo, whose client is given this server's own address
            return self.openalgo(path, query)
        if host == "assets.upstox.com":
            live = [code for code, row in self.contracts.items() if not self.has_expired(row[0])]
            other = {"segment": "NSE_EQ", "instrument_type": "EQ", "trading_symbol": "TCS"}
            return 200, gzip.compress(json.dumps([other, *map(self.upstox_row, live)]).encode())
        if host == "api.upstox.com":
            return self.upstox(path, query, headers["Authorization"])
        if host == "api.kite.trade" and path == "instruments/NFO":
            return 200, self.kite_instruments()
        if host == "api.kite.trade":
            return self.kite(*path.split("/")[-2:], query, headers)
        if path.startswith("v8/finance/chart/"):
            return self.yahoo(path.split("/")[-1], query)
        return (200, "a-crumb") if path == "v1/test/getcrumb" else (404, "<html></html>")

    def bars(self, ask):
        bars = self.market(ask.symbol, ask.interval, ask.first.normalize(), ask.last.normalize())
        return bars[bars["datetime"].between(ask.first, min(ask.last, self.now))]

    def has_expired(self, expiry):
        return expiry < self.now.date()

    def upstox(self, path, query, authorization):
        times = self.upstox_times
        times.append(sum(self.pauses))
        for seconds, most in UPSTOX_LIMITS.items():
            if len(times) > most and times[-1] - times[-1 - most] < seconds:
                return TOO_MANY
        _, group, *parts = path.split("/")
        needs_token = group == "expired-instruments" or self.history_needs_token
        if (needs_token or authorization) and authorization != f"Bearer {UPSTOX_TOKEN}":
            return BAD_TOKEN
        if group == "expired-instruments" and not self.has_plus:
            return NO_PLUS
        today, expired = self.now.normalize(), [row[0] for row in self.contracts.values()]
        match parts:
            case ["expiries"]:
                return upstox_data(sorted({str(day) for day in expired if self.has_expired(day)}))
            case [instrument, "contract"]:
                return upstox_data(
                    [
                        self.upstox_row(code)
                        for code, (expiry, kind, _) in self.contracts.items()
                        if str(expiry) == query["expiry_date"]
                        and (kind == "FUT") == (instrument == "future")
                    ]
                )
            case ["historical-candle", key, "1minute", last, first]:
                return self.upstox_candles(key, "minute", first, last)
            case ["intraday", key, "minutes", "1"]:
                return self.upstox_candles(key, "minute", today, today)
            case [key, "minutes" | "days" as unit, "1", last, first]:
                interval = "minute" if unit == "minutes" else "daily"
                return self.upstox_candles(key, interval, first, last, before=today)
        return upstox_error(404, "UDAPI100060", "Resource not Found.")

    def upstox_candles(self, key, interval, first, last, before=pd.Timestamp.max):
        first, last = pd.Timestamp(first), pd.Timestamp(last)
        symbol = NAMES.get(key) or key.split("|")[1]
        self.asks.append(ask := Ask(symbol, interval, first, last + DAY - pd.Timedelta(seconds=1)))
        if reply := self.interfere(ask):
            return reply
        if key not in NAMES and key != self.upstox_row(symbol)["instrument_key"]:
            return upstox_error(400, "UDAPI100011", "Invalid Instrument key")
        too_early = interval == "minute" and first.year < 2022
        if too_early or not last - UPSTOX_SPANS[interval] <= first <= last:
            return upstox_error(400, "UDAPI1148", "Invalid date range")
        bars = self.bars(ask)
        bars = bars[bars["datetime"] < before][::-1]  # the newest comes first
        times = [f"{time}+05:30" for time in bars["datetime"].to_numpy("M8[s]").astype(str)]
        amounts = [bars.get(name, pd.Series(0, bars.index)) for name in ("volume", "oi")]
        if key not in NAMES and "volume" not in bars:
            amounts[0] += 75
        columns = [bars[name].tolist() for name in PRICES] + [each.tolist() for each in amounts]
        return upstox_data({"candles": list(zip(times, *columns, strict=True))})

    def upstox_row(self, code):
        """A contract, as the calls for expired ones give it, or else the file of instruments."""
        expiry, kind, strike = self.contracts[code]
        row = {"segment": "NSE_FO", "exchange": "NSE", "exchange_token": code}
        row |= {"instrument_type": kind, "lot_size": self.lot, "underlying_symbol": self.underlying}
        words = [self.underlying, strike and f"{strike:g}", kind, f"{expiry:%d %b %y}".upper()]
        row |= {"trading_symbol": " ".join(filter(None, words))}
        row |= {"strike_price": float(strike)} if strike else {}
        if self.has_expired(expiry):
            return row | {
                "expiry": str(expiry),
                "instrument_key": f"NSE_FO|{code}|{expiry:%d-%m-%Y}",
            }
        last_second = pd.Timestamp(expiry) + DAY - INDIA - pd.Timedelta(seconds=1)
        return row | {"expiry": last_second.value // 10**6, "instrument_key": f"NSE_FO|{code}"}

    def kite(self, token, interval, query, headers):
        span = pd.Timestamp(query["from"]), pd.Timestamp(query["to"])
        self.asks.append(
            ask := Ask(NAMES.get(token, token), interval.replace("day", "daily"), *span)
        )
        if reply := self.interfere(ask):
            return reply
        if headers["Authorization"] != f"token {KEYS['KITE_API_KEY']}:{self.token}":
            return kite_error(403, "TokenException", "Incorrect `api_key` or `access_token`.")
        limit = {"minute": 60, "day": 2000}[interval]
        if ask.last - ask.first > limit * DAY:
            return kite_error(400, "InputException", f"interval exceeds max limit: {limit} days")
        rows = self.bars(ask).itertuples(index=False)
        candles = [[f"{time.isoformat()}+0530", *prices, 75] for time, *prices in rows]
        return 200, {"status": "success", "data": {"candles": candles}}

    def kite_instruments(self):
        header = (
            "instrument_token,exchange_token,tradingsymbol,name,last_price,expiry,strike,"
            "tick_size,lot_size,instrument_type,segment,exchange"
        )
        rows = [
            f'{code},1,X{code},"BANKNIFTY",0,{expiry},{strike},0.05,15,{kind},NFO-OPT,NFO'
            for code, (expiry, kind, strike) in self.contracts.items()
        ]
        other = '9,1,OTHER,"RELIANCE",0,2024-03-28,0,0.05,250,FUT,NFO-FUT,NFO'
        return "\n".join([header, other, *rows]).encode()

    def openalgo(self, path, fields):
        if fields["apikey"] != OPENALGO_KEY:
            return openalgo_error(403, "Invalid openalgo apikey")
        if path == "v1/instruments":
            # As on some brokers, the name is not the underlying, nor the type CE, PE or FUT.
            common = {"exchange": "NFO", "lotsize": 15, "instrumenttype": "OPTIDX"}
            rows = [
                {"symbol": symbol, "name": symbol, "expiry": f"{row[0]:%d-%b-%y}".upper()}
                | {"strike": row[2], **common}
                for row in self.contracts.values()
                for symbol in (openalgo_symbol(*row), f"X{openalgo_symbol(*row)}")
            ]
            return 200, {"status": "success", "data": rows}
        symbol, interval = fields["symbol"], {"1m": "minute", "D": "daily"}[fields["interval"]]
        exchange = "BSE_INDEX" if symbol == "SENSEX" else "NSE_INDEX" if symbol in NAMES else "NFO"
        if fields["exchange"] != exchange:
            return openalgo_error(400, f"Symbol '{symbol}' not found")
        codes = {openalgo_symbol(*row): code for code, row in self.contracts.items()}
        span = pd.Timestamp(fields["start_date"]), pd.Timestamp(f"{fields['end_date']} 23:59:59")
        self.asks.append(ask := Ask((NAMES | codes).get(symbol, symbol), interval, *span))
        if reply := self.interfere(ask):
            return reply
        bars = self.bars(ask)
        utc = bars["datetime"] - INDIA if interval == "minute" else bars["datetime"]
        rows = bars[PRICES].assign(timestamp=utc.to_numpy("M8[s]").astype(int), volume=75, oi=0)
        return 200, {"status": "success", "data": rows.to_dict("records")}

    def yahoo(self, ticker, query):
        if ticker.startswith("NOSUCH"):
            return yahoo_error(404, "Not Found", "No data found, symbol may be delisted")
        meta = {"currency": "INR", "instrumentType": "INDEX", "priceHint": 2}
        meta |= {"exchangeTimezoneName": "Asia/Kolkata", "validRanges": ["1d", "max"]}
        result = {"meta": meta, "indicators": {"quote": [{}]}}
        if "range" not in query:  # which only asks for the time zone
            first, end = (pd.Timestamp(int(query[f"period{n}"]), unit="s") + INDIA for n in "12")
            symbol = NAMES.get(ticker) or ticker[: ticker.index(".NS")]
            interval = {"1m": "minute", "1d": "daily"}[query["interval"]]
            self.asks.append(ask := Ask(symbol, interval, first, end - pd.Timedelta(seconds=1)))
            if reply := self.interfere(ask):
                return reply
            if interval == "minute" and (end - first > 7 * DAY or self.now - first > 30 * DAY):
                return yahoo_error(422, "Unprocessable Entity", "1m data not available")
            if len(bars := self.bars(ask)):
                result |= self.chart(bars, interval)
                if interval == "minute":
                    meta["tradingPeriods"] = trading_periods(bars["datetime"])
        return 200, {"chart": {"result": [result], "error": None}}

    def chart(self, bars, interval):
        """32-bit prices, daily bars stamped at the open, and the live price after the last bar."""
        opening = pd.Timedelta(minutes=555 if interval == "daily" else 0)
        times = [*(bars["datetime"] + opening), self.now]
        quote = {name: [*bars[name].astype("float32").tolist(), 1.0] for name in PRICES}
        indicators = {"quote": [{**quote, "volume": [1000] * len(times)}]}
        if interval == "daily":
            indicators["adjclose"] = [{"adjclose": [close / 2 for close in quote["close"]]}]
        return {
            "timestamp": [int((t - INDIA).timestamp()) for t in times],
            "indicators": indicators,
        }


def trading_periods(times):
    """Yahoo lists each day's hours beside minute bars: the usual ones, or wider to fit the bars."""
    periods = []
    for day, minutes in times.groupby(times.dt.normalize()):
        start = min(day + pd.Timedelta("09:15:00"), minutes.min())
        end = max(day + pd.Timedelta("15:30:00"), minutes.max() + pd.Timedelta(minutes=1))
        span = {"start": int((start - INDIA).timestamp()), "end": int((end - INDIA).timestamp())}
        periods.append([{"timezone": "IST", "gmtoffset": 19_800, **span}])
    return periods


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(dict(parse_qsl(urlsplit(self.path).query)))

    def do_POST(self):
        self.reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def reply(self, fields):
        host, _, path = unquote(urlsplit(self.path).path)[1:].partition("/")
        status, body = self.server.answer(host, path, fields, self.headers)
        if status is None:  # hang up
            return
        if isinstance(body, dict):
            kind, content = "application/json", json.dumps(body).replace("NaN", "null").encode()
        elif isinstance(body, bytes):
            kind, content = "text/csv", body
        else:
            kind, content = "text/html", body.encode()
        with contextlib.suppress(ConnectionError):  # the client was killed
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
