"""`banknifty run`, which is also `python -m scripts.run_backtest`."""

import argparse
from pathlib import Path

from app.backtest import check_contracts, run_backtest
from app.backtest.dry_run import estimate
from app.backtest.outputs import refuse_other_results
from app.backtest.setup import RunSetup
from app.cli.flags import add_flags, given
from app.cli.progress import Terminal
from app.cli.shared_flags import (
    add_data_flags,
    add_decider_flags,
    add_model_flags,
    add_verdict_flags,
    app_config,
    llm_config,
    verdict_settings,
)
from app.config import OUTPUTS, SPEED, AppConfig, LLMConfig, Paths
from app.dataio.options import CONTRACT_INPUTS, flag_of
from app.dataio.readers import find_input
from app.errors import InputError
from app.verdict import earlier_settings
from app.wording import count

_INTRODUCTION = """\
Run a backtest, or resume it: the same command goes on from where it stopped.

start with these:
  --data-dir DIR        the folder that holds banknifty_1m.csv
  --out-dir DIR         where the report and the checkpoint go
  --model NAME          who decides; with none, a small RSI and MACD rule does
  --base-url URL        the model's server
  --start, --end DATE   the first and the last day, as in 2024-01-31
  --dry-run             count the calls and their cost, and run nothing

example:
  banknifty run --data-dir market --out-dir result/mine \\
    --model qwen3:8b --base-url http://localhost:11434/v1"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--data-dir DIR] [--out-dir DIR] [--model NAME] [more flags]"
    parser.description = _INTRODUCTION
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument_group("the run").add_argument
    add("--out-dir", type=Path, default=Paths.out_dir, metavar="DIR", help="default: ./result")
    add("--ckpt-dir", type=Path, metavar="DIR", help="default: <out-dir>/checkpoint")
    add("--dry-run", action="store_true", help="count calls, tokens and money, and run nothing")
    add_flags(parser, AppConfig, OUTPUTS, SPEED)
    add_data_flags(parser)
    add_decider_flags(parser)
    add_model_flags(parser)
    add_verdict_flags(parser)


def run(args: argparse.Namespace) -> int:
    refuse_other_results(args.out_dir)
    verdict = verdict_settings(args, earlier_settings(args.out_dir))
    config = app_config(args, llm=llm_config(args), verdict=verdict)
    _refuse_idle_flags(args, config)
    _refuse_flags_of_absent_contracts(args, config)
    if args.dry_run:
        return _dry_run(config)

    with Terminal() as terminal:
        result = run_backtest(config, terminal)
    paths = config.paths
    print(f"\nFiles: {paths.out_dir}; logs and checkpoint: {paths.checkpoint}")
    print(*result.lines, sep="\n")
    return 0


def _refuse_idle_flags(args: argparse.Namespace, config: AppConfig) -> None:
    """Refuse a flag for a model where none can be asked. It may still be named, as in .env."""
    names = [*given(args, LLMConfig), "rupees_per_unit"]
    names += ["thinking_time"] if config.baskets else []
    for name in [] if config.may_ask else names:
        if name in args and name not in ("model", "base_url"):
            flag = "--model-price" if name == "model_prices" else flag_of(name)
            raise InputError(f"{flag} is for a model, and this run asks none. Leave it out.")


def _refuse_flags_of_absent_contracts(args: argparse.Namespace, config: AppConfig) -> None:
    """A run on the index is also priced in its futures and options, but only if there are files."""
    for_contracts = ("strike_offset", "min_days_to_expiry", "future_slippage", "option_slippage")
    name = next((name for name in for_contracts if name in args), None)
    files = (config.paths.files.get(n) or find_input(args.data_dir, n) for n in CONTRACT_INPUTS)
    if name and config.verdict.trade == "index" and not any(files):
        raise InputError(f"{flag_of(name)} is for contracts, and this run has none. Leave it out.")


def _dry_run(config: AppConfig) -> int:
    setup = RunSetup.load(config)
    check_contracts(setup)
    ahead, info = estimate(setup), setup.info
    print(*info.labels, *info.notes, *setup.prompt_notes, sep="\n")
    print(f"\nDry run: {ahead.ticks:,} decisions to go, and {ahead.calls:,} model calls.")
    if ahead.calls:
        cost = (
            "give --price-in and --price-out" if ahead.cost is None else f"about {ahead.cost:,.2f}"
        )
        print(f"Tokens: about {ahead.prompt_tokens:,} in and {ahead.completion_tokens:,} out.")
        print(f"Cost: {cost}.")
        print(
            "Tokens are estimated, a little high. Thinking adds more, and each unusable reply adds "
            f"up to {config.llm.reasks} calls."
        )
    if ahead.stored:
        print(f"Left out, as their replies are stored: {count(ahead.stored, 'question')}.")
    return 0
