"""A run's standing among the variants that it was compared with."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from app.errors import InputError
from app.storage.files import write_json
from app.storage.formats import Format

STANDING_FILE = "standing.json"
_FORMAT = Format(1, error=InputError)

Test = Literal["p_profit", "p_value"]


@dataclass(frozen=True)
class Standing:
    """A run's corrections from a comparison, so that its verdict claims no more than the table.

    A sweep keeps one in each cell's directory, where every later verdict finds it.
    """

    title: str  # the run's name in the table
    tried: int  # the variants that were tried, counting this one
    page: str = ""  # the table's page, as a link from the run's report
    sentence: str = ""  # what that page leads with
    # For each test, the table's p-value before and after its correction.
    tests: dict[Test, tuple[float, float]] = field(default_factory=dict)

    def corrected(self, test: Test, p: float, tried: int = 1) -> float:
        """Correct the run's own `p` for the table's variants, or for `tried` if that is more."""
        if test not in self.tests:
            return min(p * max(self.tried, tried), 1.0)
        before, after = self.tests[test]
        if p > before:  # it has been priced again, with a weaker result
            after *= p / before
        return min(after + p * max(tried - self.tried, 0), 1.0)

    def save(self, out_dir: Path) -> None:
        out_dir.mkdir(parents=True, exist_ok=True)
        write_json(out_dir / STANDING_FILE, {"format_version": _FORMAT.version, **asdict(self)})


def read_standing(out_dir: Path) -> Standing | None:
    """Read a cell's standing. A run that is no cell of a sweep has none."""
    path = out_dir / STANDING_FILE
    if not path.is_file():
        return None
    try:
        document = _FORMAT.upgraded(path, json.loads(path.read_bytes()))
        return TypeAdapter(Standing).validate_python(document)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Run its sweep again, which rewrites it.") from None
