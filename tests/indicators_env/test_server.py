"""The real command on a real socket: on real stocks where they are present, else synthetic."""

import asyncio
import json
import time
from socket import SHUT_RDWR, create_connection

import pytest

from app.cli import main
from app.indicators_env import grade
from app.indicators_env.scoring import momentum_agent, play
from app.indicators_env.tasks import LONG, TASKS
from tests.indicators_env.support import (
    PASS,
    TERMS,
    in_process,
    note_outgoing_calls,
    pick,
    serving,
    transcript,
    vary,
)
from tests.support.paths import ROOT, SHARED
from tests.support.process import start

pytest.importorskip("openenv")
import httpx
import jsonschema
import yaml
from openenv import GenericEnvClient
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

pytestmark = pytest.mark.slow

STOCKS = SHARED / "data" / "stocks"
DATA = ["--data-dir", STOCKS] if STOCKS.is_dir() else []
MANIFEST = ROOT / "app" / "indicators_env" / "openenv.yaml"


@pytest.fixture(scope="module")
def server():
    with serving(*DATA) as process:
        yield process


@pytest.fixture
def served(request):
    return request.getfixturevalue("real_market" if DATA else "market")


@pytest.fixture
def http(server):
    with httpx.Client(base_url=server.url, timeout=60) as client:
        yield client


def outcome(result):
    return result["observation"], result["reward"], result["done"]


def ask(socket, **message):
    socket.send(json.dumps(message))
    return json.loads(socket.recv())


def over_http(http, term, seed):
    first = http.post("/reset", params={"term": term, "seed": seed, "session_id": ""}).json()
    session = {"session_id": first["info"]["session_id"]}
    return transcript(
        lambda: first["observation"],
        lambda action: outcome(http.post("/step", params=session, json=action).json()),
    )


@pytest.mark.parametrize("task", TASKS, ids=TERMS)
def test_openenvs_client_plays_the_same_episode_as_in_process(server, served, http, task):
    with GenericEnvClient(base_url=server.url).sync() as client:

        def step(action):
            result = client.step(action)
            assert "alpha_pct" in result.metadata
            return result.observation, result.reward, result.done

        seen = transcript(lambda: client.reset(seed=11, task_id=task.id).observation, step)
        state = client.state()
    assert seen == in_process(served, task.term, 11)
    assert (state["done"], state["step_count"]) == (True, len(seen) - 1)
    schema = http.get("/schema").json()
    jsonschema.validate(seen[-1][0], schema["observation"])
    jsonschema.validate(state, schema["state"])
    assert http.post("/grader", json={"session_id": state["session_id"]}).status_code == 200


@pytest.mark.parametrize("term", TERMS)
def test_http_clients_play_it_with_an_id_a_cookie_or_neither(server, served, http, term):
    expected = in_process(served, term, 12)
    assert over_http(http, term, 12) == expected

    def forgetful(path, **options):
        http.cookies.clear()
        return http.post(path, **options)

    for post in (http.post, forgetful):
        assert expected == transcript(
            lambda post=post: post("/reset", json={"seed": 12, "term": term}).json()["observation"],
            lambda action, post=post: outcome(post("/step", json={"action": action}).json()),
        )


def test_a_session_that_has_been_named_is_out_of_a_nameless_clients_reach(server, http):
    http.post("/reset")
    assert http.get("/state").json()["step_count"] == 0
    assert httpx.post(f"{server.url}/step", json=PASS).status_code == 404


@pytest.mark.parametrize("term", TERMS)
def test_a_method_style_socket_plays_it(server, served, term):
    with connect(f"{server.ws}?term={term}") as socket:
        assert in_process(served, term, 13) == transcript(
            lambda: ask(socket, method="reset", seed=13)["observation"],
            lambda action: outcome(ask(socket, method="step", action=action)),
        )
        assert ask(socket, method="state")["episodes_completed"] == 1


@pytest.mark.long  # the tests above compare this process with another, which hashes differently too
def test_a_restart_gives_the_same_episode(http):
    with (
        serving(*DATA, env={"PYTHONHASHSEED": "77"}, start=start) as again,
        httpx.Client(base_url=again.url, timeout=60) as other,
    ):
        for term in TERMS:
            assert over_http(other, term, 14) == over_http(http, term, 14)


def test_openenv_validate_passes(server, capsys):
    from openenv.cli.__main__ import app as openenv

    with pytest.raises(SystemExit, match="0"):
        openenv(["validate", "--url", server.url, "--json"])
    report = json.loads(capsys.readouterr().out)
    assert report["passed"] and report["mode"] == "simulation"


def test_the_manifest_is_valid_and_agrees_with_the_server(http):
    from openenv.validation.parsers.openenv_yaml import OpenEnvYamlParser

    assert OpenEnvYamlParser().parse(MANIFEST.parent).reward.range == (-1.5, 1.5)
    manifest, paths = (
        yaml.safe_load(MANIFEST.read_text()),
        http.get("/openapi.json").json()["paths"],
    )
    for listed, task in zip(manifest["tasks"], http.get("/tasks").json()["tasks"], strict=True):
        assert listed.items() <= task.items()
    for method, path in map(str.split, manifest["endpoints"].values()):
        assert method == "WS" or method.lower() in paths[path]


@pytest.mark.parametrize("clients", [12, pytest.param(100, marks=pytest.mark.long)])
def test_many_clients_at_once_each_get_their_own_episode(server, served, clients):
    terms = list(TERMS)

    async def on_a_socket(seed):
        async with GenericEnvClient(base_url=server.url) as client:
            seen = [
                ((result := await client.reset(seed=seed, term=terms[seed % 3])).observation, None)
            ]
            await everyone_has_begun()
            while not result.done:
                result = await client.step(vary(result.observation))
                seen.append((result.observation, result.reward))
        return seen

    async def on_http(seed):
        async with httpx.AsyncClient(base_url=server.url, timeout=60, verify=False) as client:
            wanted = {"seed": seed, "term": terms[seed % 3]}
            result = (await client.post("/reset", json=wanted)).json()
            seen = [(result["observation"], None)]
            await everyone_has_begun()
            while not result["done"]:
                result = (await client.post("/step", json=vary(result["observation"]))).json()
                seen.append((result["observation"], result["reward"]))
        return seen

    begun, go = [], asyncio.Event()

    async def everyone_has_begun():
        begun.append(1)
        if len(begun) == clients:
            go.set()
        await go.wait()

    async def crowd():
        return await asyncio.gather(*((on_http, on_a_socket)[n % 2](n) for n in range(clients)))

    assert asyncio.run(crowd()) == [in_process(served, terms[n % 3], n) for n in range(clients)]


def test_bad_requests_get_a_clear_4xx_and_change_nothing(http):
    good = pick(http.post("/reset?session_id=careless&term=short").json()["observation"])
    before = http.get("/state?session_id=careless").json()
    step, reset = "/step?session_id=careless", "/reset?session_id=careless"
    for path, body, status, told in [
        (step, {**good, "stock": "RELIANCE"}, 422, f"not on offer. Use {good['stock']}"),
        (step, {"action": {**good, "conviction": 1.5}}, 422, "conviction"),
        (step, {**good, "conviction": float("nan")}, 422, "conviction"),
        (step, {**good, "conviction": True}, 422, "conviction"),
        (step, {**good, "direction": "Neutral"}, 422, "'Bullish', 'Bearish' or 'NONE'"),
        (step, {"action": "buy"}, 422, "stock, direction, conviction"),
        (step, {}, 422, "stock: Field required"),
        (step, b"{oops", 400, "not JSON"),
        (step, b"\xff\xfe", 400, "not JSON"),
        (step, b"[" * 100_000, 400, "not JSON"),
        (step, [good], 400, "JSON object"),
        (step, {**good, "why": "x" * 2**20}, 413, "over 1,048,576 bytes"),
        (step, iter([b" " * 2**19] * 3), 413, "over 1,048,576 bytes"),
        ("/step?session_id=nobody", good, 404, "no session 'nobody'"),
        (reset, {"term": "weekly"}, 422, "no task 'weekly'"),
        (reset, {"term": "long", "task_id": "short_term_direction"}, 422, "different tasks"),
        (reset, {"seed": -1}, 422, "seed"),
        (reset, {"enddate": "2019-01-01"}, 422, "end_date"),
        (reset, {"start_date": "2090-01-01"}, 422, "No short episode fits"),
        ("/grader", {"session_id": "careless"}, 409, "not over"),
        ("/grader", {"task_id": "short"}, 422, "episode_results"),
        ("/grader", {"task_id": "short", "episode_results": [{}]}, 422, "predicted"),
    ]:
        response = http.post(path, content=json.dumps(body) if type(body) in (dict, list) else body)
        assert response.status_code == status, response.text
        assert told in response.json()["detail"]
    assert http.get("/state?session_id=careless").json() == before


def test_a_finished_session_refuses_steps_and_is_graded_from_the_record(http):
    action = pick(http.post("/reset?term=short&seed=1&session_id=graded").json()["observation"])
    infos = [http.post("/step?session_id=graded", json=action).json()["info"] for _ in range(5)]
    assert http.post("/step?session_id=graded", json=action).status_code == 409
    sent = {"task_id": "short_term_direction", "episode_results": infos}
    assert http.post("/grader", json=sent).json() == grade("short", infos)
    assert http.post("/grader", json={"session_id": "graded"}).json() == grade("short", infos)


def test_a_socket_outlives_bad_messages_but_not_an_oversized_one(server):
    with connect(server.ws) as socket:
        assert ask(socket, type="step", data=PASS)["data"]["code"] == "SESSION_ERROR"
        first = ask(socket, type="reset", data={"seed": 1})["data"]
        assert ask(socket, type="dance")["data"]["code"] == "UNKNOWN_TYPE"
        assert ask(socket, type="step", data=[1])["data"]["code"] == "VALIDATION_ERROR"
        assert "not on offer" in ask(socket, method="step", action={**PASS, "stock": "X"})["error"]
        socket.send(b"\xff")
        assert json.loads(socket.recv())["data"]["code"] == "INVALID_JSON"
        assert ask(socket, method="state")["current_observation"] == first["observation"]
        with pytest.raises(ConnectionClosed, match="1009"):
            ask(socket, type="step", data={"why": "x" * 2**20})


def test_clients_that_vanish_mid_message_change_nothing(server, http):
    """The fixture also fails if the server has logged a traceback."""
    http.post("/reset?session_id=cut")
    with create_connection((http.base_url.host, http.base_url.port)) as line:
        line.sendall(
            b"POST /step?session_id=cut HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{"
        )
    for last in ("state", "close"):
        with connect(server.ws) as socket:
            for kind in ["reset"] * 20 + [last]:
                socket.send(json.dumps({"type": kind}))
            socket.socket.shutdown(SHUT_RDWR)
    assert http.get("/state?session_id=cut").json()["step_count"] == 0


def test_baselines_are_really_played(served, http):
    report = http.get("/baseline").json()
    scores = [play(momentum_agent, served, LONG, seed).score for seed in range(100)]
    assert report["agents"]["momentum"]["tasks"][LONG.id]["score"] == pytest.approx(
        sum(scores) / 100
    )
    assert list(report["tasks"]) == [task.id for task in TASKS]


def test_with_no_data_it_serves_a_labelled_market_caps_and_expires_and_calls_nobody(tmp_path):
    with (
        serving("--max-sessions", 1, "--session-timeout", 2, before=note_outgoing_calls) as server,
        httpx.Client(base_url=server.url, timeout=60) as http,
    ):
        assert "SYNTHETIC" in server.said and server.url.startswith("http://127.0.0.1:")
        assert "synthetic" in http.get("/metadata").json()["description"]
        assert http.post("/reset?session_id=left").json()["info"]["data"] == "synthetic"
        assert http.post("/reset").status_code == 429
        with connect(server.ws) as socket:
            assert ask(socket, type="reset")["data"]["code"] == "CAPACITY_REACHED"
            with pytest.raises(ConnectionClosed, match="Idle for 2 seconds"):
                socket.recv(timeout=30)
        assert http.get("/state?session_id=left").status_code == 404
        with connect(server.ws) as socket:
            assert ask(socket, type="reset")["type"] == "observation"
        time.sleep(0.3)
        assert http.get("/health").json()["sessions"] == 0  # freed as its socket closed
    assert (tmp_path / "calls.txt").read_text() == ""


def test_a_port_in_use_is_refused_with_the_cure(server, capsys):
    assert main(["env", "serve", "--port", server.url.rpartition(":")[2]]) == 2
    assert "another --port" in capsys.readouterr().err
