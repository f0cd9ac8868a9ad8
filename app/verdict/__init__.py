"""Judges a stored run: what is left after costs, and whether it was luck or leakage."""

from __future__ import annotations

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from app.files import write_atomic, write_json
from app.verdict.settings import METRICS_FILE, VerdictSettings

if TYPE_CHECKING:
    from app.results import Run

__all__ = ["Verdict", "VerdictSettings", "publish"]

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Verdict:
    sentence: str
    lines: list[str]  # the terminal summary, which ends with the sentence
    metrics: dict[str, Any]  # as in metrics.json


def publish(
    run: Run, settings: VerdictSettings, *, excel: bool = True, report: bool = True
) -> Verdict:
    """Write the trades, metrics.json and report.html into the run's directory.

    Without the report there are no bootstrap intervals either, which keeps the call light.
    """
    # Imported here so that the settings, and with them `--help`, load without pandas.
    from app.verdict import summary
    from app.verdict.ledger import closed_trades
    from app.verdict.metrics import measure
    from app.verdict.study import study_run

    study = study_run(run, settings)
    metrics = measure(study, intervals=report)
    metrics["sentence"] = summary.sentence(metrics)
    lines = summary.lines(metrics, report=report)

    run.out_dir.mkdir(parents=True, exist_ok=True)
    # First, so that no failure below can leave an old report beside new figures.
    (run.out_dir / REPORT_FILE).unlink(missing_ok=True)
    trades, parquet = closed_trades(study.ledger), io.BytesIO()
    trades.to_parquet(parquet, index=False)
    write_atomic(run.out_dir / "trades.parquet", parquet.getvalue())
    write_json(run.out_dir / METRICS_FILE, metrics)
    if excel:
        from app.writer import to_excel_safely

        workbook = run.out_dir / "trades.xlsx"
        if (written := to_excel_safely(trades, workbook)) != workbook:
            lines.insert(0, f"{workbook} is locked, so the trades went to {written}.")
    if report:
        from app.verdict.report import write_report

        write_report(run.out_dir / REPORT_FILE, study, metrics)
    return Verdict(metrics["sentence"], lines, metrics)
