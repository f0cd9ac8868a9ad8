"""The entries that a whole bar jumped over, and that never filled. A real order would have."""

from typing import Any

import numpy as np
import pandas as pd

from app.findings.rows import bar_rows, square_off_times
from app.market.bars import Bars
from app.models import Position, Trade, TradePlan
from app.results import Run
from app.simulator import enter

_TIME = "datetime64[us]"
_COLUMNS: dict[str, Any] = {
    **{"side": str, "entry_time": _TIME, "entry_price": float, "first_stop": float},
    **{"exit_time": _TIME, "exit_price": float, "exit_reason": str, "stop_entry": bool},
}


def jumped_entries(run: Run, signals: pd.DataFrame) -> pd.DataFrame:
    """Each as the signal that --fill-gaps would have given. `signals` are the run's real ones.

    It is followed only until the next plan takes effect, as later plans were made without it.
    """
    bars, plans, rows = Bars.of(run.bars), _unfilled_plans(run, signals), []
    first, end = (bar_rows(run.bars, plans[time]) for time in ("effective_at", "until"))
    for row, start, stop in zip(plans.to_dict("records"), first, end, strict=True):
        fields = {name: row[name] for name in TradePlan.model_fields if name in row}
        plan, stood = TradePlan.model_construct(None, **fields), bars[start:stop]
        state = enter(plan, stood, fill_gaps_from=row["last_price"])
        if isinstance(state, Position):
            state = Trade(state, stood.time[-1].item(), float(stood.close[-1]), "no_trade")
        if state:
            held = state.position
            stop_order = held.sign * (plan.entry_at - row["last_price"]) > 0
            entry = held.side, held.entry_time, held.entry_price, held.stoploss
            rows.append((*entry, state.exit_time, state.exit_price, state.exit_reason, stop_order))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS).assign(moved_target=False)


def _unfilled_plans(run: Run, signals: pd.DataFrame) -> pd.DataFrame:
    """The rows of trade_log that waited for an entry in vain, and `until` when."""
    log = run.trade_log
    since = log["effective_at"].cummax()
    until = since.shift(-1).fillna(run.prices["timestamp"].max())
    plans = log.assign(
        effective_at=since, until=np.minimum(until, square_off_times(log["timestamp"], run.info))
    )
    plans = plans[(log["order"] == "limit") & (log["phase"] != "closing")]
    if signals.empty:
        return plans

    # The last position opened before a plan ended either came from it, or was open and took its
    # levels, or had gone by then. An exit at an opening gap is logged before that tick's plan.
    logged = run.stats_log.loc[run.stats_log["event"] == "exit", "timestamp"].to_numpy()
    logged = np.append(logged, np.datetime64("9999-01-01"))  # for a position that is still open
    row = np.searchsorted(signals["entry_time"], plans["until"]) - 1
    last = signals.iloc[row].set_axis(plans.index)
    used = (row >= 0) & (last["side"] == plans["type"]) & (logged[row] > plans["timestamp"])
    return plans[~(used & (last["exit_time"] >= plans["effective_at"]))]
