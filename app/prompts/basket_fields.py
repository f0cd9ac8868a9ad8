"""The fields of the basket templates. Blind ones hold no strike, date, lot size or rupee."""

from datetime import time, timedelta
from functools import cached_property

from app.market import View
from app.market.quotes import Quote
from app.models import Fill, OpenLeg, Turn
from app.models.instruments import Contract
from app.prompts import diary
from app.prompts.fields import Fields
from app.prompts.structures import (
    OFFSETS,
    STOPS,
    STRUCTURES,
    LegShape,
    Offer,
    offer_at,
)

KEEP, CLOSE, STAY_FLAT = "keep", "close", "stay flat"
NOT_ASKED = "Not asked"  # starts the reason of a tick at which nothing could be chosen

_EXIT_LEAD = timedelta(minutes=15)  # before the close: an order at the close would fill tomorrow
_KINDS = {"CE": "call", "PE": "put"}
_EXITS = {
    "stoploss": "its stop",
    "unfilled": "another leg found no trade",
    "margin": "too little margin",
}


class BasketFields(Fields):
    WITHOUT_POSITION = (*Fields.WITHOUT_POSITION, "structures", "exit_at", "chain", "chain_facts")
    WITH_POSITION = ("today", "basket", "fills", "choices")

    @cached_property
    def quotes(self) -> list[Quote]:
        return self._view.chain(OFFSETS[-1])

    @property
    def exit_time(self) -> time:
        before_the_close = (self._view.hours.close - _EXIT_LEAD).time()
        return min(before_the_close, self._context.square_off or before_the_close)

    @cached_property
    def offer(self) -> Offer:
        return offer_at(self._view, self.quotes)

    @property
    def choices(self) -> tuple[str, ...]:
        return (*((KEEP, CLOSE) if self._view.basket else (STAY_FLAT,)), *self.offer.structures)

    def _session(self) -> str:
        """Describe the session, without the cost of a round trip, which is a future's."""
        now = self._view.time
        today = "" if self._blinding.is_blind else f"Today is {now:%A}, {now.date()}. "
        return f"{today}The market closes at {self._view.hours.close:%H:%M}."

    def _structures(self) -> str:
        return "\n".join(
            f"- {name}: {'; '.join(map(_in_words, rows))}" for name, rows in STRUCTURES.items()
        )

    def _exit_at(self) -> str:
        return f"{self.exit_time:%H:%M}"

    def _choices(self) -> str:
        return (
            f"choice is one of: {', '.join(self.choices)}. width is from 1 to "
            f"{self.offer.widest}, and stop_pct from {STOPS[0]} to {STOPS[-1]}."
        )

    def _chain(self) -> str:
        """Show the options that a structure can use."""
        shown = [quote for quote in self.quotes if quote.offset in OFFSETS]
        interest = sum(quote.open_interest or 0 for quote in shown)
        strike = [] if self._blinding.is_blind else ["strike"]  # their spacing gives the level
        lines = [" ".join(["option", "strikes_out", *strike, "price", "IV", "delta", "OI_share"])]
        for quote in sorted(shown, key=lambda quote: (quote.type, quote.offset)):
            known = interest and quote.open_interest is not None
            cells = [
                f"{_KINDS[quote.type]} {quote.offset}",
                *([f"{quote.strike:g}"] if strike else []),
                self._premium(quote.price),
                "n/a" if quote.iv is None else f"{quote.iv:.0f}",
                "n/a" if quote.delta is None else f"{quote.delta:.2f}",
                f"{(quote.open_interest or 0) / interest:.0%}" if known else "n/a",
                *([] if quote.is_fresh else ["(old)"]),
            ]
            lines.append(" ".join(cells))
        return "\n".join(lines) if shown else "Absent: no option has traded yet."

    def _chain_facts(self) -> str:
        quotes, facts = self.quotes, []
        if quotes:
            facts.append(f"Days to expiry: {(quotes[0].expiry - self._view.time.date()).days}.")
        if len(pair := [quote.price for quote in quotes if quote.offset == 0]) == 2:
            share = sum(pair) / self._view.last_price
            facts.append(
                f"The straddle costs {self._premium(sum(pair))}, or {share:.2%} of the index."
            )
        calls, puts = (sum(q.open_interest or 0 for q in quotes if q.type == k) for k in _KINDS)
        if calls and puts:
            facts.append(f"Put-call ratio of open interest: {puts / calls:.2f}.")
        return " ".join(facts)

    def _today(self) -> str:
        def events(number: int, now: View) -> tuple[list[str], list[str]]:
            return (_choice_made(self._view.today[number - 1]) if number else []), []

        return diary.day_so_far(self._view, self._blinding, self._context.text_budget, events)

    def _basket(self) -> str:
        basket = self._view.basket
        if not (basket and basket.legs):
            return "Your orders are waiting for a trade." if basket else "You hold nothing."
        first = basket.legs[0]
        points = basket.pnl / abs(first.units)  # every leg has the same size
        return "\n".join(
            [
                *map(self._open_leg, basket.legs),
                f"P&L of this trade, closed legs included: {self._premium(points, '+')} points.",
            ]
        )

    def _fills(self) -> str:
        lines = list(map(self._fill, self._view.fills))
        if refusal := self._view.refusal:
            lines.append(
                "Your choice was declined." if self._blinding.is_blind else f"Declined: {refusal}"
            )
        return "\n".join(lines) or "Nothing was filled."

    def _open_leg(self, held: OpenLeg) -> str:
        stop = "no stop" if held.stop is None else f"stop {self._premium(held.stop)}"
        return (
            f"{'Long' if held.units > 0 else 'Short'} {self._option(held.contract)} from "
            f"{self._premium(held.entry_price)}, now {self._premium(held.last_price)}, {stop}."
        )

    def _fill(self, fill: Fill) -> str:
        order = fill.order
        why = f" ({_EXITS[order.reason]})" if order.reason in _EXITS else ""
        return (
            f"{self._blinding.short_day(fill.time)} {fill.time:%H:%M} "
            f"{'bought' if order.side == 'buy' else 'sold'} {self._option(order.contract)} "
            f"at {self._premium(fill.price)}{why}."
        )

    def _option(self, contract: Contract) -> str:
        kind = _KINDS[contract.kind]
        if not self._blinding.is_blind:
            return f"the {contract.strike:g} {kind}"
        for quote in self.quotes:
            if (quote.type, quote.strike) == (contract.kind, contract.strike):
                return f"the {kind} now {quote.offset} strikes out"
        return f"a distant {kind}"

    def _premium(self, points: float, sign: str = "") -> str:
        places = 2 if self._blinding.is_blind else 1
        return f"{round(points * self._blinding.scale, places) + 0.0:{sign}.{places}f}"


def _in_words(row: LegShape) -> str:
    distance = ("at the money", "one width out", "two widths out")[row.widths]
    return f"{row.side} a {_KINDS[row.type]} {distance}{', with the stop' if row.has_stop else ''}"


def _choice_made(turn: Turn) -> list[str]:
    if turn.plan is None:
        return ["You gave no usable choice."]
    reason = " ".join(turn.plan.brief_reason.split())[: diary.LONGEST_REASON]
    return [] if reason.startswith(NOT_ASKED) else [f"You chose {reason}"]
