"""IndicatorsEnv in OpenEnv's own types, and the requests that the server accepts."""

from typing import Any, Literal, TypeVar

from openenv.core.env_server import Action, Environment, Observation, State
from openenv.core.env_server.types import EnvironmentMetadata
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from app import __version__
from app.errors import InputError
from app.indicators_env.env import IndicatorsEnv
from app.indicators_env.market import StockMarket
from app.indicators_env.tasks import find_task

NAME = "IndicatorsEnv"

Model = TypeVar("Model", bound=BaseModel)


class PickAction(Action):  # type: ignore[misc]
    model_config = ConfigDict(extra="ignore", strict=True)  # agents often add their reasoning

    stock: str = Field(description="One of available_stocks, or NONE to pass")
    direction: Literal["Bullish", "Bearish", "NONE"]
    conviction: float = Field(ge=0, le=1, description="The share of capital at stake")


class SectorObservation(Observation):  # type: ignore[misc]
    step: int = Field(description="Counted from 1")
    max_steps: int
    term: Literal["SHORT", "MEDIUM", "LONG"]
    sector: str
    available_stocks: list[str] = Field(min_length=3, max_length=3)
    stocks: dict[str, dict[str, Any]] = Field(description="Price and indicators, by symbol")
    signal_history: list[dict[str, Any]] = Field(description="This episode's earlier steps")
    macro: dict[str, Any] | None = Field(description="NIFTY's trend, in the long task only")


class EpisodeState(State):  # type: ignore[misc]
    session_id: str
    current_task: str
    seed: int
    done: bool
    capital: float
    episodes_completed: int
    current_observation: dict[str, Any]
    dates: list[str] | None = Field(description="Told only once the episode is over")
    data: Literal["files", "synthetic"]


class ResetRequest(BaseModel):
    # A misspelt end_date that was ignored would mix training and test periods.
    model_config = ConfigDict(extra="forbid")

    seed: int | None = Field(default=None, ge=0, lt=2**128)
    task_id: str | None = None
    term: str | None = None
    start_date: str | None = None
    end_date: str | None = None
    session_id: str | None = Field(default=None, max_length=255)
    episode_id: str | None = Field(default=None, max_length=255)

    def task(self) -> str | None:
        named = {find_task(name).id for name in (self.task_id, self.term) if name}
        if len(named) > 1:
            raise InputError("task_id and term name different tasks. Give one of them.")
        return named.pop() if named else None


class GraderRequest(BaseModel):
    task_id: str | None = None
    episode_results: list[dict[str, Any]] | None = None
    session_id: str | None = None


class NotJson(InputError):
    """A request's body is not a JSON object."""


def read_json(text: str | bytes) -> dict[str, Any]:
    try:
        document = from_json(text, cache_strings=False)
    except ValueError as error:
        raise NotJson(f"That is not JSON: {error}.") from None
    if not isinstance(document, dict):
        raise NotJson("Send a JSON object.")
    return document


def parse(model: type[Model], data: object) -> Model:
    fields = ", ".join(name for name in model.model_fields if name != "metadata")
    if not isinstance(data, dict):
        raise InputError(f"Send a JSON object with the fields {fields}.")
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc'])):.60}: {e['msg']}" for e in error.errors()[:5])
        raise InputError(f"{'; '.join(faults)}. The fields are {fields}.") from None


class ServedEnv(Environment):  # type: ignore[misc]
    """One session's environment. OpenEnv carries each step's info as `metadata`."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, market: StockMarket, session_id: str = "") -> None:
        super().__init__()
        self.game = IndicatorsEnv(market)
        self.session_id = self._episode_id = session_id

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, **options: Any
    ) -> SectorObservation:
        observation, info = self.game.reset(seed, **options)
        self._episode_id = episode_id or self.session_id
        return SectorObservation(**observation, metadata={"session_id": self.session_id, **info})

    def step(self, action: PickAction, timeout_s: float | None = None) -> SectorObservation:
        observation, reward, done, info = self.game.step(vars(action))
        info["session_id"] = self.session_id
        return SectorObservation(**observation, reward=reward, done=done, metadata=info)

    @property
    def state(self) -> EpisodeState:
        ids = {"session_id": self.session_id, "episode_id": self._episode_id}
        return EpisodeState(**self.game.state(), **ids)

    def get_metadata(self) -> EnvironmentMetadata:
        description = "Of three NSE stocks in a sector, pick one that will lead or lag the others."
        if self.game.market.source == "synthetic":
            description += " This server's market is synthetic."
        return EnvironmentMetadata(name=NAME, description=description, version=__version__)
