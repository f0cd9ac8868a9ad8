"""A setting is declared once, as a field. Its flag and its help are made from that."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Flag:
    group: "Group"
    help: str
    metavar: str | None
    name: str | None
    parse: Callable[[str], Any] | None


@dataclass(frozen=True)
class Group:
    """Flags that `--help` lists under one title, and that a command takes together."""

    title: str
    description: str | None = None

    def flag(
        self,
        default: Any,
        help: str,
        metavar: str | None = None,
        *,
        name: str | None = None,
        parse: Callable[[str], Any] | None = None,
        **options: Any,
    ) -> Any:
        """A dataclass field that is also a flag, as in `lots: int = COSTS.flag(1, "lots", "N")`.

        The field's type decides what the flag takes. A bool is a switch, named --no-... if it is
        on by default. A Literal gives choices. A tuple's flag may be repeated.

        Args:
            default: `--help` shows it, unless `help` has the word "default" itself.
            help: what the setting does. For a --no-... switch, "do not" is put before it.
            metavar: what stands for the value. One like NAME=VALUE may be repeated too.
            name: the flag, where it is not the field's name.
            parse: turns the flag's text into the value, or raises ValueError with advice.
            options: passed to `dataclasses.field`.
        """
        options |= {"default_factory": dict} if default == {} else {"default": default}
        flag = Flag(self, help, metavar, name, parse)
        return dataclasses.field(metadata={"flag": flag}, **options)
