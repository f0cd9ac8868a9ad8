"""What a sweep writes once its cells are compared: the table, the page and their standings."""

import contextlib
from pathlib import Path
from typing import Any

import pandas as pd

from app.errors import InputError
from app.findings.metrics import among
from app.findings.ranking import Row
from app.findings.standing import read_standing
from app.findings.stored import write_metrics
from app.reporting.comparison_page import PAGE_FILE, write_comparison
from app.storage.files import write_atomic
from app.sweep.cells import Cell, Sweep
from app.sweep.settings import AXES
from app.verdict import REPORT_FILE
from app.verdict.compare import Comparison

TABLE = "comparison"

_WORKBOOK = "results.xlsx"


def update_verdict(cell: Cell, row: Row, answer: list[str]) -> bool:
    """Make the cell's verdict agree with its row. Returns whether a worker has files to write."""
    standing, stored = row.standing_on(f"../{PAGE_FILE}", " ".join(answer)), None
    with contextlib.suppress(InputError):  # a damaged one is replaced
        stored = read_standing(cell.out_dir)
    wanted = {REPORT_FILE: cell.config.report, _WORKBOOK: cell.config.excel}
    if stored != standing:
        for name in wanted:
            with contextlib.suppress(PermissionError):  # it is open in a spreadsheet
                (cell.out_dir / name).unlink(missing_ok=True)
        write_metrics(cell.out_dir, among(row.entry.metrics, row.entry.record, standing))
        standing.save(cell.out_dir)  # last, so that the steps above are repeated after a kill
    return any(
        stored != standing or not (cell.out_dir / name).exists() for name in wanted if wanted[name]
    )


def write_results(sweep: Sweep, comparison: Comparison) -> list[str]:
    """Returns what the user must be told of the files, if anything."""
    out_dir, cells, config = sweep.out_dir, sweep.cells, sweep.cells[0].config
    table = comparison.table.merge(_settings_table(cells), on="run", how="left")
    write_atomic(out_dir / f"{TABLE}.parquet", table.to_parquet(index=False))
    write_atomic(out_dir / f"{TABLE}.txt", "\n".join(comparison.lines) + "\n")
    links = {cell.label: f"{cell.out_dir.name}/{REPORT_FILE}" for cell in cells if config.report}
    write_comparison(out_dir, sweep.path.name, comparison, links)
    workbook = out_dir / f"{TABLE}.xlsx"
    if not config.excel:
        workbook.unlink(missing_ok=True)
        return []
    from app.writer import to_excel_safely  # openpyxl is slow to import

    written = to_excel_safely(table, workbook)
    return [] if written == workbook else [f"{workbook} is locked, so the table went to {written}."]


def remove_results(out_dir: Path) -> None:
    """So that an earlier table does not pass for that of a sweep whose cells all failed."""
    for name in (PAGE_FILE, *(f"{TABLE}.{suffix}" for suffix in ("parquet", "xlsx", "txt"))):
        (out_dir / name).unlink(missing_ok=True)


def _settings_table(cells: list[Cell]) -> pd.DataFrame:
    varied = dict.fromkeys(axis for cell in cells for axis in cell.varied)
    axes = [axis for axis in dict.fromkeys([*AXES, *varied]) if axis in varied]
    table = pd.DataFrame({axis: _column([c.varied.get(axis) for c in cells]) for axis in axes})
    return table.assign(run=[c.label for c in cells], directory=[c.out_dir.name for c in cells])


def _column(values: list[Any]) -> Any:
    """A Parquet column has one type, so a parameter with values of several types becomes text."""
    column = pd.array(values)
    return pd.array(values, dtype="string") if pd.api.types.is_object_dtype(column) else column
