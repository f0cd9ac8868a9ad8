"""`banknifty paper`: a forward run, its rehearsal, and `paper verify`."""

import argparse
import re
from dataclasses import fields
from pathlib import Path
from typing import get_args

from app.cli.model_flags import add_model_flags, llm_config
from app.cli.run_flags import add_data_flags, add_decider_flags, app_config
from app.cli.verdict_flags import add_verdict_flags, verdict_settings
from app.errors import InputError
from app.paper.session import run_paper
from app.paper.verifier.verify import NotVerified, verify
from app.reporting.words import count
from app.settings.llm import environment
from app.settings.paper import PaperSettings, SourceName
from app.verdict import earlier_settings

NOTIFY_VARIABLE = "BANKNIFTY_NOTIFY"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s --data-dir DIR --out-dir DIR (--source NAME | --rehearse) [flags]\n"
        "       %(prog)s verify DIR"
    )
    add = parser.add_argument_group("the run").add_argument
    add("--out-dir", type=Path, default=Path("live"), metavar="DIR", help="default: ./live")
    add("--source", choices=get_args(SourceName), help="where the bars come from")
    add("--folder", type=Path, metavar="DIR", help="for --source folder; default: --data-dir")
    add("--rss", action="append", default=[], metavar="URL", help="a news feed; repeat it for more")
    add(
        "--notify",
        action="append",
        default=[],
        metavar="URL",
        help=f"send each plan and fill to this Apprise address; default: {NOTIFY_VARIABLE}",
    )
    add(
        "--ask-within",
        type=int,
        metavar="MINUTES",
        help="a tick that cannot be asked this soon is missed; default 5, or 20 with Yahoo",
    )
    add("--once", action="store_true", help="do what is due and exit, for cron")
    add("--rehearse", action="store_true", help="play --data-dir's bars on a simulated clock")
    add("--speed", type=float, metavar="N", help="rehearse at N times real time; default: flat out")
    add("--no-excel", dest="excel", action="store_false", help="write no workbooks")
    add("--no-report", dest="report", action="store_false", help="write no report.html")
    add_data_flags(parser)
    add_decider_flags(parser)
    add_model_flags(parser)
    add_verdict_flags(parser)

    summary = "replay a run's journal, and check its decisions and trades"
    actions = parser.add_subparsers(dest="action", title="checking a run", prog=parser.prog)
    add = actions.add_parser("verify", help=summary, description=summary).add_argument
    add("directory", type=Path, metavar="DIR", help="the run's --out-dir")
    add("--decider", metavar="NAME", help="the run's custom class, which this lets be imported")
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
    if args.prompt_edition == 1:
        raise InputError("--prompt-edition 1 is for backtests that began with it. Leave it out.")
    if not (args.notify or args.rehearse):
        args.notify = environment().get(NOTIFY_VARIABLE, "").split()
    settings = PaperSettings(**{f.name: getattr(args, f.name) for f in fields(PaperSettings)})
    verdict = verdict_settings(args, earlier_settings(args.out_dir))
    config = app_config(args, llm=llm_config(args), verdict=verdict)
    if result := run_paper(config, settings, print):
        print(f"\nFiles: {args.out_dir}", *result.lines, sep="\n")
    return 0


def _verify(args: argparse.Namespace) -> int:
    try:
        found = verify(args.directory, args.decider, tuple(args.hash))
    except NotVerified as finding:
        print(f"NOT VERIFIED. {finding}")
        return 1
    for label in found.labels:
        print(label)
    print(
        f"Verified: the chain of {found.entries:,} entries is whole, and replaying it gives the "
        f"same decisions at {count(found.ticks, 'tick')} ({found.missed:,} missed) and the same "
        f"{count(found.trades, 'trade')}.\nLatest hash: {found.hash}"
    )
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
