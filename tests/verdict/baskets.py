"""Runs of baskets on a made-up chain, played through the engine and kept in memory."""

from datetime import time
from pathlib import Path

from app.checkpoint import basket_log, logs
from app.config import STEER_BASKETS, VerdictSettings
from app.models import BasketPlan, Leg
from app.results import Run, RunInfo


def frames_of(steps):
    rows = logs.rows_of(steps)
    return {name: logs.table_of(name, rows[name], "test").to_pandas() for name in logs.EVERY_SCHEMA}


def run_of(session, habit=None, **info):
    """The Run of a `tests.desks.session.Session`. `habit` is that of its baseline."""
    frames = frames_of(session.steps)
    return Run(
        Path("out"),
        RunInfo("mine:Seller", baskets=True, planned_ticks=len(session.steps), **info),
        **frames,
        bars=session.market.minutes.to_frame(),
        settings={
            "baskets": True,
            **{name: getattr(VerdictSettings, name) for name in STEER_BASKETS},
        },
        calls=[],
        baseline_log=habit and frames_of(habit.steps)[basket_log.NAME],
    )


def straddle(**options):
    legs = [Leg(side="sell", type=kind, stop_pct=25) for kind in ("CE", "PE")]
    return BasketPlan(legs=legs, exit_at=time(15, 15), reason="Sell both.", **options)
