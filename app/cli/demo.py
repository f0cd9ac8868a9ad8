"""`banknifty demo`: a recorded model's run and skill test, with no server."""

import argparse
from pathlib import Path

from app.cli.progress import Terminal
from app.demo import SKILL_DIR, run_demo
from app.skill.page import PAGE_FILE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It needs no key, server or download."
    parser.add_argument(
        "--out-dir",
        type=Path,
        default=Path("result/demo"),
        metavar="DIR",
        help="default: %(default)s",
    )


def run(args: argparse.Namespace) -> int:
    with Terminal() as terminal:
        verdict, skill = run_demo(args.out_dir, terminal)
    print(f"\nOpen {args.out_dir / SKILL_DIR / PAGE_FILE} for this model's recorded skill test:")
    print(f"  {skill.sentence}")
    print(f"\nOpen {args.out_dir / 'report.html'} for each trade's chart, prompts and reasons.")
    print(*verdict.lines, sep="\n")
    return 0
