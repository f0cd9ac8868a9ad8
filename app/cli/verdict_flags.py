"""The flags that say how a run is priced and judged, for every command that does so."""

import argparse
from dataclasses import replace
from pathlib import Path

from app.accounting import ContractSource, load_rates
from app.cli.flags import add_flags, given
from app.cli.input_flags import add_read_flags, read_options
from app.deciders.custom import stated_settings
from app.errors import InputError
from app.settings.reading import CONTRACT_INPUTS, flag_of
from app.settings.verdict import COSTS, LIMITS, TRADED, VERDICT, VerdictSettings

_DEFAULT = VerdictSettings()


def add_verdict_flags(parser: argparse.ArgumentParser, *, cutoff: bool = True) -> None:
    groups, leave_out = (COSTS, TRADED, LIMITS, VERDICT), () if cutoff else ("model_cutoff",)
    add_flags(parser, VerdictSettings, *groups, leave_out=leave_out, defaults=False)


def add_contract_file_flags(parser: argparse.ArgumentParser) -> None:
    """For the commands that price a stored run, and so have no other input."""
    add = parser.add_argument_group("contract bars (if the run's record lacks them)").add_argument
    add("--data-dir", type=Path, metavar="DIR", help="where futures_1m and options_1m are found")
    for name in CONTRACT_INPUTS:
        add(flag_of(name), type=Path, metavar="FILE", help="a file or folder of another name")
    add_read_flags(parser)


def contract_source(args: argparse.Namespace) -> ContractSource | None:
    """The files named by the flags of `add_contract_file_flags`, or None for none."""
    files = {name: path for name in CONTRACT_INPUTS if (path := getattr(args, name))}
    if args.data_dir is None and not files:
        return None
    if args.data_dir and not args.data_dir.is_dir():
        raise InputError(f"--data-dir {args.data_dir} is not a folder. Name the run's data folder.")
    return ContractSource(args.data_dir, files, read_options(args))


def verdict_settings(args: argparse.Namespace, base: VerdictSettings = _DEFAULT) -> VerdictSettings:
    """`base`, with each setting that was given as a flag replaced."""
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
