"""The server, over HTTP and a WebSocket.

OpenEnv's own /reset, /step and /state make a new environment for each request, so they cannot
carry an episode, and its /ws takes only one form of message. So those four routes are ours, and
/metadata, /schema and /mcp are OpenEnv's.
"""

import asyncio
import contextlib
import functools
import statistics
import uuid
from dataclasses import asdict
from typing import Any

from fastapi import FastAPI, HTTPException, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from openenv.core.env_server import HTTPEnvServer, JsonRpcErrorCode, JsonRpcResponse, WSErrorCode
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import InputError
from app.indicators_env import wire
from app.indicators_env.env import OutOfTurn
from app.indicators_env.loading import synthetic_market
from app.indicators_env.market import StockMarket
from app.indicators_env.scoring import BASELINES, play, summarise
from app.indicators_env.sessions import Full, Sessions, UnknownSession
from app.indicators_env.tasks import MAX_SESSIONS, SESSION_TIMEOUT, TASKS, find_task, grade

MAX_MESSAGE_BYTES = 2**20
_BASELINE_SEEDS = range(100)
_COOKIE = "indicators_env_session"
_STATUS = {wire.NotJson: 400, UnknownSession: 404, OutOfTurn: 409, Full: 429}


def create_app(
    market: StockMarket | None = None,
    *,
    max_sessions: int = MAX_SESSIONS,
    session_timeout: float = SESSION_TIMEOUT,
) -> FastAPI:
    """Make the ASGI app. Run it in one process, as the sessions are kept in memory.

    Args:
        market: The stocks to play. By default, the synthetic market.
        max_sessions: The most sessions that are kept at once.
        session_timeout: The seconds after which an idle session ends.
    """
    sessions = Sessions(market or synthetic_market(), max_sessions, session_timeout)
    # 1.0.0 is the version of OpenEnv's protocol. The docs pages would load scripts from a CDN.
    app = FastAPI(title=wire.NAME, version="1.0.0", docs_url=None, redoc_url=None)
    app.add_middleware(_limit_bodies)

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, _STATUS.get(type(error), 422))

    _add_play(app, sessions)
    _add_scoring(app, sessions)
    _add_openenv(app, sessions.market)
    return app


def _add_play(app: FastAPI, sessions: Sessions) -> None:
    unclaimed: str | None = None  # the last session that began with no name, until it is named

    def session_of(request: Request, body: dict[str, Any]) -> str | None:
        """Find the request's session. With no id and no cookie, it is the unclaimed one."""
        nonlocal unclaimed
        name = request.query_params.get("session_id") or body.get("session_id")
        name = name or request.cookies.get(_COOKIE)
        if not name:
            return unclaimed
        if name == unclaimed:
            unclaimed = None
        return str(name)

    @app.post("/reset", openapi_extra=_request_schema(wire.ResetRequest))
    async def reset(request: Request) -> JSONResponse:
        """Begin an episode. The fields can also be given in the query."""
        nonlocal unclaimed
        wanted = wire.parse(wire.ResetRequest, {**request.query_params, **await _body(request)})
        result = sessions.reset(wanted)
        response = JSONResponse(result)
        if wanted.session_id:
            unclaimed = None if unclaimed == wanted.session_id else unclaimed
            response.delete_cookie(_COOKIE)
        else:
            unclaimed = result["info"]["session_id"]
            response.set_cookie(_COOKIE, result["info"]["session_id"], httponly=True)
        return response

    @app.post("/step", openapi_extra=_request_schema(wire.PickAction))
    async def step(request: Request) -> JSONResponse:
        """Play an action, given flat or as {"action": ...}, in the session ?session_id=."""
        body = await _body(request)
        return JSONResponse(sessions.step(session_of(request, body), body.get("action", body)))

    @app.get("/state")
    async def state(request: Request) -> JSONResponse:
        """Describe the episode of the session ?session_id=."""
        return JSONResponse(sessions.state(session_of(request, {})))

    @app.websocket("/ws")
    async def ws(socket: WebSocket) -> None:
        await _converse(socket, sessions)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "healthy", "data": sessions.market.source, "sessions": len(sessions)}


def _add_scoring(app: FastAPI, sessions: Sessions) -> None:
    @app.get("/tasks")
    async def tasks() -> dict[str, Any]:
        return {
            "tasks": [asdict(task) for task in TASKS],
            "total": len(TASKS),
            "action_schema": wire.PickAction.model_json_schema(),
        }

    @app.post("/grader", openapi_extra=_request_schema(wire.GraderRequest))
    async def grader(request: Request) -> dict[str, Any]:
        """Grade the results that are sent, or a finished session from the server's record."""
        asked = wire.parse(wire.GraderRequest, {**request.query_params, **await _body(request)})
        if asked.session_id and asked.episode_results is None:
            game = sessions.find(asked.session_id).game
            if asked.task_id and find_task(asked.task_id) != game.task:
                raise InputError(f"That session played {game.task.id}. Leave task_id out.")
            return game.grade()
        if asked.session_id or not asked.task_id or asked.episode_results is None:
            raise InputError("Send either task_id and episode_results, or a session_id.")
        return grade(asked.task_id, asked.episode_results)

    played_once = functools.cache(lambda: _play_baselines(sessions.market))

    @app.get("/baseline")
    def baseline() -> dict[str, Any]:  # not async, so that it does not hold up other requests
        """Scores of the rule-based agents on fixed seeds."""
        return played_once()


def _play_baselines(market: StockMarket) -> dict[str, Any]:
    agents = {}
    for name, agent in BASELINES.items():
        tasks = {}
        for task in TASKS:
            with contextlib.suppress(InputError):  # the data is too short for this task
                tasks[task.id] = summarise([play(agent, market, task, s) for s in _BASELINE_SEEDS])
        mean = statistics.fmean(task["score"] for task in tasks.values()) if tasks else None
        agents[name] = {"tasks": tasks, "overall_mean": mean}
    return {"agent": "random", **agents["random"], "agents": agents, "data": market.source}


def _add_openenv(app: FastAPI, market: StockMarket) -> None:
    theirs = FastAPI()
    HTTPEnvServer(
        functools.partial(wire.ServedEnv, market),
        wire.PickAction,
        wire.SectorObservation,
        state_cls=wire.EpisodeState,
    ).register_routes(theirs)
    routes = {route.path: route for route in theirs.routes if isinstance(route, APIRoute)}
    app.router.routes += [routes["/metadata"], routes["/schema"]]

    @app.post("/mcp")
    async def mcp(request: Request) -> Any:
        """OpenEnv's JSON-RPC endpoint."""
        try:
            # Its own parser lets in text that it then cannot send back, such as half an emoji.
            await _body(request)
            return await routes["/mcp"].endpoint(request)
        except wire.NotJson as error:
            code, problem = JsonRpcErrorCode.PARSE_ERROR, str(error)
        except TypeError:  # it looks up session_id without checking its type
            code, problem = JsonRpcErrorCode.INVALID_PARAMS, "session_id must be text."
        return JsonRpcResponse.error_response(code, problem).model_dump()


async def _body(request: Request) -> dict[str, Any]:
    try:
        body = (await request.body()).strip()
    except ClientDisconnect:
        raise wire.NotJson("The body was cut short.") from None
    return wire.read_json(body) if body not in (b"", b"null") else {}


def _request_schema(model: Any) -> dict[str, Any]:
    return {"requestBody": {"content": {"application/json": {"schema": model.model_json_schema()}}}}


def _limit_bodies(app: ASGIApp) -> ASGIApp:
    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_MESSAGE_BYTES:
                raise HTTPException(
                    413, f"The body is over {MAX_MESSAGE_BYTES:,} bytes. Send less."
                )
            return message

        await app(scope, counted if scope["type"] == "http" else receive, send)

    return limited


class UnknownVerb(InputError):
    """A socket's message is none of reset, step, state and close."""


_CODES: dict[type[InputError], WSErrorCode] = {
    wire.NotJson: WSErrorCode.INVALID_JSON,
    UnknownVerb: WSErrorCode.UNKNOWN_TYPE,
    OutOfTurn: WSErrorCode.EXECUTION_ERROR,
    UnknownSession: WSErrorCode.SESSION_ERROR,
    Full: WSErrorCode.CAPACITY_REACHED,
}


async def _converse(socket: WebSocket, sessions: Sessions) -> None:
    """Serve one connection, which has one session. A message's verb is its type or method."""
    query = dict(socket.query_params)
    chosen = query.get("session_id")
    name = chosen or uuid.uuid4().hex
    await socket.accept()
    try:
        with contextlib.suppress(WebSocketDisconnect):
            await _listen(socket, sessions, name, query)
    finally:
        if not chosen:  # a player who named the session may come back to it
            sessions.abandon(name)


async def _listen(socket: WebSocket, sessions: Sessions, name: str, query: dict[str, str]) -> None:
    while True:
        try:
            frame = await asyncio.wait_for(socket.receive(), sessions.timeout)
        except asyncio.TimeoutError:
            return await socket.close(reason=f"Idle for {sessions.timeout:g} seconds.")
        if frame["type"] == "websocket.disconnect":
            return None
        message: dict[str, Any] = {}
        try:
            message = wire.read_json(frame.get("text") or frame.get("bytes") or "")
            verb = message.get("method", message.get("type"))
            if verb == "close":
                return await socket.close()
            reply = _answer(verb, message, sessions, name, query)
            if "method" not in message:
                reply = {"type": "state" if verb == "state" else "observation", "data": reply}
        except InputError as error:
            code = _CODES.get(type(error), WSErrorCode.VALIDATION_ERROR)
            # Broken JSON does not tell which kind of client sent it, so this suits both.
            details = {"message": str(error), "code": code}
            reply = {"type": "error", "data": details, "error": str(error)}
        await socket.send_text(to_json(reply).decode())


def _answer(
    verb: object, message: dict[str, Any], sessions: Sessions, name: str, query: dict[str, str]
) -> dict[str, Any]:
    fields = {key: value for key, value in message.items() if key not in ("method", "type")}
    data = fields.get("data", fields) or {}
    if not isinstance(data, dict):
        raise InputError("data must be a JSON object.")
    if verb == "reset":
        if "term" in data or "task_id" in data:
            query = {key: value for key, value in query.items() if key not in ("term", "task_id")}
        if data.get("session_id", name) != name:
            raise InputError("A socket has one session. Name it when you connect: /ws?session_id=.")
        return sessions.reset(wire.parse(wire.ResetRequest, {**query, **data, "session_id": name}))
    if verb == "step":
        return sessions.step(name, data.get("action", data))
    if verb == "state":
        return sessions.state(name)
    raise UnknownVerb(f"There is no message {verb!r:.60}. Use reset, step, state or close.")
