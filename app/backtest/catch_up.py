"""Asking a decider again at ticks that it has answered: to give it its state back, or to check it.

A resumed backtest, a restarted paper run and `paper verify` all do so through `retake`.
"""

from app.backtest.setup import RunSetup
from app.checkpoint import REPLIES_FILE, CheckpointManager, logs
from app.checkpoint.manager import refusal
from app.deciders import CustomDecider, ModelDecider
from app.engine import Engine
from app.llm import NotStored, StoredAsker
from app.market.clock import Tick, stamp
from app.models import Book, Step

_PLAN = ["status", "type", "order", "entry_at", "target", "stoploss"]


class Differs(Exception):
    """Asked again, the decider does not do what it did."""

    def __init__(self, tick: Tick, how: str) -> None:
        super().__init__(f"at {stamp(tick.time)} the decider {how}")


def retake(engine: Engine, tick: Tick, book: Book, logged: logs.Row) -> Step:
    """The tick's step, if its plan is the `logged` one. The decider asks only a StoredAsker."""
    try:
        step = engine.step(tick, book)
    except NotStored:
        raise Differs(tick, "asks a question, or a model, that has no stored reply") from None
    now = logs.plan_columns(step.decision)
    if any(now.get(name) != logged.get(name) for name in _PLAN):
        raise Differs(tick, f"now plans {_in_words(now)}, where it planned {_in_words(logged)}")
    return step


def catch_up(
    setup: RunSetup, checkpoint: CheckpointManager, decider: CustomDecider | ModelDecider
) -> None:
    """Raises CheckpointError at the first plan that differs from the log. Nothing is paid for."""
    config, engine, book = setup.config, setup.engine(decider), Book()
    logged = checkpoint.tables["trade_log"].select(_PLAN).to_pylist()
    replies = config.paths.checkpoint / REPLIES_FILE
    with StoredAsker(config.llm, replies, config.llm.cache) as stored, decider.asking(stored):
        try:
            for tick, row in zip(setup.ticks, logged, strict=False):
                book = retake(engine, tick, book, row).book
        except Differs as change:
            last = setup.ticks[len(logged) - 1].time
            raise refusal(config.paths.checkpoint, last, f"{change}. {causes(setup)}") from None


def causes(setup: RunSetup) -> str:
    code = "Its code" if setup.code_decider else f"{setup.config.prompts}/fields.py"
    return (
        f"{code}, a module that it imports or the data that it reads has changed, or it uses the "
        "clock or unseeded random numbers"
    )


def _in_words(plan: logs.Row) -> str:
    if plan["status"] != "Trade":
        return {"No trade": "no trade", "Keep": "no change"}.get(plan["status"], "nothing usable")
    if plan["type"] not in ("long", "short"):  # a basket, in words
        return str(plan["type"])
    entry = "the market" if plan["order"] == "market" else plan["entry_at"]
    return f"a {plan['type']} at {entry} (target {plan['target']}, stoploss {plan['stoploss']})"
