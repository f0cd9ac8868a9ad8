"""Asking a decider again at ticks that it has answered: to give it its state back, or to check it.

A resumed backtest, a restarted paper run and `paper verify` all do so through `retake`.
"""

import shutil
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count

from app.backtest.setup import RunSetup
from app.checkpoint import REPLIES_FILE, CheckpointManager, basket_log, logs
from app.checkpoint.document import write_checkpoint
from app.checkpoint.manager import refusal
from app.deciders import CustomDecider, ModelDecider
from app.engine import Decider, Engine
from app.errors import CheckpointError
from app.llm import NotStored, StoredAsker
from app.market import View
from app.market.clock import Tick, stamp
from app.models import Book, Decision, Step

_PLAN = ["status", "type", "order", "entry_at", "target", "stoploss"]
_FILL = ["event_time", "contract", "side", "units", "price", "reason"]


class Differs(Exception):
    """Asked again, the decider does not do what it did."""

    def __init__(self, tick: Tick, how: str) -> None:
        super().__init__(f"at {stamp(tick.time)} the decider {how}")


@dataclass(frozen=True)
class _Excused:
    """A decider whose impossible plan makes the tick invalid, as it did up to release 0.2.0."""

    decider: Decider

    def decide(self, view: View) -> Decision:
        return Decision.of(self.decider.decide(view))


def retake(engine: Engine, tick: Tick, book: Book, logged: logs.Row, excuse: bool = True) -> Step:
    """Take a tick again, and require the `logged` plan. The decider asks only a StoredAsker."""
    if excuse and logged["status"] == "invalid":
        engine = replace(engine, decider=_Excused(engine.decider))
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
    """Play the logged ticks again, at no cost, and refuse a plan that differs from the log."""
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


def start_again(setup: RunSetup, old: CheckpointManager) -> str:
    """Empty a checkpoint of baskets that release 0.2.0 filled, and say what that will change.

    Its replies stay, so the run takes its ticks again under today's rules and buys none twice.
    """
    folder, change = setup.config.paths.checkpoint, _first_change(setup, old)
    note = "Release 0.2.0 began this run, so its days are played again, with its stored replies. "
    if change and setup.config.llm.replay:
        raise CheckpointError(
            f"{folder} is from release 0.2.0, and today's rules for baskets change the run from "
            f"{stamp(change)} on. `banknifty report` still shows it as it was. To ask "
            "the model anew from there, leave out --replay."
        )
    if change:
        names = (f"{folder.name}-0.2.0{f'-{n}' if n else ''}" for n in count())
        kept = next(path for path in map(folder.with_name, names) if not path.exists())
        shutil.copytree(folder, kept, ignore=shutil.ignore_patterns(".lock"))
        note += (
            f"The rules for baskets have been corrected, and the run differs from {stamp(change)} "
            f"on{', so any new question is paid for' if setup.config.may_ask else ''}. To get the "
            f"old run back, put {kept} in the place of {folder}."
        )
    else:
        note += "Its fills stay the same."
    write_checkpoint(folder, None, dict.fromkeys(old.tables, 0), setup.settings, {})
    return note


def _first_change(setup: RunSetup, old: CheckpointManager) -> datetime | None:
    """The first tick whose plan or fills are not the logged ones under today's rules."""

    def fills(rows: list[logs.Row]) -> list[list[object]]:
        return [[row[name] for name in _FILL] for row in rows if row["event"] == "fill"]

    config, book, logged = setup.config, Book(), defaultdict(list)
    for row in old.tables[basket_log.NAME].to_pylist():
        logged[row["timestamp"]].append(row)
    plans = old.tables["trade_log"].select(_PLAN).to_pylist()
    with StoredAsker(config.llm, config.paths.checkpoint / REPLIES_FILE, config.llm.cache) as model:
        engine = setup.engine(setup.decider(model if config.may_ask else None))
        for tick, plan in zip(setup.ticks, plans, strict=False):
            try:
                step = retake(engine, tick, book, plan, excuse=False)  # as it will be taken anew
            except Differs:
                return tick.time
            if fills(basket_log.rows_of(step)) != fills(logged[tick.time]):
                return tick.time
            book = step.book
    return None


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
