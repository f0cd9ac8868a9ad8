"""What each tick did: its plan was filled or was not, it moved a level, or it closed a trade."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import pandas as pd

from app.accounting import STILL_OPEN
from app.findings.priced_run import PricedSignals
from app.findings.rows import square_off_times
from app.wording import number

Kind = Literal["opened", "declined", "moved", "closed", "kept", "unfilled", "waiting", "nothing"]
Row = dict[Any, Any]

_ANSWERED = ("Trade", "No trade")


class Effect(NamedTuple):
    kind: Kind
    words: str
    trade: int | None = None  # its number in the ledger


class Levels(NamedTuple):
    since: pd.Timestamp
    stop: float
    target: float
    tick: int  # the row of trade_log whose plan set them


@dataclass
class History:
    """The rows of trade_log that shaped one position on the index."""

    levels: list[Levels]  # those of the entry, then each change
    closing_tick: int | None = None  # None unless a flip or a No trade closed it

    @property
    def opening_tick(self) -> int:
        return self.levels[0].tick


Histories = dict[pd.Timestamp, History]  # by the time of entry


def histories_of(stats_log: pd.DataFrame, trade_log: pd.DataFrame) -> Histories:
    plans = trade_log[trade_log["status"].isin(_ANSWERED)]
    side, stop, target = (trade_log[name].tolist() for name in ("type", "stoploss", "target"))
    changes = stats_log[stats_log["event"] != "close"]
    # An entry fills the last plan that had taken effect by then.
    in_effect = plans["effective_at"].cummax().searchsorted(changes["entry_time"], side="right")

    histories: Histories = {}
    for change, opened in zip(changes.to_dict("records"), plans.index[in_effect - 1], strict=True):
        first = Levels(change["entry_time"], stop[opened], target[opened], int(opened))
        history = histories.setdefault(change["entry_time"], History([first]))
        later = range(history.levels[-1].tick + 1, len(trade_log))
        if change["event"] == "levels":
            levels = change["stoploss"], change["target"]
            moved = next(row for row in later if (stop[row], target[row]) == levels)
            history.levels.append(Levels(change["event_time"], *levels, moved))
        elif change["exit_reason"] in ("flip", "no_trade"):
            others = {"long", "short", "none"} - {change["side"]}
            history.closing_tick = next(row for row in later if side[row] in others)
    return histories


def not_in_effect(running: bool, trade: int | None) -> Effect:
    words = "Not yet in effect" if running else "The run ended before it took effect"
    return Effect("waiting", words, trade)


def signal_effects(priced: PricedSignals, running: bool) -> list[list[Effect]]:
    """For each row of trade_log, what came of it."""
    run, ledger, declined = priced.run, priced.whole.ledger, priced.whole.declined
    trade_log, histories = run.trade_log, histories_of(run.stats_log, run.trade_log)
    found: dict[int, list[Effect]] = defaultdict(list)
    held: dict[int, int | None] = {}  # the trade that was open as each tick took effect
    ticks = trade_log.assign(effective_at=trade_log["effective_at"].cummax())
    signals = [*ledger.to_dict("records"), *declined.assign(trade=None).to_dict("records")]
    for signal in sorted(signals, key=lambda signal: signal["entry_time"]):
        history = histories[signal["entry_time"]]
        for row, kind, words in _changes(signal, history):
            found[row].append(Effect(kind, words, signal["trade"]))
        during = range(history.opening_tick + 1, _first_tick_after(signal, ticks))
        held.update(dict.fromkeys(during, signal["trade"]))

    end, square_off = run.prices["timestamp"].max(), square_off_times(ticks["timestamp"], run.info)
    jumps = pd.concat([priced.jumped.ledger["entry_time"], priced.jumped.declined["entry_time"]])
    jumped = set(ticks["effective_at"].searchsorted(jumps, side="right") - 1)
    for row, tick in enumerate(trade_log[["timestamp", "effective_at", "status", "phase"]].values):
        time, effective_at, status, phase = tick
        kinds = {effect.kind for effect in found[row]}
        wants_entry = status == "Trade" and kinds <= {"closed"}
        if status in _ANSWERED and time < effective_at and end <= effective_at:
            found[row].append(not_in_effect(running, held.get(row)))
        elif row in held and not kinds:
            found[row].append(Effect("kept", "The position stayed as it was", held[row]))
        elif wants_entry and phase == "closing":
            found[row].append(Effect("nothing", "No position is opened at the close"))
        elif wants_entry and time >= square_off[row]:
            found[row].append(Effect("nothing", "No position is opened after the square-off"))
        elif wants_entry and row in jumped:
            found[row].append(Effect("unfilled", "Not filled: a bar jumped over its entry"))
        elif wants_entry and row == len(trade_log) - 1:
            words = "Still waiting for its entry" if running else "The run ended before its entry"
            found[row].append(Effect("waiting", words))
        elif wants_entry:
            found[row].append(Effect("unfilled", "Not filled: no bar touched its entry in time"))
        elif not kinds:
            found[row].append(Effect("nothing", "Stayed flat"))
    return [found[row] for row in range(len(trade_log))]


def _changes(signal: Row, history: History) -> list[tuple[int, Kind, str]]:
    """Each tick that changed the position, with what it did."""
    filled = f"Filled at {signal['entry_time']:%H:%M}"
    changes: list[tuple[int, Kind, str]] = [(history.opening_tick, "opened", filled)]
    if signal["trade"] is None:
        refusal = f"{filled} on the index, but not traded. {signal['reason']}"
        changes = [(history.opening_tick, "declined", refusal)]
    for old, new in zip(history.levels, history.levels[1:], strict=False):
        moves = []
        if new.stop != old.stop:
            moves.append(f"the stop from {number(old.stop)} to {number(new.stop)}")
        if new.target != old.target:
            moves.append(f"the target from {number(old.target)} to {number(new.target)}")
        changes.append((new.tick, "moved", f"Moved {' and '.join(moves)}"))
    if history.closing_tick is not None:
        closed = f"Closed the {signal['side']} at {number(signal['exit_price'])}"
        changes.append((history.closing_tick, "closed", closed))
    return changes


def _first_tick_after(signal: Row, ticks: pd.DataFrame) -> int:
    """The first row that found the position gone."""
    if signal["exit_reason"] in ("day_end", STILL_OPEN):  # these end at a tick, after its question
        return int(ticks["timestamp"].searchsorted(signal["exit_time"], side="right"))
    return int(ticks["effective_at"].searchsorted(signal["exit_time"]))
