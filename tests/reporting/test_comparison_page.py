"""`compare --out-dir`, and the page with many runs."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from app.cli import main
from app.findings.out_of_sample import OutOfSample, walk_forward
from app.findings.ranking import rank
from app.reporting.comparison_page import write_comparison
from app.results import load_run
from app.verdict.compare import Comparison
from tests.findings.test_ranking import MOVE, crossovers, entry, windows
from tests.support.browser import DESKTOP, PHONE, amounts_in, browser, series_of, spills  # noqa: F401
from tests.support.markets import copy_of_run
from tests.verdict.comparison_page import opened

pytestmark = pytest.mark.slow


def test_compare_writes_its_own_reports_and_lists_where_two_runs_disagreed(browser):  # noqa: F811
    copy_of_run("rules", "--no-excel", "--no-report")
    copy_of_run("model", "--no-excel", "--no-report", model=True)
    before = {file: file.read_bytes() for file in Path("model").rglob("*.json")}
    assert main(["compare", "rules", "model", "--lots", "3", "--out-dir", "both"]) == 0
    assert {file: file.read_bytes() for file in Path("model").rglob("*.json")} == before

    with opened(browser, Path("both"), PHONE) as page:
        expect(page.locator(".labels")).to_contain_text("Synthetic data")
        tick = page.locator(".decisions li").first
        assert len(set(tick.locator("strong").all_text_contents())) == 2
        expect(tick.locator("q")).to_have_count(2)
        assert_opposite_sides_are_judged(page)
        link = page.locator(".decisions li:visible").first.get_by_role("link", name="model")
        link.scroll_into_view_if_needed()
        scrolled = page.evaluate("scrollY")
        assert scrolled > 500
        link.click()
        expect(page).to_have_url(re.compile(r"model\.html#day=2023-12"))
        expect(page).to_have_title(re.compile("^model"))
        expect(page.locator(".eyebrow").first).to_contain_text("3 lots")
        page.get_by_role("link", name="Back to the comparison").click()
        expect(page).to_have_title("both: 2 runs compared")

        def assert_in_the_same_place():
            expect(page.get_by_label("Opposite sides only")).to_be_checked()
            assert page.evaluate("scrollY") == pytest.approx(scrolled, abs=2)

        assert_in_the_same_place()
        page.reload()
        assert_in_the_same_place()
        link.click()
        expect(page).to_have_title(re.compile("^model"))
        page.go_back()
        assert_in_the_same_place()


def assert_opposite_sides_are_judged(page):
    logs = [load_run(name).trade_log.set_index("timestamp")["type"] for name in ("rules", "model")]
    sides = pd.concat(logs, axis=1, keys=["rules", "model"])
    closes = load_run("rules").bars.set_index("datetime")["close"].asof(sides.index)
    rose = closes.shift(-1) - closes
    opposite = sides[sides.isin(["long", "short"]).all(axis=1) & (sides.nunique(axis=1) == 2)]
    right = [
        (row == ("long" if rose[time] > 0 else "short")).idxmax()
        for time, row in opposite.iterrows()
        if abs(rose[time]) > 0
    ]
    assert right

    rows = page.locator('[data-long="calls-0"] li:visible')
    assert rows.count() > len(opposite)
    page.get_by_label("Opposite sides only").check()
    expect(rows).to_have_count(len(opposite))
    assert rows.locator("div:has(> .right) a").all_text_contents() == right


def test_compare_keeps_the_tries_and_the_cutoff_of_each_runs_own_verdict(capsys):
    copy_of_run("rules", "--no-excel", "--no-report")
    copy_of_run("model", "--no-excel", "--no-report", model=True)
    facts = ["--tried", "40", "--model-cutoff", "2023-12-28"]
    assert main(["report", "model", *facts]) == 0
    capsys.readouterr()
    assert main(["compare", "rules", "model", "--out-dir", "both"]) == 0
    assert "40 variants" in capsys.readouterr().out
    reports = {path.stem[2:]: path.read_text("utf-8") for path in Path("both").glob("*/*.html")}
    assert reports["model"].count("utoff") > reports["rules"].count("utoff")


def test_compare_writes_over_no_other_page(capsys):
    Path("index.html").write_text("mine")
    assert main(["compare", "a", "b", "--out-dir", "."]) == 2
    assert "Choose another --out-dir" in capsys.readouterr().err
    assert Path("index.html").read_text() == "mine"


# Each amount or count that is split over lines, or that runs past the edge of the window.
BROKEN_NUMBERS = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  while (walker.nextNode()) {
    for (const found of walker.currentNode.data.matchAll(/[−+]?₹?\\d[\\d,]*\\d/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, found.index);
      range.setEnd(walker.currentNode, found.index + found[0].length);
      const boxes = [...range.getClientRects()];
      const tops = new Set(boxes.map((box) => Math.round(box.bottom / 10)));
      if (tops.size > 1 || boxes.some((box) => box.right > innerWidth)) broken.push(found[0]);
    }
  }
  return broken;
}"""


def test_a_phone_cuts_no_number_and_overfitting_looks_like_a_warning(browser):  # noqa: F811
    noise = np.random.default_rng(0).normal(0, 20 * MOVE, (110, 8))
    entries = [
        replace(entry(f"mine a={n % 4} b={n // 4}", pnl), parameters={"a": n % 4, "b": n // 4})
        for n, pnl in enumerate((noise - noise.mean(axis=0) + np.arange(-700, 100, 100) + 50).T)
    ]
    (ranking,) = rank(entries)
    unseen = OutOfSample("1 month", "1 month", walk_forward(ranking, windows(22, 22, 110)))
    write_comparison(Path(), "many", Comparison([ranking], unseen), {})
    with opened(browser, Path(), 390) as page:
        expect(page.locator("h1")).to_contain_text("does not support")
        expect(page.locator("#overfitted")).to_be_in_viewport()
        for width in (390, *range(PHONE, 440, 9), 768, 1001, DESKTOP):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate(BROKEN_NUMBERS) == [], width
        page.set_viewport_size({"width": 390, "height": 900})
        page.reload()
        assert spills(page) == []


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
