"""Fields of a settings class -> flags, and the flags that were parsed -> its arguments."""

import argparse
from collections.abc import Callable, Collection
from dataclasses import MISSING, fields
from datetime import date
from functools import partial
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from app.flags import Flag, Group, Settings


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2024-01-31") from None


def whole(least: int, most: int = 10**9) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"give a whole number from {least} to {most:,}")
        return int(text)

    return read


_PARSERS: dict[type, Callable[[str], Any]] = {int: int, float: float, Path: Path, date: day}


def add_flags(
    parser: argparse.ArgumentParser,
    kind: type[Settings],
    *groups: Group,
    leave_out: Collection[str] = (),
    defaults: bool = True,
) -> None:
    """Add these groups' flags. Without `defaults`, one that is not typed is not parsed."""
    for group in groups:
        add = parser.add_argument_group(group.title, group.description).add_argument
        for field in fields(kind):
            flag = field.metadata.get("flag")
            if flag is None or flag.group != group or field.name in leave_out:
                continue
            name = flag.name or ("--no-" if field.default is True else "--") + field.name
            options = _options(flag, field.type, field.default)
            if not defaults:
                options["default"] = argparse.SUPPRESS
            add(name.replace("_", "-"), dest=field.name, **options)


def given(args: argparse.Namespace, kind: type[Settings]) -> dict[str, Any]:
    """The values in `args` for the fields of `kind`."""
    return {field.name: getattr(args, field.name) for field in fields(kind) if field.name in args}


def _options(flag: Flag, hint: Any, default: Any) -> dict[str, Any]:
    """The arguments for argparse's `add_argument`."""
    if isinstance(default, bool):
        action = "store_false" if default else "store_true"
        return {"action": action, "help": f"do not {flag.help}" if default else flag.help}
    options: dict[str, Any] = {
        "default": None if default is MISSING else default,
        "metavar": flag.metavar,
    }
    options["help"] = flag.help.replace("%", "%%")
    if isinstance(default, str | int | float) and "default" not in flag.help:
        options["help"] += f"; default {default}".removesuffix(".0")

    kind = _first_type(hint)
    if get_origin(kind) is Literal:
        options["choices"], kind = get_args(kind), type(get_args(kind)[0])
    options["type"] = partial(_advising, flag.parse) if flag.parse else _PARSERS.get(kind)
    if get_origin(kind) is tuple or "=" in (flag.metavar or ""):
        options |= {"action": "append", "default": []}
    return options


def _first_type(hint: Any) -> Any:
    """Unwrap a hint, so that `Annotated[int, ...] | None` gives int."""
    while get_origin(hint) in (Annotated, Union, UnionType):
        hint = get_args(hint)[0]
    return hint


def _advising(parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text)
    except ValueError as advice:  # argparse would put its own words in place of these
        raise argparse.ArgumentTypeError(str(advice)) from None
