"""The day so far, tick by tick: the market, the model's own plans, and what came of them.

Each entry is written from what was known at its own tick. So a later prompt only adds lines, and a
server can reuse all that it has read before.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from app.market import View
from app.models import Change, Position, Trade, Turn
from app.prompts import quoting, tables
from app.prompts.blinding import Blinding
from app.wording import count

# For a tick's number and view: the lines that come before its own, and the sentences that end it.
Events = Callable[[int, View], tuple[list[str], list[str]]]

LONGEST_REASON = 200  # characters
_EXITS = {"target": "Target reached", "stoploss": "Stopped"}


def today_so_far(view: View, blinding: Blinding, text_budget: int) -> str:
    def events(number: int, now: View) -> tuple[list[str], list[str]]:
        fills = view.today[number].before if now is not view else view.changes
        outcome = [*_fills(fills, now.since, blinding)]
        if number == 0:
            return [], outcome
        turn = view.today[number - 1]
        plan = " ".join([_plan(turn, blinding), *_fills(turn.after, turn.time, blinding)])
        return [plan], ["Not filled.", *outcome] if _went_unfilled(turn, fills) else outcome

    return day_so_far(view, blinding, text_budget, events)


def day_so_far(
    view: View, blinding: Blinding, text_budget: int, events: Events = lambda *_: ([], [])
) -> str:
    """A line on the market at each tick, and then its news."""
    views, lines, room = [*view.earlier(), view], [], text_budget
    for number, (before, now) in enumerate(zip([None, *views], views, strict=False)):
        plans, outcome = events(number, now)
        lines += [*plans, " ".join([_market(now, before, blinding), *outcome])]

        texts = [] if before is None or blinding.is_blind else _new_texts(now, before, text_budget)
        size = sum(map(len, texts))
        # The newest text is always shown. Older text stays only while the budget has room for it.
        if now is view or size <= room:
            lines += texts
            room -= size
        else:
            lines.append("[quoted text no longer shown]")
    return "\n".join(lines)


def closed_today(view: View, blinding: Blinding) -> str:
    changes = [change for turn in view.today for change in (*turn.before, *turn.after)]
    trades = [
        change.state
        for change in (*changes, *view.changes)
        if isinstance(change.state, Trade) and change.time.date() == view.time.date()
    ]
    if not trades:
        return "no trades"
    points = _points(sum(trade.points for trade in trades), blinding)
    return f"{count(len(trades), 'trade')}, {points} before costs"


def _market(now: View, before: View | None, blinding: Blinding) -> str:
    show = blinding.short
    facts = [f"{now.time:%H:%M} price {show(now.last_price)}"]
    if before:
        bars = now.minutes((now.time - before.time) // timedelta(minutes=1))
        if len(bars := bars[bars.count_before(before.time) :]):
            facts += [f"high {show(bars.high.max())}", f"low {show(bars.low.min())}"]
        for row in now.hourly(1):
            if row.time > before.time:
                rsi = Blinding().short(row.rsi)
                facts += [f"RSI {rsi}", f"MACD {show(row.macd)}", f"signal {show(row.signal)}"]
    if now.phase != "morning" and now.index != "NIFTY" and (nifty := now.nifty_today()):
        facts.append(f"NIFTY {nifty.last_price / nifty.previous_close - 1:+.2%} today")
    if before and not blinding.is_blind:
        for name in now.series_names:
            if (latest := now.series(name, 1)) != before.series(name, 1):
                facts.append(f"{name} {tables.series_value(latest[0].value)}")
    return f"{', '.join(facts)}."


def _plan(turn: Turn, blinding: Blinding) -> str:
    plan = turn.plan
    if plan is None:
        return "You gave no usable plan."
    choice = "No trade"
    if plan.side:
        levels = map(blinding.short, (plan.entry_at, plan.target, plan.stoploss))
        choice = "{} at {}, target {}, stoploss {}".format(plan.side, *levels)
    return f'Your plan: {choice}. "{" ".join(plan.brief_reason.split())[:LONGEST_REASON]}"'


def _fills(changes: tuple[Change, ...], since: datetime, blinding: Blinding) -> Iterator[str]:
    entered = None
    for change in changes:
        held = _position(change)
        # A trade that opened and closed between two ticks has no change for its entry.
        if since <= held.entry_time != entered and change.event != "levels":
            entered = held.entry_time
            yield f"Filled {held.side} at {blinding.short(held.entry_price)} ({entered:%H:%M})."
        if isinstance(trade := change.state, Trade):
            yield (
                f"{_EXITS.get(trade.exit_reason, 'Closed')} at {blinding.short(trade.exit_price)} "
                f"({trade.exit_time:%H:%M}), {_points(trade.points, blinding)}."
            )


def _went_unfilled(turn: Turn, changes: tuple[Change, ...]) -> bool:
    side = turn.plan.side if turn.plan else None
    held = {turn.holding, *(_position(change).side for change in changes)}
    return side is not None and side not in held


def _new_texts(now: View, before: View, budget: int) -> list[str]:
    lines = quoting.quoted(quoting.timed_news(now) or [], budget)
    for title, texts in (("Sentiment:", View.sentiment), ("Transcript:", View.transcripts)):
        if new := (texts(now) or [])[len(texts(before) or []) :]:
            lines += [title, *quoting.quoted(new, budget)]
    return lines


def _position(change: Change) -> Position:
    return change.state.position if isinstance(change.state, Trade) else change.state


def _points(points: float, blinding: Blinding) -> str:
    return f"{'+' if points > 0 else ''}{blinding.short(points)} points"
