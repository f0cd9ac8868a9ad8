"""`compare --out-dir`, and the page with many runs."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from app.cli import main
from app.findings.ranking import rank
from app.reporting.comparison_page import write_comparison
from app.verdict.compare import Comparison
from tests.support.browser import PHONE, amounts_in, browser, series_of  # noqa: F401
from tests.support.markets import copy_of_run
from tests.verdict.comparison_page import opened
from tests.verdict.test_compare_selection import crossovers, entry

pytestmark = pytest.mark.slow


def test_compare_writes_its_own_reports_and_lists_where_two_runs_disagreed(browser):  # noqa: F811
    copy_of_run("rules", "--no-excel", "--no-report")
    copy_of_run("model", "--no-excel", "--no-report", model=True)
    before = {file: file.read_bytes() for file in Path("model").rglob("*.json")}
    assert main(["compare", "rules", "model", "--lots", "3", "--out-dir", "both"]) == 0
    assert {file: file.read_bytes() for file in Path("model").rglob("*.json")} == before

    with opened(browser, Path("both"), PHONE) as page:
        expect(page.locator(".labels")).to_contain_text("Synthetic data")
        tick = page.locator(".ticks li").first
        assert len(set(tick.locator("strong").all_text_contents())) == 2
        expect(tick.locator("q")).to_have_count(2)
        tick.get_by_role("link", name="model").click()
        expect(page).to_have_url(re.compile(r"model\.html#day=2023-12"))
        expect(page).to_have_title(re.compile("^model"))
        expect(page.locator(".eyebrow").first).to_contain_text("3 lots")
        page.get_by_role("link", name="Back to the comparison").click()
        expect(page).to_have_title("both: 2 runs compared")


def test_compare_writes_over_no_other_page(capsys):
    Path("index.html").write_text("mine")
    assert main(["compare", "a", "b", "--out-dir", "."]) == 2
    assert "Choose another --out-dir" in capsys.readouterr().err
    assert Path("index.html").read_text() == "mine"


def test_a_long_table_sorts_and_keeps_the_readers_choices(browser):  # noqa: F811
    daily = crossovers(np.random.default_rng(0), 30)[:, :20]
    entries = [
        replace(entry(f"mine a={n % 4} b={n // 4}", pnl), parameters={"a": n % 4, "b": n // 4})
        for n, pnl in enumerate(daily.T)
    ]
    write_comparison(Path(), "many", Comparison(rank(entries)), {})
    with opened(browser, Path(), PHONE) as page:
        rows = page.locator(".runs tbody tr:visible")
        expect(rows).to_have_count(15)
        page.get_by_role("button", name="Show all 20 runs").click()
        expect(rows.nth(15)).to_be_focused()
        page.get_by_role("button", name="Net P&L").click()
        page.get_by_label("Pick out").select_option("a=2 b=2")
        page.reload()

        totals = daily.sum(axis=0)
        assert amounts_in(rows.locator("td:nth-of-type(1)")) == pytest.approx(
            sorted(totals), abs=0.5
        )
        curves = series_of(page, "equity-0")
        assert len(curves) == 20
        assert curves[-1][-1]["value"] == pytest.approx(totals[10])
        assert amounts_in(page.locator(".heat tbody td")) == pytest.approx(totals, abs=0.5)
