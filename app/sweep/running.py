"""A whole sweep: run the cells, compare them, test the choice out of sample, write the results."""

import contextlib
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from app.backtest import Watcher
from app.errors import InputError
from app.findings.headline import headline
from app.findings.metrics import among, as_a_part
from app.findings.out_of_sample import Confirmation, OutOfSample, walk_forward
from app.findings.ranking import Entry, RankedRun, Ranking, rank
from app.findings.standing import Standing, read_standing
from app.findings.stored import write_metrics
from app.reporting.comparison_page import PAGE_FILE, write_comparison
from app.results import load_run, read_record
from app.storage.files import write_atomic
from app.sweep.cells import Cell, Sweep
from app.sweep.check import CheckedCell, check
from app.sweep.driver import Driver
from app.sweep.settings import AXES, Validation
from app.sweep.tries import HOLD_OUT_FOLDER, Tried, Tries, first_day_of, read_tries, variants_in
from app.sweep.worker import Outcome
from app.verdict import REPORT_FILE, earlier_settings, publish
from app.verdict.compare import Comparison
from app.wording import count
from app.writer import write_workbook

TABLE = "comparison"

_WORKBOOK = "results.xlsx"


@dataclass(frozen=True)
class Finished:
    comparison: Comparison
    outcomes: dict[str, Outcome]  # of the cells that were run, by their labels
    refused_to_confirm: bool


def run_sweep(
    sweep: Sweep, cells: list[CheckedCell], driver: Driver, watcher: Watcher, *, confirm: bool
) -> Finished:
    tries = read_tries(sweep.out_dir, [cell.variant for cell in sweep.cells])
    outcomes = _run_cells(sweep, cells, driver, tries)
    entries = [entry for checked in cells if (entry := _entry(checked.cell, outcomes))]
    tried = max(variants_in(tries.cells), sweep.cells[0].config.verdict.tried)
    rankings = rank(entries, tried)

    # The best of some of the cells, or on some of the days, is not yet the sweep's choice.
    settled = all(outcome.state == "finished" for outcome in outcomes.values())
    unseen = OutOfSample(**dict(sweep.validation))
    if len(rankings) == 1:
        rankings = [_honest_about_days(rankings[0], tries)]
        best = next(checked for checked in cells if checked.cell.label == rankings[0].best.name)
        if confirm and settled:
            outcomes |= _confirm(sweep, best, driver, tries)
        unseen = _out_of_sample(sweep, rankings[0], best, tries)
    tries.save(sweep.out_dir)

    comparison = Comparison(rankings, unseen, _remarks(sweep, outcomes, tries, rankings))
    if not entries:
        _remove_results(sweep.out_dir)
        return Finished(comparison, outcomes, confirm)
    by_label = {checked.cell.label: checked.cell for checked in cells}
    to_report = [
        by_label[row.name]
        for row in comparison.rows
        if _update_verdict(by_label[row.name], row, comparison.conclusion.lead)
    ]
    for message in _write_results(sweep, comparison):
        watcher.note(message)
    if to_report:
        watcher.note(f"Writing the results of {count(len(to_report), 'cell')}.")
    for label, outcome in driver.report_on(to_report).items():
        if outcome.exit_code:
            watcher.note(f"{label}: its results could not be written. {outcome.detail}")
            outcomes[label] = outcome
    return Finished(comparison, outcomes, confirm and not settled)


def _run_cells(
    sweep: Sweep, cells: list[CheckedCell], driver: Driver, tries: Tries
) -> dict[str, Outcome]:
    """Run the unfinished cells. Each counts as a try from its first tick, so no kill hides it."""

    def note(checked: CheckedCell, day: date) -> None:
        _count_in(tries.cells, checked)
        tries.note_day(checked.setup.ticks[0].time.date())
        tries.note_day(day)

    def reached(checked: CheckedCell, day: date) -> None:
        name = checked.cell.out_dir.name
        before = tries.first_day, tries.last_day, tries.cells.get(name)
        note(checked, day)
        if before != (tries.first_day, tries.last_day, tries.cells[name]):
            tries.save(sweep.out_dir)

    for checked in cells:
        if checked.ticks_done:
            note(checked, checked.setup.ticks[checked.ticks_done - 1].time.date())
    tries.save(sweep.out_dir)
    new = {cell.variant for cell in sweep.cells} - {one.variant for one in tries.cells.values()}
    todo = [checked for checked in cells if not checked.is_finished]
    return driver.run(todo, sweep.home, variants_in(tries.cells) + len(new), reached)


def _count_in(runs: dict[str, Tried], checked: CheckedCell) -> None:
    """Record a run as a try. A resumed run has repeated its old plans, so it is no new version."""
    directory, version = checked.cell.out_dir.name, checked.version
    versions = runs[directory].versions if directory in runs else []
    if not (checked.ticks_done and versions):
        versions = [*(other for other in versions if other != version), version]
    runs[directory] = Tried(variant=checked.cell.variant, versions=versions)


def _entry(cell: Cell, outcomes: dict[str, Outcome]) -> Entry | None:
    """Give what the comparison needs of a cell, or None if the cell failed."""
    if cell.label in outcomes:
        entry = outcomes[cell.label].entry
    else:
        entry = Entry.of(cell.label, load_run(cell.out_dir), cell.config.verdict)
    parameters = cell.parameters
    return entry and replace(entry, variant=cell.variant, group=cell.group, parameters=parameters)


def _honest_about_days(ranking: Ranking, tries: Tries) -> Ranking:
    """Keep a sweep that failed from passing once its bad days are left out."""
    if not tries.has_run_more_than(ranking.days):
        return ranking
    rows = [
        replace(row, metrics=as_a_part(row.metrics)) if row.headline.says_yes else row
        for row in ranking.rows
    ]
    return replace(ranking, rows=rows)


def _confirm(sweep: Sweep, best: CheckedCell, driver: Driver, tries: Tries) -> dict[str, Outcome]:
    assert sweep.validation.hold_out, "the command refuses --confirm without one"
    checked = _held_out(sweep, best, sweep.validation.hold_out, tries)
    tries.note_hold_out(checked.cell.out_dir.name, checked.setup.ticks[-1].time.date())
    _count_in(tries.confirmed, checked)
    tries.save(sweep.out_dir)  # first, so that a look at half of the days counts too
    todo = [] if checked.is_finished else [checked]
    return driver.run(todo, sweep.home, tries.looks, lambda *_: None)


def _out_of_sample(sweep: Sweep, ranking: Ranking, best: CheckedCell, tries: Tries) -> OutOfSample:
    validation, days, walk = sweep.validation, ranking.days, None
    if validation.train and validation.test and len(days):
        ran = (tries.cells.get(c.out_dir.name, Tried(variant=c.variant)) for c in sweep.cells)
        versions = [f"{one.variant} {len(one.versions) or 1}" for one in ran]
        tries.note_walk(validation.train, validation.test, versions)
        windows = validation.windows(days[0].item(), days[-1].item())
        walk = walk_forward(ranking, windows, len(tries.walks))
        if walk and tries.has_run_more_than(days):
            walk = replace(walk, metrics=as_a_part(walk.metrics))
    return OutOfSample(
        **dict(validation),
        walk=walk,
        confirmations=_confirmations(sweep, best, tries) if validation.hold_out else [],
        confirmed=tries.looks,
    )


def _held_out(sweep: Sweep, chosen: CheckedCell, hold_out: date, tries: Tries) -> CheckedCell:
    """Make a cell of the chosen variant, from the first held-out day to the end of the sweep."""
    cell, variant = chosen.cell, _as_it_is_now(chosen.cell, tries)
    out_dir = sweep.out_dir / HOLD_OUT_FOLDER / f"{variant}_{hold_out}"
    paths = replace(cell.config.paths, out_dir=out_dir)
    config = replace(chosen.setup.config, start=hold_out, end=sweep.end, paths=paths)
    label = f"{cell.label}, on the held-out days"
    alone = [replace(cell, label=label, variant=variant, config=config)]
    return check(replace(sweep, cells=alone, validation=Validation()))[0]


def _confirmations(sweep: Sweep, best: CheckedCell, tries: Tries) -> list[Confirmation]:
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
        config = best.cell.config
        settings = cell.config.verdict if cell else earlier_settings(out_dir)
        verdict = publish(run, settings, config.contracts, excel=config.excel, report=config.report)
        link = f"{HOLD_OUT_FOLDER}/{directory}/{REPORT_FILE}" if config.report else ""
        hold_out = first_day_of(directory)
        of_the_best = cell is best.cell and hold_out == sweep.validation.hold_out
        # An edit may change the held-out days' plans alone, which only --confirm would show.
        if of_the_best and verdict.figures.complete and headline(verdict.figures).says_yes:
            of_the_best = _held_out(sweep, best, hold_out, tries).is_finished
            name += "" if of_the_best else " (before the sweep was last changed)"
        found.append(Confirmation(name, verdict.figures, link, of_the_best))
    return found


def _as_it_is_now(cell: Cell, tries: Tries) -> str:
    """Name a cell by variant and version, so that an edited strategy inherits no confirmation."""
    tried = tries.cells.get(cell.out_dir.name)
    return f"{cell.variant}_{tried.versions[-1][:6] if tried and tried.versions else ''}"


def _remarks(
    sweep: Sweep, outcomes: dict[str, Outcome], tries: Tries, rankings: list[Ranking]
) -> list[str]:
    remarks = [
        f"Left out, as it failed: {label}. {outcome.detail}"
        for label, outcome in outcomes.items()
        if outcome.exit_code
    ]
    shown = {cell.variant for cell in sweep.cells if cell.out_dir.name in tries.cells}
    if (gone := variants_in(tries.cells) - len(shown)) > 0:
        remarks.append(
            f"The verdicts also allow for {count(gone, 'variant')} that ran in this folder before "
            "the file or the code was changed."
        )
    if sweep.validation.train and len(tries.walks) > 1:
        remarks.append(
            f"This folder has walked forward in {len(tries.walks):,} ways, with other windows or "
            "variants. The walk's verdict allows for that."
        )
    if len(rankings) == 1 and tries.has_run_more_than(rankings[0].days):
        remarks.append(
            f"This folder has run the days from {tries.first_day} to {tries.last_day}. A result on "
            "only some of them cannot establish a profit."
        )
    return remarks


def _update_verdict(cell: Cell, row: RankedRun, sentence: str) -> bool:
    """Make the cell's verdict agree with its row, and return whether its report must be written."""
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


def _write_results(sweep: Sweep, comparison: Comparison) -> list[str]:
    """Write the table and the page, and return a note if the workbook had to go elsewhere."""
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
    return write_workbook(table, workbook)


def _remove_results(out_dir: Path) -> None:
    """Delete an earlier table, which could pass for that of a sweep whose cells all failed."""
    for name in (PAGE_FILE, *(f"{TABLE}.{suffix}" for suffix in ("parquet", "xlsx", "txt"))):
        (out_dir / name).unlink(missing_ok=True)


def _settings_table(cells: list[Cell]) -> pd.DataFrame:
    varied = dict.fromkeys(axis for cell in cells for axis in cell.varied)
    axes = [axis for axis in dict.fromkeys([*AXES, *varied]) if axis in varied]
    table = pd.DataFrame({axis: _column([c.varied.get(axis) for c in cells]) for axis in axes})
    return table.assign(run=[c.label for c in cells], directory=[c.out_dir.name for c in cells])


def _column(values: list[Any]) -> Any:
    """Make a column of one type, as Parquet needs. Values of several types become text."""
    column = pd.array(values)
    return pd.array(values, dtype="string") if pd.api.types.is_object_dtype(column) else column
