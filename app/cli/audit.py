"""`banknifty audit`. Exits 1 when it finds a leak."""

import argparse
from pathlib import Path

from app.audit import Finding, audit, save_audit, times_of_day, usual_samples
from app.backtest.setup import RunSetup
from app.cli.flags import whole
from app.cli.shared_flags import (
    add_data_flags,
    add_decider_flags,
    add_verdict_flags,
    app_config,
    verdict_settings,
)
from app.config import LLMConfig
from app.dataio import FileShowsFuture
from app.errors import InputError
from app.results import read_record
from app.skill.questions import prompt_lines
from app.verdict import VerdictSettings, earlier_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "No model is asked: a stand-in answers the real prompts."
    parser.add_argument(
        "--samples",
        type=whole(1),
        metavar="N",
        help="decisions to test; by default one for each time of day, from 40 to 80",
    )
    parser.add_argument(
        "--out-dir",
        type=Path,
        default=argparse.SUPPRESS,
        metavar="DIR",
        help="store the result with this run, for its report; give the run's flags too",
    )
    add_data_flags(parser)
    add_decider_flags(parser)
    add_verdict_flags(parser)


def run(args: argparse.Namespace) -> int:
    try:
        setup = _setup(args)
    except FileShowsFuture as leak:  # a run refuses such a file, and here it is the finding
        return _print_findings([Finding("FAIL", str(leak))])
    if setup.data.synthetic:
        print("Synthetic data: not a real market.")
    print(*setup.data.warnings, *setup.data.notes, "", sep="\n")
    samples = args.samples or usual_samples(setup.ticks)
    if samples < (times := times_of_day(setup.ticks)):
        print(f"Testing {samples} of the {times} times of day. --samples {times} tests them all.")
    findings = audit(setup, samples, {"questions of `banknifty skill`": prompt_lines})
    exit_code = _print_findings(findings)
    if "out_dir" in args:
        save_audit(args.out_dir, setup, samples, findings)
        print(f"Stored with the run. `banknifty report {args.out_dir}` puts it in the report.")
    elif exit_code == 0:
        print("Next, give the same flags to `banknifty run`. With --dry-run, it costs nothing.")
    return exit_code


def _setup(args: argparse.Namespace) -> RunSetup:
    record = read_record(args.out_dir) if "out_dir" in args else None
    verdict = verdict_settings(
        args, earlier_settings(args.out_dir) if record else VerdictSettings()
    )
    ran_a_model = record and record.info.decider == "model"
    by_a_model = args.blind or args.prompts or verdict.trade == "basket" or ran_a_model
    decider = args.decider or ("model" if by_a_model else "rules")
    config = app_config(args, llm=LLMConfig(model="stand-in"), decider=decider, verdict=verdict)
    setup = RunSetup.load(config)
    if record and record.info.inputs_digest != setup.inputs_digest:
        raise InputError(
            f"{args.out_dir} holds a run of other inputs, so this audit would say nothing of it. "
            "Give the data, period, decider and prompt flags that the run had, or leave out "
            "--out-dir."
        )
    return setup


def _print_findings(findings: list[Finding]) -> int:
    """Print the findings and the answer, and return the exit code."""
    for outcome, text in findings:
        print(f"{outcome:<7}{text}")
    outcomes = {finding.outcome for finding in findings}
    if "FAIL" in outcomes:
        print("\nThe audit failed. Do not trust results from these inputs until that is put right.")
        return 1
    doubt = ", apart from what it could not check" if "unsure" in outcomes else ""
    print(f"\nThe audit passed{doubt}: no decision saw data from after its own time.")
    return 0
