"""The effect of each tick's plan: it opened a trade, changed it, closed it, or did nothing."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import pandas as pd

from app.accounting import STILL_OPEN
from app.accounting.baskets import legs_in_words
from app.findings.priced_run import PricedRun
from app.findings.rows import square_off_times
from app.reporting.logs import shown_ticks
from app.wording import number

Kind = Literal["opened", "declined", "moved", "closed", "kept", "unfilled", "waiting", "nothing"]


class Effect(NamedTuple):
    kind: Kind
    words: str
    trade: int | None = None  # its number


Caused = Iterator[tuple[pd.Timestamp, Effect]]  # each with the tick whose plan caused it


def tick_effects(priced: PricedRun, running: bool = False) -> dict[int, list[Effect]]:
    """List the effects of the run's `shown_ticks`, by row. `running` says that more will come."""
    run, whole = priced.run, priced.whole
    numbers = dict(zip(whole.trades["trade_id"], whole.trades["trade"], strict=True))
    found: dict[pd.Timestamp, list[Effect]] = defaultdict(list)
    for tick, effect in (_of_signals if priced.signals else _of_baskets)(priced, numbers):
        found[tick].append(effect)

    ticks, held = run.trade_log, _held_at_ticks(priced, numbers)
    end, square_offs = run.prices["timestamp"].max(), square_off_times(ticks["timestamp"], run.info)
    what = "basket" if run.info.baskets else "position"
    shown = shown_ticks(run)
    columns = shown[["timestamp", "effective_at", "status", "phase"]].to_numpy()
    for row, (time, effective_at, status, phase) in zip(shown.index, columns, strict=True):
        own = found[time]
        kinds = {effect.kind for effect in own}
        wants_entry = status == "Trade" and kinds <= {"closed"} and not run.info.baskets
        if status in ("Trade", "No trade") and time < effective_at >= end and not kinds:
            words = "Not yet in effect" if running else "The run ended before it took effect"
            own.append(Effect("waiting", words, held.get(row)))
        elif row in held and not kinds:
            own.append(Effect("kept", f"The {what} stayed as it was", held[row]))
        elif wants_entry and phase == "closing":
            own.append(Effect("nothing", "No position is opened at the close"))
        elif wants_entry and time >= square_offs[row]:
            own.append(Effect("nothing", "No position is opened after the square-off"))
        elif wants_entry and row == len(ticks) - 1:
            words = "Still waiting for its entry" if running else "The run ended before its entry"
            own.append(Effect("waiting", words))
        elif wants_entry:
            own.append(Effect("unfilled", "No signal: no bar touched its entry in time"))
        elif not kinds:
            own.append(Effect("nothing", "Stayed flat"))
    return {row: found[time] for row, time in zip(shown.index, shown["timestamp"], strict=True)}


def _of_signals(priced: PricedRun, numbers: dict[str, int]) -> Caused:
    declined = priced.whole.declined
    why_not = dict(zip(declined["trade_id"], declined["reason"], strict=True))
    before: dict[Any, Any] = {}
    for signal in priced.run.signal_log.to_dict("records"):
        tick, trade = signal["plan_time"], numbers.get(signal["trade_id"])
        if signal["event"] == "entry":
            words = f"Signalled an entry at {signal['event_time']:%H:%M}"
            if trade:
                yield tick, Effect("opened", words, trade)
            else:
                reason = why_not[signal["trade_id"]]
                yield tick, Effect("declined", f"{words}, which was not traded. {reason}")
        elif signal["event"] == "levels":
            moves = (
                f"the {level} from {number(before[level])} to {number(signal[level])}"
                for level in ("stop", "target")
                if signal[level] != before[level]
            )
            yield tick, Effect("moved", f"Moved {' and '.join(moves)}", trade)
        elif pd.notna(tick):
            words = f"Signalled the end of the {signal['side']} at {number(signal['price'])}"
            yield tick, Effect("closed", words, trade)
        before = signal


def _of_baskets(priced: PricedRun, numbers: dict[str, int]) -> Caused:
    whole, ticks = priced.whole, priced.run.trade_log
    closing = set(ticks["timestamp"][ticks["status"] == "No trade"])
    opening = set(zip(whole.trades["plan_time"], whole.trades["trade_id"], strict=True))
    log = priced.run.basket_log
    orders = log[(log["event"] == "order") & log["trade_id"].isin(numbers)]
    for _, sent in orders.groupby(["plan_time", "trade_id"]):
        tick, name = sent["plan_time"].iloc[0], sent["trade_id"].iloc[0]
        if (tick, name) in opening:
            yield tick, Effect("opened", "Opened the basket", numbers[name])
        elif tick in closing:
            yield tick, Effect("closed", "Closed the basket", numbers[name])
        else:
            lots = sent["lots"].where(sent["side"] == "buy", -sent["lots"]).astype(int)
            changes = legs_in_words(zip(sent["contract"], lots, strict=True))
            yield tick, Effect("moved", f"Changed the basket: {changes}", numbers[name])
    for tick, reason in zip(whole.declined["plan_time"], whole.declined["reason"], strict=True):
        yield tick, Effect("declined", f"Declined: {reason}")


def _held_at_ticks(priced: PricedRun, numbers: dict[str, int]) -> dict[int, int | None]:
    """Map each row of trade_log whose plan found a position open to that trade's number."""
    ticks = priced.run.trade_log
    asked, in_effect = ticks["timestamp"], ticks["effective_at"].cummax()
    trades = priced.signals.own if priced.signals else priced.whole.trades
    # A trade that ends with the day, or is still open, was still held when its last tick was asked.
    outlasts_a_tick = trades["exit_reason"].isin(["day_end", STILL_OPEN])
    ends = in_effect.searchsorted(trades["exit_time"])
    ends[outlasts_a_tick] = asked.searchsorted(trades["exit_time"][outlasts_a_tick], "right")
    firsts = asked.searchsorted(trades["plan_time"], "right")
    spans = zip(trades["trade_id"], firsts, ends, strict=True)
    return {row: numbers.get(name) for name, first, end in spans for row in range(first, end)}
