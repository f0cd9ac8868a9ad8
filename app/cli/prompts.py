"""`banknifty prompts DIR`"""

import argparse
from pathlib import Path

from app.errors import InputError
from app.prompts import BASKET, SKILL, built_in
from app.storage.files import write_atomic


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR")


def run(args: argparse.Namespace) -> int:
    templates = built_in() | built_in(BASKET) | built_in(SKILL)
    copies = {args.directory / ours.name: ours.read_bytes() for ours in templates.values()}
    for path, text in copies.items():
        if path.exists() and path.read_bytes() != text:
            raise InputError(
                f"{path} differs from ours. Name a new directory, or delete that file."
            )
    args.directory.mkdir(parents=True, exist_ok=True)
    for path, text in sorted(copies.items()):
        write_atomic(path, text)
        print(path)
    print(
        f"Edit them, then pass --prompts {args.directory} to `banknifty run` or `banknifty skill`."
    )
    return 0
