"""Steps a second: in process beside CartPole, and over the socket beside a bare echo."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import gymnasium
from websockets.sync.client import ClientConnection, connect
from websockets.sync.server import ServerConnection, serve

from app.indicators_env import IndicatorsEnv, load_market, synthetic_market
from app.indicators_env.gym import IndicatorsGym
from app.indicators_env.market import StockMarket
from app.indicators_env.tasks import TASKS

STOCKS = Path(__file__).resolve().parents[2] / "shared" / "data" / "stocks"
STEPS, SOCKET_STEPS, ROUNDS = 10_000, 1_000, 3


def play_gym(env: gymnasium.Env) -> Callable[[], None]:
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(STEPS)]

    def play() -> None:
        env.reset(seed=0)
        for action in actions:
            _, _, ended, cut_off, _ = env.step(action)
            if ended or cut_off:
                env.reset()

    return play


def pick(observation: dict, step: int) -> dict:
    stock = observation["available_stocks"][step % 3]
    return {"stock": stock, "direction": "Bullish", "conviction": 0.5}


def play_in_process(market: StockMarket, term: str) -> Callable[[], None]:
    def play() -> None:
        env, done = IndicatorsEnv(market, term), True
        for step in range(STEPS):
            if done:
                observation, _ = env.reset(step)
            observation, _, done, _ = env.step(pick(observation, step))

    return play


def play_socket(socket: ClientConnection) -> Callable[[], None]:
    def ask(kind: str, data: dict) -> dict:
        socket.send(json.dumps({"type": kind, "data": data}))
        return json.loads(socket.recv())["data"]

    def play() -> None:
        result = {"done": True}
        for step in range(SOCKET_STEPS):
            if result["done"]:
                result = ask("reset", {"seed": step, "term": "medium"})
            result = ask("step", pick(result["observation"], step))

    return play


def best_rates(
    plays: dict[str, Callable[[], None]], steps: int, clock: Callable[[], float]
) -> dict[str, float]:
    """The contenders take turns, so that a busy spell slows them alike."""
    rates = dict.fromkeys(plays, 0.0)
    for _ in range(ROUNDS):
        for name, play in plays.items():
            began = clock()
            play()
            rates[name] = max(rates[name], steps / (clock() - began))
    return rates


def in_process(market: StockMarket) -> None:
    plays = {task.term: play_in_process(market, task.term) for task in TASKS}
    plays["Gymnasium wrapper"] = play_gym(IndicatorsGym(market))
    plays["CartPole"] = play_gym(gymnasium.make("CartPole-v1"))
    rates = best_rates(plays, STEPS, time.process_time)
    cartpole = rates.pop("CartPole")
    for name, rate in rates.items():
        print(
            f"env in process, {name}: {rate:,.0f} steps/s with resets; CartPole {cartpole:,.0f}; "
            f"a step costs {cartpole / rate:.2f}x"
        )


def over_the_socket(flags: list[str]) -> None:
    command = [sys.executable, "-m", "app", "env", "serve", "--port", "0", *flags]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            url = next(line for line in server.stdout if line.startswith("Serving")).split()[-1]
            with connect(f"ws{url.removeprefix('http')}/ws", proxy=None) as ours:
                ours.send(json.dumps({"type": "reset", "data": {"seed": 0}}))
                rates = beside_an_echo(ours, ours.recv())
        finally:
            server.terminate()
    print(
        f"env over the socket, one client: {rates['ours']:,.0f} steps/s with resets; a socket that "
        f"repeats one observation {rates['echo']:,.0f}; a step costs "
        f"{rates['echo'] / rates['ours']:.2f}x"
    )


def beside_an_echo(ours: ClientConnection, reply: str | bytes) -> dict[str, float]:
    def repeat(socket: ServerConnection) -> None:
        for _ in socket:
            socket.send(reply)

    with serve(repeat, "127.0.0.1", 0, compression=None) as echo:
        threading.Thread(target=echo.serve_forever, daemon=True).start()
        with connect(f"ws://127.0.0.1:{echo.socket.getsockname()[1]}", proxy=None) as bare:
            plays = {"ours": play_socket(ours), "echo": play_socket(bare)}
            return best_rates(plays, SOCKET_STEPS, time.perf_counter)


def main() -> None:
    real = STOCKS.is_dir()
    print(f"env data: {'real NSE stocks' if real else 'synthetic'}")
    in_process(load_market(STOCKS) if real else synthetic_market())
    over_the_socket(["--data-dir", str(STOCKS)] if real else [])


if __name__ == "__main__":
    main()
