"""`banknifty compare`: runs side by side. It changes nothing in their directories."""

import argparse
from pathlib import Path

from app.cli.verdict_flags import add_cost_flags, verdict_settings
from app.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Every run is priced with the costs given here, whatever its own verdict used."
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="the --out-dir of a run")
    add_cost_flags(parser)


def run(args: argparse.Namespace) -> int:
    from app.results import load_run
    from app.verdict.compare import compare_runs

    settings = verdict_settings(args)
    paths = list({path.resolve(): path for path in args.runs}.values())
    if len(paths) < 2:
        raise InputError("Give at least two different runs to compare.")
    short = len({path.resolve().name for path in paths}) == len(paths)
    runs = {path.resolve().name if short else str(path): load_run(path) for path in paths}
    print(*compare_runs(runs, settings).lines, sep="\n")
    return 0
