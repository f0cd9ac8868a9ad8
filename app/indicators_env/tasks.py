"""The three tasks, and how each is graded: from 0.001 to 0.999, on each picked stock's own move."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeGuard

from app.errors import InputError

PASS = "NONE"
SIGNS = {"Bullish": 1, "Bearish": -1, PASS: 0}
REWARD_SCALE = 50
REWARD_LIMIT = 1.5

# The server's defaults, kept here so that `--help` can show them without the env extra.
MAX_SESSIONS = 1000
SESSION_TIMEOUT = 1800

Pick = tuple[str, str, float]  # predicted, ground truth, conviction

_TRENDS = ("Bullish", "Bearish", "Neutral")


@dataclass(frozen=True, eq=False)
class Task:
    id: str
    term: str
    name: str
    difficulty: str
    episode_steps: int
    step_spacing_days: int
    threshold: float  # an own return within this of zero is Neutral
    max_drawdown: float | None = None
    macro: bool = False

    @property
    def days(self) -> int:
        """Trading days from the first observation to the last payout."""
        return self.episode_steps * self.step_spacing_days


SHORT = Task("short_term_direction", "short", "Short-term Relative Alpha", "easy", 5, 1, 0.003)
MEDIUM = Task(
    "medium_term_direction", "medium", "Medium-term Relative Alpha", "medium", 10, 5, 0.015
)
LONG = Task(
    "long_term_conviction",
    "long",
    "Long-term Risk-Constrained Alpha",
    "hard",
    15,
    20,
    0.025,
    max_drawdown=0.10,
    macro=True,
)
TASKS = (SHORT, MEDIUM, LONG)

_BY_NAME = {name: task for task in TASKS for name in (task.id, task.term)}


def find_task(name: str) -> Task:
    """The task with this id or term."""
    if (task := _BY_NAME.get(str(name).lower())) is None:
        raise InputError(f"There is no task {name!r:.60}. Use one of {', '.join(_BY_NAME)}.")
    return task


def is_conviction(value: Any) -> TypeGuard[float]:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return is_number and bool(0 <= value <= 1)


def trend(change: float, threshold: float) -> str:
    return "Bullish" if change > threshold else "Bearish" if change < -threshold else "Neutral"


def grade(task_id: str, episode_results: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Score an episode.

    Args:
        task_id: "short", "medium" or "long", or a task's id.
        episode_results: For each step, its `predicted`, `ground_truth` and `conviction`. A step's
            info has them.
    """
    picks = [_read(number, result) for number, result in enumerate(episode_results)]
    return grade_picks(find_task(task_id), picks)


def grade_picks(task: Task, picks: Sequence[Pick]) -> dict[str, Any]:
    calls = [(said == truth, truth, sure) for said, truth, sure in picks if said != PASS]
    correct = sum(right for right, _, _ in calls)
    breakdown: dict[str, Any] = {
        "graded": len(calls),
        "passes": len(picks) - len(calls),
        "correct": correct,
    }
    if not calls:
        score = 0.0
    elif task == SHORT:
        score = breakdown["accuracy"] = correct / len(calls)
    elif task == MEDIUM:
        weighed = [(right, 1.0 if truth == "Bullish" else 1.5) for right, truth, _ in calls]
        accuracy = sum(w for right, w in weighed if right) / sum(w for _, w in weighed)
        participation = len(calls) / len(picks)
        score = accuracy * (0.9 + 0.1 * participation)
        breakdown.update(weighted_accuracy=accuracy, participation=participation)
    else:
        mean = sum(_points(right, sure) for right, _, sure in calls) / len(calls)
        score = (mean + 0.1) / 1.1
        breakdown["mean_points"] = mean
    return {
        "task_id": task.id,
        "score": min(0.999, max(0.001, score)),
        "num_episodes": len(picks),
        "breakdown": breakdown,
    }


def _points(right: bool, conviction: float) -> float:
    if right:
        return 1.0 if conviction >= 0.7 else 0.5
    return -0.1 if conviction >= 0.8 else 0.0


def _read(number: int, result: Mapping[str, Any]) -> Pick:
    place = f"episode_results[{number}]"
    predicted = str(result.get("predicted")).capitalize()
    if result.get("predicted") is not None and predicted.upper() == PASS:
        return PASS, PASS, 0.0
    truth, conviction = str(result.get("ground_truth")).capitalize(), result.get("conviction")
    if predicted not in _TRENDS:
        raise InputError(f"{place}: predicted must be {', '.join(_TRENDS)} or {PASS}.")
    if truth not in _TRENDS:
        raise InputError(f"{place}: ground_truth must be one of {', '.join(_TRENDS)}.")
    if not is_conviction(conviction):
        raise InputError(f"{place}: conviction must be a number from 0 to 1.")
    return predicted, truth, float(conviction)
