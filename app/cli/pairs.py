"""`banknifty pairs` and `banknifty pairs grade TRADES`."""

import argparse
import contextlib
from dataclasses import fields
from pathlib import Path

from app.backtest.period import Period
from app.cli.flags import add_flags
from app.cli.shared_flags import add_input_flags, input_files, read_options, verdict_settings
from app.config import COSTS, VerdictSettings
from app.pairs import summary
from app.pairs.backtest import Backtest
from app.pairs.grader import grade, read_expected, read_trades
from app.pairs.prices import Prices, load_prices
from app.pairs.report import publish
from app.pairs.strategy import FILLS, PairsStrategy

FAILED = 1

_PARAMETERS = {
    "hedge_ratio": "the spread is NIFTY less this times BANKNIFTY",
    "window": "bars in the z-score, and in the warm-up",
    "entry_z": "enter when |z| is above this",
    "exit_z": "exit when |z| is below this",
    "cooldown": "bars to sit out after an exit",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out-dir",
        type=Path,
        default=Path("result-pairs"),
        metavar="DIR",
        help="default: ./result-pairs",
    )
    parser.add_argument("--no-excel", dest="excel", action="store_false", help="write no workbook")
    _add_shared_flags(parser)
    add_flags(parser, VerdictSettings, COSTS, leave_out=("thinking_time",), defaults=False)

    purpose = "score your own trades against ours; exits 1 if they fail"
    actions = parser.add_subparsers(title="in place of a backtest", dest="action")
    grading = actions.add_parser("grade", help=purpose, description=purpose)
    _add_shared_flags(grading)
    for flag in grading._actions:  # or these defaults would undo the flags given before `grade`
        flag.default = argparse.SUPPRESS
    grading.add_argument(
        "trades",
        type=Path,
        metavar="TRADES",
        help="a table with the columns bar, nifty_position and banknifty_position",
    )
    grading.add_argument(
        "--expected", type=Path, metavar="FILE", help="figures to grade against instead, as JSON"
    )


def _add_shared_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("strategy").add_argument
    add(
        "--fill",
        choices=FILLS,
        default="signal-close",
        help="trade at the close of the signal's bar (default), or of the bar after",
    )
    add(
        "--cost-bps",
        type=_basis_points,
        default=0.0,
        metavar="N",
        help="the graded figures pay N basis points of each leg's value an order (default 0)",
    )
    for name, meaning in _PARAMETERS.items():
        default = getattr(PairsStrategy, name)
        add(
            f"--{name.replace('_', '-')}",
            type=type(default),
            default=default,
            metavar="N",
            help=f"{meaning} (default {default:g})",
        )
    add = parser.add_argument_group("period").add_argument
    add("--start", metavar="TIME", help="bar 0 is the first from here on, such as 2024-01-31")
    add("--end", metavar="TIME", help="inclusive, and a date is its whole day")
    add("--calendar", type=Path, metavar="FILE", help="your own table of holidays and hours")
    add_input_flags(parser, ("nifty_1m", "banknifty_1m"))


def _basis_points(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 10_000:
            return float(text)
    raise argparse.ArgumentTypeError("give a number from 0 to 10,000, where 1 is 0.01%")


def run(args: argparse.Namespace) -> int:
    strategy = PairsStrategy(
        **{field.name: getattr(args, field.name) for field in fields(PairsStrategy)}
    )
    return _grade(args, strategy) if args.action else _backtest(args, strategy)


def _backtest(args: argparse.Namespace, strategy: PairsStrategy) -> int:
    settings = verdict_settings(args)
    backtest = Backtest.run(_prices(args, strategy), strategy, args.fill, settings, args.cost_bps)
    metrics = backtest.metrics()
    written = publish(backtest, metrics, args.out_dir, excel=args.excel)
    print(*written, "", *summary.lines(metrics), sep="\n")
    return 0


def _grade(args: argparse.Namespace, strategy: PairsStrategy) -> int:
    expected = read_expected(args.expected, args.fill, args.cost_bps) if args.expected else None
    prices = _prices(args, strategy)
    trades, notes = read_trades(args.trades, len(prices), read_options(args))
    result = grade(trades, prices, strategy, args.fill, args.cost_bps, expected)
    print(*notes, "", *result.lines, sep="\n")
    return 0 if result.passed else FAILED


def _prices(args: argparse.Namespace, strategy: PairsStrategy) -> Prices:
    period = Period.parse(args.start, args.end)
    files, options = input_files(args), read_options(args)
    prices = load_prices(args.data_dir, files, options, period, strategy.window, args.calendar)
    print(*prices.labels, *prices.notes, f"NIFTY and BANKNIFTY: {prices.extent}.", sep="\n")
    return prices
