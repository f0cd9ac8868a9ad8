"""Ways to walk some ticks with no model, each of which writes down what it saw."""

from collections.abc import Callable

from app.backtest.setup import RunSetup
from app.deciders.stand_in import StandIn
from app.market import View
from app.market.clock import Tick, stamp
from app.models import Book, Fill, Step

Trace = list[str]  # lines, each under the time of its tick
Walk = Callable[[RunSetup, list[Tick]], Trace]

_ROWS = 5  # a row from the future would be among the latest


def walks_of(setup: RunSetup) -> dict[str, Walk]:
    """Each walk, under the words for what it writes down."""
    walks: dict[str, Walk] = {"data on offer": data_on_offer, "model requests": _requests}
    if setup.code_decider:
        walks[f"decisions of {setup.config.decider_name}"] = _decisions
    return walks


def data_on_offer(setup: RunSetup, ticks: list[Tick]) -> Trace:
    """All that a view hands out at the last tick, whether or not this run's decider asks."""
    view = View(setup.market, ticks[-1], Book())
    offered: dict[str, object] = {
        "prices": (view.last_price, view.day_open, view.nifty_today()),
        "hours": str(view.hours),
        "days to expiry": view.days_to_expiry,
        "minutes": view.minutes(_ROWS).to_frame().to_numpy().tolist()[::-1],
        "hourly": view.hourly(_ROWS)[::-1],
        "daily": view.daily(_ROWS)[::-1],
        "nifty_daily": view.nifty_daily(_ROWS)[::-1],
        "news": (view.news(), view.timed_news()),
        "sentiment": view.sentiment(),
        "transcripts": view.transcripts(),
        **{f"series {name}": view.series(name, _ROWS)[::-1] for name in view.series_names},
    }
    if (chain := setup.market.chain) and "option" in chain.expiries:
        offered["option chain"] = view.chain()
    return [f"[{stamp(view.time)}] {name}: {value}" for name, value in offered.items()]


def _requests(setup: RunSetup, ticks: list[Tick]) -> Trace:
    model = StandIn()
    decider = setup.model_decider(model)
    setup.engine(decider).run(ticks, lambda step: None)
    return _questions(model)


def _decisions(setup: RunSetup, ticks: list[Tick]) -> Trace:
    """The plans of a decider in code, what it asked the model, and the fills of its baskets."""
    model = StandIn()
    steps: list[Step] = []
    setup.engine(setup.decider(model)).run(ticks, steps.append)
    plans = [f"[{stamp(step.time)}] {step.decision.plan!r}" for step in steps]
    fills = [event for step in steps for event in step.events if isinstance(event, Fill)]
    known = [f"[{stamp(fill.time)}] {fill}" for fill in fills if fill.time < ticks[-1].time]
    return _questions(model) + plans + known


def _questions(model: StandIn) -> Trace:
    return [
        f"[{asked.tag}] {line}"
        for asked in model.asked
        for message in asked.messages
        for line in message["content"].split("\n")
    ]
