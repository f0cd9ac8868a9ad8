"""The players' sessions, which are capped in number and expire when left alone."""

import time
import uuid
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app.errors import InputError
from app.indicators_env.market import StockMarket
from app.indicators_env.wire import PickAction, ResetRequest, SectorObservation, ServedEnv, parse


class UnknownSession(InputError):
    """The session was never opened, or has ended."""


class Full(InputError):
    """Every session is in play."""


@dataclass
class _Session:
    env: ServedEnv
    last_used: float


class Sessions:
    """The open sessions. Only the event loop calls them and nothing waits, so no lock is needed."""

    def __init__(
        self,
        market: StockMarket,
        limit: int,
        timeout: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.market, self.limit, self.timeout, self._clock = market, limit, timeout, clock
        self._open: OrderedDict[str, _Session] = OrderedDict()  # longest idle first

    def __len__(self) -> int:
        self._expire()
        return len(self._open)

    def reset(self, request: ResetRequest) -> dict[str, Any]:
        """Begin an episode in the session that is named, or in a new one."""
        self._expire()
        name = request.session_id or uuid.uuid4().hex
        env = self.find(name) if name in self._open else ServedEnv(self.market, name)
        observation = env.reset(
            request.seed,
            request.episode_id,
            task=request.task(),
            start_date=request.start_date,
            end_date=request.end_date,
        )
        if name not in self._open:
            self._make_room()
            self._open[name] = _Session(env, self._clock())
        return _result(observation)

    def step(self, name: str | None, action: object) -> dict[str, Any]:
        return _result(self.find(name).step(parse(PickAction, action)))

    def state(self, name: str | None) -> dict[str, Any]:
        return dict(self.find(name).state)

    def find(self, name: str | None) -> ServedEnv:
        self._expire()
        if name is None:
            raise UnknownSession("No session is named. Reset, and send back its session_id.")
        if name not in self._open:
            raise UnknownSession(
                f"There is no session {name!r:.60}. One ends after {self.timeout:g} idle seconds, "
                "or once it is finished and its place is needed. Reset to begin another."
            )
        self._open.move_to_end(name)
        self._open[name].last_used = self._clock()
        return self._open[name].env

    def abandon(self, name: str) -> None:
        """End a session whose player has gone, unless its episode is finished and can be graded."""
        if name in self._open and not self._open[name].env.game.done:
            del self._open[name]

    def _expire(self) -> None:
        too_old = self._clock() - self.timeout
        while self._open and next(iter(self._open.values())).last_used < too_old:
            self._open.popitem(last=False)

    def _make_room(self) -> None:
        if len(self._open) < self.limit:
            return
        finished = next((name for name, held in self._open.items() if held.env.game.done), None)
        if finished is None:
            raise Full(
                f"All {self.limit} sessions are in play. Try again later, reset with a "
                "session_id that you already have, or raise --max-sessions."
            )
        del self._open[finished]


def _result(observation: SectorObservation) -> dict[str, Any]:
    """Make a reply for both kinds of client. OpenEnv's read `metadata`, and others `info`."""
    fields = dict(observation)
    reward, done, info = (fields.pop(name) for name in ("reward", "done", "metadata"))
    return {"observation": fields, "reward": reward, "done": done, "info": info, "metadata": info}
