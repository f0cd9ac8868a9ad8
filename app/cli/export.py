"""`banknifty export`: write a stored run's workbooks and report again."""

import argparse
from pathlib import Path

from app.backtest.outputs import write_mirrors
from app.errors import InputError
from app.results import load_run
from app.verdict import earlier_settings, publish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", type=Path, nargs="?", metavar="OUT_DIR")
    parser.add_argument("--out-dir", type=Path, metavar="DIR", help="the same as OUT_DIR")
    parser.add_argument("--ckpt-dir", type=Path, metavar="DIR", help="if the checkpoint has moved")


def run(args: argparse.Namespace) -> int:
    if not (out_dir := args.run_dir or args.out_dir):
        raise InputError("Name the run to export: `banknifty export OUT_DIR`.")
    stored = load_run(out_dir, args.ckpt_dir)
    notes = write_mirrors(stored)
    # The trades and the verdict too, so that no file is left behind the others.
    verdict = publish(stored, earlier_settings(out_dir))
    print(*notes, f"Files: {out_dir}", *verdict.lines, sep="\n")
    return 0
