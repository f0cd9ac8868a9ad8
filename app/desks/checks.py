"""From a basket plan to contracts, and the reasons to decline it. Only the past is looked at."""

from collections.abc import Mapping
from datetime import datetime

from app.desks.orders import difference
from app.errors import InputError
from app.market import Market
from app.market.clock import Tick, stamp
from app.models import BasketPlan, Book, Leg, OpenLeg, Pending, Rules
from app.models.instruments import Contract
from app.models.orders import MAX_WAIT, MINUTE, Cause
from app.models.rules import Holding, Limits
from app.wording import inr


class CannotTrade(Exception):
    """The plan is declined, and changes nothing. The decider is told why."""

    def __init__(self, why: str, cause: Cause = "declined") -> None:
        super().__init__(why)
        self.cause = cause


def with_contracts(plan: BasketPlan, market: Market, tick: Tick, price: float) -> BasketPlan:
    """The plan with each leg's strike and expiry filled in, as they stand at the tick."""
    if not plan.legs:
        return plan
    legs: dict[Contract, Leg] = {}
    for number, given in enumerate(plan.legs, 1):
        name = f"Leg {number} ({given})"
        leg = given if given.type == "INDEX" else _with_contract(given, name, market, tick, price)
        if (contract := leg.contract(market.index)) in legs:
            raise CannotTrade(f"{name} is {contract.name}, as an earlier leg is. Join the two.")
        legs[contract] = leg
    return plan.model_copy(update={"legs": tuple(legs.values())})


def exit_time(plan: BasketPlan, market: Market, now: datetime) -> datetime | None:
    """No later than the session's last minute, or the exit would wait for the next day."""
    if plan.exit_at is None:
        return None
    close = market.calendar.hours_known_at(now).close
    return min(datetime.combine(now, plan.exit_at), close - MINUTE)


def require_allowed(
    answer: Pending, plan: BasketPlan, book: Book, market: Market, rules: Rules, now: datetime
) -> None:
    """Raises CannotTrade unless the plan's orders may go out now."""
    wanted = {leg.contract(market.index): leg for leg in plan.legs or ()}
    held = book.basket.legs if book.basket else ()
    opening = [need.contract for need in difference(held, wanted) if need.opens]
    if opening and (answer.closing or answer.effective_at.date() < now.date()):
        raise CannotTrade(f"{opening[0].name} is not opened, as its plan came too late in the day.")
    if opening and (exit_at := exit_time(plan, market, now)) and exit_at <= now:
        raise CannotTrade(f"{opening[0].name} is not opened, as exit_at {exit_at:%H:%M} has come.")
    for contract in opening:
        _require_trading(contract, list(wanted).index(contract) + 1, market, now)
    if not (limits := rules.limits):
        return
    open_pnl = sum(one.pnl for one in held)
    lost = -(book.tally.on(now.date()) + open_pnl)
    if opening and limits.daily_loss and lost >= limits.daily_loss:
        raise CannotTrade(
            f"{opening[0].name} is not opened, as the day has lost {inr(lost)}, and "
            f"--daily-loss is {inr(limits.daily_loss)}.",
            "daily loss",
        )
    equity = limits.capital + book.tally.total + open_pnl
    _require_margin(wanted, held, equity, limits, market, now, answer.price or 0.0)


def _with_contract(leg: Leg, name: str, market: Market, tick: Tick, price: float) -> Leg:
    chain, today = market.chain, tick.time.date()
    assert chain
    instrument = "option" if leg.is_option else "future"
    if instrument not in chain.expiries:
        raise InputError(
            f"{name} at {stamp(tick.time)} needs bars of {market.index} {instrument}s, and there "
            f"are none. Put a file or folder called {instrument}s_1m in --data-dir, and run again."
        )
    expiry = leg.expiry or market.nearest_expiry(instrument, tick)
    if expiry is None:
        raise CannotTrade(
            f"{name} has no expiry: the files had shown none that is late enough.", "no price"
        )
    if expiry < today:
        raise CannotTrade(f"{name} has expired.")
    strike = leg.strike
    if leg.is_option and strike is None:
        strike = chain.strike(leg.type, leg.offset or 0, price, today)
    return leg.model_copy(update={"expiry": expiry, "strike": strike, "offset": None})


def _require_trading(contract: Contract, number: int, market: Market, now: datetime) -> None:
    """In the day's first minutes, nothing has had time to trade."""
    day_began = market.minutes.time[market.minutes.count_before(now.replace(hour=0, minute=0)) :]
    if contract.kind == "INDEX" or not len(day_began) or now - day_began[0].item() < MAX_WAIT:
        return
    if not (bars := market.bars_today(contract, now)):
        raise CannotTrade(
            f"Leg {number}, {contract.name}, has no bar in the files today before {now:%H:%M}.",
            "no price",
        )
    if now - bars[-1].time > MAX_WAIT:
        raise CannotTrade(
            f"Leg {number}, {contract.name}, has not traded in the last 5 minutes, but last at "
            f"{bars[-1].time:%H:%M}.",
            "no price",
        )


def _require_margin(
    wanted: Mapping[Contract, Leg],
    held: tuple[OpenLeg, ...],
    equity: float,
    limits: Limits,
    market: Market,
    now: datetime,
    index_price: float,
) -> None:
    """A plan that needs no more margin than is in use is always allowed."""
    before = [_holding(one.contract, one.leg, market, now, index_price) for one in held]
    after = [_holding(contract, leg, market, now, index_price) for contract, leg in wanted.items()]
    needed = limits.margin(after, index_price, now.date())
    if needed > equity and needed > limits.margin(before, index_price, now.date()):
        raise CannotTrade(
            f"The basket needs about {inr(needed)} of margin, and equity is {inr(equity)}. "
            "Trade fewer lots, or raise --capital.",
            "equity",
        )


def _holding(
    contract: Contract, leg: Leg, market: Market, now: datetime, index_price: float
) -> Holding:
    bars = market.bars_today(contract, now) or market.bars_the_day_before(contract, now)
    last = bars[-1] if bars else None
    units = leg.sign * leg.lots * market.lot_size(contract, now.date(), last)
    if last and contract.kind != "INDEX":
        return contract, units, last.close
    # With no price yet, an option is taken at what it is in the money.
    gain = (index_price - contract.strike) * (-1 if contract.kind == "PE" else 1)
    return contract, units, max(gain, 0.0)
