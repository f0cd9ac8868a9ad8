"""`banknifty sample DIR`: write synthetic data to try the program on."""

import argparse
import shlex
from pathlib import Path

from app.sample import FIRST_DAY, LAST_DAY, write_sample


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--contracts",
        action="store_true",
        help="also write synthetic futures and options, to try --trade on",
    )


def run(args: argparse.Namespace) -> int:
    written = write_sample(args.directory, args.contracts)
    print(f"Synthetic data, not a real market, from {FIRST_DAY} to {LAST_DAY}:")
    for path in written:
        print(f"  {path}")
    folder = shlex.quote(str(args.directory))
    print(f"Try it with `banknifty run --data-dir {folder} --decider rules`, which needs no model.")
    return 0
