"""The NIFTY/BANKNIFTY pairs backtest. pandas is imported on first use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from app.pairs.signals import generate_trades

__all__ = ["generate_trades"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from app.pairs import signals

    return getattr(signals, name)
