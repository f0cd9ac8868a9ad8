"""The services that have bars, by the name that --source gives them.

Creating one checks its keys and its client's package, and sends no request.
"""

from app.fetch.kite import Kite
from app.fetch.openalgo import OpenAlgo
from app.fetch.source import Source
from app.fetch.upstox import Upstox
from app.fetch.yahoo import Yahoo

SERVICES: dict[str, type[Source]] = {
    "upstox": Upstox,
    "kite": Kite,
    "openalgo": OpenAlgo,
    "yahoo": Yahoo,
}
