"""IndicatorsEnv for Gymnasium: arrays in place of JSON."""

from datetime import date
from typing import Any, ClassVar

import gymnasium
import numpy as np
from numpy.typing import NDArray

from app.errors import InputError
from app.indicators_env.env import IndicatorsEnv, Observation
from app.indicators_env.market import StockMarket
from app.indicators_env.tasks import PASS

_DIRECTIONS = ("Bullish", "Bearish", PASS)
_LEVELS = 10
_BOUND = 10.0
_PER_STOCK = 20


class IndicatorsGym(gymnasium.Env[NDArray[np.float32], NDArray[np.int64]]):
    """An action is [stock 0-2, direction 0-2 (Bullish, Bearish, pass), conviction in tenths].

    The arguments are those of `IndicatorsEnv` and of its `reset`.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(
        self,
        market: StockMarket,
        task: str = "medium",
        *,
        start_date: date | str | None = None,
        end_date: date | str | None = None,
    ) -> None:
        self._env = IndicatorsEnv(market, task)
        self._dates = {"start_date": start_date, "end_date": end_date}
        self._offer: list[str] = []
        self.action_space = gymnasium.spaces.MultiDiscrete([3, len(_DIRECTIONS), _LEVELS + 1])
        self.observation_space = gymnasium.spaces.Box(-_BOUND, _BOUND, (3 * _PER_STOCK + 3,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """`options` may hold `task`, `start_date` and `end_date`."""
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(2**32))
        observation, info = self._env.reset(seed, **{**self._dates, **(options or {})})
        self._offer = observation["available_stocks"].copy()
        return _vector(observation, 0.0), {**info, "observation": observation}

    def step(
        self, action: NDArray[np.int64]
    ) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        if not self._offer:
            raise gymnasium.error.ResetNeeded("No episode has begun. Reset first.")
        stock, direction, tenths = _read(action)
        observation, reward, done, info = self._env.step(
            {
                "stock": self._offer[stock],
                "direction": _DIRECTIONS[direction],
                "conviction": tenths / _LEVELS,
            }
        )
        # The step count is in the observation, so the last step is an end and not a time limit.
        vector = _vector(observation, info["drawdown"])
        return vector, reward, done, False, {**info, "observation": observation}


def _read(action: NDArray[np.int64]) -> tuple[int, int, int]:
    match np.asarray(action).tolist():
        case [int(stock), int(direction), int(tenths)] if (
            0 <= stock < 3 and 0 <= direction < 3 and 0 <= tenths <= _LEVELS
        ):
            return stock, direction, tenths
    raise InputError(f"The action is {action!r:.60}. Use [stock 0-2, direction 0-2, tenths 0-10].")


def _vector(observation: Observation, drawdown: float) -> NDArray[np.float32]:
    values = [value for seen in observation["stocks"].values() for value in _features(seen)]
    nifty = observation["macro"]["nifty_return_20d"] / 100 if observation["macro"] else 0.0
    values += [observation["step"] / observation["max_steps"], drawdown, nifty]
    return np.array(values, np.float32).clip(-_BOUND, _BOUND)


def _features(seen: dict[str, Any]) -> list[float]:
    """A stock's indicators, scaled by its price so that one policy fits every stock."""
    groups, price = seen["indicators"], seen["current_price"]
    averages, bands, volume = (
        groups[name] for name in ("moving_averages", "bollinger_bands", "enhanced_volume")
    )
    percents = [
        seen["rsi_14"],
        seen["price_momentum_pct"],
        *(groups["adx"][name] for name in ("adx", "plus_di", "minus_di")),
        *(groups["stochastic"][name] for name in ("k", "d")),
        *(volume[name] or 0 for name in ("mfi", "price_vs_vwap_pct")),
    ]
    return [
        *(value / 100 for value in percents),
        *(price / averages[name] - 1 for name in ("sma_20", "sma_50", "sma_200")),
        price / groups["pivot_points"]["pivot"] - 1,
        *(groups["macd"][name] / price for name in ("macd_line", "histogram")),
        groups["volatility"]["atr_14"] / price,
        *(bands[name] for name in ("percent_b", "bandwidth")),
        *(volume[name] or 0 for name in ("volume_ratio", "cmf")),
    ]
