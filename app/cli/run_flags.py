"""The flags that say what a backtest sees and who decides, for `run`, `check` and `audit`."""

import argparse
from typing import Any

from app.cli.flags import add_flags, given
from app.cli.input_flags import add_input_flags, input_files, read_options
from app.config import DECISIONS, HOURLY, MARKET, AppConfig, Paths
from app.deciders.custom import stated_settings


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser)
    add_flags(parser, AppConfig, MARKET)
    parser.set_defaults(every=None)  # the decider's class may state it


def add_decider_flags(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, AppConfig, DECISIONS)


def app_config(args: argparse.Namespace, **settings: Any) -> AppConfig:
    """From whichever of the flags the command has."""
    paths = Paths(**given(args, Paths), files=input_files(args))
    flags: dict[str, Any] = given(args, AppConfig) | {"params": dict(getattr(args, "params", ()))}
    flags |= settings
    if flags.get("every") is None:
        flags["every"] = stated_settings(flags.get("decider")).get("every", HOURLY)
    return AppConfig(paths, read=read_options(args), **flags)
