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
from app.wording import count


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
    return 0


def _verify(args: argparse.Namespace) -> int:
    try:
        found = verify(args.directory, args.decider, tuple(args.hash), args.prompts)
    except NotVerified as finding:
        print(f"NOT VERIFIED. {finding}")
        return 1
    for label in found.labels:
        print(label)
    print(
        f"Verified: the hashes of all {found.entries:,} entries hold, and replaying them gives "
        f"{count(found.ticks, 'decision')} ({found.missed:,} missed), "
        f"{count(found.trades, 'trade')} and {count(found.orders, 'order')}.",
        found.caveat or "All are as the run recorded them.",
    )
    print(f"Latest hash: {found.hash}")
    for digest, at in found.witnessed.items():
        print(f"{digest[:12]} is the entry of {at:%Y-%m-%d %H:%M:%S}. Was its notice sent then?")
    if not found.witnessed:
        print(
            "This shows that the record is consistent, not when it was made. For that, pass "
            "--hash with the hash from a notice whose time you trust."
        )
    return 0


def _hash(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", digest := text.strip(" ]").lower()):
        raise argparse.ArgumentTypeError("give all 64 letters and digits of the hash")
    return digest
