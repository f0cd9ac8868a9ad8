"""`banknifty paper`: a forward run, its rehearsal, and `paper verify`."""

import argparse
import re
from pathlib import Path

from app.cli.flags import add_flags, given
from app.cli.shared_flags import (
    add_data_flags,
    add_decider_flags,
    add_model_flags,
    add_verdict_flags,
    app_config,
    llm_config,
    verdict_settings,
)
from app.config import OUTPUTS, AppConfig, environment
from app.errors import InputError
from app.paper.session import run_paper
from app.paper.settings import FORWARD, NOTIFY_VARIABLE, PaperSettings
from app.paper.verify import NotVerified, verify
from app.verdict import earlier_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s --data-dir DIR --out-dir DIR (--source NAME | --rehearse) [flags]\n"
        "       %(prog)s verify DIR"
    )
    parser.add_argument(
        "--out-dir", type=Path, default=Path("live"), metavar="DIR", help="default: ./live"
    )
    add_flags(parser, PaperSettings, FORWARD)
    add_flags(parser, AppConfig, OUTPUTS)
    add_data_flags(parser)
    add_decider_flags(parser)
    add_model_flags(parser)
    add_verdict_flags(parser)

    summary = "replay a run's journal, and check its decisions, orders and trades"
    actions = parser.add_subparsers(dest="action", title="checking a run", prog=parser.prog)
    add = actions.add_parser("verify", help=summary, description=summary).add_argument
    add("directory", type=Path, metavar="DIR", help="the run's --out-dir")
    add("--decider", metavar="NAME", help="the run's custom class, which this lets be imported")
    add("--prompts", type=Path, metavar="DIR", help="the folder with the run's fields.py, likewise")
    add(
        "--hash",
        action="append",
        default=[],
        type=_hash,
        help="a hash from a notice, which must be in the journal; repeat it for more",
    )


def run(args: argparse.Namespace) -> int:
    return _verify(args) if args.action == "verify" else _trade(args)


def _trade(args: argparse.Namespace) -> int:
    if args.delay:
        raise InputError("--delay is for `banknifty run`. Here the real thinking time counts.")
    if not (args.notify or args.rehearse):
        args.notify = environment().get(NOTIFY_VARIABLE, "").split()
    settings = PaperSettings(**given(args, PaperSettings))
    verdict = verdict_settings(args, earlier_settings(args.out_dir))
    config = app_config(args, llm=llm_config(args), verdict=verdict)
    if result := run_paper(config, settings, print):
        print(f"\nFiles: {args.out_dir}", *result.lines, sep="\n")
    elif not settings.once:
        print("The run ended before its first decision. To go on, give it a later --end.")
    return 0


def _verify(args: argparse.Namespace) -> int:
    try:
        print(*verify(args.directory, args.decider, args.hash, args.prompts), sep="\n")
    except NotVerified as finding:
        print(f"NOT VERIFIED. {finding}")
        print("Do not rely on this run's results until you have a copy of it that verifies.")
        return 1
    return 0


def _hash(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", digest := text.strip(" ]").lower()):
        raise argparse.ArgumentTypeError("give all 64 letters and digits of the hash")
    return digest
