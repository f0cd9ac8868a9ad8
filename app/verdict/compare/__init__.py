"""Runs side by side, with the same costs, on the days that they share."""

from collections.abc import Mapping
from dataclasses import replace

from app.accounting import ContractSource
from app.results import Run
from app.settings.verdict import VerdictSettings
from app.verdict.compare.comparison import Comparison
from app.verdict.compare.ranking import Entry, rank

__all__ = ["Comparison", "compare_runs"]


def compare_runs(
    runs: Mapping[str, Run],
    settings: VerdictSettings,
    groups: Mapping[str, str] | None = None,
    contracts: ContractSource | None = None,
) -> Comparison:
    """Compare runs on the days common to them all. Runs of other periods stand apart.

    Args:
        runs: by the names to show. Each is looked up once, so they may be loaded on demand.
        settings: how every run is priced. `tried` counts if it is more than the runs of a period.
        groups: one name for the runs that differ only by seed, to show their spread.
        contracts: where to read futures and options. None uses each run's record.
    """
    entries = [
        replace(Entry.of(name, runs[name], settings, contracts), group=(groups or {}).get(name))
        for name in runs
    ]
    return Comparison(rank(entries, settings.tried))
