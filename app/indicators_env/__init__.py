"""IndicatorsEnv: of three stocks in one sector, pick the one that will lead or lag the others."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from app.indicators_env.env import IndicatorsEnv
    from app.indicators_env.grader import grade
    from app.indicators_env.loading import load_market
    from app.indicators_env.synthetic import synthetic_market

__all__ = ["IndicatorsEnv", "grade", "load_market", "synthetic_market"]

_HOMES = {
    "IndicatorsEnv": "env",
    "grade": "grader",
    "load_market": "loading",
    "synthetic_market": "synthetic",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` does not wait for pandas."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
