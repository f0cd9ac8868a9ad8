"""Fills and exits on minute bars. Where a bar cannot tell the order of events, assume the worse."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.market.bars import Bars, india_time, india_times
from app.market.chain import Bar
from app.models import MarketPlan, OpenLeg, Position, Side, State, Trade, TradePlan
from app.models.orders import Reason


def slice_intraday(
    df: pd.DataFrame, start: datetime, end: datetime, dt_col: str = "datetime"
) -> pd.DataFrame:
    """The bars that start in [start, end).

    Args:
        df: minute bars, labelled by their start.
        start: India time, if it has no zone.
        end: likewise.
        dt_col: the column of times, which may have any zone.
    """
    times = india_times(df[dt_col])
    return df[(times >= india_time(start)) & (times < india_time(end))]


def simulate_trade_from_signal(
    df: Bars | pd.DataFrame,
    trade: TradePlan | Mapping[str, Any] | None,
    dt_col: str = "datetime",
    state: State = None,
    lookback_minutes: int | None = None,
    fill_gaps_from: float | None = None,
) -> State:
    """Carry `state` through the bars, and return the state after the last of them.

    Args:
        df: minute bars, labelled by their start.
        trade: the plan. When flat, it waits for its entry. When holding on its side, it gives
            the position its levels.
        dt_col: the column of times.
        state: None when flat, or an earlier result. A finished Trade comes back as it is,
            since a plan trades at most once.
        lookback_minutes: play only the last so many minutes of `df`.
        fill_gaps_from: the last price when the plan was made. With it, an entry that a whole bar
            jumps over fills at that bar's open.
    """
    bars = Bars.of(df, dt_col)
    if lookback_minutes is not None and len(bars):
        last_end = bars.time[-1].item() + timedelta(minutes=1)
        bars = bars[bars.count_before(last_end - timedelta(minutes=lookback_minutes)) :]
    plan = trade if trade is None or isinstance(trade, TradePlan) else TradePlan(**trade)

    if isinstance(state, Trade):
        return state
    if state:
        position = state.with_levels_of(plan) if plan and plan.side == state.side else state
        return carry(position, bars[bars.count_before(position.entry_time) :])
    return enter(plan, bars, fill_gaps_from) if plan else None


def enter(plan: TradePlan, bars: Bars, fill_gaps_from: float | None = None) -> State:
    """Play a plan on the bars, starting flat. None means that its entry was never reached."""
    if plan.side is None or not len(bars):
        return None
    if isinstance(plan, MarketPlan):
        return _enter_at_open(plan.side, plan, bars)
    row = _first((bars.low <= plan.entry_at) & (plan.entry_at <= bars.high))
    if fill_gaps_from is not None and (gap := _jump(plan, fill_gaps_from, bars[:row])) is not None:
        return _enter_at_open(plan.side, plan, bars[gap:])
    if row is None:
        return None
    position = Position(plan.side, bars.time[row].item(), plan.entry_at, plan.target, plan.stoploss)
    return carry(position, bars[row:])


def carry(position: Position, bars: Bars) -> Position | Trade:
    """Play a position on `bars`, which begin with the bar of its entry or a later one."""
    if len(bars) and bars.time.item(0) == position.entry_time:
        return _exit_on_entry_bar(position, bars) or _hold(position, bars[1:])
    return _hold(position, bars)


def exit_at_open(position: Position, time: datetime, price: float) -> Trade | None:
    """Exit at an opening price that is past the stop or target, as that level never traded."""
    if position.stopped_at(price):
        return Trade(position, time, price, "stoploss")
    if position.reached_target_at(price):
        return Trade(position, time, price, "target")
    return None


def leg_exit(held: OpenLeg, bar: Bar) -> tuple[Reason, float, float | None] | None:
    """Give the reason and price if this bar closes the leg, and for a stop the worst price."""
    sign, stop, target = held.leg.sign, held.stop, held.target
    low, high = min(bar.open, bar.high, bar.low), max(bar.open, bar.high, bar.low)
    worst, best = (low, high) if sign > 0 else (high, low)
    # A bar that touches both levels does not say which came first, so the stop does.
    if stop is not None and sign * (worst - stop) <= 0:
        return "stoploss", bar.open if sign * (bar.open - stop) < 0 else stop, worst
    if target is not None and sign * (best - target) >= 0:
        opened_past = sign * (bar.open - target) > 0 and not bar.stale_open
        return "target", bar.open if opened_past else target, None
    return None


def leg_after(held: OpenLeg, bar: Bar | None) -> OpenLeg:
    """Move a leg past a bar. Its trail moves only now, as the best price may have come last."""
    if bar is None:
        return held
    best = max(held.best_price, bar.high) if held.leg.sign > 0 else min(held.best_price, bar.low)
    entry = held.contract, held.leg, held.lot, held.entry_time, held.entry_price
    return OpenLeg(*entry, best, bar.close, bar.time, held.first_price)


def _jump(plan: TradePlan, made_at: float, bars: Bars) -> int | None:
    """The first bar that lies wholly past the entry, seen from the price `made_at`."""
    # An entry at that very price is a limit order: a buy waits below, and a sell above.
    below = plan.entry_at < made_at or (plan.entry_at == made_at and plan.side == "long")
    return _first(bars.high < plan.entry_at if below else bars.low > plan.entry_at)


def _enter_at_open(side: Side, plan: TradePlan, bars: Bars) -> Position | Trade:
    time, price = bars.time[0].item(), float(bars.open[0])
    # The whole of the first bar comes after the entry, so it is tested like any later one.
    return _hold(Position(side, time, price, plan.target, plan.stoploss), bars)


def _exit_on_entry_bar(position: Position, bars: Bars) -> Trade | None:
    worst, best = (bars.low, bars.high) if position.side == "long" else (bars.high, bars.low)
    time = position.entry_time
    # The stop may have been touched before the entry, but that cannot be known.
    if position.stopped_at(worst[0]):
        return Trade(position, time, position.stoploss, "stoploss")
    # The target may have been touched before the entry too, so it counts only with proof: the
    # price had to pass the entry on its way there, or it was still there at the close.
    entered_first = position.sign * (bars.open[0] - position.entry_price) <= 0
    stayed = position.reached_target_at(bars.close[0])
    if position.reached_target_at(best[0]) and (entered_first or stayed):
        return Trade(position, time, position.target, "target")
    return None


def _hold(position: Position, bars: Bars) -> Position | Trade:
    long = position.side == "long"
    below, above = (
        (position.stoploss, position.target) if long else (position.target, position.stoploss)
    )
    # The open is tested too: in index data it can lie just outside its own bar's range.
    row = _first(
        (np.minimum(bars.low, bars.open) <= below) | (np.maximum(bars.high, bars.open) >= above)
    )
    if row is None:
        return position
    time = bars.time[row].item()
    if gap := exit_at_open(position, time, float(bars.open[row])):
        return gap
    # A bar that touches both levels does not say which came first, so the stop does.
    if position.stopped_at(bars.low[row] if long else bars.high[row]):
        return Trade(position, time, position.stoploss, "stoploss")
    return Trade(position, time, position.target, "target")


def _first(happened: NDArray[np.bool_]) -> int | None:
    row = int(happened.argmax()) if len(happened) else None
    return row if row is not None and happened[row] else None
