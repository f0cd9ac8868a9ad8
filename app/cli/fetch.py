"""`banknifty fetch`: real bars into a data directory."""

import argparse
import re
import shlex
from datetime import date
from pathlib import Path

from app.cli.flag_types import day
from app.dataio import load_calendar
from app.errors import InputError
from app.fetch.indices import fetch_indices
from app.fetch.services import SERVICES, open_service
from app.fetch.source import Source
from app.fetch.stocks import fetch_stocks
from app.indicators_env.loading import known_sectors

FIRST_YEAR = 1990


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="the data directory to fill")
    parser.add_argument(
        "--source",
        choices=SERVICES,
        default="yahoo",
        help="yahoo (default): the last month, with no account; "
        "kite: years, with KITE_API_KEY and KITE_ACCESS_TOKEN; "
        "openalgo: what your broker has, with OPENALGO_API_KEY and OPENALGO_HOST",
    )
    parser.add_argument(
        "--start",
        type=_day_with_bars,
        metavar="DATE",
        help="first day (default: a year before --end; ten years with --stocks)",
    )
    parser.add_argument(
        "--end",
        type=_day_with_bars,
        metavar="DATE",
        help="last day (default: the last finished one)",
    )
    parser.add_argument(
        "--calendar",
        type=Path,
        metavar="FILE",
        help="your own table of holidays and hours (default: DIR/calendar.toml, if any)",
    )
    parser.add_argument(
        "--stocks",
        nargs="*",
        type=_symbol,
        metavar="SYMBOL",
        help="fetch daily stocks for IndicatorsEnv instead (default: those of its sectors)",
    )


def run(args: argparse.Namespace) -> int:
    if args.start and args.end and args.start > args.end:
        raise InputError(f"--start {args.start} is after --end {args.end}. Swap them.")
    source = open_service(args.source, print, load_calendar(args.calendar, args.directory))
    if args.stocks is None:
        fetch_indices(source, args.directory, args.start, args.end)
        next_command = "check"
    elif args.source == "yahoo":
        _stocks(source, args)
        next_command = "env serve"
    else:
        raise InputError("Stocks come from Yahoo, which adjusts for dividends. Drop --source.")
    print(f"Next: banknifty {next_command} --data-dir {shlex.quote(str(args.directory))}")
    return 0


def _stocks(source: Source, args: argparse.Namespace) -> None:
    symbols = args.stocks or list(known_sectors())
    if failures := fetch_stocks(source, args.directory, symbols, args.start, args.end):
        report = "\n  ".join(["These symbols were not fetched:", *failures])
        # Companies merge and change their symbols, so a few of the usual ones may be gone.
        if args.stocks or len(failures) > len(symbols) / 2:
            raise InputError(report)
        print(report)


def _day_with_bars(text: str) -> date:
    if (chosen := day(text)).year < FIRST_YEAR:
        raise argparse.ArgumentTypeError(f"no source has bars before {FIRST_YEAR}")
    return chosen


def _symbol(text: str) -> str:
    symbol = text.upper().removesuffix(".NS")
    if not re.fullmatch(r"[A-Z0-9][A-Z0-9&-]*", symbol):
        raise argparse.ArgumentTypeError(f"{text!r} is not an NSE symbol like HDFCBANK or M&M")
    return symbol
