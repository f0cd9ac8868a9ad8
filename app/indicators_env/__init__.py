"""IndicatorsEnv: of three stocks in one sector, pick the one that will lead or lag the others."""

from app.indicators_env.env import IndicatorsEnv
from app.indicators_env.loading import load_market, synthetic_market
from app.indicators_env.tasks import grade

__all__ = ["IndicatorsEnv", "grade", "load_market", "synthetic_market"]
