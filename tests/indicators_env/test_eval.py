import json
import random
import subprocess
import sys
import threading

import pandas as pd
import pytest

from app.cli import main
from app.indicators_env.scoring import Played, momentum_agent, summarise
from tests.indicators_env.support import PASS, write
from tests.support.model_server import ModelServer
from tests.support.paths import ROOT
from tests.support.process import Forked, finish


def seen(request):
    return json.loads(request["messages"][1]["content"])


def coin_flips(request):
    dice = random.Random(json.dumps(request, sort_keys=True))
    return {
        "stock": dice.choice([*seen(request)["available_stocks"], "NONE", "RELIANCE"]),
        "direction": dice.choice(["Bullish", "Bearish"]),
        "conviction": dice.random(),
    }


def words(model, out_dir, *more):
    return ["env", "eval", *model.flags, "--out-dir", str(out_dir), "--episodes", "2", *more]


def scores(out_dir):
    return json.loads((out_dir / "scores.json").read_text())


@pytest.mark.slow
def test_killed_and_resumed_it_gives_the_same_scores_and_pays_once(tmp_path):
    data = "--data-dir", str(write(tmp_path / "stocks"))
    with ModelServer(coin_flips) as model:
        assert main(words(model, tmp_path / "whole", *data)) == 0
    calls, killed = len(model.requests), threading.Event()

    def killing(request):
        if len(model.requests) == calls // 2:
            process.kill()
            killed.set()
        return coin_flips(request)

    with ModelServer(killing) as model:
        process = Forked(*words(model, tmp_path / "broken", *data))
        assert finish(process).returncode != 0 and killed.is_set()
        for _ in range(2):
            assert main(words(model, tmp_path / "broken", *data)) == 0
            assert len(model.requests) == calls + 1  # the one whose answer died with the process
    assert scores(tmp_path / "broken") == scores(tmp_path / "whole")
    whole, broken = (pd.read_parquet(tmp_path / n / "steps.parquet") for n in ("whole", "broken"))
    pd.testing.assert_frame_equal(whole, broken)


@pytest.mark.slow
def test_the_model_plays_the_same_episodes_as_the_baselines(tmp_path, capsys):
    with ModelServer(lambda request: momentum_agent(seen(request), 0)) as model:
        assert main(words(model, tmp_path, "--first-seed", "40", "--start", "2022-01-01")) == 0
    tasks = scores(tmp_path)["tasks"]
    assert len(tasks) == 3
    for agents in tasks.values():
        assert agents["model"] == agents["momentum"] != agents["random"]
    steps = pd.read_parquet(tmp_path / "steps.parquet")
    assert set(steps["seed"]) == {40, 41} and steps["date"].min() >= "2022-01-01"
    assert model.requests[0]["response_format"]["json_schema"]["strict"]
    said = capsys.readouterr().out
    assert "on a SYNTHETIC market" in said and "no edge" in said.splitlines()[-1]


@pytest.mark.slow
def test_an_invalid_reply_is_counted_and_never_shown_as_the_models_pass(tmp_path, capsys):
    answers = {1: "I would buy.", 2: {**PASS, "stock": "RELIANCE"}, 3: {**PASS, "conviction": 7}}
    with ModelServer(lambda request: answers.get(seen(request)["step"], PASS)) as model:
        assert main(words(model, tmp_path, "--task", "short")) == 0
    row = scores(tmp_path)["tasks"]["short_term_direction"]["model"]
    assert (row["invalid"], row["passes"], row["reward"]) == (6, 4, 0)
    steps = pd.read_parquet(tmp_path / "steps.parquet")
    assert list(steps["status"][:5]) == ["invalid"] * 3 + ["pass"] * 2
    assert steps["direction"][:3].isna().all()
    assert "6 of 10 steps (60%) got no usable reply" in capsys.readouterr().out


@pytest.mark.slow
def test_a_task_that_cannot_be_played_is_refused_before_any_call(tmp_path, capsys):
    with ModelServer(coin_flips) as model:
        assert main(words(model, tmp_path, "--start", "2023-06-01")) == 2
    assert not model.requests and "No long episode fits" in capsys.readouterr().err


@pytest.mark.parametrize(("lowest", "answer"), [(0.1, "on: short."), (-0.1, "no better than luck")])
def test_the_last_line_says_whether_the_picks_paid(tmp_path, capsys, monkeypatch, lowest, answer):
    row = {"score": 0.5, "score_interval": [0, 1], "reward": 1, "reward_interval": [lowest, 2]}
    tasks = {"short_term_direction": {"model": {**row, "passes": 0, "invalid": 0, "steps": 5}}}
    report = {"data": "files", "episodes": 2, "model": "any", "tasks": tasks}
    monkeypatch.setattr("app.cli.env.evaluate", lambda *_: report)
    assert main(["env", "eval", "--model", "any"]) == 0
    assert answer in capsys.readouterr().out.splitlines()[-1]


def test_eval_needs_a_model(capsys):
    assert main(["env", "eval"]) == 2
    assert "OPENAI_MODEL" in capsys.readouterr().err


def test_intervals_are_students_t_over_episodes():
    step = {"status": "pick", "drawdown_stop": False}
    summary = summarise([Played(0.5, [{**step, "reward": n}] * 2) for n in (1, 2, 3)])
    reach = 4.3027 * 2 / 3**0.5
    assert summary["reward_interval"] == pytest.approx([4 - reach, 4 + reach], abs=1e-3)


WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["openenv", "gymnasium", "fastapi", "uvicorn"]))
import app.indicators_env.evaluation
from app.cli import main
from app.indicators_env import IndicatorsEnv, load_market
print(IndicatorsEnv(load_market(sys.argv[1])).reset(0)[0]["step"])
sys.exit(main(["env", "serve"]))
"""


@pytest.mark.slow
def test_without_the_extra_it_plays_in_process_and_serve_says_what_to_install(tmp_path):
    command = [sys.executable, "-c", WITHOUT_THE_EXTRA, write(tmp_path)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "1\n")
    assert 'pip install ".[env]"' in result.stderr
