"""The cost of the model's replies, including those that came from a cache."""

import numpy as np

from app.config import VerdictSettings
from app.findings.figures import Bill
from app.llm.store import Call
from app.llm.tokens import cost_of
from app.market.session import Floats, Times
from app.results import Run


def bill_figures(run: Run, settings: VerdictSettings) -> Bill | None:
    """Count the calls, the tokens and their cost. A run that asked no model has no bill."""
    if not run.calls:
        return None
    counted, costs = _counted(run), _costs(run, settings)
    cost = float(costs.sum()) if costs is not None and counted else None
    rate = settings.rupees_per_unit
    return Bill(
        calls=len(run.calls),
        cached_calls=sum(call.cached for call in run.calls),
        uncounted_calls=len(run.calls) - len(counted),
        ticks_without_calls=_ticks_without_calls(run),
        prompt_tokens=sum(call.prompt_tokens or 0 for call in counted) if counted else None,
        completion_tokens=sum(c.completion_tokens or 0 for c in counted) if counted else None,
        cost=cost,
        cost_inr=None if cost is None or rate is None else round(cost * rate, 2),
        unpriced_models=_unpriced_models(run),
    )


def daily_bill(run: Run, settings: VerdictSettings, days: Times) -> Floats:
    """Give each day's bill in rupees, or zeros without prices and a rate to convert them."""
    costs = _costs(run, settings)
    if costs is None or settings.rupees_per_unit is None or not len(days):
        return np.zeros(len(days))
    asked = _times(_counted(run)).astype(days.dtype)
    # A stopped run may have paid for a tick that it never finished. That goes on its last day.
    rows = np.minimum(np.searchsorted(days, asked), len(days) - 1)
    return np.bincount(rows, costs * settings.rupees_per_unit, minlength=len(days)).astype(float)


def _ticks_without_calls(run: Run) -> int:
    """Count the ticks whose stored replies are lost: the model was asked, but no call is kept."""
    if run.info.decider != "model":
        return 0
    asked = run.trade_log.loc[run.trade_log["asked"], "timestamp"].to_numpy("datetime64[m]")
    return int(np.isin(asked, _times(run.calls), invert=True).sum())


def _times(calls: list[Call]) -> Times:
    return np.array([call.tag for call in calls], dtype="datetime64[m]")


def _counted(run: Run) -> list[Call]:
    return [call for call in run.calls if None not in (call.prompt_tokens, call.completion_tokens)]


def _costs(run: Run, settings: VerdictSettings) -> Floats | None:
    """The cost of each counted call, or None without prices."""
    price_in, price_out, price_cached = run.info.price_in, run.info.price_out, run.info.price_cached
    if settings.price_in not in (None, price_in):  # the run's cached price belongs to its own list
        price_in, price_cached = settings.price_in, None
    if settings.price_out is not None:
        price_out = settings.price_out
    if settings.price_cached is not None:
        price_cached = settings.price_cached
    if price_in is None or price_out is None or _unpriced_models(run):
        return None
    own, others = (price_in, price_out, price_cached), run.info.model_prices
    return np.array([cost_of(call, *others.get(call.model or "", own)) for call in _counted(run)])


def _unpriced_models(run: Run) -> list[str]:
    """The models that an agent asked besides the run's own, and that have no --model-price."""
    return sorted({*run.info.models_asked} - {str(run.info.model), *run.info.model_prices})
