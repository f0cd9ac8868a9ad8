"""The flags that say what a backtest sees and who decides, for `run`, `check` and `audit`."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from app.cli.input_flags import add_input_flags, input_files, read_options
from app.config import AppConfig, Paths


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser)
    add = parser.add_argument_group("period").add_argument
    add("--start", metavar="TIME", help='2024-01-31 or "2024-01-31 10:15"; default: the first bar')
    add(
        "--end",
        metavar="TIME",
        help="inclusive, and a date is its whole day; default: the last bar",
    )
    add(
        "--hourly-labels",
        choices=("start", "end"),
        help="whether an hourly row's time is its start or its end; default: find out",
    )


def add_decider_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("decisions").add_argument
    add(
        "--decider",
        metavar="NAME",
        help="model, rules or package.module:Class; default: model if one is named, else rules",
    )
    add("--prompts", type=Path, metavar="DIR", help="your own templates: see `banknifty prompts`")
    add(
        "--text-budget",
        type=int,
        default=AppConfig.text_budget,
        metavar="CHARS",
        help="for each of news, sentiment and transcript in a prompt; default %(default)s",
    )
    add("--blind", action="store_true", help="hide dates, price levels and text from the model")
    add("--independent-days", action="store_true", help="flatten and forget at each close")


def app_config(args: argparse.Namespace, **settings: Any) -> AppConfig:
    """From whichever of the flags the command has."""
    places = {name: getattr(args, name) for name in ("out_dir", "ckpt_dir") if name in args}
    flags = {
        field.name: getattr(args, field.name) for field in fields(AppConfig) if field.name in args
    }
    paths = Paths(args.data_dir, files=input_files(args), **places)
    return AppConfig(paths, read=read_options(args), **{**flags, **settings})
