"""Plans, fills and the feed's lateness, each on one line."""

import statistics
from collections.abc import Sequence
from datetime import datetime, timedelta

from app.fetch.source import one_line
from app.market.clock import stamp
from app.models import BasketPlan, Fill, MarketPlan, Step
from app.paper.journal.fills import IndexFill

_LONGEST_REASON = 300


def plan_line(step: Step) -> str:
    decision, plan = step.decision, step.decision.plan
    start = f"{stamp(step.time)} {step.phase}:"
    if plan is None:
        status = "missed" if decision.missed else "invalid"
        return f"{start} {status}. {one_line(decision.fault or '')[:_LONGEST_REASON]}"
    order = "no trade"
    if isinstance(plan, BasketPlan):
        order = str(plan)
    elif plan.side:
        entry = "market" if isinstance(plan, MarketPlan) else f"{plan.entry_at:.2f}"
        order = f"{plan.side} at {entry}, target {plan.target:.2f}, stop {plan.stoploss:.2f}"
    reason = one_line(plan.brief_reason)[:_LONGEST_REASON]
    return f"{start} {order}, from {step.effective_at:%H:%M}. {reason}".rstrip()


def fill_line(fill: IndexFill) -> str:
    start, what = f"{stamp(fill.time)} fill:", f"{fill.side} at {fill.price:.2f}"
    if fill.exit_reason:
        return f"{start} closed the {what} ({fill.exit_reason}), {fill.pnl_pct:+.2f}% before costs."
    return f"{start} {what}."


def leg_line(fill: Fill) -> str:
    order = fill.order
    done = "bought" if order.side == "buy" else "sold"
    what = f"{fill.units:,} of {order.contract.name}"
    return f"{stamp(fill.time)} fill: {done} {what} at {fill.price:.2f}."


def lateness_line(source: str, seconds: Sequence[float]) -> str:
    usual, worst = (_duration(value) for value in (statistics.median(seconds), max(seconds)))
    return f"{source}: the latest bars came {usual} after their minute's end, and {worst} at worst."


def too_late_to_ask(tick: datetime, now: datetime, within: timedelta) -> str:
    return (
        f"It could first be asked {_duration((now - tick).total_seconds())} late, as the run was "
        f"down or busy, or the bars had not come (--ask-within {within.total_seconds() / 60:g})."
    )


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
