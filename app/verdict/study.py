"""Earlier names, until their last users import them from `priced_run`."""

from app.verdict.priced_run import SignalSets as Signals
from app.verdict.priced_run import price_run as study_run

__all__ = ["Signals", "study_run"]
