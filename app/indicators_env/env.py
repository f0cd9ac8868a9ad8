"""The rules of the game. The server and the Gymnasium wrapper both play through this class."""

import secrets
from collections.abc import Mapping
from datetime import date
from numbers import Integral
from typing import Any, NamedTuple

from app.errors import InputError
from app.indicators_env.market import Episode, StockMarket
from app.indicators_env.snapshot import snapshot
from app.indicators_env.tasks import (
    PASS,
    REWARD_LIMIT,
    REWARD_SCALE,
    SIGNS,
    Pick,
    find_task,
    grade_picks,
    is_conviction,
    trend,
)

Observation = dict[str, Any]


class OutOfTurn(InputError):
    """The call is well formed, but the episode has not begun, has ended or has yet to end."""


class StepResult(NamedTuple):
    observation: Observation
    reward: float
    done: bool
    info: dict[str, Any]


class IndicatorsEnv:
    """One player's episodes. A call that is refused raises InputError and changes nothing.

    Args:
        market: From `load_market` or `synthetic_market`.
        task: "short", "medium" or "long", or a task's id.
    """

    def __init__(self, market: StockMarket, task: str = "medium") -> None:
        self.market = market
        self.task = find_task(task)
        self.episodes_completed = 0
        self._episode: Episode | None = None

    def reset(
        self,
        seed: int | None = None,
        *,
        task: str | None = None,
        start_date: date | str | None = None,
        end_date: date | str | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin an episode, and return its first observation and its info.

        Args:
            seed: Chooses the stocks and the days. With none, one is drawn and put in the info.
            task: The task of this episode and later ones.
            start_date: No day before this is played.
            end_date: No day after this is played or paid out.
        """
        if seed is None:
            seed = secrets.randbits(32)
        elif isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"The seed is {seed!r:.60}. Use a whole number, 0 or more.")
        chosen = self.task if task is None else find_task(task)
        start, end = _day("start_date", start_date), _day("end_date", end_date)
        self._episode = episode = self.market.draw(chosen, int(seed), start, end)
        self.task, self._seed = chosen, int(seed)
        self._symbols = [stock.symbol for stock in episode.stocks]
        self._picks: list[Pick] = []
        self._history: list[dict[str, Any]] = []
        self._capital = self._peak = 1.0
        self._done = False
        return self._observe(episode), {
            "task_id": chosen.id,
            "term": chosen.term,
            "seed": self._seed,
            "step": 0,
            "max_steps": chosen.episode_steps,
            "data": self.market.source,
        }

    def step(self, action: Mapping[str, Any]) -> StepResult:
        """Hold a pick until the next step, and reward it by how it did against all three stocks.

        Args:
            action: Has `stock`, `direction` (Bullish, Bearish or NONE) and `conviction` (0 to 1).
        """
        episode, task, played = self._begun(), self.task, len(self._picks)
        if self._done:
            raise OutOfTurn("The episode is over. Reset to begin another.")
        symbol, direction, conviction = self._read(action)
        alpha, truth = 0.0, PASS
        if symbol == PASS or direction == PASS:
            symbol, direction, conviction = PASS, PASS, 0.0
        else:
            now, then = episode.values[played], episode.values[played + 1]
            returns = then[0] / now[0] - 1, then[1] / now[1] - 1, then[2] / now[2] - 1
            own = returns[self._symbols.index(symbol)]
            # Not sum(), whose last digit changed in Python 3.12.
            alpha = own - (returns[0] + returns[1] + returns[2]) / 3
            truth = trend(own, task.threshold)
        gain = alpha * SIGNS[direction] * conviction
        reward = max(-REWARD_LIMIT, min(REWARD_LIMIT, gain * REWARD_SCALE))
        self._capital *= 1 + gain
        self._peak = max(self._peak, self._capital)
        drawdown = 1 - self._capital / self._peak
        stopped = task.max_drawdown is not None and drawdown > task.max_drawdown
        self._done = stopped or played + 1 == task.episode_steps
        if self._done:
            self.episodes_completed += 1

        self._picks.append((direction, truth, conviction))
        info = {
            "step": played + 1,
            "picked_stock": symbol,
            "direction": direction,
            "ground_truth": truth,
            "correct": None if direction == PASS else direction == truth,
            "alpha_pct": alpha * 100,
            "reward": reward,
        }
        self._history.append({**info, "rsi_snapshot": self._rsi})
        info |= {
            "predicted": direction,
            "conviction": conviction,
            "capital": self._capital,
            "drawdown": drawdown,
            "drawdown_stop": stopped,
            "task_id": task.id,
            "max_steps": task.episode_steps,
        }
        return StepResult(self._observe(episode), reward, self._done, info)

    @property
    def done(self) -> bool:
        return self._episode is not None and self._done

    def state(self) -> dict[str, Any]:
        """Describe the episode so far. Its dates are told only once it is over."""
        episode, played = self._begun(), len(self._picks)
        dates = [date.fromordinal(day).isoformat() for day in episode.days[: played + 1].tolist()]
        return {
            "current_task": self.task.id,
            "seed": self._seed,
            "step_count": played,
            "done": self._done,
            "capital": self._capital,
            "episodes_completed": self.episodes_completed,
            "current_observation": self._observe(episode),
            "dates": dates if self._done else None,
            "data": self.market.source,
        }

    def grade(self) -> dict[str, Any]:
        """The grader's verdict on the finished episode."""
        if not self.done:
            raise OutOfTurn("The episode is not over. Play it to its end, then grade it.")
        return grade_picks(self.task, self._picks)

    def _begun(self) -> Episode:
        if self._episode is None:
            raise OutOfTurn("No episode has begun. Reset first.")
        return self._episode

    def _read(self, action: Mapping[str, Any]) -> tuple[str, str, float]:
        try:
            stock, direction, conviction = (
                action["stock"],
                action["direction"],
                action["conviction"],
            )
        except (KeyError, TypeError, IndexError):
            raise InputError("An action needs a stock, a direction and a conviction.") from None
        if stock != PASS and stock not in self._symbols:
            offer = ", ".join(self._symbols)
            raise InputError(f"The stock {stock!r:.60} is not on offer. Use {offer} or {PASS}.")
        if not isinstance(direction, str) or direction not in SIGNS:
            raise InputError(f"The direction is {direction!r:.60}. Use Bullish, Bearish or {PASS}.")
        if not is_conviction(conviction):
            raise InputError(f"The conviction is {conviction!r:.60}. Use a number from 0 to 1.")
        return stock, direction, float(conviction)

    def _observe(self, episode: Episode) -> Observation:
        played, task = len(self._picks), self.task
        stocks, self._rsi = {}, {}
        rows, first, now = episode.rows[played], episode.values[0], episode.values[played]
        for n, stock in enumerate(episode.stocks):
            momentum = _percent(now[n] / first[n] - 1)
            stocks[stock.symbol] = seen = snapshot(stock.table[rows[n]].tolist(), momentum)
            self._rsi[stock.symbol] = seen["rsi_14"]
        return {
            "step": played if self._done else played + 1,
            "max_steps": task.episode_steps,
            "term": task.term.upper(),
            "sector": episode.stocks[0].sector,
            "available_stocks": self._symbols.copy(),
            "stocks": stocks,
            "signal_history": self._history.copy(),
            "macro": _macro(episode.nifty.item(played)) if task.macro else None,
        }


def _macro(nifty: float) -> dict[str, Any]:
    return {
        "nifty_trend": trend(nifty, 0.02),
        "nifty_return_20d": _percent(nifty),
        "market_regime": "trending" if abs(nifty) > 0.03 else "ranging",
    }


def _percent(fraction: float) -> float:
    return round(fraction * 10_000) / 100


def _day(name: str, value: date | str | None) -> date | None:
    if value is None or isinstance(value, date):
        return value
    try:
        return date.fromisoformat(value)
    except (TypeError, ValueError):
        raise InputError(f"{name} is {value!r:.60}. Write it like 2019-12-31.") from None
