"""Choosing a basket plan's contracts, and declining a plan, from past data alone."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date, datetime

from app.desks.orders import difference
from app.errors import InputError
from app.market import Market
from app.market.clock import Tick, stamp
from app.market.quotes import quotes, with_volatility
from app.models import BasketPlan, Book, Leg, Pending, Rules
from app.models.instruments import Contract, instrument_of
from app.models.orders import MAX_WAIT, MINUTE, Cause, payoff
from app.models.state import Holding
from app.wording import inr

_ENDS_ONE_LEG = ("plan", "stoploss", "target")  # every other reason closes the whole basket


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
            twice = market.as_stated(contract, tick.time.date()).name
            raise CannotTrade(f"{name} is {twice}, as an earlier leg is. Join the two.")
        legs[contract] = leg
    return plan.model_copy(update={"legs": tuple(legs.values())})


def exit_time(plan: BasketPlan, market: Market, now: datetime) -> datetime | None:
    """Give the plan's exit time, at latest the day's last minute, so that it fills today."""
    if plan.exit_at is None:
        return None
    close = market.calendar.hours_known_at(now).close
    return min(datetime.combine(now, plan.exit_at), close - MINUTE)


def require_up_to_date(plan: BasketPlan, book: Book, market: Market, now: datetime) -> None:
    """Decline a plan that restates what its decider saw held, and so would undo a delayed plan."""

    def lots_in(legs: Iterable[Leg]) -> Counter[Contract]:
        return Counter({leg.contract(market.index): leg.sign * leg.lots for leg in legs})

    on_the_way = [slow.plan.legs for slow in book.pending if isinstance(slow.plan, BasketPlan)]
    latest = next((legs for legs in reversed(on_the_way) if legs is not None), None)
    if latest is None or not plan.legs:
        return
    held = lots_in(one.leg for one in book.basket.legs) if book.basket else lots_in(())
    coming, wanted = lots_in(latest), lots_in(plan.legs)
    for contract in (*held, *coming):
        if wanted[contract] == held[contract] != coming[contract]:
            raise CannotTrade(
                f"An earlier plan is still on its way to trade "
                f"{market.as_stated(contract, now.date()).name}, and this one would undo that."
            )


def require_allowed(
    answer: Pending, plan: BasketPlan, book: Book, market: Market, rules: Rules, now: datetime
) -> None:
    """Raise CannotTrade unless the plan's orders may go out now."""
    wanted = {leg.contract(market.index): leg for leg in plan.legs or ()}
    held, orders = (book.basket.legs, book.basket.orders) if book.basket else ((), ())
    for order in orders:
        if order.contract in wanted and order.reason not in _ENDS_ONE_LEG:
            raise CannotTrade(
                f"The basket is being closed ({order.reason}), so its legs cannot stay."
            )
    opening = [need.contract for need in difference(held, wanted) if need.opens]
    if opening and (why := _too_late(answer, plan, market, now)):
        raise CannotTrade(_not_opened(opening[0], why, market, now))
    for contract in opening:
        stated = market.as_stated(contract, now.date())
        name = f"Leg {list(wanted).index(contract) + 1}, {stated.name},"
        _require_trading(contract, name, market, now)
        _require_levels_ahead(wanted[contract], name, market, now)
    if not (limits := rules.limits):
        return
    lost = -(book.tally.on(now.date()) + sum(one.pnl for one in held))
    if opening and limits.daily_loss and lost >= limits.daily_loss:
        why = f"the day has lost {inr(lost)}, and --daily-loss is {inr(limits.daily_loss)}"
        raise CannotTrade(_not_opened(opening[0], why, market, now), "daily loss")
    equity = limits.equity(book.tally, held)
    index_price = answer.price or 0.0

    def margin(legs: Mapping[Contract, Leg]) -> float:
        holdings = [_holding(*pair, market, now, index_price) for pair in legs.items()]
        return limits.margin(holdings, index_price, now.date())

    # A plan that needs no more margin than is in use is always allowed.
    needed = margin(wanted)
    if needed > equity and needed > margin({one.contract: one.leg for one in held}):
        raise CannotTrade(
            f"The basket needs about {inr(needed)} of margin, and equity is {inr(equity)}. "
            "Trade fewer lots, or raise --capital.",
            "equity",
        )


def _too_late(answer: Pending, plan: BasketPlan, market: Market, now: datetime) -> str | None:
    if answer.closing or answer.effective_at.date() < now.date():
        return "its plan came too late in the day"
    exit_at = exit_time(plan, market, now)
    return f"exit_at {exit_at:%H:%M} has come" if exit_at and exit_at <= now else None


def _not_opened(contract: Contract, why: str, market: Market, now: datetime) -> str:
    return f"{market.as_stated(contract, now.date()).name} is not opened, as {why}."


def _with_contract(leg: Leg, name: str, market: Market, tick: Tick, price: float) -> Leg:
    chain, today = market.chain, tick.time.date()
    assert chain
    instrument = instrument_of(leg.type)
    if instrument not in chain.expiries:
        raise InputError(
            f"{name} at {stamp(tick.time)} needs bars of {market.index} {instrument}s, and there "
            f"are none. Put a file or folder called {instrument}s_1m in --data-dir, and run again."
        )
    stated = leg.expiry and chain.final_expiry(instrument, leg.expiry)
    expiry = stated or market.nearest_expiry(instrument, tick)
    if expiry is None:
        raise CannotTrade(
            f"{name} has no expiry: the files had shown none that is late enough.", "no price"
        )
    if expiry < today:
        raise CannotTrade(f"{name} has expired.")
    strike = leg.strike
    if leg.premium or leg.delta:
        strike = _nearest_strike(leg, name, market, tick.time, price, expiry)
    elif leg.is_option and strike is None:
        strike = chain.strike(leg.type, leg.offset or 0, price, today)
    chosen = dict.fromkeys(("offset", "premium", "delta"))
    return leg.model_copy(update={"expiry": expiry, "strike": strike, **chosen})


def _nearest_strike(
    leg: Leg, name: str, market: Market, now: datetime, price: float, expiry: date
) -> float:
    """Find the strike nearest the leg's premium or delta. A tie goes to the one further out."""
    chain = quotes(market, now, price, expiry)
    misses = []
    for quote in with_volatility(chain, market, now) if leg.delta else chain:
        wanted, own = (leg.delta, quote.delta) if leg.delta else (leg.premium, quote.price)
        if quote.type == leg.type and quote.is_fresh and wanted and own is not None:
            misses.append((round(abs(abs(own) - abs(wanted)), 6), -quote.offset, quote.strike))
    if not misses:
        known = " at a price that gives a delta" if leg.delta else ""
        raise CannotTrade(
            f"{name} has no strike: no such option has traded in the last 5 minutes{known}.",
            "no price",
        )
    return min(misses)[-1]


def _require_trading(contract: Contract, name: str, market: Market, now: datetime) -> None:
    """Require a recent trade, except in the day's first minutes, when there can be none."""
    day_began = market.minutes.time[market.minutes.count_before(now.replace(hour=0, minute=0)) :]
    if contract.kind == "INDEX" or not len(day_began) or now - day_began[0].item() < MAX_WAIT:
        return
    if not (bars := market.bars_today(contract, now)):
        raise CannotTrade(f"{name} has no bar in the files today before {now:%H:%M}.", "no price")
    if now - bars[-1].time > MAX_WAIT:
        raise CannotTrade(
            f"{name} has not traded in the last 5 minutes, but last at {bars[-1].time:%H:%M}.",
            "no price",
        )


def _require_levels_ahead(leg: Leg, name: str, market: Market, now: datetime) -> None:
    """Decline a leg that would close as soon as it opened, as when `stop` is given a per cent."""
    if not (last := market.last_bar(leg.contract(market.index), now)):
        return
    for what, level, way in (("stop", leg.stop, -leg.sign), ("target", leg.target, leg.sign)):
        if level and way * (level - last.close) <= 0:
            raise CannotTrade(
                f"{name} last traded at {last.close:.2f}, which is past its {what} of "
                f"{level:.2f}. For a per cent, give {what}_pct."
            )


def _holding(
    contract: Contract, leg: Leg, market: Market, now: datetime, index_price: float
) -> Holding:
    last = market.last_bar(contract, now)
    units = leg.sign * leg.lots * market.lot_size(contract, now.date(), last)
    if last and contract.kind != "INDEX":
        return contract, units, last.close
    # With no price yet, an option is taken at what it is in the money.
    return contract, units, payoff(contract, index_price)
