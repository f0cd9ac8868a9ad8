"""Playing an agent over seeded episodes, and the two rule-based agents to hold it against."""

import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from math import inf
from typing import Any

from scipy.special import stdtrit

from app.indicators_env.env import IndicatorsEnv, Observation
from app.indicators_env.market import StockMarket
from app.indicators_env.tasks import PASS, Task

Action = dict[str, Any]
Agent = Callable[[Observation, int], Action | None]  # is given the seed; None is an invalid reply

_NO_ACTION = {"stock": PASS, "direction": PASS, "conviction": 0.0}


def random_agent(observation: Observation, seed: int) -> Action:
    dice = random.Random(f"{observation['term']} {seed} {observation['step']}").random
    return {
        "stock": observation["available_stocks"][int(dice() * 3)],
        "direction": "Bullish" if dice() < 0.5 else "Bearish",
        "conviction": dice(),
    }


def momentum_agent(observation: Observation, seed: int) -> Action:
    """Back the stock that has pulled furthest from the others, by its 20-day average."""
    stretch = {
        symbol: seen["current_price"] / seen["indicators"]["moving_averages"]["sma_20"]
        for symbol, seen in observation["stocks"].items()
    }
    mean = statistics.fmean(stretch.values())
    stock = max(stretch, key=lambda symbol: abs(stretch[symbol] - mean))
    direction = "Bullish" if stretch[stock] > mean else "Bearish"
    return {"stock": stock, "direction": direction, "conviction": 0.7}


BASELINES: dict[str, Agent] = {"random": random_agent, "momentum": momentum_agent}


@dataclass(frozen=True)
class Played:
    score: float
    steps: list[dict[str, Any]]  # each step's info, with its seed, date and status


def play(
    agent: Agent,
    market: StockMarket,
    task: Task,
    seed: int,
    start: date | None = None,
    end: date | None = None,
) -> Played:
    env = IndicatorsEnv(market, task.id)
    observation, _ = env.reset(seed, start_date=start, end_date=end)
    steps = []
    while not env.done:
        action = agent(observation, seed)
        observation, _, _, info = env.step(action or _NO_ACTION)
        status = "pass" if info["direction"] == PASS else "pick"
        if action is None:  # time moves on with nothing at stake, but the agent chose no pass
            status = "invalid"
            info |= dict.fromkeys(("picked_stock", "direction", "predicted", "conviction"))
        steps.append({"seed": seed, "status": status, **info})
    dated = zip(env.state()["dates"], steps, strict=False)
    return Played(env.grade()["score"], [{"date": day, **step} for day, step in dated])


def summarise(episodes: Sequence[Played]) -> dict[str, Any]:
    """Means over episodes, each with its 95% interval."""
    statuses = [step["status"] for episode in episodes for step in episode.steps]
    rewards = [sum(step["reward"] for step in episode.steps) for episode in episodes]
    return {
        **_mean("score", [episode.score for episode in episodes], least=0, most=1),
        **_mean("reward", rewards),
        "num_episodes": len(episodes),
        "steps": len(statuses),
        "passes": statuses.count("pass"),
        "invalid": statuses.count("invalid"),
        "drawdown_stops": sum(episode.steps[-1]["drawdown_stop"] for episode in episodes),
    }


def _mean(
    name: str, values: Sequence[float], least: float = -inf, most: float = inf
) -> dict[str, Any]:
    mean, count = statistics.fmean(values), len(values)
    reach = float(stdtrit(count - 1, 0.975)) * statistics.stdev(values) / count**0.5
    return {name: mean, f"{name}_interval": [max(least, mean - reach), min(most, mean + reach)]}
