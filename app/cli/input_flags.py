"""The flags that say where the inputs are, and how to read one that could be read two ways."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from app.cli.flags import add_flags, given
from app.settings.reading import CONTRACT_INPUTS, INPUTS, READING, ReadOptions, flag_of, inputs_of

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
