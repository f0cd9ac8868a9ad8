"""The services that have bars, by the name that --source gives them."""

from app.config import environment
from app.fetch.kite import Kite
from app.fetch.openalgo import OpenAlgo
from app.fetch.source import Say, Source
from app.fetch.upstox import Upstox
from app.fetch.yahoo import Yahoo
from app.market.calendar import Calendar

BROKERS: dict[str, type[Upstox | Kite | OpenAlgo]] = {
    "upstox": Upstox,
    "kite": Kite,
    "openalgo": OpenAlgo,
}
SERVICES = (*BROKERS, "yahoo")


def open_service(name: str, say: Say, calendar: Calendar) -> Source:
    """Check the keys and the client's package, and send no request."""
    return BROKERS[name](say, calendar, environment()) if name in BROKERS else Yahoo(say, calendar)
