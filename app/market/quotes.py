"""The option chain as it was known at a tick."""

import math
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

from app.market.chain import Bar
from app.market.market import Market
from app.models.instruments import Contract

MAX_STRIKES = 200  # on each side
_YEAR = timedelta(days=365)


class Quote(NamedTuple):
    """One option. A figure that is not known is None."""

    expiry: date
    strike: float
    type: Literal["CE", "PE"]
    offset: int  # as in a Leg
    price: float  # the last traded
    age: int  # whole minutes since that trade's bar closed
    volume: float | None  # today's
    open_interest: float | None
    oi_change: float | None  # since the last trading day's end
    iv: float | None = None  # implied volatility, in per cent a year
    delta: float | None = None


def quotes(market: Market, now: datetime, price: float, expiry: date, strikes: int) -> list[Quote]:
    """By strike, calls first. An option that traded neither today nor the day before has none."""
    chain, reach = market.chain, min(strikes, MAX_STRIKES)
    assert chain
    kinds: tuple[Literal["CE", "PE"], ...] = ("CE", "PE")
    found = []
    for above in range(-reach, reach + 1):
        strike = chain.strike("CE", above, price, now.date())
        for kind, offset in zip(kinds, (above, -above), strict=True):
            option = Contract(chain.index, expiry, kind, strike)
            earlier, today = market.bars_the_day_before(option, now), market.bars_today(option, now)
            if earlier or today:
                found.append(Quote(expiry, strike, kind, offset, *_figures(earlier, today, now)))
    years = (market.calendar.hours_of_bars(expiry).close - now) / _YEAR
    forward = _forward(found)
    if forward is None or years <= 0:
        return found
    return [_with_volatility(quote, forward, years) for quote in found]


def _figures(
    earlier: list[Bar], today: list[Bar], now: datetime
) -> tuple[float, int, float | None, float | None, float | None]:
    last = (today or earlier)[-1]
    age = (now - last.time) // timedelta(minutes=1) - 1
    change = last.open_interest - earlier[-1].open_interest if earlier else math.nan
    volume = sum(bar.volume for bar in today)
    return last.close, age, _known(volume), _known(last.open_interest), _known(change)


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _forward(found: list[Quote]) -> float | None:
    """By put-call parity, at the strike whose prices are freshest, and then nearest the money."""
    puts = {quote.strike: quote for quote in found if quote.type == "PE"}
    pairs = [
        (call, puts[call.strike]) for call in found if call.type == "CE" and call.strike in puts
    ]
    if not pairs:
        return None
    call, put = min(pairs, key=lambda pair: (max(pair[0].age, pair[1].age), abs(pair[0].offset)))
    return call.strike + call.price - put.price


def _with_volatility(quote: Quote, forward: float, years: float) -> Quote:
    """Black's model with no interest. A stale price may lie outside its bounds, and gets none."""
    # vollib imports SciPy, which a run that never looks at the chain need not wait for.
    from vollib.black.greeks.analytical import delta
    from vollib.black.implied_volatility import implied_volatility

    flag, strike = quote.type[0].lower(), quote.strike
    intrinsic, most = (forward - strike, forward) if flag == "c" else (strike - forward, strike)
    if not max(intrinsic, 0) + 1e-6 < quote.price < most:
        return quote
    sigma = implied_volatility(quote.price, forward, strike, 0.0, years, flag)
    slope = delta(flag, forward, strike, years, 0.0, sigma)
    return quote._replace(iv=round(100 * float(sigma), 2), delta=round(float(slope), 4))
