"""The option chain as it was known at a tick."""

import math
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

from app.market.market import Market
from app.models.orders import MAX_WAIT, MINUTE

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

    @property
    def is_fresh(self) -> bool:
        """Whether the option traded lately enough for the engine to open a leg in it."""
        return self.age * MINUTE < MAX_WAIT


def quotes(
    market: Market, now: datetime, price: float, expiry: date, strikes: float = math.inf
) -> list[Quote]:
    """List the options of an expiry that traded today or the day before: by strike, calls first.

    They lie within `strikes` of the one nearest `price`. `with_volatility` adds `iv` and `delta`.
    """
    chain, day, eve = market.chain, now.date(), market.day_before(now)
    assert chain
    today, earlier = market.last_trades(now), market.last_trades_of_day(eve) if eve else {}
    nearest, step = chain.strike("CE", 0, price, day), chain.strike_step(day)
    found = []
    for option, last in {**earlier, **today}.items():
        above = round((option.strike - nearest) / step, 6)
        if option.expiry != expiry or abs(above) > strikes or not above.is_integer():
            continue
        if option.kind == "CE" or option.kind == "PE":
            offset = int(above if option.kind == "CE" else -above)
            age = (now - last.time) // MINUTE - 1
            volume = last.volume if option in today else 0
            change = (
                last.open_interest - earlier[option].open_interest if option in earlier else None
            )
            named = chain.stated_expiry(option, day), option.strike, option.kind, offset
            sizes = _known(volume), _known(last.open_interest), _known(change)
            found.append(Quote(*named, last.price, age, *sizes))
    return sorted(found)


def with_volatility(found: list[Quote], market: Market, now: datetime) -> list[Quote]:
    """Add `iv` and `delta` to quotes of one expiry, counting time to the contracts' close."""
    forward = _forward(found)
    if forward is None or (left := market.contract_hours(found[0].expiry).close - now) < MINUTE:
        return found
    return [_with_volatility(quote, forward, left / _YEAR) for quote in found]


def _known(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else value


def _forward(found: list[Quote]) -> float | None:
    """Find the forward price by put-call parity, at the strike that traded most recently."""
    puts = {quote.strike: quote for quote in found if quote.type == "PE"}
    pairs = [
        (call, puts[call.strike]) for call in found if call.type == "CE" and call.strike in puts
    ]
    if not pairs:
        return None
    call, put = min(pairs, key=lambda pair: (max(pair[0].age, pair[1].age), abs(pair[0].offset)))
    return call.strike + call.price - put.price


def _with_volatility(quote: Quote, forward: float, years: float) -> Quote:
    """Apply Black's model with no interest. A price outside its bounds gets no volatility."""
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
