"""The demo's report in Chromium: a real model's words, with its mended and cut-off replies."""

import pytest
from playwright.sync_api import expect

from app.backtest import Watcher
from app.demo import MODEL, run_demo
from app.results import load_run
from tests.support.browser import PHONE, browser, opened, spills  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out_dir = tmp_path_factory.mktemp("demo")
    run_demo(out_dir, Watcher())
    return load_run(out_dir)


def test_a_mended_plan_shows_its_reason_and_the_models_exact_replies(browser, demo):
    tick = demo.trade_log[demo.trade_log["mended"]].iloc[0]
    calls = [call for call in demo.calls if call.tag == f"{tick['timestamp']:%F %H:%M}"]
    with opened(browser, demo.out_dir, PHONE, f"day={tick['timestamp']:%F}") as page:
        expect(page.locator("header")).to_contain_text(f"A recording of the model {MODEL.model}")
        decision = page.locator("#decisions > li").filter(has_text="Mended").first
        assert decision.locator("blockquote").first.text_content() == tick["brief_reason"]
        assert spills(page) == []
        decision.get_by_role("button", name="Exact prompt").click()
        expect(page.locator("dialog")).to_contain_text(calls[-1].messages[-1]["content"])
        expect(page.locator("dialog")).to_contain_text(calls[-1].text)
