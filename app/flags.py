"""How a setting is declared: once, as a field, from which its check, flag and help are made."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar

from pydantic import ConfigDict, Field, ValidationError, model_validator

from app.errors import SettingError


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


CHECKED = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def broken_rule(error: ValidationError) -> str:
    """The end of a sentence that starts with the setting's name: "should be a valid integer"."""
    return error.errors()[0]["msg"].removeprefix("Input ").removeprefix("Value error, ")


class Settings:
    """The base of each `pydantic.dataclasses.dataclass` whose fields are named as flags are."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        """Make `help(cls)` describe each argument in the words of its flag."""
        declared = {**getattr(cls, "__dataclass_fields__", {}), **vars(cls)}
        members = {name: getattr(value, "metadata", {}) for name, value in declared.items()}
        helps = [f"    {name}: {of['flag'].help}" for name, of in members.items() if "flag" in of]
        if helps:
            cls.__doc__ = "\n".join([inspect.cleandoc(cls.__doc__ or ""), "", "Args:", *helps])

    @model_validator(mode="wrap")
    @classmethod
    def _name_the_flag(cls, values: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(values)
        except ValidationError as error:
            first, rule = error.errors()[0], broken_rule(error)
        place = first["loc"][0]  # a number for a positional argument
        in_order = sorted(fields(cls), key=lambda field: field.kw_only is True)
        known = {key: field for at, field in enumerate(in_order) for key in (at, field.name)}
        if place not in known:
            raise TypeError(f"{cls.__name__} takes no argument {place}")
        # A field that is kept out of repr() may hold a secret.
        given = f", not {first['input']!r}" if known[place].repr else ""
        raise SettingError(known[place].name, f"{rule}{given}.")
