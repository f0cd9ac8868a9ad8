"""The contracts that can be bought, and the names that files give to an index."""

import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from typing import Literal

Kind = Literal["FUT", "CE", "PE"]  # a future, a call or a put, as NSE spells them

# An index that is not listed here is known by its own name alone.
OTHER_NAMES: dict[str, tuple[str, ...]] = {
    "BANKNIFTY": ("NIFTYBANK", "NSEBANK", "CNXBANK", "CNXBAN"),
    "NIFTY": ("NIFTY50", "NSEI", "CNXNIFTY"),
    "FINNIFTY": ("NIFTYFINSERVICE", "NIFTYFINANCIALSERVICES", "CNXFIN", "CNXFINANCE"),
    "MIDCPNIFTY": ("NIFTYMIDSELECT",),
    "NIFTYNXT50": ("NIFTYNEXT50",),
    "SENSEX": ("BSESN",),
    "BANKEX": (),
}
INDICES = frozenset(OTHER_NAMES)
SEGMENTS = {"NSE": "NFO", "BSE": "BFO"}  # what brokers call each exchange's futures and options
_EXCHANGE = "(NSE|NFO|BSE|BFO|NS|FO|INDEX|IDX|FUTIDX|OPTIDX)"


@dataclass(frozen=True, order=True, slots=True)
class Contract:
    index: str
    expiry: date
    kind: Kind | Literal["INDEX"]  # the index stands in for a future that never expires
    strike: float = 0.0  # a future has none

    @property
    def name(self) -> str:
        """The name, such as `BANKNIFTY 2022-11-03 41200 CE` or `BANKNIFTY 2022-11-24 FUT`."""
        if self.kind == "INDEX":
            return f"{self.index} index"
        if self.kind == "FUT":
            return f"{self.index} {self.expiry} FUT"
        return f"{self.index} {self.expiry} {self.strike:g} {self.kind}"


def exchange_of(index: str) -> Literal["NSE", "BSE"]:
    """The exchange on which an underlying's futures and options trade."""
    return "BSE" if index in ("SENSEX", "BANKEX", "SENSEX50") else "NSE"


def instrument_of(kind: str) -> str:
    return {"INDEX": "index", "FUT": "future"}.get(kind, "option")


def strike_near(index_price: float, step: float, kind: str, offset: int) -> float:
    """The strike of a CE or PE that lies `offset` steps out of the money."""
    nearest = math.ceil(index_price / step - 0.5)  # the lower on a tie
    return (nearest + (offset if kind == "CE" else -offset)) * step


def ticker_words(ticker: str) -> str:
    """The ticker in capitals, with a space for each separator, and without its exchange."""
    words = unicodedata.normalize("NFKC", ticker).upper()
    words = re.sub(r"\.0+(?!\d)", "", words)  # a strike may be written 48000.00
    words = re.sub(r"(?:[^\w!&]|_)+", " ", words).strip()
    return re.sub(f"^({_EXCHANGE} )+|( {_EXCHANGE})+$", "", words)


def index_named(name: str) -> str:
    """NSE's symbol for a name in a file: `^NSEBANK` and `NSE:NIFTYBANK-INDEX` are BANKNIFTY."""
    bare = re.sub(r"\W", "", ticker_words(name))
    return next((index for index, others in OTHER_NAMES.items() if bare in others), bare)
