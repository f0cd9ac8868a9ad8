"""The engine on what is known: for a live tick, and again for a restart or for `verify`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from app.engine import Decider, Desk
from app.errors import BudgetReached, ServerError
from app.market import View
from app.market.clock import Tick
from app.models import Book, Decision, Step, TradePlan
from app.paper.journal.entries import Answer
from app.paper.journal.state import LiveState
from app.run.setup import RunSetup


class Differs(Exception):
    """The decider, asked again, does not say what the journal says that it did."""


@dataclass(frozen=True)
class _Answering:
    decide: Callable[[View], Decision]


def take_tick(
    setup: RunSetup, state: LiveState, tick: Tick, book: Book, answer: Callable[[View], Decision]
) -> Step:
    """One step of the engine, on what is known now."""
    grown = replace(setup, market=state.data().market())
    return grown.engine(_Answering(answer)).step(tick, book)


def retake_tick(
    setup: RunSetup, state: LiveState, entry: Answer, book: Book, decider: Decider | None
) -> Step:
    """The step that the journalled answer gives. A `decider` is asked again, and must agree."""

    def answer(view: View) -> Decision:
        if decider and entry.asked:
            _ask_again(decider, view, entry.decision)
        return entry.decision

    return take_tick(setup, state, entry.tick, book, answer)


def play_since_last_tick(state: LiveState, book: Book) -> Desk:
    desk, bars = Desk(book), state.minutes[state.index].bars
    if state.ticks:
        desk.play(bars[bars.count_before(state.ticks[-1].time) :])
    return desk


def decision_of(answer: TradePlan | Decision) -> Decision:
    return Decision(answer) if isinstance(answer, TradePlan) else answer


def _ask_again(decider: Decider, view: View, journalled: Decision) -> None:
    # A missed tick is asked too, as a decider may have kept something from it.
    try:
        again = decision_of(decider.decide(view))
    except (ServerError, BudgetReached):
        if journalled.missed:
            return
        raise Differs("it makes a request to which the journal has no reply") from None
    # Compared as text, because a faulty plan may hold NaN.
    if not journalled.missed and repr(again) != repr(replace(journalled, arrived=None)):
        raise Differs("it gives another decision than the journal's")
