"""Send every request of the real clients to a local stand-in, whatever host it names."""

from datetime import datetime
from functools import cache
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import urlsplit

import curl_cffi.requests
import dateutil.parser
import pytest
import requests
import upstox_client
import yfinance

NOW = datetime(2024, 3, 15, 11, 0, 30)  # a Friday, with the market open
_parse_once = cache(dateutil.parser.parse)


def confine(patch, port, now=NOW):
    """Returns the list in which the pauses are noted instead of taken."""
    for session in (requests.Session, curl_cffi.requests.Session):
        patch.setattr(session, "request", rerouted(session.request, port, allow_redirects=False))
    upstox = upstox_client.rest.RESTClientObject
    patch.setattr(upstox, "request", rerouted(upstox.request, port))
    patch.setenv("no_proxy", "*")
    # yfinance keeps cookies and time zones in the user's cache, and a session for the process.
    yfinance.set_tz_cache_location(str(Path("yfinance-cache").resolve()))
    patch.setattr(yfinance.cache._TzCacheManager, "_tz_cache", None)
    patch.setattr(yfinance.cache._CookieCacheManager, "_Cookie_cache", None)
    patch.setattr(yfinance.data.SingletonMeta, "_instances", {})
    # Kite's client spends most of its time parsing each bar's time, and the same ones keep coming.
    patch.setattr("kiteconnect.connect.dateutil", Mock(parser=Mock(parse=_parse_once)))
    pauses = []
    patch.setattr("app.fetch.source.sleep", pauses.append)
    set_clock(patch, now)
    return pauses


def set_clock(patch, now):
    for module in ("indices", "source", "upstox"):
        patch.setattr(f"app.fetch.{module}.now", lambda: now)


def rerouted(request, port, **always):
    def send(session, method, url, **options):
        parts = urlsplit(url)
        local = f"http://127.0.0.1:{port}/{parts.netloc}{parts.path}"
        return request(session, method, local, **options | always)

    return send


def confine_this_process(port):
    confine(pytest.MonkeyPatch(), port)
