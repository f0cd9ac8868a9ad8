"""A whole sweep: run the cells, compare them, test the choice out of sample, write the results."""

from dataclasses import dataclass, replace
from datetime import date

from app.backtest import Watcher
from app.findings.out_of_sample import OutOfSample, walk_forward
from app.findings.ranking import Entry, Ranking, rank
from app.results import load_run
from app.sweep.cells import Cell, Sweep
from app.sweep.check import CheckedCell
from app.sweep.driver import Driver
from app.sweep.results import confirmations, held_out, remove_results, update_verdict, write_results
from app.sweep.tries import Tried, Tries, note, read_tries, variants_in
from app.sweep.worker import Outcome
from app.verdict.compare import Comparison
from app.wording import count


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
        best = next(checked for checked in cells if checked.cell.label == rankings[0].best.name)
        if confirm and settled:
            outcomes |= _confirm(sweep, best, driver, tries)
        unseen = _out_of_sample(sweep, rankings[0], best.cell, tries)
    tries.save(sweep.out_dir)

    comparison = Comparison(rankings, unseen, _remarks(sweep, outcomes, tries))
    if not entries:
        remove_results(sweep.out_dir)
        return Finished(comparison, outcomes, confirm)
    by_label = {checked.cell.label: checked.cell for checked in cells}
    to_report = [
        by_label[row.name]
        for row in comparison.rows
        if update_verdict(by_label[row.name], row, comparison.conclusion.lead)
    ]
    for message in write_results(sweep, comparison):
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

    def count_in(checked: CheckedCell, day: date | None = None) -> None:
        cell = checked.cell
        note(
            tries.cells,
            cell.out_dir.name,
            cell.variant,
            checked.version,
            new=not checked.ticks_done,
        )
        if day or checked.ticks_done:
            tries.note_day(day or checked.setup.ticks[checked.ticks_done - 1].time.date())

    def reached(checked: CheckedCell, day: date) -> None:
        before = tries.last_day, tries.cells.get(checked.cell.out_dir.name)
        count_in(checked, day)
        if before != (tries.last_day, tries.cells[checked.cell.out_dir.name]):
            tries.save(sweep.out_dir)

    for checked in cells:
        if checked.ticks_done:
            count_in(checked)
    tries.save(sweep.out_dir)
    new = {cell.variant for cell in sweep.cells} - {one.variant for one in tries.cells.values()}
    todo = [checked for checked in cells if not checked.is_finished]
    return driver.run(todo, sweep.home, variants_in(tries.cells) + len(new), reached)


def _entry(cell: Cell, outcomes: dict[str, Outcome]) -> Entry | None:
    """Give what the comparison needs of a cell, or None if the cell failed."""
    if cell.label in outcomes:
        entry = outcomes[cell.label].entry
    else:
        entry = Entry.of(cell.label, load_run(cell.out_dir), cell.config.verdict)
    parameters = cell.parameters
    return entry and replace(entry, variant=cell.variant, group=cell.group, parameters=parameters)


def _confirm(sweep: Sweep, best: CheckedCell, driver: Driver, tries: Tries) -> dict[str, Outcome]:
    assert sweep.validation.hold_out, "the command refuses --confirm without one"
    checked = held_out(sweep, best, sweep.validation.hold_out, tries)
    cell = checked.cell
    tries.note_hold_out(cell.out_dir.name, checked.setup.ticks[-1].time.date())
    note(
        tries.confirmed,
        cell.out_dir.name,
        cell.variant,
        checked.version,
        new=not checked.ticks_done,
    )
    tries.save(sweep.out_dir)  # first, so that a look at half of the days counts too
    todo = [] if checked.is_finished else [checked]
    return driver.run(todo, sweep.home, tries.looks, lambda *_: None)


def _out_of_sample(sweep: Sweep, ranking: Ranking, best: Cell, tries: Tries) -> OutOfSample:
    validation, days, walk = sweep.validation, ranking.days, None
    if validation.train and validation.test and len(days):
        versions = [f"{one.variant} {len(one.versions) or 1}" for one in _in_the_file(sweep, tries)]
        tries.note_walk(validation.train, validation.test, versions)
        windows = validation.windows(days[0].item(), days[-1].item())
        walk = walk_forward(ranking, windows, len(tries.walks))
    return OutOfSample(
        **dict(validation),
        walk=walk,
        confirmations=confirmations(sweep, best, tries) if validation.hold_out else [],
        confirmed=tries.looks,
    )


def _in_the_file(sweep: Sweep, tries: Tries) -> list[Tried]:
    return [tries.cells.get(cell.out_dir.name, Tried(variant=cell.variant)) for cell in sweep.cells]


def _remarks(sweep: Sweep, outcomes: dict[str, Outcome], tries: Tries) -> list[str]:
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
    return remarks
