"""A folder to share: a comparison's page, and a report on each run that agrees with it."""

import re
from pathlib import Path

from app.accounting import ContractSource
from app.errors import InputError
from app.results import load_run
from app.verdict.compare.comparison import Comparison
from app.verdict.compare.page import PAGE_FILE, write_comparison
from app.verdict.metrics import among, measure
from app.verdict.priced_run import price_run
from app.verdict.report import write_report

_REPORTS = "compared-runs"


def refuse_other_page(out_dir: Path) -> None:
    if (out_dir / PAGE_FILE).exists() and not (out_dir / _REPORTS).is_dir():
        raise InputError(
            f"{out_dir} holds an {PAGE_FILE} that compare did not write. Choose another --out-dir."
        )


def write_folder(out_dir: Path, comparison: Comparison, contracts: ContractSource | None) -> None:
    """The runs' own reports may be priced otherwise, so each gets a new one here."""
    (out_dir / _REPORTS).mkdir(parents=True, exist_ok=True)
    for earlier in (out_dir / PAGE_FILE, *(out_dir / _REPORTS).glob("*.html")):
        earlier.unlink(missing_ok=True)
    links = {}
    for place, row in enumerate(comparison.rows, 1):
        name = re.sub(r"[^A-Za-z0-9.]+", "-", row.name)[-60:].strip("-.")
        links[row.name] = f"{_REPORTS}/{place}-{name}.html"
        priced = price_run(load_run(row.entry.out_dir), row.metrics.settings, contracts)
        standing = row.standing_on(f"../{PAGE_FILE}", " ".join(comparison.answer))
        metrics = among(measure(priced, intervals=True), priced.track_record, standing)
        write_report(out_dir / links[row.name], priced, metrics)
    write_comparison(out_dir, out_dir.resolve().name, comparison, links)
