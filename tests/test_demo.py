"""The demo replays a real model. If a prompt changes on purpose, run `make record-demo`."""

import json
import lzma
from pathlib import Path

import pandas as pd
import pytest

from app.checkpoint import logs
from app.cli import main
from app.demo import MODEL, RECORDING, SKILL_RECORDING
from app.results import load_run
from tests.support.markets import metrics


@pytest.mark.slow
def test_demo_needs_no_server_trades_and_says_what_it_is_everywhere(capsys, monkeypatch):
    monkeypatch.setenv("OPENAI_MODEL", "the user's own, which must not be asked")
    assert main(["demo", "--out-dir", "out"]) == 0
    stored = load_run("out")
    assert len(stored.expert_log) >= 10
    assert len(stored.trades) > 0
    assert all(call.cached for call in stored.calls)

    outputs = [capsys.readouterr().out]
    outputs += [
        Path("out", name).read_text() for name in ("report.html", "metrics.json", "run.log")
    ]
    outputs += [Path("out/skill", name).read_text() for name in ("skill.html", "skill.json")]
    for name in ("trades", "fills", "skill/answers"):
        outputs.append(pd.read_parquet(f"out/{name}.parquet").to_csv())
    for name in (*logs.SCHEMAS, "trades", "results"):
        outputs.append(pd.read_excel(f"out/{name}.xlsx", header=None).to_csv())
    for text in outputs:
        assert MODEL.model in text
        assert "recording" in text
        assert "synthetic data" in text.lower()

    skill = json.loads(Path("out/skill/skill.json").read_text())
    assert skill["direction"]["finding"]
    assert skill["drivers"]["changes"]
    assert skill["memory"]["months"]
    assert skill["sentence"] in outputs[0]

    first = metrics("out")
    assert main(["demo", "--out-dir", "out"]) == 0
    assert metrics("out") == first
    assert json.loads(Path("out/skill/skill.json").read_text()) == skill


@pytest.mark.parametrize("recording", [RECORDING, SKILL_RECORDING], ids=["run", "skill"])
def test_recording_is_small_and_is_a_cache_of_replies(recording):
    assert recording.stat().st_size < 1_000_000
    assert lzma.decompress(recording.read_bytes()).startswith(b"SQLite format 3")
