"""What follows once a sweep's cells are compared: their verdicts, the table and the hold-out."""

import contextlib
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from app.errors import InputError
from app.findings.metrics import among
from app.findings.out_of_sample import Confirmation
from app.findings.ranking import RankedRun
from app.findings.standing import Standing, read_standing
from app.findings.stored import write_metrics
from app.reporting.comparison_page import PAGE_FILE, write_comparison
from app.results import load_run, read_record
from app.storage.files import write_atomic
from app.sweep.cells import Cell, Sweep
from app.sweep.check import CheckedCell, check
from app.sweep.settings import AXES, Validation
from app.sweep.tries import HOLD_OUT_FOLDER, Tries, first_day_of
from app.verdict import REPORT_FILE, earlier_settings, publish
from app.verdict.compare import Comparison
from app.wording import count

TABLE = "comparison"

_WORKBOOK = "results.xlsx"


def update_verdict(cell: Cell, row: RankedRun, sentence: str) -> bool:
    """Make the cell's verdict agree with its row. Returns whether a worker has files to write."""
    standing, stored = row.standing_on(f"../{PAGE_FILE}", sentence), None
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
    """Write the table and the page. Returns a note if the workbook had to go elsewhere."""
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
    """Delete an earlier table, which could pass for that of a sweep whose cells all failed."""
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


def held_out(sweep: Sweep, chosen: CheckedCell, hold_out: date, tries: Tries) -> CheckedCell:
    """Make a cell of the chosen variant, from the first held-out day to the end of the sweep."""
    cell, variant = chosen.cell, _as_it_is_now(chosen.cell, tries)
    config = replace(
        chosen.setup.config,
        start=hold_out,
        end=sweep.end,
        paths=replace(
            cell.config.paths, out_dir=sweep.out_dir / HOLD_OUT_FOLDER / f"{variant}_{hold_out}"
        ),
    )
    label = f"{cell.label}, on the held-out days"
    alone = [replace(cell, label=label, variant=variant, config=config)]
    return check(replace(sweep, cells=alone, validation=Validation()))[0]


def confirmations(sweep: Sweep, best: Cell, tries: Tries) -> list[Confirmation]:
    """Judge each run on held-out days again, allowing for every test made on such days."""
    in_the_file = {_as_it_is_now(cell, tries): cell for cell in sweep.cells}
    about = f"The sweep kept these days back, and has made {count(tries.looks, 'test')} on them."
    found = []
    for directory, tried in tries.confirmed.items():
        out_dir, cell = sweep.out_dir / HOLD_OUT_FOLDER / directory, in_the_file.get(tried.variant)
        if read_record(out_dir) is None or (run := load_run(out_dir)).trade_log.empty:
            continue
        name = (
            cell.label if cell else f"{tried.variant.rsplit('_', 2)[0]} (since edited or removed)"
        )
        title = f"{name}, on the held-out days"
        Standing(title, tries.looks, f"../../{PAGE_FILE}", about).save(out_dir)
        config, settings = best.config, cell.config.verdict if cell else earlier_settings(out_dir)
        verdict = publish(run, settings, config.contracts, excel=config.excel, report=config.report)
        link = f"{HOLD_OUT_FOLDER}/{directory}/{REPORT_FILE}" if config.report else ""
        of_the_best = cell is best and first_day_of(directory) == sweep.validation.hold_out
        found.append(Confirmation(name, verdict.figures, link, of_the_best))
    return found


def _as_it_is_now(cell: Cell, tries: Tries) -> str:
    """Name a cell by variant and version, so that an edited strategy inherits no confirmation."""
    tried = tries.cells.get(cell.out_dir.name)
    return f"{cell.variant}_{tried.versions[-1][:6] if tried and tried.versions else ''}"
