"""Giving a custom decider its state back on a resume, by playing it over the committed ticks."""

from app.checkpoint import REPLIES_FILE, CheckpointManager, logs
from app.checkpoint.manager import refusal
from app.deciders import CustomDecider
from app.errors import CheckpointError
from app.llm import NotStored, StoredAsker
from app.market.clock import stamp
from app.models import Book
from app.run.setup import RunSetup

_PLAN = ["status", "type", "order", "entry_at", "target", "stoploss"]
_CAUSES = (
    "Its code, a module that it imports or the data that it reads has changed, or it uses the "
    "clock or unseeded random numbers"
)


def catch_up(setup: RunSetup, checkpoint: CheckpointManager, decider: CustomDecider) -> None:
    """Raises CheckpointError at the first plan that differs from the log. Nothing is paid for."""
    config, engine, book = setup.config, setup.engine(decider), Book()
    logged = checkpoint.tables["trade_log"].select(_PLAN).to_pylist()
    replies = config.paths.checkpoint / REPLIES_FILE

    def refused(difference: str) -> CheckpointError:
        last = setup.ticks[len(logged) - 1].time
        change = f"at {stamp(tick.time)} the decider {difference}. {_CAUSES}"
        return refusal(config.paths.checkpoint, last, change)

    with StoredAsker(config.llm, replies, config.llm.cache) as stored, decider.asking(stored):
        for tick, was in zip(setup.ticks, logged, strict=False):
            try:
                step = engine.step(tick, book)
            except NotStored:
                raise refused("asks a question, or a model, that has no stored reply") from None
            now, book = logs.plan_columns(step.decision), step.book
            if any(now.get(name) != value for name, value in was.items()):
                raise refused(f"now plans {_in_words(now)}, where it planned {_in_words(was)}")


def _in_words(plan: logs.Row) -> str:
    if plan["status"] != "Trade":
        return "no trade" if plan["status"] == "No trade" else "nothing usable"
    entry = "the market" if plan["order"] == "market" else plan["entry_at"]
    return f"a {plan['type']} at {entry} (target {plan['target']}, stoploss {plan['stoploss']})"
