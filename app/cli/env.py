"""`banknifty env serve` and `banknifty env eval`."""

import argparse
import contextlib
import importlib.util
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from app.cli.flags import day, whole
from app.cli.progress import counting
from app.cli.shared_flags import add_model_flags, add_read_flags, llm_config, read_options
from app.errors import InputError
from app.indicators_env import load_market, synthetic_market
from app.indicators_env.evaluation import evaluate
from app.indicators_env.market import StockMarket
from app.indicators_env.tasks import MAX_SESSIONS, SESSION_TIMEOUT, TASKS, find_task
from app.reporting.terminal import table_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, then: Callable[..., int]) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(then=then)
        sub.add_argument(
            "--data-dir",
            type=Path,
            metavar="DIR",
            help="daily bars as SYMBOL.csv and NIFTY50.csv (default: a synthetic market)",
        )
        add_read_flags(sub)
        return sub

    add = command("serve", "serve the environment over HTTP and a socket", _serve).add_argument
    add("--host", default="127.0.0.1", help="default %(default)s: this machine only")
    add("--port", type=whole(0, 65535), default=7860, help="default %(default)s; 0: any free one")
    add(
        "--max-sessions",
        type=whole(1),
        default=MAX_SESSIONS,
        metavar="N",
        help="default %(default)s",
    )
    add(
        "--session-timeout",
        type=whole(1),
        default=SESSION_TIMEOUT,
        metavar="SECONDS",
        help="how long a session may be idle; default %(default)s",
    )

    scoring = command("eval", "score a model beside the rule-based baselines", _evaluate)
    add = scoring.add_argument
    add(
        "--out-dir",
        type=Path,
        default=Path("result-env"),
        metavar="DIR",
        help="default %(default)s",
    )
    add("--task", action="append", help="short, medium or long; can be repeated (default: all)")
    add("--episodes", type=whole(2), default=30, metavar="N", help="a task; default %(default)s")
    add("--first-seed", type=whole(0), default=0, metavar="N", help="of the episodes; default 0")
    add("--start", "--start-date", type=day, metavar="DAY", help="play no day before this")
    add("--end", "--end-date", type=day, metavar="DAY", help="play no day after this")
    add_model_flags(scoring)


def run(args: argparse.Namespace) -> int:
    return int(args.then(args))


def _serve(args: argparse.Namespace) -> int:
    if importlib.util.find_spec("openenv") is None:
        raise InputError(
            'Serving needs the env extra. In a clone of this project, run: pip install ".[env]"'
        )
    with _listen(args.host, args.port) as listener, contextlib.suppress(KeyboardInterrupt):
        market = _market(args)
        market.draw(TASKS[0], 0, None, None)  # data too short for any task is refused now
        # OpenEnv does without its Gradio page if Gradio will not import. We serve no such page,
        # and Gradio is slow to load and reports usage to its makers.
        sys.modules.setdefault("gradio", None)  # type: ignore[arg-type]
        import uvicorn

        from app.indicators_env.server import MAX_MESSAGE_BYTES, create_app

        config = uvicorn.Config(
            create_app(
                market, max_sessions=args.max_sessions, session_timeout=args.session_timeout
            ),
            log_level="warning",
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # a client that is waiting for its model answers no pings
            timeout_graceful_shutdown=3,
        )
        host = f"[{args.host}]" if ":" in args.host else args.host
        print(f"Serving IndicatorsEnv at http://{host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])
    return 0


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms
    return listener


def _evaluate(args: argparse.Namespace) -> int:
    config = llm_config(args)
    if not config.model:
        raise InputError("No model is named. Give --model, or set OPENAI_MODEL.")
    tasks = list(dict.fromkeys(map(find_task, args.task))) if args.task else TASKS
    seeds = range(args.first_seed, args.first_seed + args.episodes)
    market = _market(args)
    with counting("episode", len(tasks) * len(seeds)) as progress:
        report = evaluate(
            config, market, tasks, seeds, args.start, args.end, args.out_dir, progress
        )
    _show(report)
    print(f"Scores, steps and replies are in {args.out_dir}.", _answer(report), sep="\n")
    return 0


def _show(report: dict[str, Any]) -> None:
    synthetic = ", on a SYNTHETIC market" if report["data"] == "synthetic" else ""
    print(f"\nMeans over {report['episodes']} episodes a task, with 95% intervals{synthetic}.")
    print(f"The model is {report['model']}. The other two agents are rules.")
    for task, agents in report["tasks"].items():
        rows = [[task, "score", "reward an episode", "passes", "invalid"]]
        for agent, row in agents.items():
            score = "{:.3f} ({:.3f} to {:.3f})".format(row["score"], *row["score_interval"])
            reward = "{:+.2f} ({:+.2f} to {:+.2f})".format(row["reward"], *row["reward_interval"])
            rows.append([f"  {agent}", score, reward, str(row["passes"]), str(row["invalid"])])
        print("", *table_lines(rows, right=(3, 4)), sep="\n")
    played = [agents["model"] for agents in report["tasks"].values()]
    invalid, steps = (sum(row[name] for row in played) for name in ("invalid", "steps"))
    print()
    if invalid:
        print(
            f"WARNING: {invalid} of {steps} steps ({invalid / steps:.0%}) got no usable reply. "
            "They earn nothing and are not graded, so the scores describe only the rest."
        )


def _answer(report: dict[str, Any]) -> str:
    """Say whether the model's picks paid. Random picks earn 0 on average."""
    if report["data"] == "synthetic":
        return "A made-up market has no edge to find. Give --data-dir to test on real prices."
    paid = [
        find_task(task).term
        for task, agents in report["tasks"].items()
        if agents["model"]["reward_interval"][0] > 0
    ]
    if not paid:
        return "The model did no better than luck can explain. Do not trade on its picks."
    return (
        f"The model earned more than luck usually does, before costs, on: {', '.join(paid)}. It "
        "may remember these prices, so run again with a --start after its training ended."
    )


def _market(args: argparse.Namespace) -> StockMarket:
    if args.data_dir is None:
        market = synthetic_market()
    else:
        market = load_market(args.data_dir, read_options(args))
    for note in market.notes:
        print(f"note: {note}", file=sys.stderr)
    sectors = ", ".join(f"{name} {len(stocks)}" for name, stocks in market.sectors.items())
    made_up = " of a SYNTHETIC market (give --data-dir for real prices)"
    print(f"Stocks{made_up if market.source == 'synthetic' else ''}: {sectors}.")
    return market
