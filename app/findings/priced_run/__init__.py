"""A run priced in rupees beside its baselines: what the metrics and the report are drawn from."""

from dataclasses import replace

from app.accounting import ContractSource
from app.accounting.baskets import require_trade
from app.findings.priced_run.base import PricedRun
from app.findings.priced_run.baskets import PricedBaskets
from app.findings.priced_run.signals import PricedSignals, SignalSets
from app.results import Run
from app.settings.verdict import VerdictSettings

__all__ = ["PricedBaskets", "PricedRun", "PricedSignals", "SignalSets", "price_run"]


def price_run(
    run: Run, settings: VerdictSettings, contracts: ContractSource | None = None
) -> PricedRun:
    """Price a run in the instrument of `settings`.

    Args:
        run: the run to price.
        settings: the instrument, size and costs. Baskets are priced as such by default.
        contracts: where to read contract bars. None uses those in the run's record.
    """
    if run.info.baskets and settings.trade == VerdictSettings().trade:
        settings = replace(settings, trade="basket")
    require_trade(settings, run.info.baskets)
    if run.info.baskets:
        return PricedBaskets.of(run, settings, contracts)
    return PricedSignals.of(run, settings, contracts, SignalSets.of(run))
