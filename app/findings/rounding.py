"""Rounding that keeps sums true, so that a reader who adds up a column gets its total."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from app.market.session import Floats


class Waterfall(NamedTuple):
    gross: float
    costs: dict[str, float]  # the largest first
    net: float

    @property
    def all_costs(self) -> float:
        return self.gross - self.net


def rounded(amounts: ArrayLike, places: int = 0) -> Floats:
    """Halves go away from zero, as they do where an amount is written out."""
    scaled = np.asarray(amounts, float) * 10**places
    return np.asarray(np.trunc(scaled + np.copysign(0.5, scaled)) / 10**places + 0.0)


def remainder(total: float, part: float) -> float:
    """What is left of `total` without `part`, in whole rupees that add up as they are shown."""
    return float(rounded(total) - rounded(part))


def rounded_parts(parts: Sequence[float], total: float, places: int = 0) -> list[float]:
    """`parts`, rounded so that they add up to `total` as it is rounded.

    What plain rounding leaves over goes to the parts that it moved furthest. A zero stays zero.
    """
    exact = np.asarray(parts, float) * 10**places
    whole = rounded(exact)
    left_over = int(rounded(total * 10**places) - whole.sum())
    movable = np.flatnonzero(exact)
    for _ in range(abs(left_over) if len(movable) else 0):
        furthest = movable[np.argmax((exact - whole)[movable] * left_over)]
        whole[furthest] += np.sign(left_over)
    return list((whole / 10**places).tolist())


def waterfall(gross: float, costs: Mapping[str, float], net: float, places: int = 0) -> Waterfall:
    """Gross and net are rounded as everywhere else, and the costs make up the difference."""
    gross, net = rounded([gross, net], places).tolist()
    names = sorted(costs, key=lambda name: -costs[name])
    amounts = rounded_parts([costs[name] for name in names], gross - net, places)
    return Waterfall(gross, dict(zip(names, amounts, strict=True)), net)
