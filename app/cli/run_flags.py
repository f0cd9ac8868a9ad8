"""The flags that say what a backtest sees and who decides, for `run`, `check` and `audit`."""

import argparse
import contextlib
import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from app.cli.input_flags import add_input_flags, input_files, read_options
from app.config import AppConfig, Paths


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser)
    add = parser.add_argument_group("period and market").add_argument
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
    add(
        "--index",
        default=AppConfig.index,
        metavar="NAME",
        help="what to trade; default %(default)s",
    )
    add("--calendar", type=Path, metavar="FILE", help="your own table of holidays and hours")
    add(
        "--every",
        default=AppConfig.every,
        metavar="15m",
        help="the time between ticks, from 5m to 1h; default 1h",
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
    add(
        "--delay",
        type=int,
        default=AppConfig.delay,
        metavar="MINUTES",
        help="thinking time: a plan takes effect this long after its tick; default %(default)s",
    )
    add(
        "--param",
        dest="params",
        action=_AddParameter,
        default={},
        metavar="NAME=VALUE",
        help="an argument for your decider's class; repeat it for more",
    )
    add(
        "--prompt-edition",
        type=int,
        choices=(1, 2),
        help="1 repeats a run of the first release; default: as the checkpoint or cache, else 2",
    )
    add(
        "--fill-gaps",
        action="store_true",
        help="an entry that a whole bar jumps over fills at that bar's open",
    )
    add(
        "--square-off",
        metavar="HH:MM",
        help="close any position at this time of day, and open none after it",
    )


def app_config(args: argparse.Namespace, **settings: Any) -> AppConfig:
    """From whichever of the flags the command has."""
    places = {name: getattr(args, name) for name in ("out_dir", "ckpt_dir") if name in args}
    flags = {
        field.name: getattr(args, field.name) for field in fields(AppConfig) if field.name in args
    }
    paths = Paths(args.data_dir, files=input_files(args), **places)
    return AppConfig(paths, read=read_options(args), **{**flags, **settings})


class _AddParameter(argparse.Action):
    """A value is read as JSON where it can be, so that numbers and `true` keep their type."""

    def __call__(self, _: Any, args: argparse.Namespace, text: Any, __: Any = None) -> None:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise argparse.ArgumentError(self, f"give NAME=VALUE, as in stop=0.004, not {text!r}")
        with contextlib.suppress(ValueError):
            value = json.loads(value, parse_constant=str)
        args.params = {**args.params, name: value}
