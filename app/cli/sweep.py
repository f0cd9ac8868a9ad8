"""`banknifty sweep`: a grid of runs on Dask, and then their comparison."""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from app.backtest.dry_run import estimate
from app.cli.flags import whole
from app.cli.progress import Terminal
from app.errors import InputError
from app.reporting.comparison_page import PAGE_FILE
from app.reporting.terminal import table_lines
from app.sweep import cluster
from app.sweep.cells import Sweep, importable_from
from app.sweep.check import CheckedCell, check
from app.sweep.file import FLAGS_ARE_KEYS
from app.sweep.grid import read_sweep
from app.sweep.locks import driving


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The same command resumes a sweep. docs/reference/sweeps.md describes the file."
    parser.add_argument("file", type=Path, metavar="FILE.toml", help="the grid and its settings")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--dry-run", action="store_true", help="check the file, count calls and money, run nothing")
    add("--confirm", action="store_true", help="then run the best variant on the held-out days")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--processes", type=whole(1), metavar="N", help="local workers; default: one a core")
    add("--scheduler", metavar="ADDRESS", help="use this Dask cluster, and start none")


def run(args: argparse.Namespace) -> int:
    if not args.dry_run:
        cluster.require_dask()
    sweep = read_sweep(args.file)
    if args.confirm and not sweep.validation.hold_out:
        raise InputError(
            f"--confirm needs held-out days. In {args.file}, give hold_out = DATE in [validate]."
        )
    cells = check(sweep)
    todo = [checked for checked in cells if not checked.is_finished]
    _introduce(cells, todo)
    return _dry_run(sweep, todo) if args.dry_run else _run_on_dask(sweep, cells, args)


def _introduce(cells: list[CheckedCell], todo: list[CheckedCell]) -> None:
    # Without the parameters, which would give each cell a label of its own.
    infos = [replace(checked.setup.info, params={}) for checked in cells]
    notes = [label for info in infos for label in info.labels]
    notes += [note for info in infos for note in (*info.notes, *info.warnings)]
    # Cells that differ only in how the model is asked show it the same prompts.
    by_prompts = {
        (config.prompts, config.text_budget, config.blind, config.start): checked.setup
        for checked in todo
        if (config := checked.cell.config).decider_name == "model"
    }
    notes += [note for setup in by_prompts.values() for note in setup.prompt_notes]
    for note in dict.fromkeys(notes):
        print(note)
    print(f"Cells: {len(cells):,}, of which {len(cells) - len(todo):,} are finished.")
    asking = [checked.cell.config.llm for checked in cells if checked.cell.server]
    for name in ("max_calls", "max_cost"):
        limits = [getattr(llm, name) for llm in asking]
        if limits and None not in limits:
            print(f"{name} holds for each cell: {sum(limits):,.10g} in all.")


def _run_on_dask(sweep: Sweep, cells: list[CheckedCell], args: argparse.Namespace) -> int:
    from app.sweep.driver import Driver  # these need Dask, which is an extra
    from app.sweep.running import TABLE, run_sweep

    if args.scheduler is not None:
        connection = cluster.remote(args.scheduler)
    else:
        connection = cluster.local(min(args.processes or cluster.cores(), len(cells)))
    with driving(sweep.out_dir) as locks, ExitStack() as stack, Terminal() as terminal:
        driver = Driver(lambda: stack.enter_context(connection), locks, terminal)
        finished = run_sweep(sweep, cells, driver, terminal, confirm=args.confirm)

    print(f"\nFiles: {sweep.out_dir}")
    if finished.comparison.rankings:
        print(f"The page: {PAGE_FILE}. The table: {TABLE}.parquet")
    print(*finished.comparison.lines, sep="\n")

    failed = {label: one.exit_code for label, one in finished.outcomes.items() if one.exit_code}
    if any(" --" in f" {outcome.detail}" for outcome in finished.outcomes.values()):
        print(FLAGS_ARE_KEYS)
    if any(c.label in failed and c.config.is_custom and not c.config.may_ask for c in sweep.cells):
        print('A class that asks the model must be listed at the top: agents = ["module:Class"].')
    if failed:
        print(f"{len(failed)} of {len(cells)} cells failed. The same command tries them again.")
    elif finished.refused_to_confirm:
        raise InputError("Nothing was confirmed, as some cells are unfinished. Raise their budget.")
    return max(failed.values(), default=0)


def _dry_run(sweep: Sweep, todo: list[CheckedCell]) -> int:
    estimates = {}
    for checked in todo:
        with importable_from(sweep.home, checked.cell.config):
            estimates[checked.cell.label] = estimate(checked.setup)
    rows = [["Dry run", "Decisions", "Calls", "Tokens in", "Tokens out", "Cost"]]
    parts = [(label, [ahead]) for label, ahead in estimates.items()]
    for label, part in [*parts, ("In all", list(estimates.values()))]:
        names = "ticks", "calls", "prompt_tokens", "completion_tokens"
        counts = [f"{sum(getattr(ahead, name) for ahead in part):,}" for name in names]
        unpriced = any(ahead.calls and ahead.cost is None for ahead in part)
        cost = "no price" if unpriced else f"{sum(ahead.cost or 0 for ahead in part):,.2f}"
        rows.append([label, *counts, cost])
    print("", *table_lines(rows, right=range(1, len(rows[0]))), sep="\n")
    print(
        "Tokens are estimated from characters, and a cost needs price_in and price_out. Thinking "
        "and unusable replies add more, and a reply in the cache is free."
    )
    print("Nothing was run. To start, give the same command without --dry-run.")
    return 0
