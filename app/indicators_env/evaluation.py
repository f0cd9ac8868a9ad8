"""A model's scores beside the baselines', on the same episodes.

Episodes follow from their seeds and each reply is stored, so to resume is simply to play again:
the steps already paid for are answered from the store.
"""

import json
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, Field

from app.config import LLMConfig
from app.errors import InvalidReply
from app.indicators_env.env import Observation
from app.indicators_env.market import StockMarket
from app.indicators_env.scoring import BASELINES, Action, Agent, Played, play, summarise
from app.indicators_env.tasks import PASS, REWARD_LIMIT, REWARD_SCALE, Task
from app.llm import Asker, LLMClient
from app.llm.store import ReplyStore
from app.logging_setup import logging_to
from app.storage.files import claim, write_atomic, write_json
from app.storage.formats import Format

FORMAT = Format(1)  # of scores.json


def evaluate(
    config: LLMConfig,
    market: StockMarket,
    tasks: Sequence[Task],
    seeds: range,
    start: date | None,
    end: date | None,
    out_dir: Path,
    progress: Callable[[int], None],
) -> dict[str, Any]:
    # The baselines go first: a task that the data cannot hold is refused before a call is paid for.
    baselines = {
        task: {
            name: summarise([play(agent, market, task, seed, start, end) for seed in seeds])
            for name, agent in BASELINES.items()
        }
        for task in tasks
    }
    with (
        claim(out_dir),
        logging_to(out_dir),
        ReplyStore(out_dir / "replies.sqlite") as store,
        LLMClient(config, store) as model,
    ):
        episodes: list[Played] = []
        scores = {}
        for task in tasks:
            agent = model_agent(model, task)
            for seed in seeds:
                episodes.append(play(agent, market, task, seed, start, end))
                progress(len(episodes))
            scores[task.id] = {"model": summarise(episodes[-len(seeds) :]), **baselines[task]}
        report = {
            "format_version": FORMAT.version,
            "model": config.model,
            "data": market.source,
            "first_seed": seeds.start,
            "episodes": len(seeds),
            "start": start,
            "end": end,
            "tasks": scores,
        }
        steps = pd.DataFrame([step for episode in episodes for step in episode.steps])
        write_atomic(out_dir / "steps.parquet", steps.assign(data=market.source).to_parquet())
        write_json(out_dir / "scores.json", report)
    return report


class StockPick(BaseModel):
    stock: str
    direction: Literal["Bullish", "Bearish", "NONE"]
    conviction: float = Field(ge=0, le=1)


def model_agent(model: Asker, task: Task) -> Agent:
    rules = {"role": "system", "content": _rules(task)}

    def act(observation: Observation, seed: int) -> Action | None:
        offer = [*observation["available_stocks"], PASS]

        def fault(pick: StockPick) -> str | None:
            return None if pick.stock in offer else f"stock must be one of {', '.join(offer)}"

        seen = {"role": "user", "content": json.dumps(observation, separators=(",", ":"))}
        tag = f"{task.term} seed {seed} step {observation['step']}"
        try:
            return model.ask([rules, seen], StockPick, tag=tag, check=fault).model_dump()
        except InvalidReply:
            return None

    return act


def _rules(task: Task) -> str:
    lines = [
        "You are shown indicators for three NSE stocks of one sector. Pick one of "
        f"available_stocks, and say whether over the next {task.step_spacing_days} trading day(s) "
        "it will beat the mean return of the three (Bullish) or trail it (Bearish).",
        f"Your reward is its return less that mean, reversed if Bearish, times your conviction "
        f"(0 to 1), times {REWARD_SCALE}, and at most {REWARD_LIMIT} either way.",
        "You are also graded on whether your direction matches the stock's own return: Bullish "
        f"above {task.threshold:+.1%}, Bearish below {-task.threshold:+.1%}, and Neutral between.",
        f"To pass, give {PASS} as the stock and the direction, with conviction 0.",
    ]
    if task.max_drawdown:
        lines.append(
            "Your capital compounds by that relative return times your conviction, and the "
            f"episode ends once it is over {task.max_drawdown:.0%} below its peak. The grade gives "
            "full marks for being right with conviction of 0.7 or more, half for being right with "
            "less, and a penalty for being wrong with 0.8 or more."
        )
    return "\n".join([*lines, "Answer with one JSON object: stock, direction, conviction."])
