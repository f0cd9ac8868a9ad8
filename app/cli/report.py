"""`banknifty report`: judge a stored run again. It asks no model."""

import argparse
from pathlib import Path
from typing import Any

from app.cli.flags import add_flags, day, given
from app.cli.shared_flags import (
    add_contract_file_flags,
    add_verdict_flags,
    contract_source,
    verdict_settings,
)
from app.config import BILL, fitted_to_run, refuse_steering
from app.dataio.options import flag_of
from app.errors import InputError
from app.results import Run, load_run
from app.verdict import REPORT_FILE, VerdictSettings, earlier_settings, publish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A setting that you leave out stays as it was in the run's last verdict."
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR", help="the --out-dir of a run")
    parser.add_argument(
        "--defaults", action="store_true", help="forget the settings of the last verdict"
    )
    add = parser.add_argument_group("a part of the run (not kept for the next report)").add_argument
    add("--start", type=day, metavar="DATE", help="judge only the trades entered from this day on")
    add("--end", type=day, metavar="DATE", help="judge only the trades entered up to this day")
    add_verdict_flags(parser)
    add_flags(parser, VerdictSettings, BILL, defaults=False)
    add_contract_file_flags(parser)


def run(args: argparse.Namespace) -> int:
    stored, contracts = load_run(args.out_dir), contract_source(args)
    _refuse_idle_flags(given(args, VerdictSettings), stored)
    earlier = VerdictSettings() if args.defaults else earlier_settings(args.out_dir)
    # Fitted first, as --slippage is for what is traded, and a run of baskets has fixed that.
    settings = verdict_settings(args, fitted_to_run(earlier, stored.settings, stored.info.mode))
    verdict = publish(stored, settings, contracts, start=args.start, end=args.end)
    print(f"Report: {args.out_dir / REPORT_FILE}", *verdict.lines, sep="\n")
    return 0


def _refuse_idle_flags(flags: dict[str, Any], run: Run) -> None:
    """Refuse a flag that could change nothing in this run's verdict."""
    refuse_steering(flags, run.settings)
    idle, why = [], "this run asked no model"
    if not run.calls:
        idle = ["price_in", "price_out", "price_cached", "rupees_per_unit"]
        idle += ["thinking_time"] if run.info.baskets else []
    if run.info.baskets and flags.get("trade") == "index":
        idle, why = ["trade"], "this run chose its own contracts"
    for name in idle:
        if name in flags:
            raise InputError(f"{flag_of(name)} can have no effect, as {why}. Leave it out.")
