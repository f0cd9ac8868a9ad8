"""The strategy's parameters and limits. Importing this module does not import pandas."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from app.errors import InputError

LEGS = ("nifty_position", "banknifty_position")
SIDES = {1: "long spread", 0: "flat", -1: "short spread"}  # by the NIFTY leg
EXPOSURE_LIMIT = 0.80

# How many bars after its signal's close an order is filled.
FILLS = {"signal-close": 0, "next-close": 1}


@dataclass(frozen=True)
class Strategy:
    hedge_ratio: float = 0.35  # shapes the spread only; each leg is always one unit
    window: int = 60
    entry_z: float = 2.0
    exit_z: float = 0.5
    cooldown: int = 30

    def __post_init__(self) -> None:
        for name, least in (("window", 2), ("cooldown", 0)):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
                raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")
        for name in ("hedge_ratio", "entry_z", "exit_z"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
                raise InputError(f"{name} must be a number from 0 up, not {value!r}.")
        if self.exit_z > self.entry_z:
            raise InputError(
                f"exit_z {self.exit_z:g} is above entry_z {self.entry_z:g}, so a position would "
                "be past its exit when it is opened. Lower exit_z."
            )
