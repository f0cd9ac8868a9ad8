"""The flags that several commands share: the inputs, the decider, the model and the pricing."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from app.accounting import ContractSource, load_rates
from app.cli.flags import add_flags, given
from app.config import (
    COSTS,
    DECISIONS,
    HOURLY,
    LIMITS,
    MARKET,
    MODEL,
    TRADED,
    VERDICT,
    AppConfig,
    LLMConfig,
    Paths,
    VerdictSettings,
)
from app.dataio.options import CONTRACT_INPUTS, INPUTS, READING, ReadOptions, flag_of, inputs_of
from app.deciders.custom import stated_settings
from app.errors import InputError


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser)
    add_flags(parser, AppConfig, MARKET)
    parser.set_defaults(every=None)  # the decider's class may state it


def add_decider_flags(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, AppConfig, DECISIONS)


def app_config(args: argparse.Namespace, **settings: Any) -> AppConfig:
    """Build a run's settings from whichever of the flags the command has."""
    paths = Paths(**given(args, Paths), files=input_files(args))
    flags: dict[str, Any] = given(args, AppConfig) | {"params": dict(getattr(args, "params", ()))}
    flags |= settings
    if flags.get("every") is None:
        flags["every"] = stated_settings(flags.get("decider")).get("every", HOURLY)
    return AppConfig(paths, read=read_options(args), **flags)


INDEX_INPUTS = ("index_1m", "index_hourly")  # stand for the bars of whichever index is traded
_ABOUT = {
    "index_1m": "in place of the traded index's minute bars, such as DIR/finnifty_1m.*",
    "index_hourly": "the same for its hourly bars",
    "expiries": "a list of expiry dates, for the days to expiry without contract bars",
}


def add_read_flags(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, ReadOptions, READING)


def read_options(args: argparse.Namespace) -> ReadOptions:
    headers: dict[str, tuple[str, ...]] = {}
    for name, header in args.column:
        headers[name] = (*headers.get(name, ()), header)
    options: dict[str, Any] = given(args, ReadOptions) | {"column": headers}
    return ReadOptions(**options)


def add_input_flags(
    parser: argparse.ArgumentParser,
    names: Sequence[str] = (*INPUTS, *INDEX_INPUTS, *CONTRACT_INPUTS),
) -> None:
    group = parser.add_argument_group("inputs")
    group.add_argument(
        "--data-dir",
        type=Path,
        default=Path("data"),
        metavar="DIR",
        help="where inputs are found by name (default: ./data)",
    )
    for name in names:
        help = _ABOUT.get(name, f"a file or folder in place of DIR/{name}.*")
        group.add_argument(flag_of(name), type=Path, metavar="FILE", help=help)
    add_read_flags(parser)


def input_files(args: argparse.Namespace) -> dict[str, Path]:
    """The inputs that were named by a flag. The rest are for `find_input`."""
    traded = inputs_of(getattr(args, "index", None) or "BANKNIFTY")
    names = {name: name for name in (*INPUTS, *CONTRACT_INPUTS)}
    names |= zip(INDEX_INPUTS, traded[:2], strict=True)
    return {name: path for flag, name in names.items() if (path := getattr(args, flag, None))}


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, LLMConfig, MODEL, defaults=False)  # so that the environment's apply


def llm_config(args: argparse.Namespace) -> LLMConfig:
    return LLMConfig.from_env(**given(args, LLMConfig))


_DEFAULT = VerdictSettings()


def add_verdict_flags(parser: argparse.ArgumentParser, *, cutoff: bool = True) -> None:
    groups, leave_out = (COSTS, TRADED, LIMITS, VERDICT), () if cutoff else ("model_cutoff",)
    add_flags(parser, VerdictSettings, *groups, leave_out=leave_out, defaults=False)


def add_contract_file_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags with which a command that prices a stored run finds contract files."""
    add = parser.add_argument_group("contract bars (if the run's record lacks them)").add_argument
    add("--data-dir", type=Path, metavar="DIR", help="where futures_1m and options_1m are found")
    for name in CONTRACT_INPUTS:
        add(flag_of(name), type=Path, metavar="FILE", help="a file or folder of another name")
    add("--calendar", type=Path, metavar="FILE", help="the run's own, if it is not in --data-dir")
    add_read_flags(parser)


def contract_source(args: argparse.Namespace) -> ContractSource | None:
    """The files named by the flags of `add_contract_file_flags`, or None for none."""
    files = {name: path for name in CONTRACT_INPUTS if (path := getattr(args, name))}
    if args.data_dir is None and not files:
        return None
    if args.data_dir and not args.data_dir.is_dir():
        raise InputError(f"--data-dir {args.data_dir} is not a folder. Name the run's data folder.")
    return ContractSource(args.data_dir, files, read_options(args), args.calendar)


def verdict_settings(args: argparse.Namespace, base: VerdictSettings = _DEFAULT) -> VerdictSettings:
    """Start from `base`, and replace each setting that was given as a flag."""
    flags = given(args, VerdictSettings)
    stated = stated_settings(getattr(args, "decider", None)).get("trade")
    if stated and flags.setdefault("trade", stated) == "index" != stated:
        raise InputError(f"{args.decider} states that it trades {stated}s. Leave out --trade.")
    trade = flags.get("trade", base.trade)
    if trade == "basket" and "slippage" in flags:  # its legs may be of every kind
        flags = dict.fromkeys(("future_slippage", "option_slippage"), flags["slippage"]) | flags
    elif trade != "index" and "slippage" in flags and f"{trade}_slippage" not in flags:
        flags[f"{trade}_slippage"] = flags.pop("slippage")  # it is meant for what is traded
    settings = replace(base, **flags)
    if settings.rates is not None:
        load_rates(settings.rates)  # a bad file is refused now, not after hours of model calls
    return settings
