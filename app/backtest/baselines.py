"""What a run is measured against: the built-in rules, or for baskets, its own habit."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, time

import pyarrow as pa

from app.backtest.setup import RunSetup
from app.checkpoint import basket_log, logs
from app.deciders import RuleDecider
from app.market import View
from app.market.chain import Chain
from app.models import BasketPlan, Leg
from app.results import Run, RunInfo, save_habit


def rule_stats_log(setup: RunSetup) -> pa.Table:
    rows: list[logs.Row] = []
    setup.engine(RuleDecider()).run(setup.ticks, lambda step: rows.extend(logs.state_rows(step)))
    return logs.table_of("stats_log", rows, RunInfo("rules").source)


@dataclass(frozen=True)
class Habit:
    """Enters one basket every day at one time, without thinking."""

    plan: BasketPlan
    at: time

    def decide(self, view: View) -> BasketPlan:
        return self.plan if view.time.time() == self.at else BasketPlan.keep()


def with_habit(setup: RunSetup, run: Run) -> Run:
    """The run with that baseline, which is also kept in its record."""
    habit = _habit_log(setup, run)
    save_habit(run.out_dir, habit)
    return replace(run, habit_log=None if habit is None else habit.to_pandas())


def _habit_log(setup: RunSetup, run: Run) -> pa.Table | None:
    """The basket log of the run's most used basket, entered every day at its usual time.

    None if the run opened none, or if it did nothing else itself.
    """
    assert setup.market.chain
    log, ticks = run.basket_log, setup.ticks[: len(run.trade_log)]
    prices = run.trade_log.set_index("timestamp")["last_price"]
    plans = {
        at.to_pydatetime(): _by_offsets(text, setup.market.chain, at, prices[at])
        for at, text in log.loc[log["event"] == "plan", ["timestamp", "note"]].to_numpy()
    }
    entries = {at: plan for at, plan in plans.items() if plan.legs}
    if not entries:
        return None
    shape = Counter(map(_shape, entries.values())).most_common(1)[0][0]
    alike = {at: plan for at, plan in entries.items() if _shape(plan) == shape}
    habit = Habit(
        Counter(alike.values()).most_common(1)[0][0],
        Counter(at.time() for at in alike).most_common(1)[0][0],
    )
    if plans == {tick.time: habit.plan for tick in ticks if tick.time.time() == habit.at}:
        return None

    rows: list[logs.Row] = []
    book = setup.engine(habit).run(ticks, lambda step: rows.extend(basket_log.rows_of(step)))
    if ticks[-1].phase != "closing":
        rows += basket_log.mark_rows(ticks[-1].time, book.basket)
    return logs.table_of(basket_log.NAME, rows, "the same basket every day, no model decided")


def _shape(plan: BasketPlan) -> tuple[tuple[str, str], ...]:
    """What kind of structure it is, whatever its width and its stops."""
    return tuple(sorted((leg.side, leg.type) for leg in plan.legs or ()))


def _by_offsets(text: str, chain: Chain, at: datetime, price: float) -> BasketPlan:
    """A logged plan, in a form that can be entered on any day."""

    def floating(leg: Leg) -> Leg:
        offset = leg.offset or 0
        if leg.strike:
            above = leg.strike - chain.strike("CE", 0, price, at.date())
            offset = round(above / chain.strike_step(at.date())) * (1 if leg.type == "CE" else -1)
        return leg.model_copy(update={"offset": offset, "strike": None, "expiry": None})

    plan = BasketPlan.model_validate_json(text)
    return plan.model_copy(update={"legs": tuple(map(floating, plan.legs or ())), "reason": ""})
