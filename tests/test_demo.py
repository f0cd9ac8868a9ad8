"""The demo replays a real model. If a prompt changes on purpose, run `make record-demo`."""

import contextlib
import io
import json
import lzma
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.checkpoint import logs
from app.cli import main
from app.demo import MODEL, RECORDING, SKILL_RECORDING
from app.results import load_run
from tests.support.browser import PHONE, browser, opened, spills  # noqa: F401
from tests.support.markets import metrics


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder, said = tmp_path_factory.mktemp("demo"), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(said):
        patch.chdir(folder)
        patch.setenv("OPENAI_MODEL", "the user's own, which must not be asked")
        assert main(["demo", "--out-dir", "out"]) == 0
    return SimpleNamespace(out_dir=folder / "out", said=said.getvalue())


@pytest.mark.slow
def test_demo_needs_no_server_trades_and_says_what_it_is_everywhere(played, monkeypatch):
    monkeypatch.chdir(played.out_dir.parent)
    stored = load_run("out")
    assert len(stored.expert_log) >= 10
    assert len(stored.trades) > 0
    assert all(call.cached for call in stored.calls)

    outputs = [played.said]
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
    assert skill["direction"]["from_tokens"] == skill["direction"]["forecasts"]
    assert skill["drivers"]["changes"]
    assert skill["memory"]["months"]
    assert skill["sentence"] in outputs[0]

    first = metrics("out")
    assert main(["demo", "--out-dir", "out"]) == 0
    assert metrics("out") == first
    assert json.loads(Path("out/skill/skill.json").read_text()) == skill


@pytest.mark.slow
def test_a_mended_plan_shows_its_reason_and_the_models_exact_replies(browser, played):  # noqa: F811
    demo = load_run(played.out_dir)
    tick = demo.trade_log[demo.trade_log["mended"]].iloc[0]
    calls = [call for call in demo.calls if call.tag == f"{tick['timestamp']:%F %H:%M}"]
    with opened(browser, demo.out_dir, PHONE, f"day={tick['timestamp']:%F}") as page:
        expect(page.locator("header")).to_contain_text(f"A recording of the model {MODEL.model}")
        decision = page.locator("#decisions > li").filter(has_text="Asked again").first
        assert decision.locator("blockquote").first.text_content() == tick["brief_reason"]
        assert spills(page) == []
        decision.get_by_role("button", name="Exact prompt").click()
        expect(page.locator("dialog")).to_contain_text(calls[-1].messages[-1]["content"])
        expect(page.locator("dialog")).to_contain_text(calls[-1].text)


@pytest.mark.parametrize("recording", [RECORDING, SKILL_RECORDING], ids=["run", "skill"])
def test_recording_is_small_and_is_a_cache_of_replies(recording):
    assert recording.stat().st_size < 1_000_000
    assert lzma.decompress(recording.read_bytes()).startswith(b"SQLite format 3")
