"""The NIFTY/BANKNIFTY pairs backtest."""

from app.pairs.strategy import generate_trades

__all__ = ["generate_trades"]
