"""Tables of the result against each numeric parameter, and against two of them together."""

from dataclasses import dataclass
from statistics import median

import numpy as np

from app.findings.ranking import RankedRun, Ranking

_MOST_VALUES = 16  # of one parameter; more are shown as ranges


@dataclass(frozen=True)
class Runs:
    """The runs that share a value, or a pair of values."""

    rows: list[RankedRun]

    @property
    def median(self) -> float:
        return median(row.net for row in self.rows)


@dataclass(frozen=True)
class HeatMap:
    down: str  # a parameter's name
    across: str
    columns: list[str]
    rows: dict[str, list[Runs]]
    largest: float  # the size of the median that gets the strongest colour


def strips(ranking: Ranking) -> dict[str, dict[str, Runs]]:
    """Group the runs by their value of each numeric parameter that varies."""
    values: dict[str, list[tuple[float, RankedRun]]] = {}
    for row in ranking.rows:
        for name, value in row.entry.parameters.items():
            if isinstance(value, int | float) and not isinstance(value, bool):
                values.setdefault(name, []).append((value, row))
    by_value = {name: _by_value(pairs) for name, pairs in values.items()}
    return {name: groups for name, groups in by_value.items() if len(groups) > 1}


def heat_map(ranking: Ranking) -> HeatMap | None:
    """Map the two parameters that meet in the most pairs of values, if any two vary apart."""
    varied = strips(ranking)
    maps = [
        _crossed(down, varied[down], across, varied[across])
        for down in varied
        for across in varied
        # A phone has more room for rows than for columns.
        if (len(varied[down]), across) > (len(varied[across]), down)
    ]
    apart = [one for one in maps if _filled(one) > len(one.rows)]
    return max(apart, key=_filled, default=None)


def _by_value(pairs: list[tuple[float, RankedRun]]) -> dict[str, Runs]:
    distinct = sorted({value for value, _ in pairs})
    groups = {}
    for part in np.array_split(distinct, min(len(distinct), _MOST_VALUES)):
        label = f"{part[0]:.10g}" if len(part) == 1 else f"{part[0]:.10g} to {part[-1]:.10g}"
        groups[label] = Runs([row for value, row in pairs if part[0] <= value <= part[-1]])
    return groups


def _crossed(down: str, rows: dict[str, Runs], across: str, columns: dict[str, Runs]) -> HeatMap:
    names = [{row.name for row in runs.rows} for runs in columns.values()]
    grid = {
        label: [Runs([row for row in runs.rows if row.name in column]) for column in names]
        for label, runs in rows.items()
    }
    sizes = [abs(runs.median) for line in grid.values() for runs in line if runs.rows]
    return HeatMap(down, across, [*columns], grid, max(sizes, default=0.0) or 1.0)


def _filled(heat: HeatMap) -> int:
    return sum(bool(runs.rows) for line in heat.rows.values() for runs in line)
