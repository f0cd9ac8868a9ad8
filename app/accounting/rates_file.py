"""A TOML file of rates, read and checked."""

from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from app.errors import InputError
from app.storage import formats
from app.storage.toml import read_toml

BUILT_IN = Path(__file__).with_name("rates.toml")
# Each is followed by an index's name.
LOT, WEEKLY_LOT, STRIKE_STEP = "lot_", "weekly_lot_", "strike_step_"


class Row(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    start: date = Field(alias="from")
    value: float = Field(ge=0, le=1_000_000)
    source: str = ""


class _PercentRow(Row):
    value: float = Field(ge=0, le=100)


class _WholeRow(Row):
    value: float = Field(ge=1, le=1_000_000, multiple_of=1)


def read_rates(path: Path) -> dict[str, list[Row]]:
    """Each item of the file, with its rows in rising order of date."""
    table = read_toml(path, BUILT_IN)
    version = table.pop("format_version", None)
    if type(version) is not int or version < 1:
        line = f"format_version = {formats.RATES.version}"
        raise InputError(f"{path} must start with the line `{line}`.")
    formats.RATES.refuse_newer(path, version)
    return {item: _rows(f"{path}: {item}", item, given) for item, given in table.items()}


def _rows(place: str, item: str, given: Any) -> list[Row]:
    if not isinstance(given, list):
        given = [{"from": date.min, "value": given}]  # a bare number holds for every date
    if not given:
        raise InputError(f"{place} has no rows. Add one, or leave the item out.")
    rows = [_row(f"{place}, row {number}", item, row) for number, row in enumerate(given, 1)]
    for number, (before, row) in enumerate(pairwise(rows), 2):
        if row.start <= before.start:
            raise InputError(f"{place}, row {number}: put the dates in rising order.")
    return rows


def _row(place: str, item: str, given: Any) -> Row:
    model = Row
    if item.endswith("_pct"):
        model = _PercentRow
    elif item.startswith((LOT, STRIKE_STEP)):
        model = _WholeRow
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
    example = "Write a row as { from = 2024-10-01, value = 20 }, with no quotes."
    if first["type"] in ("missing", "extra_forbidden", "model_type"):
        raise InputError(f"{place} needs `from` and `value`, and may have a `source`. {example}")
    rule = first["msg"].removeprefix("Input ")
    raise InputError(f"{place}: `{first['loc'][0]}` {rule}, not {first['input']!r}. {example}")
