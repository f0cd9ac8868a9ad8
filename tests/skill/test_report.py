"""skill.html in a real browser."""

import re

import pandas as pd
import pytest

from tests.skill.stand_ins import (
    BARS,
    ask,
    at_random,
    follows_the_chart,
    foresees,
    knows_closes,
    result,
)
from tests.support.browser import PHONE, at_both_widths, browser, opened, spills  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def out_dir(market, tmp_path_factory):
    out_dir, model = (
        tmp_path_factory.mktemp("page"),
        knows_closes(BARS, "2024-01-31", follows_the_chart),
    )
    ask(market, model, "--moments", 30, "--probes", 2, "--blind", out_dir=out_dir)
    return out_dir


@at_both_widths
def test_it_leads_with_the_finding_and_has_a_picture_for_each_question(browser, out_dir, width):
    with opened(browser, out_dir, width, name="skill.html") as page:
        heading = page.locator("h1")
        assert heading.inner_text().split() == result(out_dir)["sentence"].split()
        assert heading.bounding_box()["y"] < 400
        for picture in ("#earnings .own .point", "#fifths .bar i", "#changes .fill"):
            assert page.locator(picture).first.is_visible()
        assert page.locator("#closes .point").count() == 6
        assert page.inner_text("#next pre") == result(out_dir)["next_step"]["command"]
        assert "p =" not in page.inner_text("header")
        assert re.search(r"the price rose in \d+% of them", page.inner_text(".tiles"))
        assert "Cannot tell" in page.inner_text(".answers [href='#drivers']")
        assert "Headlines were not tested" in page.inner_text("#drivers")
        assert "Blind" in page.inner_text(".labels")
        assert spills(page) == []


def test_variants_stand_side_by_side_and_each_has_its_worst_misses(browser, market):
    flags = "--only", "direction", "--probes", 0
    ask(market, foresees(BARS, share=0.8), *flags, "--model", "wise")
    ask(market, at_random, *flags, "--model", "dice")
    answers = pd.read_parquet("out/answers.parquet").query("variant == 2")
    worst = answers.loc[((0.5 - answers["probability_up"]) * answers["true_move"]).idxmax()]
    with opened(browser, "out", PHONE, name="skill.html") as page:
        assert page.locator("#variants h3").all_inner_texts() == ["1. wise", "2. dice"]
        assert page.locator("#variants strong").first.inner_text() == "Skill, or memory"
        miss = page.locator("#misses .card").nth(1).locator("details").first
        miss.locator("summary").click()
        assert f"{abs(worst['true_move']):.0f} points" in miss.inner_text()
        assert miss.locator("pre").text_content() == worst["prompt"]
        assert spills(page) == []


def test_planted_text_is_labelled_and_a_missing_section_says_how_to_ask_it(browser, market):
    ask(market, follows_the_chart, "--only", "drivers", "--probes", 1)
    with opened(browser, "out", PHONE, name="skill.html") as page:
        planted = page.locator("#planted li").all_text_contents()
        assert [text.split()[0] for text in planted] == ["Planted:"] * 4
        assert "--only memory" in page.inner_text("#memory")


def test_a_models_name_and_reply_stay_text(browser, market):
    ask(
        market,
        lambda request: "<b id=stranger>",
        "--only",
        "memory",
        "--probes",
        0,
        "--model",
        "<i id=name>",
    )
    with opened(browser, "out", PHONE, name="skill.html") as page:
        assert "<i id=name>" in page.inner_text(".eyebrow")
        assert page.locator("#stranger, #name").count() == 0
        assert spills(page) == []


def test_wild_closes_lie_at_the_edge_of_the_picture(browser, market):
    closes = iter([1e308, -1e308, 0, 48_000, 1e-9, 7])
    ask(
        market,
        lambda _: {"close": next(closes), "direction": "up"},
        "--only",
        "memory",
        "--probes",
        0,
    )
    with opened(browser, "out", PHONE, name="skill.html") as page:
        assert "beyond the scale" in page.inner_text("#closes")
        assert spills(page) == []
