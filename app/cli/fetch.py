"""`banknifty fetch`: real bars into a data directory."""

import argparse
import re
import shlex
from datetime import date
from pathlib import Path

from app.cli.flags import day, whole
from app.cli.progress import counting
from app.dataio import load_calendar
from app.errors import InputError
from app.fetch.contracts import ExpiredContracts
from app.fetch.indices import fetch_indices, minute_span
from app.fetch.services import SERVICES
from app.fetch.source import Source
from app.fetch.stocks import fetch_stocks
from app.fetch.upstox import Upstox
from app.indicators_env.loading import known_sectors
from app.models.instruments import index_named

FIRST_YEAR = 1990
STRIKES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="the data directory to fill")
    parser.add_argument(
        "--source",
        choices=SERVICES,
        help="upstox (default): since 2022, with no account, or with UPSTOX_ACCESS_TOKEN; "
        "yahoo: the last month, with no account; "
        "kite: years, with KITE_API_KEY and KITE_ACCESS_TOKEN; "
        "openalgo: what your broker has, with OPENALGO_API_KEY and OPENALGO_HOST",
    )
    parser.add_argument(
        "--index", type=_index, metavar="NAME", help="the index to fetch (default: BANKNIFTY)"
    )
    parser.add_argument(
        "--contracts",
        action="store_true",
        help="also fetch its expired futures and options from Upstox, with UPSTOX_ACCESS_TOKEN",
    )
    parser.add_argument(
        "--strikes",
        type=whole(1, 1000),
        metavar="N",
        help=f"with --contracts, the strikes on each side of the money (default: {STRIKES})",
    )
    parser.add_argument(
        "--start",
        type=_day_with_bars,
        metavar="DATE",
        help="first day (default: all that Upstox or Yahoo has; a year from another source; "
        "ten years with --stocks)",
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
    service = args.source or ("upstox" if args.stocks is None else "yahoo")
    _refuse_conflicts(args, service)
    source = SERVICES[service](print, load_calendar(args.calendar, args.directory))
    folder = f"--data-dir {shlex.quote(str(args.directory))}"
    if args.stocks is None:
        _index_and_contracts(source, args, folder)
    else:
        _stocks(source, args)
        print(f"Next, to serve these stocks to an agent: banknifty env serve {folder}")
    return 0


def _refuse_conflicts(args: argparse.Namespace, source: str) -> None:
    if args.start and args.end and args.start > args.end:
        raise InputError(f"--start {args.start} is after --end {args.end}. Swap them.")
    if args.stocks is not None and (args.index or args.contracts):
        raise InputError("--stocks fetches only stocks. Leave out --index and --contracts.")
    if args.stocks is not None and source != "yahoo":
        raise InputError("Stocks come from Yahoo, which adjusts for dividends. Drop --source.")
    if args.contracts and source != "upstox":
        raise InputError("Expired contracts come from Upstox. Drop --source.")
    if args.strikes and not args.contracts:
        raise InputError("--strikes goes with --contracts.")


def _index_and_contracts(source: Source, args: argparse.Namespace, folder: str) -> None:
    index = args.index or "BANKNIFTY"
    source.require_index(index)
    span, contracts = minute_span(source, args.start, args.end), None
    if args.contracts and isinstance(source, Upstox):
        contracts = ExpiredContracts(source, args.directory, index)
    fetch_indices(source, args.directory, index, *span, counting)
    flags = folder if index == "BANKNIFTY" else f"{folder} --index {index}"
    if contracts:
        first, last = contracts.fetch(*span, args.strikes or STRIKES, counting)
        flags += f" --trade option --start {first} --end {last}"
        print(f"Next, to price a run in these options: banknifty run {flags}")
    else:
        print(f"Next, to test a model on these bars: banknifty skill {flags}")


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


def _index(text: str) -> str:
    if not (name := index_named(text)):
        raise argparse.ArgumentTypeError("give a name, such as NIFTY or SENSEX")
    return name


def _symbol(text: str) -> str:
    symbol = text.upper().removesuffix(".NS")
    if not re.fullmatch(r"[A-Z0-9][A-Z0-9&-]*", symbol):
        raise argparse.ArgumentTypeError(f"{text!r} is not an NSE symbol like HDFCBANK or M&M")
    return symbol
