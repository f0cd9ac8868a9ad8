import contextlib
import logging
import os
import pty
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from app import backtest
from app.checkpoint import logs
from app.cli import COMMANDS, main
from app.logging_setup import logging_to
from tests.support.markets import files_in, log, metrics, run, run_unjudged, walk, write_data
from tests.support.model_server import ModelServer, Raw, coin_flips, prompt_of
from tests.support.paths import ROOT, SAMPLE

WORKBOOKS = [f"{name}.xlsx" for name in (*logs.SCHEMAS, "trades")]
ENV = {"PYTHONPATH": str(ROOT), "TERM": "xterm"}


@pytest.mark.slow
def test_example_command_writes_every_file_and_labels_each():
    shutil.copytree(SAMPLE, "data")
    words = ["--data-dir", "./data", "--out-dir", "./result"]
    words += ["--start", "2023-12-29 15:15", "--end", "2024-05-01 09:15"]
    command = [sys.executable, "-m", "scripts.run_backtest", *words]
    ended = subprocess.run(command, env={**os.environ, **ENV}, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "no model decided" in ended.stdout
    assert "\x1b" not in ended.stdout  # a pipe gets plain lines

    ticks, trades = log("result", "trade_log"), pd.read_parquet("result/trades.parquet")
    assert list(map(str, ticks["timestamp"].iloc[[0, -1]])) == [
        "2023-12-29 15:15:00",
        "2024-05-01 09:15:00",
    ]
    figures = metrics("result")
    assert (figures["decider"], figures["ticks"], figures["trades"]) == ("rules", 699, len(trades))
    assert figures["total_pnl_pct"] == pytest.approx(trades["pnl_pct"].sum())
    assert ended.stdout.splitlines()[-2] == figures["sentence"]
    for name in WORKBOOKS:
        sources = set(pd.read_excel(f"result/{name}")["source"])
        assert sources == {"rules, no model decided; synthetic data"}
    assert Path("result/report.html").exists()
    assert "no model decided" in Path("result/run.log").read_text()


@pytest.mark.slow
def test_terminal_gets_a_bar_with_the_time_left(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("rich._console", None)  # rich remembers where it first printed
    screen, terminal = pty.openpty()
    with os.fdopen(terminal, "w", encoding="utf-8") as stream, contextlib.redirect_stdout(stream):
        assert run_unjudged("out", end="2023-12-27") == 0
    with os.fdopen(screen, "rb", buffering=0) as stream:
        shown = stream.read(1 << 16).decode(errors="replace")
    assert "━" in shown
    assert "left" in shown


@pytest.mark.slow
@pytest.mark.parametrize("decider", ["rules", pytest.param("model", marks=pytest.mark.long)])
def test_all_156_real_days_run(nse_2024, decider):
    with ModelServer() as server:
        flags = [*server.flags, "--decider", decider]
        assert run("out", *flags, data_dir=nse_2024, end="2024-12-31") == 0
    assert (metrics("out")["ticks"], len(log("out", "expert_log"))) == (1240, 156)
    asked = log("out", "trade_log")["asked"].sum()
    assert len(server.requests) == (asked + 156 if decider == "model" else 0)


@pytest.mark.slow
def test_flag_beats_environment_beats_dotenv(monkeypatch):
    with ModelServer() as server:
        Path(".env").write_text(f"\ufeffOPENAI_MODEL=dotenv\r\nOPENAI_BASE_URL={server.url}\r\n")
        run_unjudged("a", end="2023-12-27 09:15")
        monkeypatch.setenv("OPENAI_MODEL", "environment")
        run_unjudged("b", end="2023-12-27 09:15")
        run_unjudged("c", "--model", "flag", end="2023-12-27 09:15")
    assert [request["model"] for request in server.requests[::2]] == [
        "dotenv",
        "environment",
        "flag",
    ]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--data-dir", "nowhere"], "nowhere is not a directory"),
        (["--data-dir", "."], "has no banknifty_1m"),
        (["--data-dir", "no_close"], "close"),
        (["--news", "absent.csv"], "absent.csv"),
        (["--start", "2024-13-01"], '--start "2024-13-01" is not a date'),
        (["--start", "2024-02-01"], "is after --end"),
        (["--end", "2020-01-01"], "run from 2023-12-27 09:15 to 2024-05-01 15:30"),
        (["--speed", "3"], "unrecognized arguments: --speed"),
        (["--workers", "two"], "--workers"),
        (["--workers", "2"], "--workers needs --independent-days"),
        (["--checkpoint-interval", "nan"], "--checkpoint-interval should be a finite number"),
        (["--decider", "model"], "Set OPENAI_MODEL"),
        (["--every", "0m"], "should be minutes or an hour"),
        (["--every", "daily"], "should be minutes or an hour"),
        (["--param", "stop"], "give NAME=VALUE"),
        (["--param", "stop=1"], "--param is for your own class"),
        (["--blind"], "--blind is for a model"),
        (["--model", "m", "--base-url", "localhost:8000"], "must be an address"),
        (["--model", "m", "--replay"], "--replay needs --cache"),
        (["--model", "m", "--max-cost", "5"], "--max-cost needs --price-in"),
        (["--out-dir", "no_close/banknifty_1m.csv"], "banknifty_1m.csv"),
    ],
)
def test_bad_input_gets_one_message_and_exit_code_2(tmp_path, capsys, flags, named):
    write_data(tmp_path / "no_close", banknifty_1m=walk(1).drop(columns="close"))
    assert run("out", *flags) == 2
    message = capsys.readouterr().err
    assert (message.startswith("error: "), message.count("\n")) == (True, 1)
    assert named in message
    assert not Path("out").exists()


@pytest.mark.slow
def test_unreachable_server_exits_3_and_never_falls_back_to_the_rules(capsys):
    with socket.socket() as ours:  # bound, so that it is nobody else's, but not listening
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/v1"
        assert run("out", "--model", "m", "--base-url", url, "--retries", 0) == 3
    message = capsys.readouterr().err
    assert (f"{url} could not be reached" in message, message.count("\n")) == (True, 1)
    assert log("out", "trade_log").empty


@pytest.mark.slow
def test_server_failure_leaves_its_tick_undone_and_the_key_unseen(monkeypatch, capsys):
    key, password = "sk-secret-123456789", "a-password"
    monkeypatch.setenv("OPENAI_API_KEY", key)

    def fails_at_noon(request):
        if "12:15 price" in prompt_of(request):
            return Raw({"error": {"message": f"Bad key {key}"}}, 500)
        return coin_flips(request)

    with ModelServer(fails_at_noon) as server:
        url = server.url.replace("//", f"//me:{password}@")
        assert run("out", "--model", "m", "--base-url", url, "--retries", 1) == 3
    assert (len(log("out", "trade_log")), metrics("out")["complete"]) == (3, False)
    everything = "".join(capsys.readouterr()).encode() + b"".join(files_in("out").values())
    assert b"Bad key [hidden]" in everything
    assert key.encode() not in everything
    assert password.encode() not in everything


@pytest.mark.slow
def test_model_that_never_makes_sense_gives_invalid_ticks_and_no_trade(capsys):
    with ModelServer(lambda request: "no idea") as server:
        assert run("out", *server.flags, end="2023-12-27") == 0
    assert list(log("out", "trade_log")["status"]) == ["invalid"] * 7 + ["No trade"]
    assert (metrics("out")["invalid_ticks"], metrics("out")["trades"]) == (7, 0)
    assert (len(log("out", "expert_log")), len(log("out", "summary_log"))) == (1, 6)
    assert "7 decisions" in capsys.readouterr().out


@pytest.mark.slow
def test_export_writes_the_workbooks_from_a_checkpoint_elsewhere_and_says_what_is_locked(capsys):
    run_unjudged("out", "--ckpt-dir", "elsewhere")
    assert not list(Path("out").glob("*.xlsx"))
    Path("out/~$trade_log.xlsx").touch()
    assert main(["export", "out"]) == 0
    assert "trade_log.xlsx is locked" in capsys.readouterr().out
    assert len(pd.read_excel("out/trade_log.new.xlsx")) == 24
    assert all(Path("out", name).exists() for name in WORKBOOKS[1:])


@pytest.mark.slow
def test_workbooks_are_written_during_a_long_run(monkeypatch):
    monkeypatch.setattr(backtest, "MIRROR_EVERY", 0)
    seen = []

    def respond(request):
        seen.append(Path("out/trade_log.xlsx").exists())
        return coin_flips(request)

    with ModelServer(respond) as server:
        words = ["--data-dir", str(SAMPLE), "--out-dir", "out", "--end", "2023-12-27 10:15"]
        assert main(["run", *words, "--no-report", *server.flags]) == 0
    assert seen == [False, False, True]


def test_other_results_are_not_written_over(capsys):
    Path("out").mkdir()
    Path("out/metrics.json").write_text('{"kind": "pairs"}')
    assert run("out") == 2
    assert "out holds other results" in capsys.readouterr().err
    assert list(files_in("out")) == [Path("out/metrics.json")]


def test_log_rotates(tmp_path):
    with logging_to(tmp_path, max_bytes=200):
        for number in range(50):
            logging.getLogger("app.test").info("line %d", number)
    assert len(list(tmp_path.glob("run.log*"))) == 4
    assert "line 49" in (tmp_path / "run.log").read_text()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"banknifty {command}" in capsys.readouterr().out


@pytest.mark.parametrize("flag", ["--max-calls 5", "--rupees-per-unit 85", "--ask-ahead"])
def test_a_models_flag_is_refused_where_no_model_is_asked(capsys, flag):
    assert run("out", "--decider", "rules", *flag.split()) == 2
    assert flag.split()[0] in capsys.readouterr().err


def test_flag_for_contracts_is_refused_where_there_are_none(capsys):
    assert run("out", "--strike-offset", 2) == 2
    assert "--strike-offset is for contracts" in capsys.readouterr().err
