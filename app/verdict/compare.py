"""Runs side by side, with the same costs, on the days that they share."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from app.accounting import ContractSource
from app.config import VerdictSettings
from app.errors import InputError
from app.findings.metrics import among, measure
from app.findings.priced_run import price_run
from app.findings.ranking import Entry, rank
from app.reporting.comparison import Comparison
from app.reporting.comparison_page import PAGE_FILE, write_comparison
from app.reporting.run_page import write_report
from app.results import Run, load_run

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


_REPORTS = "compared-runs"


def refuse_other_page(out_dir: Path) -> None:
    if (out_dir / PAGE_FILE).exists() and not (out_dir / _REPORTS).is_dir():
        raise InputError(
            f"{out_dir} holds an {PAGE_FILE} that compare did not write. Choose another --out-dir."
        )


def write_folder(out_dir: Path, comparison: Comparison, contracts: ContractSource | None) -> None:
    """Write the page, and a new report on each run, as its own may be priced otherwise."""
    (out_dir / _REPORTS).mkdir(parents=True, exist_ok=True)
    for earlier in (out_dir / PAGE_FILE, *(out_dir / _REPORTS).glob("*.html")):
        earlier.unlink(missing_ok=True)
    links = {}
    for place, row in enumerate(comparison.rows, 1):
        name = re.sub(r"[^A-Za-z0-9.]+", "-", row.name)[-60:].strip("-.")
        links[row.name] = f"{_REPORTS}/{place}-{name}.html"
        priced = price_run(load_run(row.entry.out_dir), row.metrics.settings, contracts)
        standing = row.standing_on(f"../{PAGE_FILE}", comparison.conclusion.lead)
        metrics = among(measure(priced, intervals=True), priced.track_record, standing)
        write_report(out_dir / links[row.name], priced, metrics)
    write_comparison(out_dir, out_dir.resolve().name, comparison, links)
