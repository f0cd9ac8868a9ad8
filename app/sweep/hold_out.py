"""The held-out days: running a chosen variant on them, and judging all that ever ran there."""

from dataclasses import replace
from datetime import date

from app.findings.out_of_sample import Confirmation
from app.findings.standing import Standing
from app.reporting.comparison_page import PAGE_FILE
from app.results import load_run, read_record
from app.sweep.cells import Cell, Sweep
from app.sweep.check import CheckedCell, check
from app.sweep.tries import Tries, variants_in
from app.sweep.validation import Validation
from app.verdict import REPORT_FILE, earlier_settings, publish
from app.wording import count

FOLDER = "hold-out"


def held_out(sweep: Sweep, chosen: CheckedCell, hold_out: date, tries: Tries) -> CheckedCell:
    """The same variant, from the first held-out day to the end of the sweep."""
    cell, variant = chosen.cell, _as_it_is_now(chosen.cell, tries)
    config = replace(
        chosen.setup.config,
        start=hold_out,
        end=sweep.end,
        paths=replace(cell.config.paths, out_dir=sweep.out_dir / FOLDER / f"{variant}_{hold_out}"),
    )
    label = f"{cell.label}, on the held-out days"
    alone = [replace(cell, label=label, variant=variant, config=config)]
    return check(replace(sweep, cells=alone, validation=Validation()))[0]


def confirmations(sweep: Sweep, best: Cell, tries: Tries) -> list[Confirmation]:
    """Each run on held-out days, with its verdict written anew to allow for all of them."""
    in_the_file = {_as_it_is_now(cell, tries): cell for cell in sweep.cells}
    confirmed, found = variants_in(tries.confirmed), []
    about = (
        f"These days were held out of the sweep. It has run {count(confirmed, 'variant')} on them."
    )
    for directory, tried in tries.confirmed.items():
        out_dir, cell = sweep.out_dir / FOLDER / directory, in_the_file.get(tried.variant)
        if read_record(out_dir) is None or (run := load_run(out_dir)).trade_log.empty:
            continue
        name = (
            cell.label if cell else f"{tried.variant.rsplit('_', 2)[0]} (since edited or removed)"
        )
        title = f"{name}, on the held-out days"
        Standing(title, confirmed, f"../../{PAGE_FILE}", about).save(out_dir)
        config, settings = best.config, cell.config.verdict if cell else earlier_settings(out_dir)
        verdict = publish(run, settings, config.contracts, excel=config.excel, report=config.report)
        link = f"{FOLDER}/{directory}/{REPORT_FILE}" if config.report else ""
        of_the_best = cell is best and directory.endswith(f"_{sweep.validation.hold_out}")
        found.append(Confirmation(name, verdict.figures, link, of_the_best))
    return found


def _as_it_is_now(cell: Cell, tries: Tries) -> str:
    """Its variant and version, so that an edited strategy does not inherit a confirmation."""
    tried = tries.cells.get(cell.out_dir.name)
    return f"{cell.variant}_{tried.versions[-1][:6] if tried and tried.versions else ''}"
