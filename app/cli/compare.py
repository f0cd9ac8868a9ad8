"""`banknifty compare`: runs side by side. It changes nothing in their directories."""

import argparse
from dataclasses import replace
from pathlib import Path

from app.cli.shared_flags import (
    add_contract_file_flags,
    add_verdict_flags,
    contract_source,
    verdict_settings,
)
from app.errors import InputError
from app.findings.ranking import Entry, rank
from app.findings.standing import read_standing
from app.reporting.comparison_page import PAGE_FILE
from app.results import Run, load_run
from app.verdict import VerdictSettings, earlier_settings
from app.verdict.compare import Comparison, refuse_other_page, write_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Every run is priced with the flags given here, whatever its own verdict used."
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="the --out-dir of a run")
    parser.add_argument(
        "--out-dir", type=Path, metavar="DIR", help="write a page there, with a report on each run"
    )
    add_verdict_flags(parser, cutoff=False)
    add_contract_file_flags(parser)


def run(args: argparse.Namespace) -> int:
    contracts = contract_source(args)
    paths = list({path.resolve(): path for path in args.runs}.values())
    if len(paths) < 2:
        raise InputError("Give at least two different runs to compare.")
    if args.out_dir:
        refuse_other_page(args.out_dir)
    short = len({path.resolve().name for path in paths}) == len(paths)
    entries = []
    for path in paths:
        name, stored = path.resolve().name if short else str(path), load_run(path)
        entries.append(Entry.of(name, stored, _settings_for(stored, args), contracts))
    tried = max(_variants_behind(paths), *(entry.metrics.tried for entry in entries))
    comparison = Comparison(rank(entries, tried))
    if args.out_dir:
        write_folder(args.out_dir, comparison, contracts)
        print(f"The page: {args.out_dir / PAGE_FILE}")
    print(*comparison.lines, sep="\n")
    return 0


def _variants_behind(runs: list[Path]) -> int:
    """Count all the variants of each sweep that one of these runs was picked out of."""
    standings = {path.resolve().parent: one for path in runs if (one := read_standing(path))}
    return sum(standing.tried for standing in standings.values())


def _settings_for(run: Run, args: argparse.Namespace) -> VerdictSettings:
    """Keep the run's own model cutoff, thinking time and count of tries, which are not prices."""
    own = earlier_settings(run.out_dir)
    # --slippage is for what is traded, and a run of baskets has fixed that.
    settings = verdict_settings(
        args, VerdictSettings(trade="basket" if run.info.baskets else "index")
    )
    return replace(
        settings,
        model_cutoff=own.model_cutoff,
        thinking_time=settings.thinking_time or own.thinking_time,
        tried=max(settings.tried, own.tried),
    )
